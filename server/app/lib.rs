//! The service. Each folder but `platform` is one feature, with its SQL, tasks, routes and pages.
//!
//! This is no public API. It serves the `matrixlens` binary, and changes without notice.

mod access;
mod alerts;
mod app;
mod badges;
mod branches;
mod cli;
mod demo;
mod distribute;
mod error;
mod failures;
mod features;
mod flakiness;
mod forge;
mod history;
mod imports;
mod incidents;
mod ingest;
mod job_output;
mod known_issues;
mod mcp;
mod operations;
mod owners;
mod planning;
mod platform;
mod probes;
mod publishing;
mod pulls;
mod repos;
mod reruns;
mod runs;
mod serve;
mod service;
mod settings;
mod slowdowns;
mod sync;
mod tests;
mod usage;

pub use cli::main;

// For the tests, the benchmark and the fuzzer.
pub use forge::github::delivery::Delivery;
pub use job_output::artifact_files;
#[cfg(unix)]
pub use platform::database::cluster;
pub use platform::database::{as_migration_block, options_for, shards::TABLES as SHARDED_TABLES};

// Short paths to what every feature uses.
use app::{App, State};
use error::{Error, Result};
use features::Feature;
use platform::{database, http, pages, queue};
use service::{Service, compute};
