//! The list of features. Each one's `mod.rs` names its tasks and its routes.

use crate::{App, queue::TaskKind};
use std::sync::Arc;

/// The API's routes, which bring their part of the OpenAPI document, and the pages.
pub type Routes = utoipa_axum::router::OpenApiRouter<Arc<App>>;

pub struct Feature {
    pub tasks: &'static [TaskKind],
    pub routes: fn() -> Routes,
}

pub const FEATURES: &[Feature] = &[
    crate::access::FEATURE,
    crate::badges::FEATURE,
    crate::branches::FEATURE,
    crate::failures::FEATURE,
    crate::flakiness::FEATURE,
    crate::forge::github::FEATURE,
    crate::history::FEATURE,
    crate::imports::FEATURE,
    crate::incidents::FEATURE,
    crate::ingest::FEATURE,
    crate::job_output::FEATURE,
    crate::known_issues::FEATURE,
    crate::operations::FEATURE,
    crate::planning::FEATURE,
    crate::publishing::FEATURE,
    crate::pulls::FEATURE,
    crate::repos::FEATURE,
    crate::reruns::FEATURE,
    crate::runs::FEATURE,
    crate::slowdowns::FEATURE,
    crate::sync::FEATURE,
    crate::usage::FEATURE,
];
