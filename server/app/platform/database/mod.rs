//! Connections, migrations, locks, shards and the private cluster. Each feature keeps its own queries.

mod address;
#[cfg(unix)]
pub mod cluster;
mod connections;
pub mod distribution;
mod error;
pub mod locks;
mod schema;
pub mod shards;

pub use address::options_for;
pub use connections::{Database, ping, replan_for_many};
pub use error::{Error, Result, is_outage, refuses_content};
pub use schema::{Layout, as_migration_block, migrate, require_current_schema};
