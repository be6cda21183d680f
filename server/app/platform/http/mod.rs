//! What every request passes through, and what handlers have in common.

pub mod batch;
pub mod body;
pub mod content_policy;
pub mod downloads;
mod error;
pub mod metrics;
pub mod middleware;
pub mod openapi;
mod params;
pub mod reader_group;
pub mod readers;
pub mod router;
pub mod server;

pub use error::{HttpError, Result};
pub use params::{Paging, RepoPath};
