//! The tools about a repository's history. Each shortens the answer of the API's own function.

use super::tool::{Caller, Tool};
use crate::access::extractors::UpToDate;
use crate::failures::{self, filter::FailureFilter};
use crate::http::{Paging, Result};
use crate::incidents::api::{IncidentFilter, list_incidents};
use crate::repos::Repo;
use crate::tests::api::{TestName, test_history};
use axum::Json;
use axum::extract::{Query, State};
use matrixlens_core::model::text::clip;
use matrixlens_core::render::briefing::{LINE_BYTES, LogText};
use matrixlens_core::report::incidents::{Incident, IncidentState};
use matrixlens_core::wire::{Paged, incident_path, test_path};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const FAILURES_LISTED: u32 = 20;
const INCIDENTS_LISTED: u32 = 10;
/// Of the lists within an answer, such as a test's messages or an incident's jobs.
const EXAMPLES: usize = 5;
const DAYS_LISTED: usize = 14;

fn first_few<T>(all: &[T]) -> &[T] {
    &all[..all.len().min(EXAMPLES)]
}

#[derive(Deserialize, JsonSchema)]
pub struct SearchFailures {
    /// Part of an error or of a test's name, or lines pasted from a log.
    q: String,
    /// Only on this branch.
    branch: Option<String>,
    /// The `next` of the answer before.
    cursor: Option<String>,
}

impl Tool for SearchFailures {
    const NAME: &str = "search_failures";
    const DESCRIPTION: &str = "Where else an error or a failed test has been seen, newest first.";

    async fn call(self, caller: &Caller, repo: Repo) -> Result<impl Serialize> {
        let filter = FailureFilter {
            q: Some(self.q),
            branch: self.branch,
            ..FailureFilter::default()
        };
        let paging = Paging {
            cursor: self.cursor,
            limit: Some(FAILURES_LISTED),
        };
        let app = State(caller.app.clone());
        let Json(Paged { items, next }) =
            failures::api::list_failures(app, UpToDate(repo), Query(filter), Query(paging)).await?;
        let items = items.into_iter().map(|found| {
            let error = found.line.map(|line| clip(&line, LINE_BYTES));
            json!({
                "run": found.run, "job": found.job, "branch": found.branch, "pr": found.pr, "sha": found.sha,
                "created_at": found.created_at, "untrusted_log_text": {"error": error, "test": found.test},
            })
        });
        Ok(Paged {
            items: items.collect(),
            next,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct TestHistory {
    /// The test's whole name.
    name: String,
}

impl Tool for TestHistory {
    const NAME: &str = "test_history";
    const DESCRIPTION: &str = "Whether a test is healthy, flaky or broken, how often and where it has failed in the \
        last 30 days, and with which messages.";

    async fn call(self, caller: &Caller, repo: Repo) -> Result<impl Serialize> {
        let url = caller.app.service.url(&test_path(&repo.name, &self.name));
        let name = Query(TestName {
            name: Some(self.name),
        });
        let Json(history) = test_history(State(caller.app.clone()), UpToDate(repo), name).await?;
        let mut answer = json!(history.summary);
        answer["when"] = json!(history.when);
        answer["days"] = json!(history.days[history.days.len().saturating_sub(DAYS_LISTED)..]);
        answer["branches"] = json!(first_few(&history.branches));
        answer["untrusted_log_text"] = json!({"messages": first_few(&history.messages)});
        answer["url"] = url.into();
        Ok(answer)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Incidents {
    /// Default: `open`.
    #[schemars(with = "Option<String>", extend("enum" = ["open", "closed", "withdrawn", null]))]
    state: Option<IncidentState>,
    /// The `next` of the answer before.
    cursor: Option<String>,
}

impl Tool for Incidents {
    const NAME: &str = "incidents";
    const DESCRIPTION: &str =
        "What is broken on the default branch, since when, and which commits are suspected.";

    async fn call(self, caller: &Caller, repo: Repo) -> Result<impl Serialize> {
        let name = repo.name.clone();
        let filter = IncidentFilter {
            state: self.state.or(Some(IncidentState::Open)),
            owner: None,
        };
        let paging = Paging {
            cursor: self.cursor,
            limit: Some(INCIDENTS_LISTED),
        };
        let app = State(caller.app.clone());
        let Json(Paged { items, next }) =
            list_incidents(app, UpToDate(repo), Query(filter), Query(paging)).await?;
        let brief = |incident: &Incident| {
            brief(
                incident,
                caller.app.service.url(&incident_path(&name, incident.id)),
            )
        };
        Ok(Paged {
            items: items.iter().map(brief).collect(),
            next,
        })
    }
}

fn brief(incident: &Incident, url: String) -> Value {
    let about = &incident.description;
    json!({
        "id": incident.id, "state": incident.state, "branch": about.branch, "began_at": about.began_at,
        "when": about.when, "job_count": about.jobs.len(), "jobs": first_few(&about.jobs),
        "untrusted_log_text": LogText::of(about.error.as_ref(), &about.tests, false),
        "first_bad_run": about.first_bad_run, "first_bad": about.first_bad, "last_good": about.last_good,
        "cause": incident.cause, "suspects": first_few(&incident.suspects),
        "owners": incident.owners, "issue": incident.issue, "url": url,
    })
}
