//! Each test's results over the last weeks: the list of all tests, and one test's own history.

pub mod durations;
pub mod history;
pub mod list;
mod when;
