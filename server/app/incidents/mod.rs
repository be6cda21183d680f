//! Incidents on the default branch, with their suspects, issues and alerts.

pub mod api;
pub mod commit_range;
pub mod corrections;
pub mod find_suspects;
pub mod incident_page;
pub mod list_page;
pub mod notifications;
mod owners;
mod record;
pub mod scanning;
pub mod send_alerts;
mod store;
pub mod suspects;
pub mod tables;
pub mod update_incidents;
pub mod update_issues;

pub use corrections::tell_again;
pub use find_suspects::FindSuspects;
pub use record::{IssueState, NO_RANGE, StoredIncident, TrackedIncident};
pub use send_alerts::SendAlerts;
pub use store::*;
pub use update_incidents::UpdateIncidents;
pub use update_issues::UpdateIssues;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default()
        .task::<UpdateIncidents>()
        .task::<FindSuspects>()
        .task::<UpdateIssues>()
        .task::<SendAlerts>()
        .api(routes!(api::list_incidents))
        .api(routes!(api::correct_incident))
        .route("/r/{owner}/{repo}/incidents", get(list_page::incidents))
        .route(
            "/r/{owner}/{repo}/incidents/{incident}",
            get(incident_page::incident).post(incident_page::correct),
        )
        .route(
            "/r/{owner}/{repo}/incidents/{incident}/version",
            get(incident_page::version),
        )
}
