//! GitHub: the client, its payloads, and their translation to our model.

mod api;
pub mod artifact;
mod client;
pub mod event;
pub mod listing;
pub mod oauth;
pub mod oidc;
pub mod payloads;
mod translate;

pub use api::{Annotation, CheckRun, RepoApi};
pub use client::{Credentials, Error, GitHub};
