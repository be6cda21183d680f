//! One configuration's failure on a branch, from its first run until the configuration passes.

use crate::model::failures::signature::Signature;
use crate::model::{CommitSha, ConfigurationId, Moment, PastRun, RunId, Symptom};
use crate::report::Witness;
use serde::{Deserialize, Serialize};

/// Streaks are stored, so that the runs of an old one need not be read again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Streak {
    pub workflow: String,
    pub identities: Vec<ConfigurationId>,
    pub job: String,
    pub symptom: Symptom,
    /// The symptom's signatures that the configuration was not already failing with.
    pub signatures: Vec<Signature>,
    pub last_good: Option<BranchRun>,
    pub first_bad: BranchRun,
    pub last_bad: BranchRun,
    /// How many runs have shown the failure.
    pub runs: usize,
    /// How many runs must show the failure before it is an incident.
    pub runs_needed: usize,
    pub end: Option<End>,
}

/// A run of the branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BranchRun {
    pub run: RunId,
    pub sha: Option<CommitSha>,
    pub at: Moment,
    /// Whether all of the run's results have arrived, as far as we know.
    pub is_settled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub how: Ending,
    pub at: BranchRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Passed,
    LeftTheMatrix,
}

impl BranchRun {
    pub fn of(run: &PastRun) -> Self {
        Self {
            run: run.id.clone(),
            sha: run.sha.clone(),
            at: run.moment(),
            is_settled: run.finished || run.outcomes().all(|outcome| outcome.status.is_finished()),
        }
    }

    pub fn has_the_commit_of(&self, other: &Self) -> bool {
        self.run == other.run || (self.sha.is_some() && self.sha == other.sha)
    }

    pub fn witness(&self) -> Witness {
        Witness {
            run: self.run.clone(),
            sha: self.sha.clone(),
        }
    }
}

impl Streak {
    pub fn is_long_enough(&self) -> bool {
        self.runs >= self.runs_needed
    }

    /// Whether the streak had not yet ended at that moment.
    pub fn lasts_beyond(&self, moment: Moment) -> bool {
        self.end.as_ref().is_none_or(|end| end.at.at > moment)
    }

    /// Whether the two streaks are the same failure of the same job, even if the errors, the
    /// signature version or the tags changed between the times when they were derived.
    pub fn is_version_of(&self, other: &Self) -> bool {
        let shares_a_failure = self
            .signatures
            .iter()
            .any(|one| other.signatures.contains(one));
        let are_incomparable = self.signatures.is_empty()
            || other.signatures.is_empty()
            || self.symptom.version != other.symptom.version;
        let is_same_job = self.job == other.job && self.workflow == other.workflow;
        let overlap =
            self.lasts_beyond(other.first_bad.at) && other.lasts_beyond(self.first_bad.at);
        let began_together = self.first_bad.run == other.first_bad.run;
        is_same_job && overlap && (shares_a_failure || are_incomparable || began_together)
    }
}
