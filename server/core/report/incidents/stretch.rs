//! One configuration's failure on a branch, from its first run until the configuration passes.

use crate::{
    model::{
        CommitSha, ConfigurationId, Moment, PastRun, RunId, Symptom, failures::signature::Signature,
    },
    report::Witness,
};
use serde::{Deserialize, Serialize};

/// Stored, so that one that began long ago need not be read again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    pub workflow: String,
    pub identities: Vec<ConfigurationId>,
    pub job: String,
    pub symptom: Symptom,
    /// Those of the symptom that the configuration did not fail with already.
    pub signatures: Vec<Signature>,
    pub last_good: Option<Point>,
    pub first_bad: Point,
    pub last_bad: Point,
    /// How many runs have shown it.
    pub runs: usize,
    /// How many it takes to be a breakage.
    pub runs_needed: usize,
    pub end: Option<End>,
}

/// A run of the branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub run: RunId,
    pub sha: Option<CommitSha>,
    pub at: Moment,
    /// No more of its results are to come, as far as we know.
    pub is_settled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub how: Ending,
    pub at: Point,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Passed,
    LeftTheMatrix,
}

impl Point {
    pub fn of(run: &PastRun) -> Self {
        Self {
            run: run.id.clone(),
            sha: run.sha.clone(),
            at: run.moment(),
            is_settled: run.finished
                || run
                    .digest
                    .outcomes
                    .iter()
                    .all(|outcome| outcome.status.is_finished()),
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

impl Stretch {
    pub fn is_a_breakage(&self) -> bool {
        self.runs >= self.runs_needed
    }

    /// Whether it had not ended yet, if it had begun.
    pub fn lasts_beyond(&self, moment: Moment) -> bool {
        self.end.as_ref().is_none_or(|end| end.at.at > moment)
    }

    /// Whether the two tell of one failure of one job, though their errors, their signatures' version
    /// or their tags were not yet the same when each was worked out.
    pub fn is_version_of(&self, other: &Self) -> bool {
        let shares_a_failure = self
            .signatures
            .iter()
            .any(|one| other.signatures.contains(one));
        let are_incomparable = self.signatures.is_empty()
            || other.signatures.is_empty()
            || self.symptom.version != other.symptom.version;
        self.job == other.job
            && self.workflow == other.workflow
            && self.lasts_beyond(other.first_bad.at)
            && other.lasts_beyond(self.first_bad.at)
            && (shares_a_failure || are_incomparable || self.first_bad.run == other.first_bad.run)
    }
}
