//! The inside of the `matrixlens` binary. It is no API: what is public here serves the binary, the
//! tests and the benchmark, and changes without notice.
#![doc(hidden)]
// The client shares the model and the analyses, and uses only part of them.
#![cfg_attr(not(feature = "server"), allow(dead_code, unused_imports))]

pub mod cli;
pub mod formats;
pub mod github;
pub mod model;
pub mod render;
pub mod report;
mod wire;

#[cfg(feature = "server")]
mod demo;
#[cfg(feature = "server")]
mod service;
#[cfg(feature = "server")]
mod store;
#[cfg(feature = "server")]
mod tasks;
#[cfg(feature = "server")]
mod web;

#[cfg(all(unix, feature = "server"))]
pub use store::cluster;
