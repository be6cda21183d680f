//! One configuration's failure on a branch, from its first run until it is gone.

use crate::model::failures::signature::Signature;
use crate::model::{CommitSha, ConfigurationId, Gist, Moment, PastRun, RunId};
use crate::report::Witness;
use indexmap::IndexMap;
use indexmap::map::Entry;
use serde::{Deserialize, Serialize};

const MAX_CAUSES: usize = 10;

/// Streaks are stored, so that the runs of an old one need not be read again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Streak {
    pub workflow: String,
    pub identities: Vec<ConfigurationId>,
    pub job: String,
    /// The errors and tests that began and ended together. Empty if the job has no known error.
    pub signatures: Vec<Signature>,
    #[serde(default = "first_version")]
    pub signature_version: i32,
    /// What the failures say, apart from the names of their tests and jobs.
    #[serde(default)]
    pub causes: Vec<Gist>,
    pub last_good: Option<BranchRun>,
    pub first_bad: BranchRun,
    pub last_bad: BranchRun,
    /// How many runs have shown the failure.
    pub runs: usize,
    /// How many runs must show the failure before it is an incident.
    pub runs_needed: usize,
    pub end: Option<End>,
}

/// Release 0.2.0 stored streaks without their version.
fn first_version() -> i32 {
    1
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
    pub(super) fn extend(&mut self, point: &BranchRun) {
        // A resumed streak has already counted the earlier runs.
        if point.at >= self.last_bad.at {
            self.runs += usize::from(point.at > self.last_bad.at);
            self.last_bad = point.clone();
        }
    }

    /// Makes a streak of one run the continuation of an earlier one.
    pub(super) fn go_on_from(&mut self, earlier: &Self) {
        self.last_good.clone_from(&earlier.last_good);
        self.first_bad = earlier.first_bad.clone();
        self.runs = earlier.runs + usize::from(self.last_bad.at > earlier.last_bad.at);
        self.runs_needed = earlier.runs_needed;
    }

    /// Joins the streaks of one job that began and ended together, so that a thousand failed tests
    /// are stored as one.
    pub(super) fn join(streaks: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut joined: IndexMap<_, Self> = IndexMap::new();
        for streak in streaks {
            let moments = (
                streak.last_good.as_ref().map(|good| good.at),
                [streak.first_bad.at, streak.last_bad.at],
                streak.end.as_ref().map(|end| end.at.at),
            );
            let kind = (
                streak.signatures.is_empty(),
                streak.runs,
                streak.runs_needed,
            );
            match joined.entry((streak.identities.clone(), moments, kind)) {
                Entry::Vacant(place) => drop(place.insert(streak)),
                Entry::Occupied(mut known) => {
                    let known = known.get_mut();
                    known.signatures.extend(streak.signatures);
                    for cause in streak.causes {
                        if known.causes.len() < MAX_CAUSES && !known.causes.contains(&cause) {
                            known.causes.push(cause);
                        }
                    }
                }
            }
        }
        joined.into_values().collect()
    }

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
            || self.signature_version != other.signature_version;
        let is_same_job = self.job == other.job && self.workflow == other.workflow;
        let overlap =
            self.lasts_beyond(other.first_bad.at) && other.lasts_beyond(self.first_bad.at);
        let began_together = self.first_bad.run == other.first_bad.run;
        is_same_job && overlap && (shares_a_failure || are_incomparable || began_together)
    }
}
