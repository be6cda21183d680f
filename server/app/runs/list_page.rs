//! The list of runs, on its own page and at the end of the overview.

use super::{Filter, Listed, Position};
use crate::access::extractors::UpToDate;
use crate::database;
use crate::http::Result;
use crate::pages::{Axes, Form, Frame, Page, Params, Table, tables};
use crate::repos::Repo;
use crate::{Service, State, history, runs};
use askama::Template;
use axum::response::Response;
use chrono::{Days, NaiveDate, NaiveTime};
use matrixlens_core::model::{
    Configurations, InputError, Outcome, PastRun, PullNumber, RepoName, RunNumber, Totals,
};
use matrixlens_core::report::Condition;
use matrixlens_core::report::usage::date_range::{DateRange, read_day};
use matrixlens_core::report::usage::trends::tags_of;
use std::collections::HashMap;

const RUNS_A_PAGE: usize = 30;
const RUNS_IN_CSV: usize = 5000;
/// A filter by tags has to read each run's jobs, so one page looks at no more runs than this.
const RUNS_SEARCHED: usize = 300;

/// The address of the runs of these days that `filter` selects.
pub fn address_of_runs(repo: &RepoName, filter: &Params, days: DateRange) -> String {
    filter.with_range(days).after(&format!("/r/{repo}/runs"))
}

pub struct RunList {
    pub form: Form,
    pub table: Table,
    pub older: Option<String>,
    /// Results and times are those of the jobs that a filter by tags selects.
    pub is_of_some_jobs: bool,
}

#[derive(Template)]
#[template(path = "runs/runs.html")]
struct RunsPage<'a> {
    frame: Frame<'a>,
    runs: &'a RunList,
    failed: usize,
}

pub async fn runs(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let (runs, listed) = RunList::load(&app.service, &repo, &page.params, RUNS_A_PAGE).await?;
    let body = RunsPage {
        frame: page.frame(Some(&repo)),
        runs: &runs,
        failed: listed.iter().filter(|one| one.totals.is_red()).count(),
    };
    page.show(body, [&runs.table])
}

impl RunList {
    /// Also returns the runs that it shows.
    pub async fn load(
        service: &Service,
        repo: &Repo,
        params: &Params,
        runs_a_page: usize,
    ) -> database::Result<(Self, Vec<Listed>)> {
        let wanted = if params.get("csv").is_some() {
            RUNS_IN_CSV
        } else {
            runs_a_page
        };
        let jobs = params.filter();
        let ((listed, next), mistake) = match filter(params) {
            Ok(filter) => (read(service, repo, filter, &jobs, wanted).await?, None),
            Err(mistake) => ((Vec::new(), None), Some(mistake)),
        };
        let older = next.map(|next| {
            params
                .with("cursor", &next.as_cursor())
                .after(&format!("/r/{}/runs", repo.name))
        });
        let form = Form::new(params, "recent")
            .text_filter("Branch", "branch")
            .text_filter("Workflow", "workflow")
            .text_filter("Pull request", "pr")
            .choice_filter("Result", "result", ["failed"])
            .date_filter("From", "from")
            .date_filter("To", "to")
            .tag_filters(&Axes::of([]))
            .mistake(mistake);
        let list = Self {
            form,
            table: tables::runs(params, &listed).showing(wanted),
            older,
            is_of_some_jobs: !jobs.0.is_empty(),
        };
        Ok((list, listed))
    }
}

fn filter(params: &Params) -> Result<Filter<'_>, InputError> {
    let day = |name: &str| {
        params
            .get(name)
            .map(|text| read_day(name, text))
            .transpose()
    };
    let midnight = |day: NaiveDate| day.and_time(NaiveTime::MIN).and_utc();
    let after_last_day = day("to")?.map(|last| Position {
        created_at: midnight(last + Days::new(1)),
        run: RunNumber(0),
    });
    Ok(Filter {
        branch: params.get("branch"),
        workflow_named: params.get("workflow"),
        pr: params.get("pr").map(PullNumber::typed).transpose()?,
        only_failed: params.get("result") == Some("failed"),
        since: day("from")?.map(midnight),
        before: params
            .get("cursor")
            .and_then(Position::from_cursor)
            .or(after_last_day),
        ..Filter::default()
    })
}

/// Up to `wanted` runs, and where the next page begins.
async fn read(
    service: &Service,
    repo: &Repo,
    mut filter: Filter<'_>,
    jobs: &Condition,
    wanted: usize,
) -> database::Result<(Vec<Listed>, Option<Position>)> {
    let mut found = Vec::new();
    let mut searched = 0;
    while found.len() < wanted && searched < wanted.max(RUNS_SEARCHED) {
        let batch = if jobs.0.is_empty() {
            wanted
        } else {
            RUNS_A_PAGE.min(wanted)
        };
        let mut listed = runs::list(&service.pool, repo, &filter, batch + 1).await?;
        let has_more = listed.len() > batch;
        listed.truncate(batch);
        searched += batch;
        filter.before = listed.last().map(Listed::position).filter(|_| has_more);
        if !jobs.0.is_empty() {
            narrow(service, repo, &mut listed, jobs).await?;
            listed.retain(|one| one.totals.is_red() || !filter.only_failed);
        }
        found.extend(listed);
        if !has_more {
            break;
        }
    }
    if found.len() > wanted {
        found.truncate(wanted);
        filter.before = found.last().map(Listed::position);
    }
    Ok((found, filter.before))
}

/// Keeps the runs that have such jobs, with the totals and the wall time of those jobs alone.
async fn narrow(
    service: &Service,
    repo: &Repo,
    listed: &mut Vec<Listed>,
    jobs: &Condition,
) -> database::Result<()> {
    let numbers: Vec<RunNumber> = listed.iter().map(|one| one.key.run).collect();
    let digested = history::numbered(&service.pool, repo.id, &numbers).await?;
    let configurations = service.configurations_in(repo.id, &digested).await?;
    let mut selected = select(&digested, &configurations, jobs);
    listed.retain_mut(|one| {
        let outcomes = selected.remove(&one.key.run.0).unwrap_or_default();
        one.totals = Totals::default();
        for outcome in &outcomes {
            one.totals.count(outcome);
            one.totals.cache_hits = one.totals.cache_hits.saturating_add(outcome.hits);
            one.totals.cache_misses = one.totals.cache_misses.saturating_add(outcome.misses);
        }
        one.wall_s = outcomes
            .iter()
            .filter_map(|outcome| outcome.end_s)
            .reduce(f32::max)
            .map(f64::from);
        !outcomes.is_empty()
    });
    Ok(())
}

/// By the run's number.
fn select<'a>(
    runs: &'a [PastRun],
    configurations: &Configurations,
    jobs: &Condition,
) -> HashMap<i64, Vec<&'a Outcome>> {
    let mut known = HashMap::new();
    let of_run = |run: &'a PastRun| {
        let selected = run.outcomes().filter(|outcome| {
            let (id, runner) = (outcome.configuration(), run.digest.runner(outcome));
            let is_selected = || {
                configurations
                    .get(&id)
                    .is_some_and(|one| jobs.selects(&tags_of(one, runner)))
            };
            *known.entry((id, runner)).or_insert_with(is_selected)
        });
        (run.arrival, selected.collect())
    };
    runs.iter().map(of_run).collect()
}
