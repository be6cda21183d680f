//! Everything that we conclude from runs. Pure: history is an argument.

pub(crate) mod advice;
mod breakdown;
mod changes;
pub(crate) mod compare;
mod condition;
pub(crate) mod costs;
mod culprits;
mod duration_model;
mod holdups;
pub mod regressions;
mod slowdowns;
pub(crate) mod trends;
mod verdicts;

pub(crate) use breakdown::{Group, Section, TagRows, Totals};
pub(crate) use changes::Change;
pub(crate) use condition::{Condition, Span, Term};
pub(crate) use culprits::Culprit;
pub(crate) use holdups::{Holdup, is_setup};
pub use slowdowns::{Cause, Slowdown};
pub(crate) use verdicts::judge;
pub use verdicts::{ErrorGroup, Failure, Verdict};

use crate::model::{
    Config, Counted, Document, Job, Run, Status, Time, count_once,
    digest::{Digest, Flake, PastRun},
    seconds_between,
};
use serde::Serialize;
use std::collections::BTreeMap;

/// A run with each job counted once and the config applied.
#[derive(Clone, Debug, Default)]
pub struct Matrix {
    pub run: Run,
    pub jobs: Vec<Counted>,
    pub digest: Digest,
}

impl Matrix {
    pub fn new(document: Document, config: &Config) -> Self {
        let jobs = count_once(document.jobs, config);
        Self { digest: Digest::of(&document.run, &jobs, config), run: document.run, jobs }
    }

    pub fn latest(&self) -> impl Iterator<Item = &Job> + Clone {
        self.jobs.iter().map(|counted| &counted.job)
    }

    /// For each attempt, the first start and the last end of its jobs that still count.
    fn attempts(&self) -> BTreeMap<i32, (Time, Time)> {
        let mut attempts = BTreeMap::new();
        for job in self.latest() {
            let Some((start, end)) = job.span() else { continue };
            // Queued after it ended: GitHub's copy of a job from an attempt that we never saw.
            let carried_over = job.attempt() > 1 && job.queued_at.is_some_and(|queued| queued > end);
            let span = attempts.entry(if carried_over { 0 } else { job.attempt() }).or_insert((start, end));
            *span = (span.0.min(start), span.1.max(end));
        }
        attempts
    }

    /// The attempt that took longest, which after a retry of a few jobs is seldom the latest.
    pub fn main_attempt(&self) -> Option<i32> {
        let longest = self
            .attempts()
            .into_iter()
            .filter(|(attempt, _)| *attempt > 0)
            .max_by_key(|(_, (start, end))| *end - *start);
        longest.map(|(attempt, _)| attempt).or_else(|| self.latest().map(Job::attempt).max())
    }

    /// From the first start to the last end, without the wait between attempts.
    pub fn wall_seconds(&self) -> Option<f64> {
        let mut spans: Vec<_> = self.attempts().into_values().collect();
        spans.sort();
        let mut reached = spans.first()?.0;
        let uncovered = |(start, end): (Time, Time)| {
            let from = start.max(reached);
            reached = end.max(reached);
            seconds_between(from, reached)
        };
        Some(spans.into_iter().map(uncovered).sum())
    }
}

/// What was known before a run.
#[derive(Default)]
pub struct History {
    pub base_branch: String,
    /// The base branch's runs of the same workflow, newest first.
    pub baseline: Vec<PastRun>,
    pub same_commit: Vec<PastRun>,
    pub flakes: Vec<Flake>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Report {
    pub run: Run,
    pub wall_s: Option<f64>,
    pub totals: Totals,
    pub projects: Vec<Section>,
    pub runners: Vec<Group>,
    pub changes: Vec<Change>,
    pub culprits: Vec<Culprit>,
    pub failures: Vec<Failure>,
    /// Equal errors, each once.
    pub errors: Vec<ErrorGroup>,
    /// Jobs that failed and then passed on a retry.
    pub retried: Vec<String>,
    pub slowdowns: Vec<Slowdown>,
    pub speedups: Vec<Slowdown>,
    pub holdups: Vec<Holdup>,
    /// How much sooner the run would have ended without the hold-ups.
    pub holdup_s: Option<f64>,
}

/// How a run or a group of jobs stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Passed,
    Mixed,
    Failed,
    Running,
    /// Cancelled, or nothing ran.
    NoResult,
}

impl Standing {
    pub fn of_run(run: &Run, totals: &Totals) -> Self {
        match totals.standing() {
            failing @ (Self::Mixed | Self::Failed) => failing,
            _ if !run.finished || totals.pending > 0 => Self::Running,
            _ if totals.cancelled > 0 || run.conclusion == Some(Status::Cancelled) => Self::NoResult,
            // As when the workflow file is invalid.
            _ if totals.jobs == 0 && run.conclusion.is_some_and(Status::is_failure) => Self::Failed,
            standing => standing,
        }
    }
}

impl Report {
    pub fn build(matrix: &Matrix, config: &Config, history: &History) -> Self {
        let culprits = culprits::find(matrix);
        let failures = verdicts::judge(matrix, history);
        let (slowdowns, speedups) = slowdowns::find(matrix, history);
        let (holdups, holdup_s) = holdups::find(matrix);
        let retried = matrix.jobs.iter().filter(|job| job.job.passed() && job.earlier.iter().any(Job::broke));
        Self {
            run: matrix.run.clone(),
            wall_s: matrix.wall_seconds(),
            totals: Totals::of(matrix.latest()),
            projects: breakdown::sections(matrix),
            runners: breakdown::runners(matrix),
            changes: changes::find(&config.projects, matrix.run.changed_files.as_deref()),
            errors: verdicts::group_errors(matrix, &failures),
            retried: retried.map(|counted| counted.job.name.clone()).collect(),
            culprits,
            failures,
            slowdowns,
            speedups,
            holdups,
            holdup_s,
        }
    }

    pub fn standing(&self) -> Standing {
        Standing::of_run(&self.run, &self.totals)
    }

    /// The earlier run whose steps and targets would say where the slower jobs lost their time.
    pub fn wanted_reference<'h>(&self, matrix: &Matrix, history: &'h History) -> Option<&'h PastRun> {
        slowdowns::reference(&self.slowdowns, matrix, history)
    }

    pub fn locate_slowdowns(&mut self, matrix: &Matrix, reference: &Matrix) {
        slowdowns::locate(&mut self.slowdowns, matrix, reference);
    }
}

/// The value at share `q` of the sorted values, interpolated.
pub fn quantile(mut values: Vec<f64>, q: f64) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let place = values.len().checked_sub(1)? as f64 * q;
    let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
    Some(below + (above - below) * place.fract())
}

fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values.into_iter().collect(), 0.5)
}
