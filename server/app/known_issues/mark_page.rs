//! The page that shows what new known issues would match, and then stores them.

use super::marking::NewKnownIssue;
use super::matches::query_for;
use super::page::{failure_cell, to_the_list};
use crate::access::extractors::UpToDate;
use crate::access::maintainer::Maintainer;
use crate::access::session::{check_form, form_token};
use crate::failures::search::{self, FoundFailure};
use crate::http::{HttpError, Result};
use crate::pages::{Cell, Frame, Page, Params};
use crate::repos::Repo;
use crate::{State, database, runs};
use askama::Template;
use axum::extract::RawForm;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use indexmap::{IndexMap, IndexSet};
use matrixlens_core::model::{
    Failure, KnownIssue, KnownIssueMatcher, MarkKind, RepoName, limits, text,
};
use matrixlens_core::render::words::{count, some_of};

/// How many failures one form marks.
const MAX_FAILURES: usize = 50;
const EXAMPLES_READ: usize = 200;
const EXAMPLES_SHOWN: usize = 5;

#[derive(Template)]
#[template(path = "known_issues/mark.html")]
struct MarkPage<'a> {
    frame: Frame<'a>,
    repo: &'a RepoName,
    fields: &'a Params,
    previews: Vec<Preview>,
    refusal: Option<String>,
    /// `None` for a reader who is not a maintainer.
    csrf: Option<&'a str>,
}

struct Preview {
    known: KnownIssue,
    failure: Cell,
    /// How many stored failures it matches, and in which jobs.
    summary: String,
    examples: Vec<String>,
}

impl MarkPage<'_> {
    fn field(&self, name: &str) -> &str {
        self.fields.get(name).unwrap_or_default()
    }
}

/// One known issue for each text, test and error among the fields.
fn new_issues(fields: &Params) -> Vec<NewKnownIssue> {
    let given = |name| fields.get(name).map(str::to_owned);
    let shared = NewKnownIssue {
        jobs: given("jobs"),
        issue: given("issue").unwrap_or_default(),
        until: given("until"),
        ..NewKnownIssue::default()
    };
    let issue = |(name, value): &(String, String)| {
        let mut new = shared.clone();
        *match name.as_str() {
            "match" => &mut new.text,
            "test" => &mut new.test,
            "error" => &mut new.error,
            _ => return None,
        } = Some(value.clone());
        Some(new)
    };
    fields
        .0
        .iter()
        .filter_map(issue)
        .take(MAX_FAILURES)
        .collect()
}

/// The distinct failures of a problem's jobs, as fields.
async fn failures_of_problem(app: &State, repo: &Repo, run: &str, key: &str) -> Result<Params> {
    let run = runs::find(&app.pool, repo.id, &run.into())
        .await?
        .ok_or_else(HttpError::not_found)?;
    let config = app.service.config(repo.id).await?;
    let analysed = app.service.report(repo, run, &config).await?;
    let indexes = analysed.report.jobs_of_problem(key);
    let mut fields = IndexMap::new();
    for failed in analysed
        .report
        .failures
        .iter()
        .filter(|one| indexes.contains(&one.index))
    {
        for (signature, failure) in
            Failure::with_signatures(&analysed.matrix.jobs[failed.index].job)
        {
            let (kind, text) = match (failure.test, failure.line) {
                (Some(test), _) => (MarkKind::Test, test.to_owned()),
                (None, Some(line)) if failure.reports.is_none() => (
                    MarkKind::Error,
                    text::clip(line.trim(), limits::SEARCH_TEXT_BYTES),
                ),
                _ => continue,
            };
            if failed.is_due_to(signature) && KnownIssueMatcher::check_text(kind, &text).is_ok() {
                fields
                    .entry(failure.signature())
                    .or_insert((kind.field().to_owned(), text));
            }
        }
    }
    Ok(Params(fields.into_values().collect()))
}

async fn preview_of(app: &State, repo: &Repo, known: KnownIssue) -> database::Result<Preview> {
    let jobs = app.service.jobs_matched(repo.id, &known).await?;
    let attempts: i64 = jobs.iter().map(|one| one.attempts).sum();
    let names = some_of(jobs.iter().map(|one| one.job.clone()), EXAMPLES_SHOWN);
    let latest = query_for(&known)
        .matches(&app.pool, repo.id, EXAMPLES_READ)
        .await?
        .latest;
    let places = latest.iter().take(EXAMPLES_READ).map(|one| one.place);
    let mut found = search::at(&app.pool, repo.id, places).await?;
    found.retain(|failure| jobs.iter().any(|one| one.job == failure.job));
    let text = |one: FoundFailure| match known.kind {
        MarkKind::Test => one.line,
        _ => one.test.or(one.line),
    };
    let examples: IndexSet<String> = found.into_iter().filter_map(text).collect();
    Ok(Preview {
        failure: failure_cell(&repo.name, &known),
        summary: match attempts {
            0 => "It matches no stored failure.".to_owned(),
            _ => format!(
                "It matches {} in {}: {names}.",
                count(attempts.unsigned_abs(), "stored failure"),
                count(jobs.len(), "job")
            ),
        },
        examples: examples.into_iter().take(EXAMPLES_SHOWN).collect(),
        known,
    })
}

async fn show(
    app: &State,
    page: &Page,
    repo: &Repo,
    fields: &Params,
    mut refusal: Option<String>,
) -> Result<Response> {
    let mut previews = Vec::new();
    for new in new_issues(fields) {
        let preview = async { preview_of(app, repo, new.failures()?).await };
        match preview.await {
            Ok(preview) => previews.push(preview),
            Err(database::Error::Input(error)) => drop(refusal.get_or_insert(error.to_string())),
            Err(error) => return Err(error.into()),
        }
    }
    let status = if refusal.is_some() {
        StatusCode::UNPROCESSABLE_ENTITY
    } else {
        StatusCode::OK
    };
    let body = MarkPage {
        frame: page.frame(Some(repo)),
        repo: &repo.name,
        fields,
        previews,
        refusal,
        csrf: page.maintainers_token(repo),
    };
    Ok((status, page.show(body, [])?).into_response())
}

/// The query gives the failures, or else a run and one of its problems.
pub async fn preview(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let fields = match page.params.get("run").zip(page.params.get("problem")) {
        Some((run, problem)) => failures_of_problem(&app, &repo, run, problem).await?,
        None => page.params.clone(),
    };
    show(&app, &page, &repo, &fields, None).await
}

pub async fn mark(
    app: State,
    page: Page,
    UpToDate(repo): UpToDate,
    headers: HeaderMap,
    RawForm(form): RawForm,
) -> Result<Response> {
    let fields = Params::parse(&String::from_utf8_lossy(&form));
    check_form(fields.get("csrf").unwrap_or_default(), form_token(&headers))?;
    let maintainer = Maintainer::require(&app, &page.viewer, &headers, &repo).await?;
    let new = new_issues(&fields);
    if new.is_empty() || fields.get("preview").is_some() {
        let refusal = new
            .is_empty()
            .then(|| "Give a text, a test or an error".to_owned());
        return show(&app, &page, &repo, &fields, refusal).await;
    }
    match app
        .service
        .mark_known(repo.id, &new, &maintainer.name)
        .await
    {
        Ok(_) => Ok(to_the_list(&repo)),
        // Show the form again, so that nothing that was typed is lost.
        Err(database::Error::Input(error)) => {
            show(&app, &page, &repo, &fields, Some(error.to_string())).await
        }
        Err(error) => Err(error.into()),
    }
}
