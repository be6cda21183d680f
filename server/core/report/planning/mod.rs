//! Which jobs are worth running on a pull request: a plan for one run, or advice on the matrix
//! itself.

pub mod advice;
mod catches;
mod choice;
mod cover;
pub mod exclusions;
mod known_jobs;
mod matching;
mod needs;
pub mod plan;
pub mod score;
mod start_order;
mod statistics;
mod trial;

pub use catches::{JudgedRun, judge};
pub use known_jobs::KnownJobs;
pub use statistics::Statistics;
pub use trial::Miss;
