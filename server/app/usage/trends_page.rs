//! A repository's measures over time, filtered and split by any tag.

use super::marks;
use super::rollups::{self, Scope};
use crate::access::extractors::UpToDate;
use crate::history::cache::{Cached, Recency};
use crate::history::configurations;
use crate::http::Result;
use crate::pages::{
    Axes, Cell, Chart, Choice, Column, Form, Frame, MarkKind, Page, Params, Table, TimeAxis, Unit,
    tables,
};
use crate::repos::Repo;
use crate::runs::list_page::address_of_runs;
use crate::{Service, State, compute};
use askama::Template;
use axum::response::Response;
use matrixlens_core::model::Config;
use matrixlens_core::report::usage::date_range::DateRange;
use matrixlens_core::report::usage::figures::Figures;
use matrixlens_core::report::usage::trends::{self, Line, Selection, Trends, tags_of};
use std::collections::HashSet;

/// More lines could not be told apart.
const LINES_DRAWN: usize = 8;
const ROWS_SHOWN: usize = 7;

struct Measure {
    title: &'static str,
    value: fn(&Figures) -> Option<f64>,
    unit: Unit,
}

/// Programs read the CSV, so a new measure goes last.
fn measures(config: &Config) -> [Measure; 7] {
    let measure = |title, value: fn(&Figures) -> Option<f64>, unit| Measure { title, value, unit };
    [
        measure("Pass rate", Figures::pass_percent, Unit::Percent),
        measure("Cache hits", Figures::hit_percent, Unit::Percent),
        measure("Wall time, median", Figures::wall_median_s, Unit::Seconds),
        measure(
            "Wall time, 90th percentile",
            Figures::wall_p90_s,
            Unit::Seconds,
        ),
        measure("Compute hours", Figures::compute_hours, Unit::Hours),
        measure("Queue time, mean", Figures::mean_queue_s, Unit::Seconds),
        measure(
            "Cost",
            |figures| figures.spent.money,
            Unit::Money(config.prices.currency.clone()),
        ),
    ]
}

#[derive(Template)]
#[template(path = "usage/trends.html")]
struct TrendsPage<'a> {
    frame: Frame<'a>,
    is_behind: bool,
    one_off_tags: &'a [String],
    branch: &'a str,
    form: Form,
    range: DateRange,
    /// Over all the days and lines. It has wall times only if the lines are not split.
    whole: Figures,
    left_out: usize,
    is_partial: bool,
    axis: &'a TimeAxis,
    charts: Vec<(&'static str, Chart)>,
    regressions: &'a Table,
    data: &'a Table,
}

pub async fn trends(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let (service, params) = (&app.service, &page.params);
    let latest = service.latest_day(&repo).await?;
    let (range, _) = params.range(latest);
    let config = service.config(repo.id).await?;
    let (axes, lines) = read_lines(service, &repo, params, range, &config).await?;
    let Cached {
        value: mut regressions,
        is_behind,
    } = service.regressions(&repo, Recency::WithoutLongWait).await?;
    regressions.retain(|regression| range.contains(regression.created_at.date_naive()));
    let mut behind_a_point = params.only_tags();
    if scope(params) == Scope::DefaultBranch {
        behind_a_point = behind_a_point.with("branch", &repo.default_branch);
    }
    let axis = TimeAxis::of(range)
        .linked(|period| address_of_runs(&repo.name, &behind_a_point, period))
        .marked(service.incident_marks(&repo, range).await?)
        .marked(
            regressions
                .iter()
                .map(|found| marks::of_slowdown(&repo, found)),
        );

    compute(|| {
        let split = axes.known(params.get("split"));
        let measures = measures(&config);
        let runs_of = |line: &Line, period| {
            let filter = split.map_or(behind_a_point.clone(), |tag| {
                behind_a_point.with_tag(tag, &line.name)
            });
            address_of_runs(&repo.name, &filter, period)
        };
        let data = data_table(params, &axis, &lines, &measures, runs_of);
        let regressions = tables::regressions(params, "regressions", &repo, &regressions);
        let drawn = trends::heaviest(&lines, LINES_DRAWN);
        let body = TrendsPage {
            frame: page.frame(Some(&repo)),
            is_behind,
            one_off_tags: &repo.one_off_tags,
            branch: &repo.default_branch,
            form: form(params, &repo, &axes, split)
                .range(latest)
                .tag_filters(&axes),
            range,
            whole: trends::over_all(&lines),
            is_partial: split.is_some() || !params.filter().0.is_empty(),
            left_out: lines.len() - drawn.len(),
            axis: &axis,
            charts: measures
                .iter()
                .map(|one| (one.title, chart(&axis, &drawn, one)))
                .collect(),
            regressions: &regressions,
            data: &data,
        };
        page.show(body, [&regressions, &data])
    })
}

