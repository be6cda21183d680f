//! Stored runs and jobs, with their reports and pages.

pub mod api;
pub mod commits;
pub mod compare_page;
pub mod dates;
pub mod job_list;
pub mod job_page;
pub mod job_verdict;
pub mod jobs;
pub mod list_page;
pub mod page;
pub mod pivot;
pub mod pivot_layout;
pub mod reports;
mod store;
pub mod tables;
pub mod timeline;
pub mod watched;

pub use store::*;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::{get, post};
    Feature::default()
        .api(routes!(api::list_runs))
        .api(routes!(api::get_run))
        .api(routes!(api::get_report))
        .route("/r/{owner}/{repo}/compare", get(compare_page::compare))
        .route("/r/{owner}/{repo}/runs", get(list_page::runs))
        .route("/r/{owner}/{repo}/runs/{id}", get(page::run))
        .route("/r/{owner}/{repo}/runs/{id}/rerun", post(page::rerun))
        .route("/r/{owner}/{repo}/runs/{id}/version", get(page::version))
        .route("/r/{owner}/{repo}/runs/{id}/jobs/{job}", get(job_page::job))
}
