//! A job: its errors, steps and targets, and the history of its configuration.

use super::Filter;
use super::job_verdict::Judged;
use crate::access::extractors::ReadableRun;
use crate::http::{HttpError, Result};
use crate::pages::{Cell, Column, Form, Frame, JobLinks, Page, Params, Table, Tone, tables};
use crate::{State, history};
use askama::Template;
use axum::extract::Path;
use axum::response::Response;
use matrixlens_core::model::text::clip;
use matrixlens_core::model::{
    Counted, Counterparts, Job, JobError, PastRun, RepoName, Run, RunId, TestFailure,
};
use matrixlens_core::render::{reasons, web_url, words};
use matrixlens_core::report::compare::{JobPair, deltas};
use matrixlens_core::report::{Matrix, SourceLine, SourceSite, Verdict};
use matrixlens_core::wire::run_path;
use serde::Deserialize;

const HISTORY_RUNS: usize = 50;

#[derive(Template)]
#[template(path = "runs/job.html")]
struct JobPage<'a> {
    frame: Frame<'a>,
    job: &'a Job,
    run: Cell,
    result: Cell,
    /// The job's verdict, and the reason for it.
    verdict: Option<(Verdict, String)>,
    evidence_links: Vec<Cell>,
    /// Each error with its line as a link, and a link to the source that it points at.
    errors: Vec<(&'a JobError, Cell, Option<Cell>)>,
    command: Option<String>,
    source: Option<String>,
    tags: Vec<Cell>,
    owners: Vec<String>,
    base_branch: &'a str,
    tests: &'a Table,
    steps: &'a Table,
    attempts: &'a Table,
    history: &'a Table,
    targets: &'a Table,
    /// The run that the targets are compared with.
    against: Option<&'a RunId>,
    against_form: Form,
}

#[derive(Deserialize)]
pub struct JobPath {
    job: String,
}

pub async fn job(
    app: State,
    page: Page,
    ReadableRun { repo, key }: ReadableRun,
    Path(path): Path<JobPath>,
) -> Result<Response> {
    let service = &app.service;
    let params = &page.params;
    let config = service.config(repo.id).await?;
    let matrix = service.matrix(key, &config).await?;
    let links = JobLinks::of(&matrix);
    let index = links
        .find(&matrix, &path.job)
        .ok_or_else(HttpError::not_found)?;
    let Counted { job, earlier, .. } = &matrix.jobs[index];
    let this = Counterparts::of(std::slice::from_ref(&matrix.digest.outcomes[index]));
    let judged = service.judge_job(&repo, key, &matrix, index).await?;

    // Unlike a verdict's history, this includes later runs, which show whether the job has been
    // fixed.
    let base_branch = repo.base_branch_of(&matrix.run);
    let wanted = Filter::baseline(base_branch, matrix.run.workflow());
    let past = history::runs(&service.pool, repo.id, &wanted, HISTORY_RUNS).await?;

    let mut other = None;
    if !job.targets.is_empty() {
        let by_default = service.run_before(&repo, key, &matrix.run).await?;
        if let Some(id) = params.get("against").map(RunId::from).or(by_default) {
            other = service.matrix_of(&repo, &id, &config).await?;
        }
    }
    let before = other.as_ref().and_then(|other| with_targets(other, &this));

    let tests = test_table(params, &repo.name, job, judged.as_ref());
    let steps = step_table(params, job);
    let attempts = attempt_table(params, &repo.name, earlier);
    let mut history = history_table(params, &repo.name, &past, &this);
    service
        .describe_commits(&repo, history.shown_cells().collect())
        .await?;
    let targets = target_table(params, before, job);
    let tag_link = |(tag, value)| {
        let filter = Params::default().with_tag(tag, value).link("job-list");
        Cell::new(format!("{tag}={value}")).to(format!("{}{filter}", links.run))
    };
    let site = service.source_site(&repo, &matrix.run);
    let body = JobPage {
        frame: page.frame(Some(&repo)),
        job,
        run: Cell::new(words::run_title(&matrix.run)).to(&links.run),
        result: result(job, judged.as_ref()),
        evidence_links: judged
            .iter()
            .flat_map(|one| Cell::of_evidence(&repo.name, &one.failed.evidence))
            .collect(),
        errors: errors_with_links(job, &matrix.run, site.as_ref()),
        command: config.command_for(job),
        verdict: judged.as_ref().map(|one| one.verdict(&one.failed.evidence)),
        source: job.url.as_deref().and_then(web_url),
        tags: job.tags.iter().map(tag_link).collect(),
        owners: service.owners(&repo).await?.of_job(job),
        base_branch,
        tests: &tests,
        steps: &steps,
        attempts: &attempts,
        history: &history,
        targets: &targets,
        against: before.and(other.as_ref()).map(|other| &other.run.id),
        against_form: Form::new(params, "targets").text("Compare the targets with run", "against"),
    };
    page.show(body, [&tests, &steps, &attempts, &history, &targets])
}

fn errors_with_links<'a>(
    job: &'a Job,
    run: &Run,
    site: Option<&SourceSite>,
) -> Vec<(&'a JobError, Cell, Option<Cell>)> {
    let with_links = |error: &'a JobError| {
        let line = Cell::error(&run.repo, error.line.as_deref().unwrap_or("Error"));
        let source = SourceLine::of_error(error, site, run);
        (error, line, source.as_ref().and_then(Cell::source))
    };
    job.all_errors().map(with_links).collect()
}

