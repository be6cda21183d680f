//! Probes: starting them at the forge, reading their results, and what they are started for.

pub mod api;
mod base_commit;
pub mod bisect;
pub mod find_probe_runs;
pub mod judge_probe;
mod planning;
pub mod probe_base;
pub mod recognising;
mod starting;
mod store;
pub mod tables;
pub mod tell_pulls;

pub use bisect::Bisect;
pub use find_probe_runs::FindProbeRuns;
pub use judge_probe::JudgeProbe;
pub use probe_base::ProbeBase;
pub use store::*;
pub use tell_pulls::TellPulls;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    Feature::default()
        .task::<Bisect>()
        .task::<ProbeBase>()
        .task::<FindProbeRuns>()
        .task::<JudgeProbe>()
        .task::<TellPulls>()
        .api(routes!(api::probe_incident))
}
