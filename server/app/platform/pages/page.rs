//! What every page has: its request, and the frame that `base.html` draws around it.

use super::{Params, Table};
use crate::access::session::form_token;
use crate::access::viewer::Viewer;
use crate::http::{HttpError, Result};
use crate::repos::Repo;
use crate::{App, demo};
use askama::Template;
use axum::extract::{FromRequestParts, OriginalUri};
use axum::http::Uri;
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use matrixlens_core::model::RepoName;
use matrixlens_core::wire::{Role, encoded};
use std::sync::Arc;

/// The request, as far as every page needs it.
#[derive(Default)]
pub struct Page {
    pub params: Params,
    pub viewer: Viewer,
    /// Set if there is a session.
    pub csrf: Option<String>,
    /// The address as the browser asked for it.
    address: Uri,
}

impl FromRequestParts<Arc<App>> for Page {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let viewer = Viewer::from_request_parts(parts, app).await?;
        let is_signed_in = !matches!(viewer, Viewer::Anonymous);
        Ok(Self {
            params: Params::parse(parts.uri.query().unwrap_or_default()),
            address: parts
                .extensions
                .get::<OriginalUri>()
                .map_or(&parts.uri, |uri| &uri.0)
                .clone(),
            csrf: if is_signed_in {
                form_token(&parts.headers)
            } else {
                None
            },
            viewer,
        })
    }
}

impl Page {
    pub fn frame<'a>(&'a self, repo: Option<&'a Repo>) -> Frame<'a> {
        Frame {
            page: self,
            repo: repo.map(|repo| &repo.name),
        }
    }

    /// Renders the page or, with `?csv=ID`, the table with that id.
    pub fn show<'t>(
        &self,
        body: impl Template,
        tables: impl IntoIterator<Item = &'t Table>,
    ) -> Result<Response> {
        if let Some(id) = self.params.get("csv") {
            return tables
                .into_iter()
                .find(|table| table.id == id)
                .ok_or_else(HttpError::not_found)?
                .csv();
        }
        Ok(Html(body.render()?).into_response())
    }
}

pub struct Frame<'a> {
    pub page: &'a Page,
    pub repo: Option<&'a RepoName>,
}

impl Frame<'_> {
    pub fn asset(&self, name: &str) -> String {
        super::assets::address(name)
    }

    /// Signing in leads back to this page.
    pub fn sign_in(&self) -> String {
        let next = match self.page.address.path_and_query() {
            Some(target) if !target.path().starts_with("/log") => target.as_str(),
            _ => self.page.params.get("next").unwrap_or("/"),
        };
        if next == "/" {
            "/login".to_owned()
        } else {
            format!("/login?next={}", encoded(next))
        }
    }

    /// `below` is what follows the repository in the page's address.
    pub fn is_at(&self, below: &str) -> bool {
        self.repo.is_some_and(|repo| {
            format!("/r/{repo}{below}").eq_ignore_ascii_case(self.page.address.path())
        })
    }

    /// Whether to show the way to a repository's settings. The forge is asked only on that page.
    pub fn may_have_settings(&self) -> bool {
        match &self.page.viewer {
            Viewer::Token(grant) => grant.role >= Role::Write,
            viewer => matches!(viewer, Viewer::User(_)),
        }
    }

    pub fn demo_note(&self) -> Option<&'static str> {
        demo::note(self.repo?)
    }
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    frame: Frame<'a>,
    error: &'a HttpError,
}

/// `address` is where the reader was going.
pub fn error_page(error: &HttpError, address: Uri) -> Response {
    let page = Page {
        address,
        ..Page::default()
    };
    page.show(
        ErrorPage {
            frame: page.frame(None),
            error,
        },
        [],
    )
    .into_response()
}
