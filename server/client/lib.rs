//! The commands that a CI job or a person runs.
//!
//! This is no public API. It serves the `matrixlens` binary, and changes without notice.

mod admin;
mod ci;
mod commands;
mod config;
pub mod connection;
mod exec;
mod io;
mod job_flags;
mod leniency;
mod plan;
mod report;
pub mod run_flags;
mod show;
mod summarize;
mod upload;

pub use admin::{DirectAccess, LocalServer};
pub use commands::{ABOUT, Command, block_on, exit_code, main};
pub use connection::Connection;
pub use io::{given, print, variable};
