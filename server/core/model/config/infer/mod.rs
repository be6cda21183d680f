//! Tags from jobs' names.
//!
//! What one name tells by itself is the same in every run, so history knows a job by that. What the
//! names of a run tell together is better, but depends on which jobs ran, so it is only shown.

mod one_name;
mod together;

pub use one_name::tags as from_one_name;
pub use together::{OS_FAMILY, tags as from_all_names};
