//! GitHub: the client, its payloads, and their translation to our model.

mod api;
pub mod artifact;
mod client;
pub mod event;
pub mod listing;
pub(crate) mod oauth;
pub(crate) mod oidc;
pub(crate) mod payloads;
mod translate;

pub(crate) use api::{Annotation, CheckRun, RepoApi};
pub(crate) use client::{Credentials, Error, GitHub};
