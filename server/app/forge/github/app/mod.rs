//! The GitHub App: making it, storing it, and making up for its lost deliveries.

pub mod manifest;
pub mod owner;
pub mod redeliver;
pub mod setup;
pub mod store;
pub mod stored;
