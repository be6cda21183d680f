//! Gitea: its webhooks, its REST API and its page under `/setup`.

mod api;
pub mod client;
mod code;
pub mod delivery;
mod jobs;
mod payloads;
mod run_list;
mod run_search;
mod runs;
pub mod settings;
pub mod setup;
mod statuses;
mod tasks;
mod users;
pub mod webhook;
