//! The replies about runs.

use crate::model::{RepoName, Run, RunId, Totals};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Paged<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page.
    pub next: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Stored {
    pub repo: RepoName,
    pub id: RunId,
    /// The run's page.
    pub url: String,
    /// Fields that were ignored.
    pub warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct RunSummary {
    #[serde(flatten)]
    pub run: Run,
    pub totals: Totals,
    pub wall_s: Option<f64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Missing {
    /// The forge's ids, newest first.
    pub runs: Vec<RunId>,
}

/// Whether quarantine lets a failed job pass.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct QuarantineAnswer {
    pub passes: bool,
    /// The quarantined tests that failed, if it does.
    pub tests: Vec<String>,
    /// Why it does not.
    pub reason: Option<String>,
}

impl QuarantineAnswer {
    pub fn no(reason: String) -> Self {
        Self {
            passes: false,
            tests: Vec::new(),
            reason: Some(reason),
        }
    }
}
