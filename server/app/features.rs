//! The list of features. Each one's `mod.rs` names its tasks and its routes.

use crate::App;
use crate::queue::{Task, TaskKind};
use axum::routing::MethodRouter;
use std::sync::Arc;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

#[derive(Default)]
pub struct Feature {
    pub tasks: Vec<TaskKind>,
    pub routes: OpenApiRouter<Arc<App>>,
}

impl Feature {
    pub fn task<T: Task>(mut self) -> Self {
        self.tasks.push(TaskKind::of::<T>());
        self
    }

    /// Adds routes that are part of the OpenAPI document.
    pub fn api(mut self, routes: UtoipaMethodRouter<Arc<App>>) -> Self {
        self.routes = self.routes.routes(routes);
        self
    }

    /// Adds a page, or another route that is not part of the API.
    pub fn route(mut self, path: &str, handlers: MethodRouter<Arc<App>>) -> Self {
        self.routes = self.routes.route(path, handlers);
        self
    }
}

pub fn all() -> impl Iterator<Item = Feature> {
    let features = [
        crate::access::feature,
        crate::alerts::feature,
        crate::badges::feature,
        crate::branches::feature,
        crate::failures::feature,
        crate::flakiness::feature,
        crate::forge::feature,
        crate::history::feature,
        crate::imports::feature,
        crate::incidents::feature,
        crate::ingest::feature,
        crate::job_output::feature,
        crate::known_issues::feature,
        crate::mcp::feature,
        crate::operations::feature,
        crate::owners::feature,
        crate::planning::feature,
        crate::probes::feature,
        crate::publishing::feature,
        crate::pulls::feature,
        crate::repos::feature,
        crate::reruns::feature,
        crate::runs::feature,
        crate::slowdowns::feature,
        crate::sync::feature,
        crate::tests::feature,
        crate::usage::feature,
    ];
    features.into_iter().map(|feature| feature())
}
