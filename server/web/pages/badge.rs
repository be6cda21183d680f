//! A status badge for a README.

use super::Page;
use crate::{
    report::{Standing, Totals},
    store::runs::{self, Filter},
    web::{State, auth::UpToDate, error::Result},
};
use askama::Template;
use axum::{http::header, response::IntoResponse};
use std::collections::HashSet;

#[derive(Template)]
#[template(path = "parts/badge.svg", escape = "html")]
struct Badge {
    text: String,
    colour: &'static str,
    width: usize,
}

/// Over the latest finished run of each workflow, for the branch's latest commit that has one.
pub async fn badge(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<impl IntoResponse> {
    let branch = page.params.get("branch").or(Some(&repo.default_branch));
    let filter = Filter { branch, workflow: page.params.get("workflow"), only_baseline: true, ..Filter::default() };
    let mut latest = runs::list::<Totals>(&app.service.pool, &repo, &filter, 50).await?;
    latest.retain(|listed| {
        matches!(Standing::of_run(&listed.run, &listed.totals), Standing::Passed | Standing::Mixed | Standing::Failed)
    });
    let (sha, mut workflows) = (latest.first().and_then(|listed| listed.run.sha.clone()), HashSet::new());
    latest.retain(|listed| listed.run.sha == sha && workflows.insert(listed.run.workflow.clone()));

    let (failed, decided) =
        latest.iter().fold((0, 0), |sum, listed| (sum.0 + listed.totals.failed, sum.1 + listed.totals.decided()));
    let (text, colour) = match (failed, decided) {
        (_, 0) => ("no result".to_owned(), "#656d76"),
        (0, _) => (format!("{decided} passing"), "#1a7f37"),
        _ => (format!("{failed} of {decided} failing"), "#cf222e"),
    };
    let badge = Badge { width: 7 * text.len() + 12, text, colour };
    Ok(([(header::CONTENT_TYPE, "image/svg+xml")], badge.render()?))
}
