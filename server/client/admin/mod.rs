//! The administrator's commands. They call a server's API, or start their own server on the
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
