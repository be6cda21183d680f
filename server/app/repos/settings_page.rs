//! A repository's settings. Maintainers may change the config, and only the administrator the rest.

use super::Repo;
use super::configs::{self, StoredConfig};
use super::settings_forms::{Action, Fields, Outcome, fingerprint_of};
use crate::access::extractors::Readable;
use crate::access::maintainer::Maintainer;
use crate::access::session::{check_form, form_token};
use crate::forge::Forge;
use crate::http::Result;
use crate::pages::{Ago, Cell, Column, Frame, Page, Table};
use crate::runs::{self, Filter};
use crate::{State, access, compute};
use askama::Template;
use axum::Form;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use matrixlens_core::model::{Config, ConfigPreview, RunId};
use matrixlens_core::wire::{Role, Token};

/// The preview uses the latest of this many runs that has jobs.
const RUNS_TRIED: usize = 20;

#[derive(Template)]
#[template(path = "repos/settings.html")]
struct SettingsPage<'a> {
    frame: Frame<'a>,
    repo: &'a Repo,
    forge: Forge,
    url: &'a str,
    csrf: &'a str,
    form_id: String,
    can_import: bool,
    tokens: Vec<Token>,
    stored: &'a StoredConfig,
    /// The text in the editor.
    config: &'a str,
    is_a_draft: bool,
    /// The fingerprint of the config that the text was edited from.
    shown_config: i64,
    preview: Option<&'a Preview>,
    answer: &'a Answer,
}

/// The result of submitting a form.
#[derive(Default)]
struct Answer {
    refusal: Option<String>,
    new_token: Option<String>,
    /// What was typed and is not saved, which the page shows again.
    typed: Fields,
}

impl Answer {
    fn asks_to_delete(&self) -> bool {
        matches!(self.typed.action, Action::AskToDelete | Action::Delete)
    }
}

struct Preview {
    run: Cell,
    idle_rules: Vec<String>,
    tags: Table,
}

pub async fn settings(
    app: State,
    page: Page,
    Readable(repo): Readable,
    headers: HeaderMap,
) -> Result<Response> {
    Maintainer::require(&app, &page.viewer, &headers, &repo).await?;
    show(&app, &page, &repo, Answer::default()).await
}

pub async fn change(
    app: State,
    page: Page,
    Readable(repo): Readable,
    headers: HeaderMap,
    Form(typed): Form<Fields>,
) -> Result<Response> {
    check_form(&typed.csrf, form_token(&headers))?;
    Maintainer::require(&app, &page.viewer, &headers, &repo).await?;
    if typed.is_for_the_administrator() {
        page.viewer.require_admin()?;
    }
    let mut answer = Answer::default();
    match typed.act(&app, &repo).await {
        Ok(Outcome::Done(what)) => {
            return Ok(
                Redirect::to(&format!("/r/{}/settings?done={what}#main", repo.name))
                    .into_response(),
            );
        }
        Ok(Outcome::Deleted) => return Ok(Redirect::to("/").into_response()),
        Ok(Outcome::NewToken(token)) => answer.new_token = Some(token),
        Ok(Outcome::Shown) => answer.typed = typed,
        Err(error) if error.status == StatusCode::UNPROCESSABLE_ENTITY => {
            (answer.typed, answer.refusal) = (typed, Some(error.detail));
        }
        Err(error) => return Err(error),
    }
    let status = answer
        .refusal
        .as_ref()
        .map_or(StatusCode::OK, |_| StatusCode::UNPROCESSABLE_ENTITY);
    Ok((status, show(&app, &page, &repo, answer).await?).into_response())
}

async fn show(app: &State, page: &Page, repo: &Repo, answer: Answer) -> Result<Response> {
    let service = &app.service;
    let stored = configs::in_force(&service.pool, repo.id).await?;
    let draft = answer.typed.draft();
    let config = draft.as_deref().unwrap_or(&stored.source);
    let mut preview = preview(app, page, repo, config).await?;
    if draft.is_some() {
        // A link would load the page without the draft.
        preview = preview.map(|preview| Preview {
            tags: preview.tags.without_links(),
            ..preview
        });
    }
    // After a refusal to save, pressing the button again replaces whatever is in force.
    let draft_of = answer
        .typed
        .shown_config
        .filter(|_| answer.typed.action == Action::PreviewConfig);
    let mut tokens = access::tokens(&service.pool).await?;
    tokens.retain(|token| !token.revoked && token.repo.as_deref() == Some(repo.name.as_str()));
    let body = SettingsPage {
        frame: page.frame(Some(repo)),
        repo,
        url: &service.settings.public_url,
        csrf: page.csrf.as_deref().unwrap_or_default(),
        form_id: hex::encode(rand::random::<[u8; 16]>()),
        forge: app.service.forge_of(repo),
        can_import: service.calls_forge_for(repo) && service.settings.import_days > 0,
        tokens,
        stored: &stored,
        config,
        is_a_draft: draft.is_some(),
        shown_config: draft_of.unwrap_or(fingerprint_of(&stored)),
        preview: preview.as_ref(),
        answer: &answer,
    };
    page.show(body, preview.iter().map(|preview| &preview.tags))
}

/// `None` if the config is not valid, or there is no run.
async fn preview(app: &State, page: &Page, repo: &Repo, source: &str) -> Result<Option<Preview>> {
    let pool = &app.pool;
    app.service.digest_latest(repo).await?;
    let latest = runs::list(pool, repo, &Filter::default(), RUNS_TRIED).await?;
    let chosen = match page.params.get("run") {
        Some(id) => runs::find(pool, repo.id, &RunId::from(id)).await?,
        None => latest
            .iter()
            .find(|listed| listed.totals.jobs > 0)
            .or(latest.first())
            .map(|listed| listed.key),
    };
    let Some((key, config)) = chosen.zip(compute(|| Config::parse(source)).ok()) else {
        return Ok(None);
    };
    let document = runs::load(&mut *pool.acquire().await?, key).await?.document;
    let preview = compute(|| ConfigPreview::of(&config, document.jobs));
    let rows = preview.jobs.iter().map(|job| {
        vec![
            Cell::job(&job.name),
            Cell::new(job.tags.spelled()).class("prose code"),
        ]
    });
    Ok(Some(Preview {
        run: Cell::run(&repo.name, &document.run.id),
        tags: Table::new(
            &page.params,
            "tags",
            ["Job", "Tags"].map(Column::text),
            rows,
        )
        .showing(200)
        .class("tall"),
        idle_rules: preview.idle_rules,
    }))
}
