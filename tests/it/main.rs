//! One test binary, so that everything links once.

mod access;
mod browser;
mod comment;
mod conformance;
mod faults;
mod github_runs;
mod history;
mod in_job;
mod ingest;
mod limits;
mod operating;
mod pages;
mod properties;
mod published;
mod simulations;
mod support;
