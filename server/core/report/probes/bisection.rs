//! The search for an incident's cause, as it is stored and shown.

use super::search::{Search, Step};
use super::{FlakeRecord, Nature, Probe, ProbedJob};
use crate::model::{CommitSha, Time};
use crate::report::incidents::{CausingCommit, Clue, Suspect};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use utoipa::ToSchema;

/// This is stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bisection {
    /// Counts the incident's searches, from 1. Each has its own probes.
    pub number: i32,
    /// The person who started it, if the config did not.
    pub asked_by: Option<String>,
    pub state: BisectionState,
    /// When it entered that state.
    pub since: Time,
    /// `None` until the forge has listed the commits.
    pub plan: Option<Plan>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub job: ProbedJob,
    pub flakes: FlakeRecord,
    pub nature: Nature,
    /// The incident's last good and first bad commit when the plan was made.
    pub range: (CommitSha, CommitSha),
    /// Oldest first. The first is no suspect, but the commit before them.
    pub commits: Vec<Suspect>,
    /// The job has passed at the first commit, so that a failure there has a cause outside.
    pub starts_at_a_pass: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum BisectionState {
    Searching,
    /// The day's probes are spent. The search goes on when there is room.
    BudgetSpent,
    /// Probes are off, or the forge refuses them. The search goes on when that ends.
    Blocked {
        why: String,
    },
    Found {
        sha: CommitSha,
    },
    /// The last good commit fails too, so no commit is the cause.
    Outside,
    /// The oldest commit of the search fails too, and the job is not known to have passed there.
    Earlier,
    /// The first bad commit passes in a probe.
    NotReproduced,
    /// The cause is one of these, which cannot all be tested.
    Narrowed {
        shas: Vec<CommitSha>,
    },
    /// The probes told too little.
    NoAnswers,
    TooManyProbes,
    /// There is no job to run, or no range of the default branch's commits to search.
    Impossible {
        why: String,
    },
    /// The incident ended during the search, or a person named its cause.
    Stopped,
    /// A person has taken back the cause that was found.
    Rejected {
        sha: CommitSha,
    },
}

impl BisectionState {
    pub fn goes_on(&self) -> bool {
        matches!(
            self,
            Self::Searching | Self::BudgetSpent | Self::Blocked { .. }
        )
    }
}

pub enum Next {
    Probe(CommitSha),
    End(BisectionState),
}

/// The search for an incident's cause.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct BisectionReport {
    pub number: i32,
    #[serde(flatten)]
    pub state: BisectionState,
    pub asked_by: Option<String>,
    pub job: Option<String>,
    pub flakes: Option<FlakeRecord>,
    /// Oldest first, from the commit before the suspects.
    pub commits: Vec<SearchedCommit>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SearchedCommit {
    #[serde(flatten)]
    pub commit: Suspect,
    /// The chance that it is the first to fail. For the oldest, that all commits fail.
    pub probability: f64,
}

impl Bisection {
    pub fn after(earlier: Option<&Self>, asked_by: Option<String>, now: Time) -> Self {
        Self {
            number: earlier.map_or(1, |earlier| earlier.number + 1),
            asked_by,
            state: BisectionState::Searching,
            since: now,
            plan: None,
        }
    }

    pub fn enter(&mut self, state: BisectionState, now: Time) {
        if self.state != state {
            (self.state, self.since) = (state, now);
        }
    }

    /// The commit that the search has found, even if a person has rejected it since.
    pub fn named_commit(&self) -> Option<&Suspect> {
        let (BisectionState::Found { sha } | BisectionState::Rejected { sha }) = &self.state else {
            return None;
        };
        let mut commits = self.plan.iter().flat_map(|plan| &plan.commits);
        commits.find(|commit| commit.sha == *sha)
    }

    pub fn cause(&self) -> Option<CausingCommit> {
        let stands = matches!(self.state, BisectionState::Found { .. });
        self.named_commit().filter(|_| stands).map(Into::into)
    }