/// A failure that is excused is not red.
fn result(job: &Job, judged: Option<&Judged>) -> Cell {
    let cell = Cell::result(job);
    match judged {
        Some(one) => Cell::toned(
            Tone::of_verdict(one.failed.verdict, one.is_of_a_base_branch),
            cell.text,
        ),
        None => cell,
    }
}

/// This configuration's job in another run, if it has targets there.
fn with_targets<'a>(other: &'a Matrix, this: &Counterparts) -> Option<&'a Job> {
    let mut jobs = other.latest().zip(&other.digest.outcomes);
    let (job, _) =
        jobs.find(|(job, outcome)| !job.targets.is_empty() && !this.find(outcome).is_empty())?;
    Some(job)
}

fn test_table(params: &Params, repo: &RepoName, job: &Job, judged: Option<&Judged>) -> Table {
    let with_verdict = |test: &'_ TestFailure| judged.and_then(|one| one.verdict_of(&test.name));
    let mut tests: Vec<_> = job
        .failed_tests()
        .iter()
        .map(|test| (with_verdict(test), test))
        .collect();
    tests.sort_by_key(|(verdict, _)| verdict.as_ref().map(|(verdict, _)| *verdict));
    let rows = tests.into_iter().map(|(verdict, test)| {
        let (verdict, reason) = verdict.unzip();
        vec![
            Cell::test(repo, &test.name).class("name"),
            Cell::maybe(test.message.as_ref()).class("prose code"),
            Cell::maybe(verdict.map(reasons::verdict)),
            Cell::maybe(reason).class("prose quiet"),
        ]
    });
    let columns = ["Test", "Message", "Verdict", "Why"].map(Column::text);
    Table::new(params, "tests", columns, rows)
}

fn step_table(params: &Params, job: &Job) -> Table {
    let queue = job.queue_seconds().map(|seconds| {
        vec![
            Cell::new("Waiting for a runner"),
            Cell::new("queue").class("quiet"),
            Cell::duration(Some(seconds)),
        ]
    });
    let steps = job.steps.iter().map(|step| {
        vec![
            Cell::new(&step.name).class("name"),
            Cell::step_kind(&step.name),
            Cell::duration(Some(step.duration_s)),
        ]
    });
    let columns = [
        Column::text("Step"),
        Column::text("Kind"),
        Column::bars("Duration"),
    ];
    Table::new(params, "steps", columns, queue.into_iter().chain(steps)).showing(60)
}

fn attempt_table(params: &Params, repo: &RepoName, earlier: &[Job]) -> Table {
    let rows = earlier.iter().map(|job| {
        let error = job.first_error().and_then(|error| error.line.clone());
        let tests = job.failed_tests().iter().map(|test| match &test.message {
            Some(message) => format!("{}: {}", test.name, clip(message, 300)),
            None => test.name.clone(),
        });
        let failures = words::some_of(error.into_iter().chain(tests), 4);
        vec![
            Cell::count(job.attempt()).class(""),
            Cell::result(job),
            Cell::duration(job.duration()),
            Cell {
                text: failures,
                ..Cell::first_failure(repo, job)
            },
        ]
    });
    let columns = [
        Column::text("Attempt"),
        Column::text("Result"),
        Column::number("Duration"),
        Column::text("Error"),
    ];
    Table::new(params, "attempts", columns, rows)
}

fn history_table(params: &Params, repo: &RepoName, past: &[PastRun], this: &Counterparts) -> Table {
    let rows = past.iter().filter_map(|run| {
        let outcome = run
            .outcomes()
            .find(|outcome| !this.find(outcome).is_empty())?;
        let hits = outcome
            .miss_rate()
            .map(|misses| (100.0 - 100.0 * misses) as u64);
        let mut result = Cell::past_result(outcome);
        if !outcome.retried.is_empty() {
            result.text += " after a retry";
        }
        Some(vec![
            Cell::commit(run.sha.as_deref().or(Some(&run.id))).to(run_path(repo, &run.id)),
            result,
            Cell::duration(outcome.duration_s.map(f64::from)),
            Cell::percent_bar(hits, "number"),
            Cell::time(Some(run.created_at)),
        ])
    });
    let columns = [
        Column::text("Commit"),
        Column::text("Result"),
        Column::bars("Duration"),
        Column::number("Cache hits"),
        Column::text("When (UTC)"),
    ];
    Table::new(params, "history", columns, rows).showing(10)
}

fn target_table(params: &Params, before: Option<&Job>, job: &Job) -> Table {
    if let Some(before) = before {
        let changes = deltas(&[JobPair { before, after: job }], |job| &job.targets);
        return tables::deltas(params, "targets", "Target", &changes);
    }
    let rows = job.targets.iter().map(|target| {
        vec![
            Cell::new(&target.name).class("name"),
            Cell::duration(Some(target.duration_s)),
        ]
    });
    Table::new(
        params,
        "targets",
        [Column::text("Target"), Column::bars("Duration")],
        rows,
    )
}
