//! Background work. Every task can run twice without harm, and even beside itself.

mod alerts;
mod apply;
mod artifacts;
pub mod backfill;
mod catch_up;
mod check_run;
mod check_writer;
mod comment_writer;
mod digest;
mod examine;
mod examiner;
mod import;
mod issues;
mod logs;
mod perform;
mod publish;
mod pull_links;
mod reconsider;
mod redeliver;
mod registry;
pub mod rerun;
mod rerun_requests;
mod suspects;
mod sweep;
mod sync_repo;
mod sync_run;
mod waking;
mod worker;
mod workflow_names;
mod writer;

pub use worker::work;
