//! A pull request's comment and checks.

pub mod check_runs;
pub mod check_writer;
pub mod checks;
pub mod comment_writer;
pub mod comments;
pub mod publish;
pub mod recheck_pull;
pub mod recheck_pulls;
pub mod schedule;
pub mod verdicts;

pub use publish::{Publish, queue_at_once, queue_for_run};
pub use recheck_pull::RecheckPull;
pub use recheck_pulls::RecheckPulls;

use crate::Feature;

pub fn feature() -> Feature {
    Feature::default()
        .task::<Publish>()
        .task::<RecheckPulls>()
        .task::<RecheckPull>()
}
