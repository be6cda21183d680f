//! The history that a run is judged by.

use super::clearance::ExcusedJobs;
use super::{Doubt, Evidence, Usual};
use crate::model::{
    FlakeIndex, JobId, KnownIssues, Moment, Outcome, PastRun, Rerun, RunId, StoredPlan, TestLists,
    Time,
};
use std::collections::HashSet;

/// Every list of runs is newest first. The fields after `usual` are filled only for a run with a
/// failed job.
#[derive(Default)]
pub struct History {
    /// The run's own place in time.
    pub began: Moment,
    /// The run is of the default branch or of another base itself, and not of a change to one.
    pub is_of_a_base_branch: bool,
    /// The base branch's earlier runs of the same workflow, which tell how long jobs take.
    pub baseline: Vec<PastRun>,
    /// For a pull request's run, the earlier runs of other pull requests. Their durations may
    /// differ from the base branch's.
    pub peers: Vec<PastRun>,
    /// The pull request's own earlier runs of the workflow, as far as clearance needs them.
    pub earlier_pushes: Vec<PastRun>,
    /// Filled if a plan has left out a job that failed in one of `earlier_pushes`.
    pub excused_before: ExcusedJobs,
    /// The earlier pushes that changed a file which the pull request no longer changes.
    pub narrowed_since: HashSet<RunId>,
    /// The plan that chose the run's jobs.
    pub plan: Option<StoredPlan>,
    /// The re-runs that we were asked to start, oldest first.
    pub reruns: Vec<Rerun>,
    /// Whether the config allows an automatic re-run.
    pub may_be_retried: bool,
    /// Whether the forge has yet to list the run's jobs, whose events may have been lost.
    pub awaits_job_list: bool,
    /// The workflow's usual times, from its complete earlier runs on any branch.
    pub usual: Option<Usual>,
    /// The nearest first: the pull requests that this one is stacked on, then the branch below.
    pub bases: Vec<Base>,
    pub same_commit: Vec<PastRun>,
    pub flakes: FlakeIndex,
    /// Runs from before those that were read in full: each had one of this run's failures, or came
    /// next after one that did.
    pub older_runs: Vec<PastRun>,
    /// How many runs lie among `older_runs` and were not read.
    pub runs_not_read: usize,
    pub test_lists: TestLists,
    /// Pull requests' runs of the same workflow around that time, including this pull request's
    /// earlier pushes.
    pub pulls: Vec<PastRun>,
    /// Runs of any workflow around that time, if a machine keeps failing.
    pub on_machines: Vec<PastRun>,
    /// The failed jobs that may have a log which we have not read in full.
    pub unread_logs: HashSet<JobId>,
    pub known_issues: KnownIssues,
    /// Until when the run's pull request was open, if we know.
    pub open_until: Option<Time>,
    /// Nobody has named the default branch, and the branch that we assume has no runs.
    pub default_branch_is_unknown: bool,
}

impl History {
    /// The branch that the run's code comes from in the end.
    pub fn root_branch(&self) -> &str {
        self.bases.last().map_or("", |base| &base.branch)
    }

    /// The runs that a failure's history is read from.
    pub fn other_runs(&self) -> impl Iterator<Item = &PastRun> + Clone {
        let on_bases = self.bases.iter();
        let on_bases = on_bases.flat_map(|base| base.built_on.iter().chain(&base.since));
        on_bases.chain(&self.pulls).chain(&self.older_runs)
    }

    /// A later run of the base may have the judged change's own failures.
    pub(super) fn precedes_the_merge(&self, run: &PastRun) -> bool {
        run.moment() < self.began || Some(run.created_at) < self.open_until
    }

    /// The evidence for a job that has no result to compare with.
    pub(super) fn no_result(&self) -> Evidence {
        Evidence::None {
            branch: self.bases.last().map(|base| base.branch.clone()),
            doubt: self
                .default_branch_is_unknown
                .then_some(Doubt::DefaultBranchUnknown),
        }
    }

    /// Returns a test for whether the judged run's plan left a job out. The job may be of any run.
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
    /// The branch's runs of the commit that the judged run was built on, and of earlier commits.
    pub built_on: Vec<PastRun>,
    /// The branch's runs of later commits.
    pub since: Vec<PastRun>,
    pub certainty: Certainty,
}

/// How well we know which commit of a base a run was built on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Certainty {
    /// We know the commit.
    Commit,
    /// We assume the commit that was newest when the run began.
    #[default]
    Tip,
    /// A pushed branch may be built on any commit, and we guess the newest.
    Guess,
}
