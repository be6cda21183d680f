//! Connections, migrations, locks and the private cluster. Each feature keeps its own queries.

#[cfg(unix)]
pub mod cluster;
mod connections;
mod error;
pub mod locks;
mod schema;

pub use connections::{Database, ping};
pub use error::{Error, Result, is_outage, refuses_content};
pub use schema::{migrate, require_current_schema};
