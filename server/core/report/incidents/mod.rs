//! Incidents on the default branch. Each configuration's consecutive failures form a streak, and
//! the streaks that share a cause form an incident.

mod group;
mod incident;
mod streak;
mod suspects;
#[cfg(test)]
mod tests;
mod threshold;
mod tracker;

pub use group::StreakGroup;
pub use incident::{Description, Incident, IncidentState, link_verdicts};
pub use streak::{Ending, Streak};
pub use suspects::{Clue, Clues, Suspect};
pub use tracker::{RUNS_REMEMBERED, Tracker};
