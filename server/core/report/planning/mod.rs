//! Which jobs are worth running on a pull request: for one run as a plan, and for good as advice.

pub mod advice;
mod catches;
mod choice;
mod cover;
pub mod exclusions;
mod matching;
pub mod plan;
mod record;
mod roster;
pub mod score;
mod trial;

pub use catches::{JudgedRun, judge};
pub use record::Record;
pub use roster::Roster;
