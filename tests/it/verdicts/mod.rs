//! What broke, and whose fault it is.

pub mod cases;
pub mod history;
pub mod known_issues;
pub mod never_green;
pub mod no_false_blame;
pub mod no_false_excuse;
pub mod one_story;
pub mod real_history;
pub mod true_cause;
pub mod week;
