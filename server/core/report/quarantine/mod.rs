//! Quarantine keeps a flaky test from failing builds, while it goes on running.

pub mod letting_pass;
pub mod life_cycle;
