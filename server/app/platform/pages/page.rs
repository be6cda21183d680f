//! What every page has: its request, and the frame that `base.html` draws around it.

use super::{Params, Table};
use crate::access::session::form_token;
use crate::access::viewer::Viewer;
use crate::access::write_checks;
use crate::http::{HttpError, Result};
use crate::repos::Repo;
use crate::{App, demo};
use askama::Template;
use axum::extract::{FromRequestParts, OriginalUri};
use axum::http::Uri;
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use matrixlens_core::model::RepoName;
use matrixlens_core::wire::encoded;
use std::sync::Arc;

/// The request, as far as every page needs it.
#[derive(Default)]
pub struct Page {
    pub params: Params,
    pub viewer: Viewer,
    /// Set if there is a session.
    pub csrf: Option<String>,
    /// The address as the browser asked for it.
    pub(super) address: Uri,
    /// The forge lets the signed-in user write to the repository that the address names.
    user_may_write: bool,
}

impl FromRequestParts<Arc<App>> for Page {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let viewer = Viewer::from_request_parts(parts, app).await?;
        let is_signed_in = !matches!(viewer, Viewer::Anonymous);
        Ok(Self {
            user_may_write: write_checks::for_page(app, &viewer, parts).await?,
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
    /// For a request whose own page could not be made.
    pub(super) fn anonymous(address: Uri) -> Self {
        Self {
            address,
            ..Self::default()
        }
    }

    /// Whether to offer what only a maintainer may do.
    pub fn maintains(&self, repo: &Repo) -> bool {
        self.user_may_write || self.viewer.require_write(repo).is_ok()
    }

    /// The token for a maintainer's forms. `None` for any other reader.
    pub fn maintainers_token(&self, repo: &Repo) -> Option<&str> {
        self.csrf.as_deref().filter(|_| self.maintains(repo))
    }

    pub fn frame<'a>(&'a self, repo: Option<&'a Repo>) -> Frame<'a> {
        Frame {
            page: self,
            repo: repo.map(|repo| &repo.name),
            has_settings: repo.is_some_and(|repo| self.maintains(repo)),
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
    pub has_settings: bool,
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

    /// The first part of the address after the repository's name, such as `pulls`.
    pub fn section(&self) -> &str {
        self.page
            .address
            .path()
            .split('/')
            .nth(4)
            .unwrap_or_default()
    }

    pub fn is_in(&self, sections: &[&str]) -> bool {
        sections.contains(&self.section())
    }

    /// Whether this is the page of one run, incident or test, and not their list.
    pub fn is_of_one_item(&self) -> bool {
        self.page
            .address
            .path()
            .split('/')
            .nth(5)
            .is_some_and(|item| !item.is_empty())
    }

    /// The address of a sibling page, for the same days as this one.
    pub fn sibling(&self, section: &str) -> String {
        let repo = self.repo.map_or("", RepoName::as_str);
        let days = self
            .page
            .params
            .only(|name| ["from", "to", "days"].contains(&name));
        days.after(format!("/r/{repo}/{section}").trim_end_matches('/'))
    }

    pub fn demo_note(&self) -> Option<&'static str> {
        demo::note(self.repo?)
    }
}
