//! Incidents on the default branch. Each configuration's consecutive failures form a streak, and
//! the streaks that share a cause form an incident.

mod corrections;
mod group;
mod incident;
mod past;
mod streak;
mod suspects;
#[cfg(test)]
mod tests;
mod track;
mod tracker;

pub use corrections::{CausingCommit, Change, Correction, Corrections};
pub use group::StreakGroup;
pub use incident::{Description, Incident, IncidentState, link_verdicts};
pub use past::RUNS_REMEMBERED;
pub use streak::{Ending, Streak};
pub use suspects::{Clue, Clues, Suspect};
pub use tracker::Tracker;
