//! A repository's overview: the default branch's health, and its recent runs.

use super::{
    Page,
    health::Health,
    params::{Form, Params},
    table::{Cell, Table},
};
use crate::{
    report::Totals,
    service::run_path,
    store::{
        repos::Repo,
        runs::{self, Filter, Listed},
    },
    web::{
        State,
        api::{cursor, parse_cursor},
        auth::UpToDate,
        error::Result,
    },
};
use askama::Template;
use axum::response::Response;
use chrono::{Datelike, Days, NaiveDate, NaiveTime};

const RUNS_A_PAGE: usize = 25;

#[derive(Template)]
#[template(path = "repo.html")]
struct Overview<'a> {
    repo: &'a Repo,
    health: Option<&'a Health>,
    filters: Form,
    runs: &'a Table,
    older: Option<String>,
    is_empty: bool,
    url: &'a str,
}

pub async fn overview(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let params = &page.params;
    let health = Health::load(&app.service, &repo, params).await?;

    let day = |name: &str| params.get(name)?.parse::<NaiveDate>().ok().filter(|day| (1970..9999).contains(&day.year()));
    let midnight = |day: NaiveDate| day.and_time(NaiveTime::MIN).and_utc();
    let filter = Filter {
        branch: params.get("branch"),
        workflow: params.get("workflow"),
        pr: params.get("pr").map(|pr| pr.trim_start_matches('#').parse().unwrap_or_default()),
        only_failed: params.get("result") == Some("failed"),
        since: day("from").map(midnight),
        before: params
            .get("cursor")
            .and_then(parse_cursor)
            .or(day("to").map(|last| (midnight(last + Days::new(1)), 0))),
        ..Filter::default()
    };
    let wanted = if params.get("csv").is_some() { 5000 } else { RUNS_A_PAGE };
    let mut listed = runs::list::<Totals>(&app.service.pool, &repo, &filter, wanted + 1).await?;
    let older = listed.get(wanted).map(|_| params.with("cursor", &cursor(&listed[wanted - 1])).link("recent"));
    listed.truncate(wanted);

    let filters =
        Form::new(params, "recent").text("Branch", "branch").text("Workflow", "workflow").text("Pull request", "pr");
    let result = params.get("result").unwrap_or_default();
    let filters = filters
        .choice("Result", "result", result, [("", "any"), ("failed", "failed")])
        .text("From", "from")
        .text("To", "to");
    let runs = runs_table(params, &listed).or_say("No run matches.");
    let is_empty = listed.is_empty() && params.link("") == "?";
    let body = Overview {
        repo: &repo,
        health: health.as_ref(),
        filters,
        runs: &runs,
        older,
        is_empty,
        url: &app.service.settings.public_url,
    };
    page.show(
        repo.name.as_str(),
        Some(&repo),
        body,
        &[Some(&runs), health.as_ref().map(|health| &health.grid)].into_iter().flatten().collect::<Vec<_>>(),
    )
}

pub fn runs_table(params: &Params, runs: &[Listed<Totals>]) -> Table {
    let row = |Listed { run, totals, wall_s, .. }: &Listed<Totals>| {
        vec![
            Cell::new(run.title.as_ref().unwrap_or(&run.id)).to(run_path(&run.repo, &run.id)).class("name"),
            Cell::outcome(run, totals),
            Cell::maybe(run.workflow.as_ref()),
            run.pr.map_or(Cell::maybe(run.branch.as_ref()), |pr| {
                Cell::new(format!("#{pr}")).to(format!("/r/{}/pulls/{pr}", run.repo))
            }),
            Cell::commit(run.sha.as_deref()),
            Cell::duration(*wall_s),
            Cell::percent(totals.hit_percent()),
            Cell::time(run.created_at),
        ]
    };
    let columns = ["Run", "Result", "Workflow", "For", "Commit", "Wall time>", "Cache hits>", "Started (UTC)"];
    Table::new(params, "runs", "Runs", &columns, runs.iter().map(row)).with_bars(5)
}
