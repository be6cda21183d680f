//! Runs and jobs as they are sent, and how their parts and attempts come together.

pub mod attempts;
pub mod clock;
pub mod commands;
pub mod dating;
pub mod details;
pub mod document;
pub mod gates;
pub mod job;
pub mod job_set;
pub mod lenient;
pub mod merge;
pub mod run;
pub mod status;
pub mod superseding;
pub mod tags;
pub mod tested_code;
pub mod totals;
