//! HTTP: the API, the webhook and the pages.

mod access_checks;
mod administration;
mod api;
mod app;
mod auth;
mod batch;
mod body;
mod content_policy;
mod diagnosis;
mod downloads;
mod error;
mod maintainer;
mod metrics;
mod middleware;
mod operations;
mod pages;
mod reading;
mod router;
mod search;
mod server;
mod session;
mod tokens;
mod viewer;
mod webhook;

pub use app::Settings;
pub use router::router;
pub use server::serve;
