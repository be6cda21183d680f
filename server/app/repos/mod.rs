//! Repositories: their names, visibility, settings and configs.

pub mod api;
pub mod changes;
pub mod config_api;
pub mod configs;
pub mod home_page;
pub mod repo;
pub mod settings_forms;
pub mod settings_page;
mod store;
pub mod sync_repo;
pub mod validation;
pub mod visibility_checks;

pub use repo::Repo;
pub use store::*;
pub use sync_repo::SyncRepo;

use crate::Feature;
use utoipa_axum::routes;

pub fn feature() -> Feature {
    use axum::routing::get;
    Feature::default()
        .task::<SyncRepo>()
        .api(routes!(api::list_repos))
        .api(routes!(api::set_repo, api::delete_repo))
        .api(routes!(
            config_api::get_config,
            config_api::put_config,
            config_api::delete_config
        ))
        .api(routes!(config_api::config_schema))
        .route("/", get(home_page::home))
        .route(
            "/r/{owner}/{repo}/settings",
            get(settings_page::settings).post(settings_page::change),
        )
}
