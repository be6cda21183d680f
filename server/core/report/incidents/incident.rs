//! An incident as people read it.

use super::{CausingCommit, Corrections, Ending, StreakGroup, Suspect};
use crate::model::{
    CommitSha, FailedAttempt, IncidentId, JobError, Moment, PROJECT, RunId, TestFailure, Time,
    seconds_between,
};
use crate::report::probes::{BisectionReport, BisectionState, Probe};
use crate::report::{
    Condition, Evidence, FailedJob, History, Matrix, Ranges, Report, Witness, problems,
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap, HashSet};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type))]
#[cfg_attr(feature = "sqlx", sqlx(type_name = "text", rename_all = "snake_case"))]
pub enum IncidentState {
    Open,
    Closed,
    /// The incident turned out to be a flake, an outage or part of another incident.
    Withdrawn,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Incident {
    pub id: IncidentId,
    pub state: IncidentState,
    #[serde(flatten)]
    pub description: Description,
    /// The likeliest first.
    pub suspects: Vec<Suspect>,
    /// The address of the issue that we opened for the incident.
    pub issue: Option<String>,
    pub owners: Vec<String>,
    /// The commit that caused it, once that is known.
    pub cause: Option<CausingCommit>,
    /// The probes that have looked for the cause, oldest first.
    pub probes: Vec<Probe>,
    /// The latest search for the cause.
    pub bisection: Option<BisectionReport>,
    /// The latest note.
    pub note: Option<String>,
    /// The incident that it is now a part of.
    pub merged_into: Option<IncidentId>,
    /// What people have done about it, oldest first.
    pub corrections: Corrections,
}

impl Incident {
    /// The probes of its latest search.
    pub fn probes_of_its_search(&self) -> impl Iterator<Item = &Probe> {
        let number = self.bisection.as_ref().map(|search| search.number);
        self.probes
            .iter()
            .filter(move |probe| Some(probe.search) == number)
    }

    /// Whether probes have found its cause, and nothing has spoken against that since.
    pub fn has_a_proven_cause(&self) -> bool {
        let is_real = self.state != IncidentState::Withdrawn || self.merged_into.is_some();
        match (
            self.bisection.as_ref().map(|search| &search.state),
            &self.cause,
        ) {
            (Some(BisectionState::Found { sha }), Some(cause)) => is_real && *sha == cause.sha,
            _ => false,
        }
    }
}

/// What an incident is about. This is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Description {
    pub branch: String,
    pub workflows: Vec<String>,
    /// A condition that selects most of the incident's jobs, if there is one.
    pub when: Option<Condition>,
    pub ranges: Ranges,
    pub projects: Vec<String>,
    pub error: Option<JobError>,
    /// The first few failed tests.
    pub tests: Vec<TestFailure>,
    pub jobs: Vec<String>,
    /// The jobs that have not passed since.
    pub still_failing: Vec<String>,
    pub last_good: Option<CommitSha>,
    pub last_good_run: Option<RunId>,
    pub first_bad: Option<CommitSha>,
    pub first_bad_run: RunId,
    #[schema(value_type = String, format = DateTime)]
    pub began_at: Time,
    pub ending: Option<Ending>,
    pub closed_by: Option<Witness>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub closed_at: Option<Time>,
    /// The time from the start of the first bad run to the start of the run that closed the
    /// incident.
    pub repair_s: Option<f64>,
}

impl Description {
    /// Sets the fields that follow from the streaks.
    pub fn follow(&mut self, group: &StreakGroup) {
        let (good, bad, end) = (group.last_good(), group.first_bad(), group.end());
        let workflows: BTreeSet<_> = group
            .streaks()
            .iter()
            .map(|streak| &streak.workflow)
            .collect();
        self.workflows = workflows
            .into_iter()
            .filter(|name| !name.is_empty())
            .cloned()
            .collect();
        self.jobs = group.jobs(|_| true);
        self.still_failing = group.jobs(|streak| streak.end.is_none());
        self.last_good = good.and_then(|good| good.sha.clone());
        self.last_good_run = good.map(|good| good.run.clone());
        self.first_bad = bad.sha.clone();
        self.first_bad_run = bad.run.clone();
        self.began_at = bad.at.created_at;
        self.ending = end.map(|end| end.how);
        self.closed_by = end.map(|end| end.at.witness());
        self.closed_at = end.map(|end| end.at.at.created_at);
        self.repair_s = self
            .closed_at
            .map(|closed_at| seconds_between(self.began_at, closed_at));
    }

