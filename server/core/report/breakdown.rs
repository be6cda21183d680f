//! Pass rates, durations and cache hits by project, tag and runner.

use super::Matrix;
use crate::model::text::natural_order;
use crate::model::{Job, PROJECT, RUNNER, Totals};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use utoipa::ToSchema;

const NO_PROJECT: &str = "(no project)";

/// The jobs with one tag value, or on one runner.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Group {
    pub name: String,
    pub totals: Totals,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TagRows {
    pub name: String,
    pub values: Vec<Group>,

    pub totals: Totals,
}

/// Which of a tag's values have failures. The most informative case sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Spread {
    OneOfSeveral,
    SomeValues,
    TheOnlyValue,
    AllOrNone,
}

impl TagRows {
    /// The one value among several that holds all the failures.
    pub fn suspect(&self) -> Option<&Group> {
        if self.spread() != Spread::OneOfSeveral {
            return None;
        }
        self.values.iter().find(|value| value.totals.failed > 0)
    }

    fn spread(&self) -> Spread {
        let failing = self
            .values
            .iter()
            .filter(|value| value.totals.failed > 0)
            .count();
        match (failing, self.values.len()) {
            (1, 1) => Spread::TheOnlyValue,
            (1, _) => Spread::OneOfSeveral,
            (2.., values) if failing < values => Spread::SomeValues,
            _ => Spread::AllOrNone,
        }
    }
}

/// One project.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Section {
    pub name: String,
    pub totals: Totals,
    pub tags: Vec<TagRows>,
    /// False for the section of jobs without a project.
    pub is_project: bool,
}

pub fn sections(matrix: &Matrix) -> Vec<Section> {
    let mut projects: BTreeMap<Option<&str>, Vec<&Job>> = BTreeMap::new();
    matrix
        .latest()
        .for_each(|job| projects.entry(job.tags.get(PROJECT)).or_default().push(job));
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
    let mut by_tag: BTreeMap<&str, Totals> = BTreeMap::new();
    let mut by_value: BTreeMap<&str, BTreeMap<&str, Totals>> = BTreeMap::new();
    for job in jobs {
        for (name, value) in job
            .tags
            .iter()
            .filter(|(name, _)| ![PROJECT, RUNNER].contains(name))
        {
            by_tag.entry(name).or_default().add(job);
            by_value
                .entry(name)
                .or_default()
                .entry(value)
                .or_default()
                .add(job);
        }
    }
    let mut rows = Vec::new();
    for ((name, totals), values) in by_tag.into_iter().zip(by_value.into_values()) {
        let mut values = groups(values);
        values.sort_by(|a, b| natural_order(&a.name, &b.name));
        rows.push(TagRows {
            name: name.to_owned(),
            values,
            totals,
        });
    }
    rows.sort_by_cached_key(TagRows::spread);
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
    totals
        .into_iter()
        .map(|(name, totals)| Group {
            name: name.to_owned(),
            totals,
        })
        .collect()
}
