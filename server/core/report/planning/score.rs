//! The results of a workflow's plans: what they saved, and what they missed.

use super::{JudgedRun, Miss};
use crate::model::{ConfigurationId, Outcome, PastRun, PullNumber, RunId, StoredPlan};
use chrono::TimeDelta;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use utoipa::ToSchema;

/// A pull request that was planned this long ago may have been merged just now.
const MERGED_WITHIN: TimeDelta = TimeDelta::days(14);
const PULLS_NAMED: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Score {
    /// Runs that had a plan.
    pub runs: usize,
    /// The usual runner time of the jobs that did not run.
    pub saved_s: f64,
    /// Planned runs in which a chosen job had a real failure.
    pub caught: usize,
    /// Newest first.
    pub missed: Vec<Escape>,
}

/// A run in which only jobs that a plan had left out failed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Escape {
    #[serde(flatten)]
    pub miss: Miss,
    pub found_in: FoundIn,
    /// The pull requests whose plan left the job out, the latest first. On the default branch, it
    /// may be that none of them is the cause.
    pub pulls: Vec<PullNumber>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FoundIn {
    /// The rest of the matrix ran after the planned jobs.
    SameRun,
    /// Another run for the pull request, as in the merge queue.
    LaterRun,
    DefaultBranch,
}

struct PastPlan<'a> {
    run: &'a PastRun,
    left_out: HashSet<ConfigurationId>,
}

impl PastPlan<'_> {
    fn left_out_all(&self, failed: &[&Outcome]) -> bool {
        failed.iter().all(|outcome| {
            let mut identities = outcome.identities_across_workflows();
            identities.any(|id| self.left_out.contains(&id))
        })
    }
}

/// `runs` may be of any workflow, and must be oldest first.
pub fn keep(runs: &[JudgedRun], plans: &HashMap<RunId, StoredPlan>, default_branch: &str) -> Score {
    let mut score = Score::default();
    // The latest plan of each pull request, in the order of their runs.
    let mut latest: IndexMap<Option<PullNumber>, PastPlan> = IndexMap::new();
    for JudgedRun { run, catches } in runs {
        let own = plans.get(&run.id);
        if let Some(plan) = own {
            score.runs += 1;
            if run.finished {
                score.saved_s += plan.followed_by(&run.digest.outcomes).saved_s;
            }
            let left_out = plan.left_out.iter().flat_map(|job| &job.identities);
            let left_out = left_out.copied().collect();
            latest.shift_remove(&run.pr);
            latest.insert(run.pr, PastPlan { run, left_out });
        }
        let Some(miss) = catches.first().and_then(|outcome| Miss::of(run, outcome)) else {
            continue;
        };
        let (found_in, earlier): (_, Vec<&PastPlan>) = match (own, run.pr) {
            (Some(_), _) => (FoundIn::SameRun, vec![&latest[&run.pr]]),
            (None, Some(_)) => (FoundIn::LaterRun, latest.get(&run.pr).into_iter().collect()),
            (None, None) if run.is_on(default_branch) => {
                let is_recent =
                    |plan: &&PastPlan| run.created_at - plan.run.created_at < MERGED_WITHIN;
                (
                    FoundIn::DefaultBranch,
                    latest.values().rev().take_while(is_recent).collect(),
                )
            }
            (None, None) => continue,
        };
        let blind = earlier
            .into_iter()
            .filter(|plan| plan.left_out_all(catches));
        let blind: Vec<&PastPlan> = blind.take(PULLS_NAMED).collect();
        if blind.is_empty() {
            score.caught += usize::from(own.is_some());
            continue;
        }
        score.missed.push(Escape {
            miss,
            found_in,
            pulls: blind.iter().filter_map(|plan| plan.run.pr).collect(),
        });
    }
    score.missed.reverse();
    score.saved_s = score.saved_s.round();
    score
}
