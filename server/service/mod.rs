//! What the web server and the worker share: the steps from stored rows to a report, and every
//! decision on what follows from a change.

mod abandoning;
mod analysis;
mod branch;
mod branch_memory;
mod commit;
mod consequences;
mod context;
mod error;
mod findings;
mod github_access;
mod history;
mod incidents;
pub mod ingest;
mod known_issues;
mod one_off_tags;
mod periods;
mod planning;
mod pull;
mod regressions;
pub mod repo_changes;
mod reports;
pub mod retrying;
mod sealing;
pub mod sharing;
mod stored_app;
mod stretches;
mod suspects;
pub mod task_kinds;
mod visibility;

pub use branch::{BranchState, RedJob, Streak, WorkflowState};
pub use commit::{CommitReports, Depth, RunReport};
pub use context::{Service, Settings, compute};
pub use error::{Error, Result};
pub use findings::{FLAKY_DAYS, Finding, MACHINE_DAYS, Recency};
pub use incidents::Following;
pub use known_issues::{CountedIssue, NewKnownIssue};
pub use planning::Requester;
pub use pull::CommitResults;
pub use reports::Analysed;
pub use sealing::SealingKeys;
pub use stored_app::{SEALED, StoredApp};
pub use suspects::MOST_SUSPECTS;
