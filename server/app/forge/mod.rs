//! What any forge tells us and does for us, in our own types.

pub mod access;
pub mod api;
pub mod error;
pub mod event;
pub mod forges;
pub mod github;
pub mod quota;
pub mod rate_limits;
pub mod records;
pub mod run;
pub mod task;
pub mod troubles;
pub mod writer;

pub use error::{Error, Result, unless_missing, unless_refused};
pub use quota::{Purpose, Quota};
pub use task::ForgeTask;

pub use api::{CodeApi, RepoApi, RunsApi, WritingApi};
pub use event::{
    Event, InstallationChange, InstallationEvent, PullChange, PullEvent, RepoEvent, RerunButton,
};
pub use forges::Forges;
pub use github::app::redeliver::queue_if_due as recover_lost_deliveries;
pub use github::diagnosis::{refuses_deliveries, setup_problems};
pub use github::rest::runs::explain_rerun_refusal;
pub use github::settings::{ApiArgs, SiteArgs};
pub use records::*;
pub use run::ForgeRun;
