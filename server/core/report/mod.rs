//! Everything that we conclude from runs. The code is pure: history is an argument.

mod breakdown;
mod changes;
pub mod clearance;
mod commit;
pub mod compare;
mod condition;
#[cfg(test)]
pub mod examples;
pub mod failure_history;
pub mod flakiness;
mod history;
pub mod incidents;
mod matrix;
pub mod occurrences;
pub mod one_off_tags;
pub mod planning;
mod problems;
pub mod pushes;
pub mod quarantine;
pub mod regressions;
mod run_report;
pub mod speed;
mod stats;
pub mod test_results;
mod tests_in_errors;
pub mod usage;
mod verdicts;

pub use breakdown::{Group, Section, TagRows};
pub use changes::{Change, changed_file};
pub use clearance::{Clearance, Gap, GapReason};
pub use commit::CommitSummary;
pub use condition::{Condition, Range, Ranges, Term};
pub use history::{Base, Certainty, History};
pub use matrix::Matrix;
pub use problems::Problem;
pub use problems::culprits::Culprit;
pub use problems::selections::Selection;
pub use run_report::Report;
pub use speed::holdups::{Holdup, is_setup};
pub use speed::slowdowns::{Cause, Slowdown};
pub use speed::usual::Usual;
pub use stats::quantile;
pub use verdicts::evidence::{Doubt, Evidence, OtherFlakes, Verdict, Witness};
pub use verdicts::failed_job::{FailedJob, JudgedFailures};
pub use verdicts::{judge, without_pass, without_result};
