//! What the server and its clients say to each other.

mod admin;
mod paths;
mod runs;

pub use admin::{
    CreatedToken, Delivery, DeliveryState, Diagnosis, FailedTask, NewToken, RepoSettings,
    RepoSummary, Role, Token, TokenId, Trouble,
};
pub use paths::{
    badge_path, compare_path, encoded, error_path, failures_path, incident_path, mark_path,
    pull_path, run_path, test_path,
};
pub use runs::{Missing, Paged, QuarantineAnswer, RunSummary, Stored};
