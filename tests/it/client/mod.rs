//! The commands that a CI job or a person runs.

pub mod action;
pub mod caches;
pub mod checkout;
pub mod exec;
pub mod help;
pub mod in_job;
pub mod log_errors;
pub mod other_systems;
pub mod published;
pub mod recipes;
pub mod replies;
pub mod terminal;
