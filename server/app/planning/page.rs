//! What to leave out of the matrix on pull requests, and how the plans have done.

use crate::State;
use crate::access::extractors::UpToDate;
use crate::history::cache::{Cached, Recency};
use crate::http::Result;
use crate::pages::{Cell, Choice, Column, Form, Frame, Page, Params, Table};
use crate::sync::workflows;
use askama::Template;
use axum::response::Response;
use matrixlens_core::model::{Budget, Currency, InputError, RepoName};
use matrixlens_core::render::{exclude_block, words};
use matrixlens_core::report::planning::Miss;
use matrixlens_core::report::planning::advice::{
    Advice, AdvisedJob, BUDGETS_OF_THE_CURVE, CurvePoint,
};
use matrixlens_core::report::planning::score::{Escape, FoundIn};

#[derive(Template)]
#[template(path = "planning/advice.html")]
struct AdvicePage<'a> {
    frame: Frame<'a>,
    is_behind: bool,
    one_off_tags: &'a [String],
    form: Form,
    advice: &'a Advice,
    currency: &'a Currency,
    curve: &'a Table,
    missed: &'a Table,
    keep: &'a Table,
    drop: &'a Table,
    escapes: &'a Table,
}

impl AdvicePage<'_> {
    /// The curve from nothing kept to everything kept, in percent of the chart.
    fn path(&self, catch_rate: fn(&CurvePoint) -> Option<f64>) -> String {
        let position = |point: &CurvePoint| {
            let y = 100.0 * (1.0 - catch_rate(point)?);
            Some(format!("L{:.1} {y:.1}", 100.0 * point.cost_share))
        };
        let between: String = self.advice.curve.iter().filter_map(position).collect();
        format!("M0 100{between}L100 0")
    }

    fn paths(&self) -> [String; 2] {
        [
            self.path(|point| point.catch_rate),
            self.path(|point| point.random_catch_rate),
        ]
    }
}

pub async fn advice(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let params = &page.params;
    let budget = params.get("budget").map(str::parse::<Budget>).transpose();
    let mistake = budget
        .clone()
        .err()
        .map(|takes| InputError::new("budget", takes));
    let budget = budget.unwrap_or_default();
    let Cached {
        value: advice,
        is_behind,
    } = app
        .service
        .advice(
            &repo,
            params.get("workflow"),
            budget,
            Recency::WithoutLongWait,
        )
        .await?;
    let rows = advice
        .trial
        .missed
        .iter()
        .map(|miss| miss_cells(&repo.name, miss));
    let missed = Table::new(params, "missed", MISS_COLUMNS.map(Column::text), rows).showing(10);
    let curve = curve_table(params, &advice.curve);
    let keep = job_table(params, "keep", &advice.keep);
    let drop = job_table(params, "drop", &advice.drop);
    let escaped = advice.plans.iter().flat_map(|score| &score.missed);
    let escapes = escape_table(params, &repo.name, escaped);
    let workflows = workflows::by_pull_jobs(&app.pool, repo.id).await?;
    let config = app.service.config(repo.id).await?;
    let body = AdvicePage {
        currency: &config.prices.currency,
        frame: page.frame(Some(&repo)),
        is_behind,
        one_off_tags: &repo.one_off_tags,
        form: form(params, &advice, &workflows).mistake(mistake),
        advice: &advice,
        curve: &curve,
        missed: &missed,
        keep: &keep,
        drop: &drop,
        escapes: &escapes,
    };
    page.show(body, [&curve, &missed, &keep, &drop, &escapes])
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn form(params: &Params, advice: &Advice, workflows: &[String]) -> Form {
    let mut form = Form::new(params, "");
    if workflows.len() > 1 {
        let current = advice.workflow.as_deref().unwrap_or_default();
        form = form.choice(
            "Workflow",
            "workflow",
            current,
            workflows.iter().map(Choice::plain),
        );
    }
    let budgets =
        BUDGETS_OF_THE_CURVE.map(|share| Choice::new(&share.to_string(), &percent(share)));
    let choices = [Choice::new("", "automatic")].into_iter().chain(budgets);
    form.choice(
        "Budget",
        "budget",
        params.get("budget").unwrap_or_default(),
        choices,
    )
}

fn curve_table(params: &Params, curve: &[CurvePoint]) -> Table {
    let row = |point: &CurvePoint| {
        let chosen = params.with("budget", &point.budget.to_string()).link("");
        vec![
            Cell::figure(Some(point.budget), percent).to(chosen),
            Cell::count(point.jobs),
            Cell::figure(Some(point.cost_share), percent),
            Cell::figure(point.catch_rate, percent),
            Cell::figure(point.random_catch_rate, percent),
        ]
    };
    let columns = ["Budget", "Jobs", "Cost", "Caught", "Caught at random"].map(Column::number);
    Table::new(params, "curve", columns, curve.iter().map(row))
}

fn job_table(params: &Params, id: &str, jobs: &[AdvisedJob]) -> Table {
    let row = |job: &AdvisedJob| {
        vec![
            Cell::job(&job.name),
            Cell::maybe(job.workflow.as_ref()),
            Cell::new(job.tags.spelled()).class("prose quiet"),
            Cell::new(job.needs.join(", ")).class("prose quiet"),
            Cell::duration(job.duration_s),
            Cell::count(job.failures),
        ]
    };
    let texts = [
        Column::text("Configuration"),
        Column::text("Workflow"),
        Column::below(0, "Tags"),
        Column::text("Needs"),
    ];
    let columns = texts
        .into_iter()
        .chain(["Takes", "Real failures"].map(Column::number));
    Table::new(params, id, columns, jobs.iter().map(row)).showing(10)
}

const MISS_COLUMNS: [&str; 4] = ["Job", "Error", "Run", "When (UTC)"];

fn miss_cells(repo: &RepoName, miss: &Miss) -> Vec<Cell> {
    vec![
        Cell::job(&miss.job),
        Cell::maybe(miss.error.as_ref()).class("prose code"),
        Cell::run(repo, &miss.run),
        Cell::time(Some(miss.created_at)),
    ]
}

fn escape_table<'a>(
    params: &Params,
    repo: &RepoName,
    escapes: impl Iterator<Item = &'a Escape>,
) -> Table {
    let row = |escape: &Escape| {
        let pulls: Vec<String> = escape.pulls.iter().map(|pr| format!("#{pr}")).collect();
        let more = vec![
            Cell::new(match escape.found_in {
                FoundIn::SameRun => "the rest of its own run",
                FoundIn::LaterRun => "a later run of the pull request",
                FoundIn::DefaultBranch => "the default branch",
            }),
            Cell::new(pulls.join(", ")),
        ];
        [miss_cells(repo, &escape.miss), more].concat()
    };
    let columns = MISS_COLUMNS
        .into_iter()
        .chain(["Caught by", "Left out for"])
        .map(Column::text);
    Table::new(params, "escapes", columns, escapes.map(row)).showing(10)
}