    pub fn reject_cause(&mut self, now: Time) {
        if let BisectionState::Found { sha } = self.state.clone() {
            self.enter(BisectionState::Rejected { sha }, now);
        }
    }

    /// `probes` are the incident's.
    pub fn next(&self, plan: &Plan, probes: &[Probe]) -> Next {
        let sha = |commit: usize| plan.commits[commit].sha.clone();
        Next::End(
            match self.search(plan, probes, |search| search.next_step()) {
                Step::Probe(commit) => return Next::Probe(sha(commit)),
                Step::Cause(commit) => BisectionState::Found { sha: sha(commit) },
                Step::AllFail if plan.starts_at_a_pass => BisectionState::Outside,
                Step::AllFail => BisectionState::Earlier,
                Step::NoneFails => BisectionState::NotReproduced,
                Step::Among(commits) => BisectionState::Narrowed {
                    shas: commits.map(sha).collect(),
                },
                Step::NoAnswers => BisectionState::NoAnswers,
                Step::TooManyProbes => BisectionState::TooManyProbes,
            },
        )
    }

    pub fn report(&self, probes: &[Probe]) -> BisectionReport {
        let searched = |plan: &Plan| {
            let probabilities = self.search(plan, probes, |search| search.probabilities());
            let commits = plan.commits.iter().cloned().zip(probabilities);
            commits
                .map(|(commit, probability)| SearchedCommit {
                    commit,
                    probability,
                })
                .collect()
        };
        let plan = self.plan.as_ref();
        BisectionReport {
            number: self.number,
            state: self.state.clone(),
            asked_by: self.asked_by.clone(),
            job: plan.map(|plan| plan.job.name.clone()),
            flakes: plan.map(|plan| plan.flakes),
            commits: plan.map(searched).unwrap_or_default(),
        }
    }

    fn search<T>(&self, plan: &Plan, probes: &[Probe], ask: impl FnOnce(Search) -> T) -> T {
        let weights: Vec<f64> = plan.commits.iter().skip(1).map(weight).collect();
        let result = |probe: &Probe| {
            let commit = plan.commits.iter().position(|one| one.sha == probe.sha)?;
            let is_ours = probe.search == self.number && probe.job == plan.job.name;
            is_ours.then_some((commit, probe.result?))
        };
        let results: Vec<_> = probes.iter().filter_map(result).collect();
        ask(Search {
            weights: &weights,
            flakes: plan.flakes,
            nature: plan.nature,
            results: &results,
        })
    }
}

/// How many times likelier a suspect is than one without a clue.
fn weight(suspect: &Suspect) -> f64 {
    let factor = |clue: &Clue| match clue {
        Clue::FailedInItsPull => 8.0,
        Clue::TouchesTheFile => 4.0,
        Clue::TouchesTheProject => 2.0,
    };
    suspect.clues.iter().map(factor).product()
}

/// The commits that were the tip of the branch in turn, oldest first, from the one before those
/// listed. The commits of a merged branch are left out: they lack what the branch had by then, and
/// nobody approved each of them. `listed` holds each commit's first parent.
pub fn first_parents<'a>(
    listed: &HashMap<&'a CommitSha, &'a CommitSha>,
    newest: &'a CommitSha,
) -> Vec<&'a CommitSha> {
    let ancestors = std::iter::successors(Some(newest), |sha| listed.get(sha).copied());
    let mut line: Vec<_> = ancestors.take(listed.len() + 1).collect();
    line.reverse();
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commits_of_a_merged_branch_are_not_searched() {
        let [good, a, side, merge] = ["good", "a", "side", "merge"].map(CommitSha::from);
        let listed = HashMap::from([(&a, &good), (&side, &good), (&merge, &a)]);
        assert_eq!(first_parents(&listed, &merge), [&good, &a, &merge]);
    }
}
