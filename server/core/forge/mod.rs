//! What the client and the service both need to know of each forge.

pub mod gitea;
pub mod github;
pub mod trigger;

pub use github::conventions::{base_in_queue, pull_in_queue};
pub use trigger::Trigger;
