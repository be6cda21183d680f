//! Fetching the logs, notes and artifacts of a run's jobs from its forge.

pub mod artifact_files;
pub mod collect_artifacts;
pub mod fetch_output;
pub mod fetcher;
pub mod logs;
mod store;

pub use collect_artifacts::CollectArtifacts;
pub use fetch_output::FetchOutput;
pub use store::*;

use crate::Feature;

pub fn feature() -> Feature {
    Feature::default()
        .task::<FetchOutput>()
        .task::<CollectArtifacts>()
}
