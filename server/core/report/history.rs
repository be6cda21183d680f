//! What is known beside a run.

use super::Usual;
use crate::model::{
    Flake, JobId, KeptPlan, KnownIssue, Moment, Outcome, PastRun, Recogniser, Rerun, RunId, Time,
};
use std::collections::HashSet;

/// Every list of runs goes newest first. What follows `usual` is filled only for a run in
/// which a job broke.
#[derive(Default)]
pub struct History {
    /// Where the run itself stands among the others.
    pub began: Moment,
    /// The base branch's earlier runs of the same workflow, which tell how long jobs take.
    pub baseline: Vec<PastRun>,
    /// For a pull request's run: other pull requests' earlier ones, which may take another time.
    pub peers: Vec<PastRun>,
    /// The pull request's own earlier runs of the workflow, as far as clearance needs them.
    pub earlier_pushes: Vec<PastRun>,
    /// Those of them that changed a file which the pull request no longer changes.
    pub narrowed_since: HashSet<RunId>,
    /// The plan that chose its jobs.
    pub plan: Option<KeptPlan>,
    /// What was asked of GitHub through us, oldest first.
    pub reruns: Vec<Rerun>,
    /// The config has us run it again if its failures are worth that.
    pub may_be_retried: bool,
    /// GitHub has yet to list its jobs, whose events may have been lost.
    pub awaits_job_list: bool,
    /// From the workflow's earlier runs that nobody cut short, for any branch.
    pub usual: Option<Usual>,
    /// The nearest first: the pull requests that this one is stacked on, then the branch below.
    pub bases: Vec<Base>,
    pub same_commit: Vec<PastRun>,
    pub flakes: Vec<Flake>,
    /// Pull requests' runs of the same workflow around that time, with this one's earlier pushes.
    pub pulls: Vec<PastRun>,
    /// Runs of any workflow around that time, if a machine keeps failing.
    pub on_machines: Vec<PastRun>,
    /// The failed jobs whose log we have not read in full, though there may be one.
    pub unread_logs: HashSet<JobId>,
    /// Those that have not ended.
    pub known_issues: Vec<(KnownIssue, Recogniser)>,
    /// Until when the run's pull request was open, if we know.
    pub open_until: Option<Time>,
    /// Nobody has named the default branch, and the one that we assume has no runs.
    pub default_branch_is_unknown: bool,
}

impl History {
    /// Says of a job of any run whether the judged run's plan, if it has one, left the job out.
    pub(super) fn left_out_by_plan(&self) -> impl Fn(&Outcome) -> bool + use<> {
        let jobs = self.plan.iter().flat_map(|plan| &plan.left_out);
        let left_out: HashSet<_> = jobs.flat_map(|job| &job.identities).copied().collect();
        move |outcome| {
            let mut identities = outcome.identities_across_workflows();
            identities.any(|id| left_out.contains(&id))
        }
    }
}

/// A branch that a run's code comes from.
#[derive(Default)]
pub struct Base {
    pub branch: String,
    /// Its runs of the commit that the run was built on, and of earlier ones.
    pub built_on: Vec<PastRun>,
    /// Its runs of later commits.
    pub since: Vec<PastRun>,
    pub certainty: Certainty,
}

/// How well we know which commit of a base a run was built on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Certainty {
    /// We know the commit.
    Commit,
    /// The one that was newest when the run began.
    #[default]
    Tip,
    /// A pushed branch may stand on any. We go by the tip.
    Guess,
}
