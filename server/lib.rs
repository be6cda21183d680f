//! The inside of the `matrixlens` binary. It is no API: what is public here serves the binary, the tests and the
//! benchmark, and changes without notice.
#![doc(hidden)]

pub mod cli;
mod demo;
pub mod formats;
pub mod github;
pub mod model;
pub mod render;
pub mod report;
mod service;
mod store;
mod tasks;
mod web;

#[cfg(unix)]
pub use store::cluster;
