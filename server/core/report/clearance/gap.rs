//! One thing that keeps results from being clear.

use super::Clearance;
use crate::model::{Run, RunId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const JOBS_NAMED: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Gap {
    pub why: GapReason,
    pub workflow: Option<String>,
    /// The number of jobs concerned, or 0 if the gap concerns a whole run.
    pub count: usize,
    /// The names of the first few jobs.
    pub jobs: Vec<String>,
    /// The workflow's key in history.
    #[serde(skip)]
    pub workflow_id: String,
    /// Where to look up the names of jobs that this run does not have.
    #[serde(skip)]
    pub named_in: Option<JobsOfRun>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JobsOfRun {
    pub run: RunId,
    pub indexes: Vec<usize>,
}

/// Why results are not clear, the most severe reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GapReason {
    /// A failure is `new` or `unknown`.
    NotExcused,
    /// Only other pull requests excuse the failure, and the entries of a merge queue contain each
    /// other's changes.
    FailsInQueue,

    /// Nothing has run yet for the pull request's latest push.
    HeadNotRun,
    Running,
    /// The forge has not yet listed all jobs.
    AwaitsJobList,
    AwaitsRerun,
    /// A job was retried after the run ended, and the jobs that follow it have not reported yet.
    AwaitsLaterJobs,

    /// The results are of a merge with another base branch.
    OtherBase,
    /// Several pull requests have this head, and not all their runs have passed.
    SharedHead,
    /// Retention has deleted a run that had not passed.
    Deleted,
    NothingTested,
    /// Nothing was tested in a workflow that seldom runs. This is not a gap if another workflow has
    /// results.
    OptionalWorkflowSkipped,
    /// The jobs failed because of the infrastructure, so they tested nothing.
    Outage,
    Cancelled,
    /// The jobs never reported a result.
    Unfinished,
    /// The jobs failed on an earlier push, and have not run since.
    FailedBefore,
    /// The jobs were skipped, although they usually run.
    Skipped,
    /// The workflow always has these jobs, and this run does not.
    Absent,
    /// The failure is not the change's fault, but it kept the jobs from testing the change.
    StoppedEarly,
    /// The jobs fail elsewhere too, but no error shows that they fail in the same way.
    NoErrorToCompare,
    /// Only their timing suggests that the jobs are gates.
    MayBeNoGate,
    /// A gate failed, and no other job did.
    GateFailed,
}

impl GapReason {
    /// The best clearance that results with this gap can have.
    pub fn allows(self) -> Clearance {
        match self {
            Self::NotExcused | Self::FailsInQueue => Clearance::Blocked,
            Self::HeadNotRun
            | Self::Running
            | Self::AwaitsJobList
            | Self::AwaitsRerun
            | Self::AwaitsLaterJobs => Clearance::Pending,
            _ => Clearance::Incomplete,
        }
    }

    pub fn is_of_no_tests(self) -> bool {
        matches!(self, Self::NothingTested | Self::OptionalWorkflowSkipped)
    }
}

impl Gap {
    /// A gap that concerns no particular workflow.
    pub fn new(why: GapReason) -> Self {
        Self {
            why,
            workflow: None,
            count: 0,
            jobs: Vec::new(),
            workflow_id: String::new(),
            named_in: None,
        }
    }

    pub fn of_run(why: GapReason, run: &Run) -> Self {
        Self {
            workflow: run.workflow_label().map(str::to_owned),
            workflow_id: run.workflow().to_owned(),
            ..Self::new(why)
        }
    }

    /// `None` if there are no jobs.
    pub(super) fn of_jobs<'a>(
        why: GapReason,
        run: &Run,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Option<Self> {
        let mut gap = Self::of_run(why, run);
        for name in names {
            gap.count += 1;
            if gap.jobs.len() < JOBS_NAMED {
                gap.jobs.push(name.to_owned());
            }
        }
        (gap.count > 0).then_some(gap)
    }

    /// History does not keep the names of jobs that passed, so the caller looks them up afterwards.
    pub(super) fn of_jobs_in(why: GapReason, run: &Run, mut jobs: JobsOfRun) -> Self {
        let count = jobs.indexes.len();
        jobs.indexes.truncate(JOBS_NAMED);
        Self {
            count,
            named_in: Some(jobs),
            ..Self::of_run(why, run)
        }
    }
}
