//! Probes, each of which runs one job on one commit of the default branch. They find the commit that
//! caused an incident, and give a pull request's failure a result to be compared with.

pub mod base;
mod beliefs;
mod bisection;
mod job;
mod probe;
pub mod search;

pub use beliefs::{FlakeRecord, Nature};
pub use bisection::{
    Bisection, BisectionReport, BisectionState, Next, Plan, SearchedCommit, first_parents,
};
pub use job::{IncidentJob, ProbedJob};
pub use probe::{Probe, ProbeResult};
