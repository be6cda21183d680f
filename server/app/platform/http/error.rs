//! One error for all handlers. It is sent as an RFC 9457 problem document, or shown as a page.

use crate::{database, forge};
use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use matrixlens_core::model::InputError;
use serde::Serialize;

pub type Result<T, E = HttpError> = std::result::Result<T, E>;

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Problem)]
pub struct HttpError {
    #[serde(rename = "type")]
    kind: &'static str,
    pub title: &'static str,
    pub status: u16,
    pub detail: String,
    /// The field at fault, such as `jobs[17].status`.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    #[serde(skip)]
    retry_after_s: Option<u64>,
}

impl HttpError {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            kind: "about:blank",
            title,
            status: status.as_u16(),
            detail: detail.into(),
            field: None,
            retry_after_s: None,
        }
    }

    /// The same error for a resource that does not exist and for one that the caller may not see.
    pub fn not_found() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "There is nothing here, or you have no access to it.",
        )
    }

    pub fn unauthorized(detail: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, detail)
    }

    pub fn forbidden(detail: &str) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub fn invalid(field: &str, reason: &str) -> Self {
        InputError::new(field, reason).into()
    }

    pub fn try_again(status: StatusCode, detail: impl Into<String>, seconds: u64) -> Self {
        Self {
            retry_after_s: Some(seconds.max(1)),
            ..Self::new(status, detail)
        }
    }

    /// The cause is logged, and never sent.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!("{cause:#}");
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "Something went wrong here. The server's log has the cause.",
        )
    }
}

impl From<InputError> for HttpError {
    fn from(error: InputError) -> Self {
        Self {
            field: Some(error.field.clone()),
            ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, error.to_string())
        }
    }
}

impl From<sqlx::Error> for HttpError {
    fn from(error: sqlx::Error) -> Self {
        if database::is_outage(&error) {
            tracing::warn!("the database is unavailable: {error}");
            return Self::try_again(
                StatusCode::SERVICE_UNAVAILABLE,
                "The database is unavailable. Try again shortly.",
                2,
            );
        }
        // A repository or a run was deleted under the request.
        let is_orphan = error
            .as_database_error()
            .is_some_and(|error| error.is_foreign_key_violation());
        if is_orphan {
            Self::not_found()
        } else {
            Self::internal(error)
        }
    }
}

impl From<database::Error> for HttpError {
    fn from(error: database::Error) -> Self {
        match error {
            database::Error::Input(error) => error.into(),
            database::Error::Database(error) => error.into(),
            database::Error::Gone => Self::not_found(),
            other => Self::internal(other),
        }
    }
}

impl From<forge::Error> for HttpError {
    fn from(error: forge::Error) -> Self {
        match &error {
            forge::Error::RateLimited(_, wait) | forge::Error::Reserved(wait) => Self::try_again(
                StatusCode::TOO_MANY_REQUESTS,
                error.to_string(),
                wait.as_secs(),
            ),
            forge::Error::Unavailable(..) | forge::Error::Unauthorized(..) => {
                Self::try_again(StatusCode::SERVICE_UNAVAILABLE, error.to_string(), 2)
            }
            forge::Error::NotFound(_) | forge::Error::Refused(..) => {
                Self::new(StatusCode::FAILED_DEPENDENCY, error.to_string())
            }
        }
    }
}

impl From<crate::Error> for HttpError {
    fn from(error: crate::Error) -> Self {
        match error {
            crate::Error::Store(error) => error.into(),
            crate::Error::Forge(error) => error.into(),
            crate::Error::AlertUndelivered(_) => Self::internal(error),
            crate::Error::NotOurTurn(wait) => Self::try_again(
                StatusCode::TOO_MANY_REQUESTS,
                error.to_string(),
                wait.as_secs(),
            ),
        }
    }
}

impl From<askama::Error> for HttpError {
    fn from(error: askama::Error) -> Self {
        Self::internal(error)
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (
            status,
            [(header::CONTENT_TYPE, "application/problem+json")],
            Json(&self),
        )
            .into_response();
        if let Some(seconds) = self.retry_after_s {
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, seconds.into());
        }
        if status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.extensions_mut().insert(self);
        response
    }
}
