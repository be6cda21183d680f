//! Breakages of the default branch, followed over time. Each configuration's failures make
//! stretches, and the stretches of one breakage make an incident.

mod breakage;
mod incident;
mod patience;
mod stretch;
mod suspects;
mod tracker;

pub use breakage::Breakage;
pub use incident::{Description, Incident, IncidentState, link_verdicts};
pub use stretch::{Ending, Stretch};
pub use suspects::{Clue, Clues, Suspect};
pub use tracker::{RUNS_REMEMBERED, Tracker};

#[cfg(test)]
mod tests;