    /// Adds the jobs and the time of an incident that a person has merged into this one.
    pub fn absorb(&mut self, other: &Self) {
        for (ours, theirs) in [
            (&mut self.jobs, &other.jobs),
            (&mut self.still_failing, &other.still_failing),
            (&mut self.workflows, &other.workflows),
        ] {
            let known: HashSet<&String> = ours.iter().collect();
            let more: Vec<String> = theirs
                .iter()
                .filter(|one| !known.contains(one))
                .cloned()
                .collect();
            ours.extend(more);
        }
        self.when = self
            .when
            .take()
            .filter(|when| other.when.as_ref() == Some(when));
        if other.began_at < self.began_at {
            self.began_at = other.began_at;
            (self.last_good, self.last_good_run) =
                (other.last_good.clone(), other.last_good_run.clone());
            (self.first_bad, self.first_bad_run) =
                (other.first_bad.clone(), other.first_bad_run.clone());
        }
        if self
            .closed_at
            .is_some_and(|ours| other.closed_at.is_none_or(|theirs| theirs > ours))
        {
            (self.ending, self.closed_by, self.closed_at) =
                (other.ending, other.closed_by.clone(), other.closed_at);
        }
        self.repair_s = self
            .closed_at
            .map(|end| seconds_between(self.began_at, end));
    }

    /// Takes the condition and the error from `failed`, which are jobs of `matrix`.
    pub fn explain(&mut self, group: &StreakGroup, matrix: &Matrix, failed: &[&FailedJob]) {
        let problem = problems::of_jobs(matrix, failed, &group.signatures());
        let projects: BTreeSet<&str> = failed
            .iter()
            .filter_map(|one| matrix.jobs[one.index].job.tags.get(PROJECT))
            .collect();
        self.projects = projects.into_iter().map(str::to_owned).collect();
        self.ranges = problem
            .selections
            .first()
            .map(|first| first.ranges.clone())
            .unwrap_or_default();
        self.when = problem.when;
        self.error = problem.error;
        self.tests = problem.tests;
    }

    /// The last good commit and the first bad one, if they are known and differ.
    pub fn range(&self) -> Option<(CommitSha, CommitSha)> {
        let range = self.last_good.clone().zip(self.first_bad.clone());
        range.filter(|(good, bad)| !good.is_same_commit(bad))
    }

    pub fn first_bad(&self) -> Witness {
        Witness {
            run: self.first_bad_run.clone(),
            sha: self.first_bad.clone(),
        }
    }

    pub fn last_good(&self) -> Option<Witness> {
        Some(Witness {
            run: self.last_good_run.clone()?,
            sha: self.last_good.clone(),
        })
    }
}

impl StreakGroup {
    /// The group's jobs among the failed jobs of its widest run.
    pub fn failed_in<'a>(&self, matrix: &Matrix, judged: &'a [FailedJob]) -> Vec<&'a FailedJob> {
        let (_, streaks) = self.widest();
        let ours: HashSet<_> = streaks
            .iter()
            .flat_map(|streak| &streak.identities)
            .collect();
        let is_ours = |failed: &&FailedJob| {
            matrix.digest.outcomes[failed.index]
                .identities()
                .any(|id| ours.contains(&id))
        };
        judged.iter().filter(is_ours).collect()
    }
}

/// Names the incident in each verdict that rests on a failure of the default branch.
pub fn link_verdicts(
    report: &mut Report,
    matrix: &Matrix,
    history: &History,
    incidents: &[(IncidentId, StreakGroup)],
) {
    let moment_of = |witness: &Witness| {
        let mut runs = history
            .bases
            .iter()
            .flat_map(|base| base.built_on.iter().chain(&base.since));
        runs.find(|run| run.id == witness.run)
            .map(|run| run.moment())
    };
    for failed in &mut report.failures {
        let (Evidence::FailsOnBase {
            since: seen,
            incident,
            ..
        }
        | Evidence::FixedOnBase {
            at: seen, incident, ..
        }) = &mut failed.evidence
        else {
            continue;
        };
        let Some((seen_at, failure)) =
            moment_of(seen).zip(matrix.digest.outcomes[failed.index].broke())
        else {
            continue;
        };
        let holds = |(_, group): &&(IncidentId, StreakGroup)| group.holds(seen_at, failure);
        *incident = incidents.iter().find(holds).map(|(id, _)| *id);
    }
    let evidence: HashMap<usize, &Evidence> = report
        .failures
        .iter()
        .map(|failed| (failed.index, &failed.evidence))
        .collect();
    for problem in &mut report.problems {
        let indexes = problem.runs.iter().flat_map(|part| &part.indexes);
        let of_its_jobs: Vec<&Evidence> = indexes
            .filter_map(|index| evidence.get(index).copied())
            .collect();
        problem.settle(of_its_jobs);
    }
}

impl StreakGroup {
    fn holds(&self, moment: Moment, failure: &FailedAttempt) -> bool {
        self.streaks().iter().any(|streak| {
            let is_alike = if streak.signatures.is_empty() || !failure.symptom.is_known() {
                streak.job == failure.job
            } else {
                failure
                    .symptom
                    .signatures()
                    .any(|one| streak.signatures.contains(&one))
            };
            is_alike && streak.first_bad.at <= moment && streak.lasts_beyond(moment)
        })
    }
}
