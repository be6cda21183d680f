//! The known issues, and the forms that add and remove one.

use super::marking::{CountedIssue, NewKnownIssue};
use crate::access::extractors::{Readable, UpToDate};
use crate::access::maintainer::Maintainer;
use crate::access::session::{GuardedForm, check_form, form_token};
use crate::http::Result;
use crate::pages::{Cell, Column, Frame, Page, Params, Table};
use crate::repos::Repo;
use crate::{State, database};
use askama::Template;
use axum::Form;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use matrixlens_core::model::{KnownIssueId, RepoName};
use matrixlens_core::wire::encoded;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    csrf: String,
    #[serde(rename = "match")]
    text: String,
    jobs: String,
    issue: String,
    until: String,
}

#[derive(Template)]
#[template(path = "known_issues/mark_known.html")]
pub struct MarkForm<'a> {
    repo: &'a RepoName,
    /// `None` for a reader who is not a maintainer.
    fields: Option<Fields>,
}

// The template escapes everything that it prints.
impl askama::filters::HtmlSafe for MarkForm<'_> {}

impl<'a> MarkForm<'a> {
    pub fn of(app: &State, page: &Page, repo: &'a Repo, text: &str) -> Self {
        let may_mark = Maintainer::may_be(app, &page.viewer, repo);
        let csrf = if may_mark { page.csrf.clone() } else { None };
        Self {
            repo: &repo.name,
            fields: csrf.map(|csrf| Fields {
                csrf,
                text: text.to_owned(),
                ..Fields::default()
            }),
        }
    }
}

#[derive(Template)]
#[template(path = "known_issues/known.html")]
struct KnownPage<'a> {
    frame: Frame<'a>,
    repo: &'a RepoName,
    issues: Vec<CountedIssue>,
    form: MarkForm<'a>,
    refusal: Option<String>,
}

/// This table is only for the download, since the page's rows hold forms.
fn csv_table(params: &Params, issues: &[CountedIssue]) -> Table {
    let row = |one: &CountedIssue| {
        vec![
            Cell::new(&one.known.text),
            Cell::maybe(one.known.jobs.as_ref()),
            Cell::new(&one.known.issue),
            Cell::count(one.matches),
            Cell::time(one.last_matched_at),
            Cell::time(one.known.until),
            Cell::new(&one.known.created_by),
        ]
    };
    let columns = [
        "Text",
        "Jobs",
        "Issue",
        "Matches",
        "Last matched (UTC)",
        "Ends (UTC)",
        "Marked by",
    ];
    Table::new(
        params,
        "known",
        columns.map(Column::text),
        issues.iter().map(row),
    )
}

async fn show(
    app: &State,
    page: &Page,
    repo: &Repo,
    form: MarkForm<'_>,
    refusal: Option<String>,
) -> Result<Response> {
    let issues = app.service.known_issues(repo.id).await?;
    let table = csv_table(&page.params, &issues);
    page.show(
        KnownPage {
            frame: page.frame(Some(repo)),
            repo: &repo.name,
            issues,
            form,
            refusal,
        },
        [&table],
    )
}

pub async fn known(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    show(
        &app,
        &page,
        &repo,
        MarkForm::of(&app, &page, &repo, ""),
        None,
    )
    .await
}

fn to_the_list(repo: &Repo) -> Response {
    Redirect::to(&format!("/r/{}/known", repo.name)).into_response()
}

pub async fn mark(
    app: State,
    page: Page,
    UpToDate(repo): UpToDate,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Result<Response> {
    check_form(&fields.csrf, form_token(&headers))?;
    let maintainer = Maintainer::require(&app, &page.viewer, &headers, &repo).await?;
    let new = NewKnownIssue {
        text: fields.text.clone(),
        jobs: Some(fields.jobs.clone()),
        issue: fields.issue.clone(),
        until: Some(fields.until.clone()),
    };
    match app.service.mark_known(repo.id, &new, maintainer.name).await {
        Ok(_) => Ok(to_the_list(&repo)),
        // Show the form again, so that nothing that was typed is lost.
        Err(database::Error::Input(error)) => {
            let form = MarkForm {
                repo: &repo.name,
                fields: Some(fields),
            };
            Ok((
                StatusCode::UNPROCESSABLE_ENTITY,
                show(&app, &page, &repo, form, Some(error.to_string())).await?,
            )
                .into_response())
        }
        Err(error) => Err(error.into()),
    }
}

#[derive(Deserialize)]
pub struct KnownPath {
    known: KnownIssueId,
}

pub async fn remove(
    app: State,
    page: Page,
    Readable(repo): Readable,
    Path(path): Path<KnownPath>,
    headers: HeaderMap,
    form: Form<GuardedForm>,
) -> Result<Response> {
    form.check(&headers)?;
    Maintainer::require(&app, &page.viewer, &headers, &repo).await?;
    app.service.forget_known(repo.id, path.known).await?;
    Ok(to_the_list(&repo))
}
