//! Our own numbers for what we store.

use super::number_id;
use serde::{Deserialize, Serialize};

number_id! { RepoId(i64) }
number_id! { DeliveryId(i64) }

number_id! {
    /// Our own number for a run. The CI system's is its `RunId`.
    RunNumber(i64)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunKey {
    pub repo: RepoId,
    pub run: RunNumber,
}
