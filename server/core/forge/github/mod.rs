//! GitHub's words for events, and its records of jobs.

pub mod conventions;
pub mod fields;
pub mod jobs;
pub mod listing;

pub use conventions::{pull_in_branch, trigger};

pub const CONFIG_PATH: &str = ".github/matrixlens.toml";
