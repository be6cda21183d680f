//! Incidents on the default branch, with their suspects, issues and alerts.

pub mod api;
pub mod commit_range;
pub mod find_suspects;
pub mod notifications;
pub mod page;
pub mod scanning;
pub mod send_alerts;
mod store;
pub mod suspects;
pub mod update_incidents;
pub mod update_issues;

pub use find_suspects::FindSuspects;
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
        .route("/r/{owner}/{repo}/incidents", get(page::incidents))
        .route(
            "/r/{owner}/{repo}/incidents/{incident}",
            get(page::incident),
        )
}
