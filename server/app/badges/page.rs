//! A status badge for a README.

use crate::access::SecretHash;
use crate::access::extractors::{Readable, find_repo};
use crate::access::session::GuardedForm;
use crate::access::viewer::Viewer;
use crate::http::{HttpError, RepoPath, Result};
use crate::pages::{Form, Frame, Page};
use crate::repos::Repo;
use crate::{App, State, badges};
use askama::Template;
use axum::extract::Path;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use matrixlens_core::wire::{badge_path, encoded};

#[derive(Template)]
#[template(path = "badges/badge.svg", escape = "html")]
struct Badge {
    text: String,
    colour: &'static str,
    width: usize,
}

/// A badge is shown to anyone who may read the repository, or who has the badge's key.
async fn shown_repo(app: &App, page: &Page, path: RepoPath) -> Result<Repo> {
    let pool = &app.pool;
    let name = path.name().map_err(|_| HttpError::not_found())?;
    let repo = find_repo(app, &page.viewer, &name).await?;
    if page.viewer.may_read(&repo) {
        return Ok(repo);
    }
    let key = badges::key(pool, repo.id).await?;
    match key.zip(page.params.get("key")) {
        // Compare hashes, so that timing reveals nothing about the key.
        Some((key, given)) if SecretHash::of(&key) == SecretHash::of(given) => Ok(repo),
        _ => Err(page.viewer.refusal()),
    }
}

pub async fn badge(
    app: State,
    page: Page,
    Path(path): Path<RepoPath>,
) -> Result<impl IntoResponse> {
    let repo = shown_repo(&app, &page, path).await?;
    app.service.digest_stale(&repo, None).await?;
    let branch = page.params.get("branch").unwrap_or(&repo.default_branch);
    let state = app
        .service
        .branch_state(&repo, branch, page.params.get("workflow"))
        .await?;
    let totals = state.map(|state| state.totals.clone()).unwrap_or_default();
    let (text, colour) = match (totals.red_in_ci(), totals.decided()) {
        (0, _) if totals.failed_runs > 0 => ("failing".to_owned(), "#cf222e"),
        (_, 0) => ("no result".to_owned(), "#656d76"),
        (0, decided) => (format!("{decided} passing"), "#1a7f37"),
        (failed, decided) => (format!("{failed} of {decided} failing"), "#cf222e"),
    };
    let badge = Badge {
        width: 7 * text.len() + 12,
        text,
        colour,
    };
    Ok(([(header::CONTENT_TYPE, "image/svg+xml")], badge.render()?))
}

#[derive(Template)]
#[template(path = "badges/badge.html")]
struct BadgePage<'a> {
    frame: Frame<'a>,
    repo: &'a Repo,
    form: Form,
    preview: String,
    /// `None` if the badge would be visible to nobody else.
    markdown: Option<String>,
    has_key: bool,
    may_change: bool,
}

pub async fn how_to(app: State, page: Page, Readable(repo): Readable) -> Result<Response> {
    let key = badges::key(&app.pool, repo.id).await?;
    let address = |key: Option<&str>| {
        let mut address = badge_path(&repo.name, key);
        for name in ["branch", "workflow"] {
            if let Some(value) = page.params.get(name) {
                address += &format!(
                    "{}{name}={}",
                    if address.contains('?') { '&' } else { '?' },
                    encoded(value)
                );
            }
        }
        address
    };
    let needed_key = if repo.is_public() {
        None
    } else {
        key.as_deref()
    };
    let (image, overview) = (address(needed_key), format!("/r/{}", repo.name));
    let markdown = format!(
        "[![CI]({})]({})",
        app.service.url(&image),
        app.service.url(&overview)
    );
    let body = BadgePage {
        frame: page.frame(Some(&repo)),
        repo: &repo,
        form: Form::new(&page.params, "")
            .text("Branch", "branch")
            .text("Workflow", "workflow"),
        preview: address(None),
        markdown: (repo.is_public() || key.is_some()).then_some(markdown),
        has_key: key.is_some(),
        may_change: page.viewer.require_write(&repo).is_ok(),
    };
    page.show(body, [])
}

pub async fn share(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
    headers: HeaderMap,
    form: axum::Form<GuardedForm>,
) -> Result<Redirect> {
    viewer.require_write(&repo)?;
    form.check(&headers)?;
    badges::renew_key(&app.pool, repo.id).await?;
    Ok(Redirect::to(&format!("/r/{}/badge", repo.name)))
}

pub async fn revoke(
    app: State,
    viewer: Viewer,
    Readable(repo): Readable,
    headers: HeaderMap,
    form: axum::Form<GuardedForm>,
) -> Result<Redirect> {
    viewer.require_write(&repo)?;
    form.check(&headers)?;
    badges::revoke_key(&app.pool, repo.id).await?;
    Ok(Redirect::to(&format!("/r/{}/badge", repo.name)))
}
