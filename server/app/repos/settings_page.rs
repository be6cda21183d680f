//! A repository's settings. Maintainers may change the config, and only the administrator the rest.

use super::configs::{self, ConfigChange, StoredConfig};
use super::validation::{check_settings, check_text};
use super::{Repo, changes};
use crate::access::api::revoke;
use crate::access::extractors::Readable;
use crate::access::maintainer::Maintainer;
use crate::access::session::{check_form, form_token};
use crate::access::{self};
use crate::forge::Forge;
use crate::http::{HttpError, Result};
use crate::pages::{Cell, Column, Frame, Page, Table};
use crate::runs::{self, Filter};
use crate::{State, compute, imports};
use askama::Template;
use axum::Form;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use matrixlens_core::model::{Config, ConfigPreview, InputError, RunId, text};
use matrixlens_core::wire::{RepoSettings, Role, Token, TokenId};
use serde::Deserialize;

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
    can_import: bool,
    tokens: Vec<Token>,
    stored: &'a StoredConfig,
    /// The text in the editor.
    config: &'a str,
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
    /// A config that is not saved.
    draft: Option<String>,
    /// For a preview: the fingerprint of the config that the draft was edited from.
    draft_of: Option<i64>,
}

struct Preview {
    run: Cell,
    idle_rules: Vec<String>,
    tags: Table,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    SaveSettings,
    RemoveAlertUrl,
    Import,
    CreateToken,
    RevokeToken,
    PreviewConfig,
    SaveConfig,
    RemoveConfig,
}

/// The fields of all the page's forms.
#[derive(Deserialize)]
pub struct Fields {
    #[serde(default)]
    csrf: String,
    action: Action,
    public: Option<bool>,
    default_branch: Option<String>,
    alert_url: Option<String>,
    owner: Option<String>,
    name: Option<String>,
    role: Option<Role>,
    token: Option<TokenId>,
    config: Option<String>,
    /// What the page showed when it was loaded, which may be long ago. A field counts as changed
    /// only if it differs from this.
    shown_public: Option<bool>,
    shown_default_branch: Option<String>,
    shown_config: Option<i64>,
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
    Form(fields): Form<Fields>,
) -> Result<Response> {
    check_form(&fields.csrf, form_token(&headers))?;
    Maintainer::require(&app, &page.viewer, &headers, &repo).await?;
    // A browser sends a text area's lines with CRLF.
    let draft = fields
        .config
        .as_ref()
        .map(|text| text::without_nul(text.replace("\r\n", "\n")));
    let done = match fields.action {
        Action::PreviewConfig | Action::SaveConfig | Action::RemoveConfig => {
            change_config(&app, &repo, &fields, draft.as_deref().unwrap_or_default()).await
        }
        _ => {
            page.viewer.require_admin()?;
            administer(&app, &repo, &fields).await
        }
    };
    match done {
        Ok(Some(answer)) => show(&app, &page, &repo, answer).await,
        Ok(None) => Ok(Redirect::to(&format!("/r/{}/settings?saved=1", repo.name)).into_response()),
        // Show the page again, so that a config that was typed is not lost.
        Err(error) if error.status == StatusCode::UNPROCESSABLE_ENTITY => {
            let answer = Answer {
                refusal: Some(error.detail),
                draft,
                ..Answer::default()
            };
            Ok((
                StatusCode::UNPROCESSABLE_ENTITY,
                show(&app, &page, &repo, answer).await?,
            )
                .into_response())
        }
        Err(error) => Err(error),
    }
}

