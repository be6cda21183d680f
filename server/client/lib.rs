//! The commands that a CI job or a person runs.
//!
//! This is no public API. It serves the `matrixlens` binary, and changes without notice.

#![warn(clippy::print_stderr, clippy::print_stdout)]

mod admin;
mod ci;
mod commands;
mod config;
pub mod connection;
mod exec;
mod io;
mod job_flags;
mod output;
mod plan;
mod quarantine;
mod report;
pub mod run_flags;
mod show;
mod strictness;
mod summarize;
mod terminal;
mod test_files;
mod upload;

pub use crate::admin::{DirectAccess, LocalServer};
pub use crate::commands::{ABOUT, Command, block_on, exit_code, main};
pub use crate::connection::Connection;
pub use crate::io::{given, variable};
pub use crate::output::print;
