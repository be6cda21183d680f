//! The administrator's commands. They go through the API of a server, or of one of their own on the
//! database.

mod backfill;
mod connect;
mod repos;
mod status;
mod tokens;

pub use backfill::{Backfill, backfill};
pub use connect::{Admin, DirectAccess, LocalServer, NoDirectAccess};
pub use repos::{Repos, repos};
pub use status::{Status, status};
pub use tokens::{Tokens, tokens};
