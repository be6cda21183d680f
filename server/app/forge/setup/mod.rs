//! How far a forge's setting up has come, and what is wrong with it.

pub mod diagnosis;
mod progress;
pub mod refused_deliveries;
pub mod steps;
