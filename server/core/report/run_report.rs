//! The report of one run, which gathers every analysis.

use super::problems::{self, culprits};
use super::speed::{holdups, slowdowns};
use super::{
    Change, Clearance, Culprit, FailedJob, Gap, GapReason, Group, History, Holdup, Matrix, Problem,
    Reproduction, Section, Slowdown, SourceSite, Usual, Verdict, breakdown, changes, clearance,
    verdicts,
};
use crate::model::{Config, Gate, Job, PastRun, Planned, Rerun, Run, Standing, Status, Totals};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Report {
    pub run: Run,
    /// The run is of a base branch itself, so its verdicts compare it with that branch's earlier runs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_a_base_branch: bool,
    pub wall_s: Option<f64>,
    pub totals: Totals,
    pub projects: Vec<Section>,
    pub runners: Vec<Group>,
    pub changes: Vec<Change>,
    /// The most severe first.
    pub problems: Vec<Problem>,
    pub culprits: Vec<Culprit>,
    pub failures: Vec<FailedJob>,
    /// The gates that did not fail by themselves: those that only report other failures, and those
    /// that are declared.
    pub gates: Vec<String>,
    /// Jobs that failed and then passed on a retry.
    pub retried: Vec<String>,
    pub slowdowns: Vec<Slowdown>,
    pub speedups: Vec<Slowdown>,
    pub holdups: Vec<Holdup>,
    /// How much sooner the run would have ended without the hold-ups.
    pub holdup_s: Option<f64>,
    /// The workflow's usual times, if it has run before.
    pub usual: Option<Usual>,
    /// Whether the run allows a merge.
    pub clearance: Clearance,
    /// What keeps the run from being clear, the most severe first.
    pub gaps: Vec<Gap>,
    /// Skipped jobs that might have run if no other job had failed.
    pub held_back: usize,
    /// The re-runs that we were asked to start, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reruns: Vec<Rerun>,
    /// Present if a plan chose the run's jobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Planned>,
}

impl Report {
    pub fn build(matrix: &Matrix, config: &Config, history: &History) -> Self {
        let failures = verdicts::judge(matrix, history);
        let failed: HashSet<usize> = failures.iter().map(|failed| failed.index).collect();
        let culprits = culprits::find(matrix, &failed);
        let jobs = matrix.jobs.iter().zip(&matrix.digest.outcomes);
        let gates = jobs
            .clone()
            .enumerate()
            .filter(|(index, (counted, outcome))| {
                let is_gate = counted.job.broke() || outcome.gate == Some(Gate::Declared);
                is_gate && !failed.contains(index)
            });
        let speed = slowdowns::find(matrix, history);
        let waits = holdups::find(matrix);
        let retried = jobs.filter(|(counted, outcome)| {
            let failed_by_itself = outcome.retried.iter().any(|attempt| !attempt.only_follows);
            counted.job.passed() && counted.earlier.iter().any(Job::broke) && failed_by_itself
        });
        let mut report = Self {
            clearance: Clearance::default(),
            run: matrix.run.clone(),
            is_of_a_base_branch: history.is_of_a_base_branch,
            wall_s: matrix.wall_seconds(),
            totals: matrix.totals(),
            projects: breakdown::sections(matrix),
            runners: breakdown::runners(matrix),
            changes: changes::find(&config.projects, matrix.run.changed_files.as_deref()),
            problems: problems::find(matrix, &failures, &culprits),
            retried: retried
                .map(|(counted, _)| counted.job.name.clone())
                .collect(),
            gates: gates
                .map(|(_, (counted, _))| counted.job.name.clone())
                .collect(),
            culprits,
            failures,
            slowdowns: speed.slowdowns,
            speedups: speed.speedups,
            holdups: waits.holdups,
            holdup_s: waits.sooner_s,
            usual: history.usual,
            gaps: Vec::new(),
            held_back: 0,
            reruns: history.reruns.clone(),
            plan: history
                .plan
                .as_ref()
                .map(|plan| plan.followed_by(&matrix.digest.outcomes)),
        };
        for problem in &mut report.problems {
            let indexes = problem.runs.iter().flat_map(|part| &part.indexes);
            problem.reproduce =
                Reproduction::of(indexes.map(|&index| &matrix.jobs[index].job), config);
        }
        report.link_sources(SourceSite::of_run(&matrix.run).as_ref());
        report.gaps = clearance::gaps_of(&report, matrix, history);
        report.clearance = Clearance::of(&report.gaps);
        let skipped = report
            .gaps
            .iter()
            .filter(|gap| gap.why == GapReason::Skipped);
        report.held_back = skipped.map(|gap| gap.count).sum();
        report
    }

    pub fn link_sources(&mut self, site: Option<&SourceSite>) {
        for problem in &mut self.problems {
            problem.source = problem
                .source
                .take()
                .map(|line| line.linked(site, &self.run));
        }
    }

    pub fn standing(&self) -> Standing {
        self.clearance
            .limit(Standing::of_run(&self.run, &self.totals))
    }

    /// The `index` of each job in the problems that have this key.
    pub fn jobs_of_problem(&self, key: &str) -> HashSet<usize> {
        let problems = self.problems.iter().filter(|problem| problem.key == key);
        let parts = problems.flat_map(|problem| &problem.runs);
        parts.flat_map(|part| &part.indexes).copied().collect()
    }

    pub fn may_be_run_again(&self) -> bool {
        self.run.finished && self.totals.has_jobs_to_run_again()
    }

    /// Whether the run has failed, and a re-run is likely to fix every problem.
    pub fn is_worth_a_retry(&self) -> bool {
        let is_by_chance =
            |problem: &Problem| matches!(problem.verdict, Verdict::Flaky | Verdict::Infrastructure);
        let was_cancelled = self.run.conclusion == Some(Status::Cancelled);
        self.may_be_run_again()
            && !was_cancelled
            && !self.problems.is_empty()
            && self.problems.iter().all(is_by_chance)
    }

    /// Whether the run's tables would compare anything.
    pub fn is_a_matrix(&self) -> bool {
        let mut tags = self.projects.iter().flat_map(|section| &section.tags);
        tags.any(|tag| tag.values.len() > 1) || self.totals.cache_calls() > 0
    }

    pub fn tested_nothing(&self) -> bool {
        self.gaps.iter().any(|gap| gap.why.is_of_no_tests())
    }

    /// Whether all of the run's jobs were skipped.
    pub fn was_skipped(&self) -> bool {
        let Totals { jobs, skipped, .. } = self.totals;
        self.run.finished
            && !self.totals.is_red()
            && skipped == jobs
            && (jobs > 0 || self.run.conclusion == Some(Status::Skipped))
    }

    /// The earlier run whose steps and targets would show where the slower jobs lost their time.
    pub fn wanted_reference<'h>(
        &self,
        matrix: &Matrix,
        history: &'h History,
    ) -> Option<&'h PastRun> {
        slowdowns::reference(&self.slowdowns, matrix, history)
    }

    pub fn locate_slowdowns(&mut self, matrix: &Matrix, reference: &Matrix) {
        slowdowns::locate(&mut self.slowdowns, matrix, reference);
    }
}
