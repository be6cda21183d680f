//! What failed in a job, and when two failures are alike.

pub mod crash;
pub mod failure;
pub mod fingerprint;
pub mod flake;
pub mod known_issue;
pub mod location;
pub mod presence;
pub mod signature;
pub mod symptom;
