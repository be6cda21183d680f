//! A job: its error, steps and targets, and the history of its configuration.

use super::{
    Page,
    compare::delta_table,
    params::{Form, Params},
    table::{Cell, Table},
};
use crate::{
    model::{Counted, Job, digest::Counterparts, text::fingerprint},
    render::web_url,
    report::{Failure, Matrix, compare::deltas, is_setup, judge},
    service::{compute, run_path},
    store::{
        history,
        runs::{self, Filter},
    },
    web::{
        State,
        auth::ReadableRun,
        error::{Problem, Result},
    },
};
use askama::Template;
use axum::{extract::Path, response::Response};
use std::collections::HashMap;

const HISTORY_RUNS: usize = 50;

/// The addresses of a run's jobs. They go by key, so they hold while more jobs arrive and across attempts.
pub struct Links {
    pub run: String,
    slugs: Vec<String>,
}

impl Links {
    pub fn of(matrix: &Matrix) -> Self {
        let mut namesakes: HashMap<&str, usize> = HashMap::new();
        let slugs = matrix.latest().map(|job| {
            let (hash, nth) = (
                fingerprint([job.key()]) as u64 >> 16,
                namesakes.entry(job.key()).and_modify(|nth| *nth += 1).or_insert(1),
            );
            if *nth == 1 { format!("{hash:012x}") } else { format!("{hash:012x}-{nth}") }
        });
        Self { run: run_path(&matrix.run.repo, &matrix.run.id), slugs: slugs.collect() }
    }

    pub fn job(&self, index: usize) -> String {
        format!("{}/jobs/{}", self.run, self.slugs[index])
    }
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage<'a> {
    job: &'a Job,
    run: Cell,
    result: Cell,
    failure: Option<&'a Failure>,
    source: Option<String>,
    tags: Vec<Cell>,
    tables: &'a [Table; 5],
    against: Form,
}

pub async fn job(
    app: State,
    page: Page,
    ReadableRun(repo, key): ReadableRun,
    Path((_, _, _, slug)): Path<(String, String, String, String)>,
) -> Result<Response> {
    let (service, params) = (&app.service, &page.params);
    let config = service.config(repo.id).await?;
    let matrix = service.matrix(key, &config).await?;
    let links = Links::of(&matrix);
    let index = links.slugs.iter().position(|known| *known == slug).ok_or_else(Problem::not_found)?;
    let Counted { job, earlier } = &matrix.jobs[index];
    let this = Counterparts::of(std::slice::from_ref(&matrix.digest.outcomes[index]));

    let mut failure = None;
    if job.broke() {
        let history = service.history(&repo, key, &matrix).await?;
        failure = compute(|| judge(&matrix, &history)).into_iter().find(|failure| failure.index == index);
    } else {
        service.digest_stale(&repo, Some(key)).await?;
    }

    // Later runs too, unlike the verdict's history: they show whether it has been fixed since.
    let base_branch = repo.base_branch_of(&matrix.run);
    let wanted = Filter::baseline(base_branch, matrix.run.workflow());
    let past = history::runs(&service.pool, repo.id, &wanted, HISTORY_RUNS).await?;
    let history = past.iter().filter_map(|run| {
        let outcome = run.digest.outcomes.iter().find(|outcome| !this.find(outcome).is_empty())?;
        let hits = outcome.miss_rate().map(|misses| (100.0 - 100.0 * misses) as u64);
        let mut result = Cell::status(outcome.status, outcome.allowed_to_fail);
        result.text += if outcome.retried.is_empty() { "" } else { " after a retry" };
        let commit = Cell::commit(run.sha.as_deref().or(Some(&run.id))).to(run_path(&repo.name, &run.id));
        Some(vec![
            commit,
            result,
            Cell::duration(outcome.duration_s.map(f64::from)),
            Cell::percent_bar(hits, "number"),
            Cell::time(Some(run.created_at)),
        ])
    });
    let history = Table::new(
        params,
        "history",
        &format!("This configuration on {base_branch}"),
        &["Commit", "Result", "Duration>", "Cache hits>", "When (UTC)"],
        history,
    );

    let mut other = None;
    if !job.targets.is_empty() {
        let id = params.get("against").map(str::to_owned).or(service.run_before(&repo, key, &matrix.run).await?);
        if let Some(key) = runs::find(&service.pool, repo.id, &id.unwrap_or_default()).await? {
            other = Some(service.matrix(key, &config).await?);
        }
    }
    let before = other.as_ref().and_then(|other| {
        let (job, _) = other
            .latest()
            .zip(&other.digest.outcomes)
            .find(|(job, outcome)| !job.targets.is_empty() && !this.find(outcome).is_empty())?;
        Some((&other.run.id, job))
    });
    let targets = match before {
        Some((run, before)) => delta_table(
            params,
            "targets",
            &format!("Slowest targets, against run {run}"),
            "Target",
            &deltas(&[(before, job)], |job| &job.targets),
        ),
        None => {
            let rows = job
                .targets
                .iter()
                .map(|target| vec![Cell::new(&target.name).class("name"), Cell::duration(Some(target.duration_s))]);
            Table::new(params, "targets", "Slowest targets", &["Target", "Duration>"], rows).with_bars(1)
        }
    };

    let queue = job.queue_seconds().map(|seconds| {
        vec![Cell::new("Waiting for a runner"), Cell::new("queue").class("quiet"), Cell::duration(Some(seconds))]
    });
    let steps = job.steps.iter().map(|step| {
        let kind = Cell::new(if is_setup(&step.name) { "set-up" } else { "work" }).class("quiet");
        vec![Cell::new(&step.name).class("name"), kind, Cell::duration(Some(step.duration_s))]
    });
    let tests = job
        .failed_tests()
        .iter()
        .map(|test| vec![Cell::new(&test.name).class("name"), Cell::maybe(test.message.as_ref()).class("prose code")]);
    let attempts = earlier.iter().map(|job| {
        let error = job.error.as_ref().and_then(|error| error.line.as_ref());
        vec![
            Cell::count(job.attempt()).class(""),
            Cell::result(job),
            Cell::duration(job.duration()),
            Cell::maybe(error).class("prose code"),
        ]
    });
    let tables = [
        Table::new(params, "tests", "Failed tests", &["Test", "Message"], tests),
        Table::new(params, "steps", "Steps", &["Step", "Kind", "Duration>"], queue.into_iter().chain(steps))
            .with_bars(2)
            .showing(60),
        Table::new(params, "attempts", "Earlier attempts", &["Attempt", "Result", "Duration>", "Error"], attempts),
        history.with_bars(2).or_say("It has not run there."),
        targets,
    ];
    let tag = |(tag, value)| {
        Cell::new(format!("{tag}={value}")).to(format!(
            "{}{}",
            links.run,
            Params::default().with_tag(tag, value).link("job-list")
        ))
    };
    let mut result = Cell::result(job);
    result.text +=
        &job.duration().map_or(String::new(), |seconds| format!(" in {}", crate::render::words::duration(seconds)));
    let body = JobPage {
        job,
        run: Cell::new(matrix.run.title.clone().unwrap_or_else(|| format!("Run {}", matrix.run.id))).to(&links.run),
        result,
        failure: failure.as_ref(),
        source: job.url.as_deref().and_then(web_url),
        tags: job.tags.iter().map(tag).collect(),
        tables: &tables,
        against: Form::new(params, "targets").text("Compare the targets with run", "against"),
    };
    page.show(&job.name, Some(&repo), body, &tables.each_ref())
}
