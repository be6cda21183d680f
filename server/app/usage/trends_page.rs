//! A repository's measures over time, filtered and split by any tag.

use super::rollups::{Grain, Scope};
use crate::access::extractors::UpToDate;
use crate::history::cache::{Cached, Recency};
use crate::history::configurations;
use crate::http::Result;
use crate::pages::{
    Axes, Cell, Chart, ChartPeriod, Choice, Column, Form, Frame, Mark, Measure, Page, Params,
    Table, tables,
};
use crate::repos::Repo;
use crate::{State, compute};
use askama::Template;
use axum::response::Response;
use chrono::{Days, NaiveDate};
use matrixlens_core::model::history::rollup::DatedRollup;
use matrixlens_core::render::words;
use matrixlens_core::report::regressions::Regression;
use matrixlens_core::report::usage::trends::{
    self, Line, Lines, Point, Selection, WORKFLOW, tags_of,
};
use std::collections::HashSet;

const MEASURES: [Measure; 6] = [
    Measure::percent("Pass rate", Point::pass_percent),
    Measure::percent("Cache hits", Point::hit_percent),
    Measure::time("Wall time, median", |point| point.wall_median_s).sampled(),
    Measure::time("Wall time, 90th percentile", |point| point.wall_p90_s).sampled(),
    Measure {
        spell: |seconds| format!("{:.1} h", seconds / 3600.0),
        ..Measure::time("Compute hours", Point::compute_s)
    },
    Measure::time("Queue time, mean", Point::queue_s),
];

#[derive(Template)]
#[template(path = "usage/trends.html")]
struct TrendsPage<'a> {
    frame: Frame<'a>,
    is_behind: bool,
    one_off_tags: &'a [String],
    branch: &'a str,
    form: Form,
    legend: Vec<&'a str>,
    left_out: usize,
    is_partial: bool,
    has_estimates: bool,
    charts: Vec<Chart>,
    regressions: &'a Table,
    data: &'a Table,
}

pub async fn trends(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let service = &app.service;
    let params = &page.params;
    let period = service.period(&repo, scope(params), params.days()).await?;
    let mut cells = HashSet::new();
    for DatedRollup { rollup, .. } in &period.rollups {
        cells.extend(
            rollup
                .cells
                .iter()
                .map(|cell| (cell.configuration, rollup.runner(cell.runner))),
        );
    }
    let ids = cells.iter().map(|(id, _)| *id).collect();
    let configurations = configurations::read(&service.pool, repo.id, ids).await?;
    let Cached {
        value: mut regressions,
        is_behind,
    } = service.regressions(&repo, Recency::WithoutLongWait).await?;
    regressions.retain(|regression| regression.created_at.date_naive() >= period.first);

    compute(|| {
        let tags = cells
            .iter()
            .filter_map(|(id, runner)| Some(tags_of(configurations.get(id)?, *runner)));
        let axes = Axes::of(&tags.collect::<Vec<_>>());
        let selection = Selection {
            filter: &params.filter(),
            split: axes.known(params.get("split")),
        };
        let Lines {
            shown: lines,
            left_out,
        } = trends::lines(&period.rollups, &configurations, &selection);

        let runs_from = |start| runs_of_period(params, &repo, start, period.grain);
        let starts = period
            .first
            .iter_days()
            .step_by(period.grain as usize)
            .take_while(|start| *start <= period.last);
        let periods: Vec<_> = starts
            .map(|start| ChartPeriod {
                start,
                href: runs_from(start),
            })
            .collect();
        let marks: Vec<Mark> = regressions.iter().map(mark).collect();
        let data = data_table(params, &lines, runs_from);
        let regressions = tables::regressions(params, "regressions", &repo, &regressions);
        let body = TrendsPage {
            frame: page.frame(Some(&repo)),
            is_behind,
            one_off_tags: &repo.one_off_tags,
            branch: &repo.default_branch,
            form: form(params, &repo, &axes, selection.split),
            legend: lines
                .iter()
                .map(|line| line.name.as_str())
                .filter(|name| !name.is_empty())
                .collect(),
            is_partial: !selection.is_whole_runs(),
            has_estimates: lines
                .iter()
                .flat_map(|line| &line.points)
                .any(|point| point.is_estimate),
            left_out,
            charts: MEASURES
                .into_iter()
                .filter_map(|measure| Chart::of(measure, &lines, &periods, &marks))
                .collect(),
            regressions: &regressions,
            data: &data,
        };
        page.show(body, [&regressions, &data])
    })
}

fn scope(params: &Params) -> Scope {
    if params.get("runs") == Some("default") {
        Scope::DefaultBranch
    } else {
        Scope::AllRuns
    }
}

/// The address of the overview, filtered to the runs behind one point.
fn runs_of_period(params: &Params, repo: &Repo, start: NaiveDate, grain: Grain) -> String {
    let last = start + Days::new(grain as u64 - 1);
    let mut query = Params::default()
        .with("from", &start.to_string())
        .with("to", &last.to_string())
        .with(
            "workflow",
            params.get(&format!("tag.{WORKFLOW}")).unwrap_or_default(),
        );
    if scope(params) == Scope::DefaultBranch {
        query = query.with("branch", &repo.default_branch);
    }
    format!("/r/{}{}", repo.name, query.link("recent"))
}

fn mark(regression: &Regression) -> Mark {
    let jobs = words::condition(&regression.when, &regression.ranges, words::unquoted);
    Mark {
        day: regression.created_at.date_naive(),
        hint: format!("{jobs}: {}", words::ratio(regression.ratio)),
    }
}

fn data_table(params: &Params, lines: &[Line], runs_from: impl Fn(NaiveDate) -> String) -> Table {
    let mut rows = Vec::new();
    for line in lines {
        for point in line.points.iter().rev() {
            let name = format!("{} {}", point.start, line.name);
            let mut row = vec![Cell::new(name.trim_end()).to(runs_from(point.start))];
            row.extend(MEASURES.map(|measure| {
                Cell::figure((measure.value)(point), |_| {
                    measure.text(point).unwrap_or_default()
                })
            }));
            rows.push(row);
        }
    }
    let measures = MEASURES.map(|measure| Column::number(&measure.title_for(lines)));
    Table::new(
        params,
        "data",
        [Column::text("From")].into_iter().chain(measures),
        rows,
    )
    .showing(7)
}

fn form(params: &Params, repo: &Repo, axes: &Axes, split: Option<&str>) -> Form {
    let scopes = [
        Choice::new("", "all runs"),
        Choice::new("default", &repo.default_branch),
    ];
    let splits = [Choice::new("", "nothing")]
        .into_iter()
        .chain(axes.names().map(Choice::plain));
    Form::new(params, "")
        .period()
        .choice(
            "Runs",
            "runs",
            params.get("runs").unwrap_or_default(),
            scopes,
        )
        .choice("Split by", "split", split.unwrap_or_default(), splits)
        .tag_filters(axes)
}
