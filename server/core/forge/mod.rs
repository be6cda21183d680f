//! What the client and the service both need to know of each forge.

pub mod github;
pub mod trigger;

pub use trigger::Trigger;
