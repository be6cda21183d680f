//! The Model Context Protocol, through which coding agents read reports.

mod history_tools;
mod run_tools;
mod server;
mod tool;

use crate::Feature;

pub const PATH: &str = "/mcp";

pub fn feature() -> Feature {
    Feature::default().route(PATH, axum::routing::post(server::answer))
}
