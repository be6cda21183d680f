//! Whether results allow a merge. Every job that should have run needs a result on this code, and
//! every failure needs an excuse that a re-run could not overturn. Whatever is missing is a `Gap`,
//! and the gaps alone decide.

mod excuses;
mod failed_before;
mod gap;
mod head;
mod run;
#[cfg(test)]
mod tests;
mod usual_jobs;

pub use failed_before::{ExcusedJobs, may_owe_results};
pub use gap::{Gap, GapReason};
pub use head::{RunCounts, keep_what_counts, of_deleted_runs, of_shared_head};
pub(super) use run::gaps_of;

use crate::model::Standing;
use serde::{Deserialize, Serialize};

/// Whether a change may merge, the worst state first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Clearance {
    /// A failure is `new` or `unknown`.
    Blocked,
    /// More results are expected.
    #[default]
    Pending,
    /// CI has ended, and a result is missing.
    Incomplete,
    /// Every result is there, and every failure is excused.
    Clear,
}

impl Clearance {
    /// The one decision behind the check, the comment, the pages and `show`.
    pub fn of(gaps: &[Gap]) -> Self {
        let allowed = gaps.iter().map(|gap| gap.why.allows());
        allowed.min().unwrap_or(Self::Clear)
    }

    /// Results are shown as green only if they are clear.
    pub(super) fn limit(self, standing: Standing) -> Standing {
        match (standing, self) {
            (Standing::Passed, Self::Pending) => Standing::Running,
            (Standing::Passed, Self::Blocked | Self::Incomplete) => Standing::NoResult,
            _ => standing,
        }
    }
}
