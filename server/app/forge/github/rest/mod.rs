//! GitHub's REST API.

pub mod api;
pub mod checks;
pub mod client;
pub mod code;
pub mod credentials;
pub mod deliveries;
pub mod quotas;
pub mod response;
pub mod runs;
