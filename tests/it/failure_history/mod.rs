//! Each failure is judged by its own history, and tests have a history too.

mod incidents;
mod reports;
mod stories;
mod test_results;
mod verdicts;

use crate::support::project::*;
