//! Runs, jobs, tags and the repository config. Uses nothing else of ours.

mod attempts;
mod config;
pub mod digest;
mod document;
mod infer;
mod job;
mod lenient;
pub(crate) mod limits;
mod merge;
mod pattern;
mod repo_name;
pub(crate) mod rollup;
mod run;
pub mod signature;
mod tags;
pub mod text;

pub use attempts::{Counted, count_once};
pub use config::{CommentMode, Config, ErrorRule, Project, Style};
pub use document::{Document, InputError};
pub use job::{Cache, ErrorKind, Job, JobError, Origin, Status, TestFailure, Tests, Timing};
pub use merge::JobSet;
pub use repo_name::RepoName;
pub use run::Run;
pub use tags::{PROJECT, RUNNER, Tags, flatten_tags};

pub type Time = chrono::DateTime<chrono::Utc>;

pub fn seconds_between(from: Time, to: Time) -> f64 {
    (to - from).as_seconds_f64()
}
