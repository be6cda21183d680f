//! One test binary, so that everything links once.

mod agents;
mod analyses;
mod busy_repository;
mod client;
mod conformance;
mod dashboard;
mod failure_history;
mod forge;
mod ingest;
mod merging;
mod operations;
mod probes;
mod properties;
mod support;
mod teams;
mod verdicts;
