//! Pass rates, durations and cache hits by project, tag and runner.

use super::{Matrix, Standing};
use crate::model::{Job, PROJECT, RUNNER, Status, text::natural_order};
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, collections::BTreeMap};
use utoipa::ToSchema;

const NO_PROJECT: &str = "(no project)";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Totals {
    pub jobs: u64,
    pub passed: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub skipped: u64,
    pub pending: u64,
    pub allowed_failures: u64,
    pub total_s: Option<f64>,
    pub avg_s: Option<f64>,
    pub max_s: Option<f64>,
    pub cache_hits: u64,
    pub cache_misses: u64,
    #[serde(skip)]
    timed: u64,
}

impl Totals {
    pub fn of<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> Self {
        let mut totals = Self::default();
        jobs.into_iter().for_each(|job| totals.add(job));
        totals
    }

    /// Counts a job of which only the result is known.
    pub fn count(&mut self, status: Status, allowed_to_fail: bool) {
        self.jobs += 1;
        *match status {
            Status::Queued | Status::Running => &mut self.pending,
            Status::Passed => &mut self.passed,
            Status::Failed | Status::TimedOut if allowed_to_fail => &mut self.allowed_failures,
            Status::Failed | Status::TimedOut => &mut self.failed,
            Status::Cancelled => &mut self.cancelled,
            Status::Skipped => &mut self.skipped,
        } += 1;
    }

    pub fn add(&mut self, job: &Job) {
        self.count(job.status(), job.allow_failure == Some(true));
        if let Some(seconds) = job.duration() {
            self.timed += 1;
            // Rounded to what we store, or ten times 0.1 would round down to no second at all.
            let total = ((self.total_s.unwrap_or_default() + seconds) * 1e6).round() / 1e6;
            (self.total_s, self.avg_s) = (Some(total), Some(total / self.timed as f64));
            self.max_s = Some(self.max_s.unwrap_or_default().max(seconds));
        }
        self.cache_hits += job.cache.unwrap_or_default().hits;
        self.cache_misses += job.cache.unwrap_or_default().misses;
    }

    /// Jobs that passed or failed.
    pub fn decided(&self) -> u64 {
        self.passed + self.failed
    }

    pub fn cache_calls(&self) -> u64 {
        self.cache_hits + self.cache_misses
    }

    pub fn pass_percent(&self) -> Option<u64> {
        percent(self.passed, self.decided())
    }

    pub fn fail_percent(&self) -> Option<u64> {
        percent(self.failed, self.decided())
    }

    pub fn hit_percent(&self) -> Option<u64> {
        percent(self.cache_hits, self.cache_calls())
    }

    pub fn standing(&self) -> Standing {
        match (self.passed, self.failed) {
            (0, 0) if self.pending > 0 => Standing::Running,
            (0, 0) => Standing::NoResult,
            (_, 0) => Standing::Passed,
            (0, _) => Standing::Failed,
            _ => Standing::Mixed,
        }
    }
}

/// Rounded down, so that one failure in a thousand never reads as 100%.
fn percent(part: u64, whole: u64) -> Option<u64> {
    (u128::from(part) * 100).checked_div(whole.into()).map(|percent| percent as u64)
}

/// The jobs with one tag value, or on one runner.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Group {
    pub name: String,
    pub totals: Totals,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct TagRows {
    pub name: String,
    pub values: Vec<Group>,
    #[serde(skip)]
    pub totals: Totals,
}

impl TagRows {
    /// The one value among several that holds all the failures.
    pub fn suspect(&self) -> Option<&Group> {
        self.values.iter().find(|value| value.totals.failed > 0).filter(|_| self.rank() == 0)
    }

    fn rank(&self) -> u8 {
        match (self.values.len(), self.values.iter().filter(|value| value.totals.failed > 0).count()) {
            (2.., 1) => 0,
            (values, failing @ 2..) if failing < values => 1,
            (1, 1) => 2,
            _ => 3,
        }
    }
}

/// One project.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Section {
    pub name: String,
    pub totals: Totals,
    pub tags: Vec<TagRows>,
    /// False for the section of jobs without a project.
    #[serde(skip)]
    pub is_project: bool,
}

pub fn sections(matrix: &Matrix) -> Vec<Section> {
    let mut projects: BTreeMap<Option<&str>, Vec<&Job>> = BTreeMap::new();
    matrix.latest().for_each(|job| projects.entry(job.tags.get(PROJECT)).or_default().push(job));
    let section = |(name, jobs): (Option<&str>, Vec<&Job>)| Section {
        name: name.unwrap_or(NO_PROJECT).to_owned(),
        is_project: name.is_some(),
        tags: tag_rows(&jobs),
        totals: Totals::of(jobs),
    };
    let mut sections: Vec<Section> = projects.into_iter().map(section).collect();
    sections.sort_by_key(|section| Reverse((section.totals.failed, section.totals.jobs)));
    sections
}

fn tag_rows(jobs: &[&Job]) -> Vec<TagRows> {
    let mut tags: BTreeMap<&str, (Totals, BTreeMap<&str, Totals>)> = BTreeMap::new();
    for job in jobs {
        for (name, value) in job.tags.iter().filter(|(name, _)| ![PROJECT, RUNNER].contains(name)) {
            let (totals, values) = tags.entry(name).or_default();
            totals.add(job);
            values.entry(value).or_default().add(job);
        }
    }
    let rows = tags.into_iter().map(|(name, (totals, values))| {
        let mut values = groups(values);
        values.sort_by(|a, b| natural_order(&a.name, &b.name));
        TagRows { name: name.to_owned(), values, totals }
    });
    let mut rows: Vec<TagRows> = rows.collect();
    rows.sort_by_cached_key(TagRows::rank);
    rows
}

pub fn runners(matrix: &Matrix) -> Vec<Group> {
    let mut runners: BTreeMap<&str, Totals> = BTreeMap::new();
    for job in matrix.latest() {
        if let Some(label) = job.tags.get(RUNNER) {
            runners.entry(label).or_default().add(job);
        }
    }
    let mut runners = groups(runners);
    runners.sort_by_key(|runner| Reverse(runner.totals.jobs));
    runners
}

fn groups(totals: BTreeMap<&str, Totals>) -> Vec<Group> {
    totals.into_iter().map(|(name, totals)| Group { name: name.to_owned(), totals }).collect()
}
