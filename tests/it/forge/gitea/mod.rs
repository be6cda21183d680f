//! What is particular to Gitea, against a real one.

mod access;
mod in_job;
mod reruns;
mod runs;
