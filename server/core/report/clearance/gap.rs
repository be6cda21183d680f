//! One thing that keeps results from being clear.

use super::Clearance;
use crate::model::{Run, RunId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const JOBS_NAMED: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Gap {
    pub why: Why,
    pub workflow: Option<String>,
    /// How many jobs it is about. 0 if it is about a whole run.
    pub count: usize,
    /// The first few of them.
    pub jobs: Vec<String>,
    /// What history knows the workflow by.
    #[serde(skip)]
    pub workflow_id: String,
    /// Where the names are of jobs that this run does not have.
    #[serde(skip)]
    pub named_in: Option<JobsOfRun>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JobsOfRun {
    pub run: RunId,
    pub indexes: Vec<usize>,
}

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = GapReason)]
pub enum Why {
    /// A failure is `new` or `unknown`.
    NotExcused,
    /// Only other pull requests excuse it, and in a merge queue those hold each other's changes.
    FailsInQueue,

    /// The pull request has been pushed to, and nothing has run for that.
    HeadNotRun,
    Running,
    /// GitHub has yet to list all jobs.
    AwaitsJobList,
    AwaitsRerun,
    /// A job was retried after the run's end, and these have yet to follow it.
    AwaitsLaterJobs,

    /// The results are of a merge with another base branch.
    OtherBase,
    /// Several pull requests have this head, and not all their runs have passed.
    SharedHead,
    /// Retention has deleted a run that had not passed.
    Deleted,
    NothingTested,
    /// The same, in a workflow that seldom runs. Beside another workflow's results it is no gap.
    OptionalWorkflowSkipped,
    /// They failed through the infrastructure, so they tested nothing.
    Outage,
    Cancelled,
    /// They never reported their end.
    Unfinished,
    /// They failed on an earlier push, and have not run since.
    FailedBefore,
    /// They were skipped, and usually are not.
    Skipped,
    /// The workflow always has them, and this run does not.
    Absent,
    /// Their failure is not the change's, but it kept them from testing the change.
    StoppedEarly,
    /// They fail elsewhere too, but no error shows that they fail in the same way.
    NoErrorToCompare,
    /// Only their timing says that they are gates.
    MayBeNoGate,
    /// A gate failed, and no other job did.
    GateFailed,
}

impl Why {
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
    /// About no workflow in particular.
    pub fn new(why: Why) -> Self {
        Self {
            why,
            workflow: None,
            count: 0,
            jobs: Vec::new(),
            workflow_id: String::new(),
            named_in: None,
        }
    }

    pub fn of_run(why: Why, run: &Run) -> Self {
        Self {
            workflow: run.workflow_label().map(str::to_owned),
            workflow_id: run.workflow().to_owned(),
            ..Self::new(why)
        }
    }

    /// `None` if there are no jobs.
    pub(super) fn of_jobs<'a>(
        why: Why,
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

    /// History keeps no names of jobs that passed, so they are looked up afterwards.
    pub(super) fn of_jobs_in(why: Why, run: &Run, mut jobs: JobsOfRun) -> Self {
        let count = jobs.indexes.len();
        jobs.indexes.truncate(JOBS_NAMED);
        Self {
            count,
            named_in: Some(jobs),
            ..Self::of_run(why, run)
        }
    }
}
