//! Conditions over tags, and the search for the few that account for a set of jobs.

mod likelihood;
mod search;
mod terms;
mod value;

pub use search::{Subject, explain};
pub use value::{Condition, Range, Ranges, Term};