/// The lines that the query selects, and the tags that it may select by.
async fn read_lines(
    service: &Service,
    repo: &Repo,
    params: &Params,
    range: DateRange,
    config: &Config,
) -> Result<(Axes, Vec<Line>)> {
    let rollups = service.rollups(repo, scope(params), range).await?;
    let mut jobs = HashSet::new();
    for rollup in rollups.iter().map(|dated| &dated.rollup) {
        jobs.extend(
            rollup
                .cells
                .iter()
                .map(|cell| (cell.configuration, rollup.runner(cell.runner))),
        );
    }
    let ids = jobs.iter().map(|(id, _)| *id).collect();
    let configurations = configurations::read(&service.pool, repo.id, ids).await?;
    let tags = jobs
        .iter()
        .filter_map(|(id, runner)| Some(tags_of(configurations.get(id)?, *runner)));
    let axes = Axes::of(&tags.collect::<Vec<_>>());
    let selection = Selection {
        filter: &params.filter(),
        split: axes.known(params.get("split")),
    };
    let mut trends = compute(|| Trends::of(range, &rollups, &configurations, selection, config));
    if !selection.is_whole_runs() {
        rollups::read_job_ends(&service.pool, repo.id, scope(params), range, |day, ends| {
            trends.add_job_ends(day, ends);
        })
        .await?;
    }
    Ok((axes, trends.finish()))
}

fn scope(params: &Params) -> Scope {
    if params.get("runs") == Some("default") {
        Scope::DefaultBranch
    } else {
        Scope::AllRuns
    }
}

fn chart(axis: &TimeAxis, lines: &[&Line], measure: &Measure) -> Chart {
    let series = |line: &&Line| {
        axis.series(&line.name, |period| {
            (measure.value)(line.points.get(&period.first)?)
        })
    };
    Chart::lines(
        axis,
        &measure.unit,
        &lines.iter().map(series).collect::<Vec<_>>(),
    )
}

/// The latest period first. It has every line, drawn or not.
fn data_table(
    params: &Params,
    axis: &TimeAxis,
    lines: &[Line],
    measures: &[Measure],
    runs_of: impl Fn(&Line, DateRange) -> String,
) -> Table {
    let periods = axis.periods.iter().rev();
    let points = periods.flat_map(|period| {
        lines
            .iter()
            .filter_map(move |line| Some((*period, line, line.points.get(&period.first)?)))
    });
    let is_all_wanted = params.wants_a_whole_table();
    let row = |(position, (period, line, figures)): (usize, (DateRange, &Line, &Figures))| {
        // Thousands of rows would take longer than the charts, and the page only counts them.
        if position >= ROWS_SHOWN && !is_all_wanted {
            return Vec::new();
        }
        let name = format!("{} {}", period.first, line.name);
        let values = measures
            .iter()
            .map(|one| Cell::figure((one.value)(figures), |value| one.unit.spell(value)));
        [Cell::new(name.trim_end()).to(runs_of(line, period))]
            .into_iter()
            .chain(values)
            .collect()
    };
    let columns = measures.iter().map(|measure| Column::number(measure.title));
    let columns = [Column::text("From")].into_iter().chain(columns);
    Table::new(params, "data", columns, points.enumerate().map(row)).showing(ROWS_SHOWN)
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
        .choice(
            "Runs",
            "runs",
            params.get("runs").unwrap_or_default(),
            scopes,
        )
        .choice("Split by", "split", split.unwrap_or_default(), splits)
}
