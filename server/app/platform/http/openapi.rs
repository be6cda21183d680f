//! Routes and the OpenAPI document, which come from one registration.

use super::HttpError;
use crate::{App, features};
use axum::{Json, Router, routing::get};
use std::sync::Arc;
use utoipa::{
    OpenApi,
    openapi::{
        Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::OpenApiRouter;

#[derive(OpenApi)]
#[openapi(
    info(title = "matrixlens"),
    components(schemas(HttpError, matrixlens_core::model::Style)),
    security(("bearer" = []), ())
)]
struct Spec;

pub fn routes() -> Router<Arc<App>> {
    let all = features::all().map(|feature| feature.routes);
    let all = all.fold(
        OpenApiRouter::with_openapi(Spec::openapi()),
        OpenApiRouter::merge,
    );
    let (router, mut spec) = all.split_for_parts();

    spec.info.license = None;
    spec.info.description = Some(matrixlens_client::ABOUT.to_owned());
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    spec.components
        .get_or_insert_default()
        .add_security_scheme("bearer", bearer);
    let error = Content::new(Some(Ref::from_schema_name("Problem")));
    let error = ResponseBuilder::new()
        .description("An error")
        .content("application/problem+json", error)
        .build();
    for path in spec.paths.paths.values_mut() {
        for operation in [
            &mut path.get,
            &mut path.post,
            &mut path.put,
            &mut path.patch,
            &mut path.delete,
        ]
        .into_iter()
        .flatten()
        {
            operation
                .responses
                .responses
                .insert("default".to_owned(), error.clone().into());
        }
    }
    let spec = Arc::new(spec);
    router.route("/api/openapi.json", get(async move || Json(spec)))
}
