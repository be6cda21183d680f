//! GitHub.

pub mod accounts;
pub mod app;
pub mod delivery;
pub mod oidc;
pub mod payloads;
pub mod rest;
pub mod settings;
pub mod translate;
pub mod users;
pub mod webhook;
