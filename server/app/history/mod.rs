//! What is derived from each run, and the history that later runs are judged by.

pub mod analysis;
pub mod cache;
pub mod cache_store;
pub mod configurations;
pub mod consequences;
pub mod digest_outdated_runs;
pub mod digest_run;
pub mod digest_stale_runs;
pub mod digests;
pub mod find_one_off_tags;
pub mod gathering;
pub mod packed;
pub mod recent;
pub mod refresh_analyses;
mod rows;
mod store;
mod unpacked;

pub use digest_outdated_runs::DigestOutdatedRuns;
pub use digest_run::DigestRun;
pub use digest_stale_runs::DigestStaleRuns;
pub use find_one_off_tags::FindOneOffTags;
pub use refresh_analyses::RefreshAnalyses;
pub use rows::{SELECT_WHOLE, WholeRow};
pub use store::*;

use crate::Feature;

pub fn feature() -> Feature {
    Feature::default()
        .task::<DigestRun>()
        .task::<DigestStaleRuns>()
        .task::<DigestOutdatedRuns>()
        .task::<FindOneOffTags>()
        .task::<RefreshAnalyses>()
}
