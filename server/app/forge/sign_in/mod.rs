//! Signing in with a forge, and what the forge lets a user do.

mod oauth;
pub mod routes;
mod users;
