//! Comparing our runs with the forge's record of them, since events get lost.

pub mod catch_up;
pub mod pull_links;
mod store;
pub mod sync_run;
pub mod workflow_names;
pub mod workflows;

pub use catch_up::CatchUp;
pub use store::*;
pub use sync_run::SyncRun;

use crate::Feature;

pub fn feature() -> Feature {
    Feature::default().task::<SyncRun>().task::<CatchUp>()
}
