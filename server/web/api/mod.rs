//! The JSON API. Routes and the OpenAPI document come from one registration.

pub mod admin;
pub mod backfill;
mod config;
mod findings;
mod runs;
mod upload;

pub use runs::{cursor, parse_cursor};

use super::{
    App,
    error::{Problem, Result},
    operations, webhook,
};
use axum::{Json, Router, routing::get};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use utoipa::{
    IntoParams, OpenApi, ToSchema,
    openapi::{
        Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::{router::OpenApiRouter, routes};

#[derive(OpenApi)]
#[openapi(info(title = "matrixlens"), components(schemas(Problem, crate::model::Style)), security(("bearer" = []), ()))]
struct Spec;

pub fn routes() -> Router<Arc<App>> {
    let (router, mut spec) = OpenApiRouter::with_openapi(Spec::openapi())
        .routes(routes!(upload::upload))
        .routes(routes!(runs::list_runs))
        .routes(routes!(runs::get_run))
        .routes(routes!(runs::get_report))
        .routes(routes!(config::get_config, config::put_config, config::delete_config))
        .routes(routes!(findings::regressions))
        .routes(routes!(findings::flaky))
        .routes(routes!(findings::advice))
        .routes(routes!(admin::list_repos))
        .routes(routes!(admin::set_repo, admin::delete_repo))
        .routes(routes!(admin::list_tokens, admin::create_token))
        .routes(routes!(admin::revoke_token))
        .routes(routes!(admin::status))
        .routes(routes!(admin::retry_tasks))
        .routes(routes!(backfill::missing_runs))
        .routes(routes!(backfill::import_run))
        .routes(routes!(webhook::receive))
        .routes(routes!(operations::healthz))
        .routes(routes!(operations::readyz))
        .routes(routes!(operations::metrics))
        .split_for_parts();

    spec.info.license = None;
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    spec.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let problem = ResponseBuilder::new().description("An error").content("application/problem+json", problem).build();
    for path in spec.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".to_owned(), problem.clone().into());
        }
    }
    let spec = Arc::new(spec);
    router.route("/api/openapi.json", get(async move || Json(spec)))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only documents the path")]
struct RepoPath {
    #[param(example = "acme")]
    owner: String,
    #[param(example = "widgets")]
    repo: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Paged<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page.
    pub next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// The `next` of the page before.
    cursor: Option<String>,
    /// Default 50, at most 500.
    limit: Option<u32>,
}

impl Paging {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(50).clamp(1, 500) as usize
    }

    fn cursor<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        let given = self.cursor.as_deref().filter(|cursor| !cursor.is_empty());
        given
            .map(|cursor| {
                parse(cursor).ok_or_else(|| Problem::invalid("cursor", "takes the `next` of the page before"))
            })
            .transpose()
    }

    /// For a list that is whole in memory.
    fn slice<T>(&self, all: Vec<T>) -> Result<Json<Paged<T>>> {
        let start = self.cursor(|cursor| cursor.parse::<u32>().ok())?.unwrap_or_default() as usize;
        let next = Some(start + self.limit()).filter(|end| *end < all.len()).map(|end| end.to_string());
        Ok(Json(Paged { items: all.into_iter().skip(start).take(self.limit()).collect(), next }))
    }
}
