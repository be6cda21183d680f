//! Stories that pass through the forge.

pub mod blocking;
pub mod comment;
mod gitea;
pub mod github_budget;
pub mod github_runs;
pub mod github_troubles;
pub mod reruns;
pub mod setting_up;
pub mod signing_in;
pub mod spec;
mod stories;