/// Returns `None` if the page only has to be reloaded.
async fn change_config(
    app: &State,
    repo: &Repo,
    fields: &Fields,
    draft: &str,
) -> Result<Option<Answer>> {
    let action = fields.action;
    let source = (action != Action::RemoveConfig).then_some(draft);
    compute(|| source.map(Config::parse).transpose())?;
    if action == Action::PreviewConfig {
        return Ok(Some(Answer {
            draft: Some(draft.to_owned()),
            draft_of: fields.shown_config,
            ..Answer::default()
        }));
    }
    let mut tx = app.pool.begin().await?;
    let in_force = configs::in_force(&mut *tx, repo.id).await?;
    if fields
        .shown_config
        .is_some_and(|shown| shown != fingerprint_of(&in_force))
    {
        let reason = "has changed since this page was loaded. Look at it in another tab, or press \
                      the button again to replace it";
        return Err(InputError::new("config", reason).into());
    }
    changes::change_config(&mut tx, repo.id, ConfigChange::Put(source)).await?;
    tx.commit().await?;
    Ok(None)
}

fn fingerprint_of(config: &StoredConfig) -> i64 {
    text::fingerprint([config.source.as_str()])
}

async fn administer(app: &State, repo: &Repo, fields: &Fields) -> Result<Option<Answer>> {
    let pool = &app.pool;
    let typed = |text: &Option<String>| {
        Some(text.as_ref()?.trim().to_owned()).filter(|text| !text.is_empty())
    };
    let shown_public = fields.shown_public.unwrap_or(repo.is_public());
    let shown_branch = fields.shown_default_branch.as_ref();
    let shown_branch = shown_branch.unwrap_or(&repo.default_branch);
    let settings = match fields.action {
        // A setting that the user did not change keeps following the forge.
        Action::SaveSettings => RepoSettings {
            public: fields.public.filter(|public| *public != shown_public),
            default_branch: typed(&fields.default_branch).filter(|name| name != shown_branch),
            alert_url: typed(&fields.alert_url),
            owner: typed(&fields.owner),
            github: None,
        },
        Action::RemoveAlertUrl => RepoSettings {
            alert_url: Some(String::new()),
            owner: typed(&fields.owner),
            ..RepoSettings::default()
        },
        Action::CreateToken => {
            let name = typed(&fields.name).unwrap_or_default();
            check_text("name", &name)?;
            let role = fields.role.unwrap_or_default();
            if role == Role::Admin {
                return Err(InputError::new("role", "takes read or write").into());
            }
            let created = access::create_token(pool, Some(repo.id), role, &name).await?;
            return Ok(Some(Answer {
                new_token: Some(created.token),
                ..Answer::default()
            }));
        }
        Action::RevokeToken => {
            revoke(app, fields.token.ok_or_else(HttpError::not_found)?).await?;
            return Ok(None);
        }
        _ => {
            let mut tx = pool.begin().await?;
            imports::forget(&mut *tx, repo.id).await?;
            changes::import_history(&mut tx, repo.id).await?;
            tx.commit().await?;
            return Ok(None);
        }
    };
    check_settings(&settings)?;
    let mut tx = pool.begin().await?;
    changes::set(&mut tx, repo.id, &settings).await?;
    tx.commit().await?;
    Ok(None)
}

async fn show(app: &State, page: &Page, repo: &Repo, answer: Answer) -> Result<Response> {
    let service = &app.service;
    let stored = configs::in_force(&service.pool, repo.id).await?;
    let config = answer.draft.as_deref().unwrap_or(&stored.source);
    let preview = preview(app, page, repo, config).await?;
    let mut tokens = access::tokens(&service.pool).await?;
    tokens.retain(|token| !token.revoked && token.repo.as_deref() == Some(repo.name.as_str()));
    let body = SettingsPage {
        frame: page.frame(Some(repo)),
        repo,
        url: &service.settings.public_url,
        csrf: page.csrf.as_deref().unwrap_or_default(),
        forge: app.service.forge_of(repo),
        can_import: service.calls_forge_for(repo) && service.settings.import_days > 0,
        tokens,
        stored: &stored,
        config,
        shown_config: answer.draft_of.unwrap_or(fingerprint_of(&stored)),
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
            Cell::new(&job.name).class("name"),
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
        .showing(200),
        idle_rules: preview.idle_rules,
    }))
}
