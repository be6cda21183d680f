//! A repository's measures over time, filtered and split by any tag.

use super::{
    Page,
    chart::{Chart, Measure},
    findings::regression_table,
    params::{Axes, Form, Params},
    plain,
    table::{Cell, Table},
};
use crate::{
    render::words,
    report::trends::{self, Point, WORKFLOW, tags_of},
    service::compute,
    store::{history, rollups::Scope},
    web::{State, auth::UpToDate, error::Result},
};
use askama::Template;
use axum::response::Response;
use chrono::Days;
use std::collections::HashSet;

const MEASURES: [Measure; 6] = [
    Measure { title: "Pass rate", value: Point::pass_percent, spell: percent, is_percent: true },
    Measure { title: "Cache hits", value: Point::hit_percent, spell: percent, is_percent: true },
    Measure {
        title: "Wall time, median",
        value: |point| point.wall_median_s,
        spell: words::duration,
        is_percent: false,
    },
    Measure {
        title: "Wall time, 90th percentile",
        value: |point| point.wall_p90_s,
        spell: words::duration,
        is_percent: false,
    },
    Measure {
        title: "Compute hours",
        value: Point::compute_s,
        spell: |seconds| format!("{:.1} h", seconds / 3600.0),
        is_percent: false,
    },
    Measure { title: "Queue time, mean", value: Point::queue_s, spell: words::duration, is_percent: false },
];

fn percent(percent: f64) -> String {
    format!("{}%", (percent * 10.0).floor() / 10.0)
}

#[derive(Template)]
#[template(path = "trends.html")]
struct TrendsPage<'a> {
    form: Form,
    legend: Vec<&'a str>,
    left_out: usize,
    is_sampled: bool,
    charts: Vec<Chart>,
    regressions: &'a Table,
    data: &'a Table,
}

/// The chosen number of days, and a form with that choice.
pub fn days(params: &Params) -> (u64, Form) {
    let choices = [("7", "7 days"), ("30", "30 days"), ("90", "90 days"), ("365", "a year")];
    let (days, _) = choices.into_iter().find(|(days, _)| Some(*days) == params.get("days")).unwrap_or(choices[1]);
    (days.parse().unwrap_or_default(), Form::new(params, "").choice("Period", "days", days, choices))
}

pub async fn trends(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let (service, params) = (&app.service, &page.params);
    let (days, form) = days(params);
    let on_default = params.get("runs") == Some("default");
    let period = service.period(&repo, if on_default { Scope::DefaultBranch } else { Scope::AllRuns }, days).await?;
    let cells = period
        .rollups
        .iter()
        .flat_map(|(_, rollup)| rollup.cells.iter().map(|cell| (cell.configuration, rollup.runner(cell))));
    let cells: HashSet<_> = cells.collect();
    let configurations =
        history::configurations(&service.pool, repo.id, cells.iter().map(|(id, _)| *id).collect()).await?;
    let mut regressions = service.regressions(&repo).await?;
    regressions.retain(|regression| regression.created_at.date_naive() >= period.first);

    compute(|| {
        let tags: Vec<_> =
            cells.iter().filter_map(|(id, runner)| Some(tags_of(configurations.get(id)?, *runner))).collect();
        let (axes, filter) = (Axes::of(&tags), params.filter());
        let split = axes.known(params.get("split"));
        let (lines, left_out) = trends::lines(&period.rollups, &configurations, &filter, split);

        let runs_of = |start: chrono::NaiveDate| {
            let query = Params::default()
                .with("from", &start.to_string())
                .with("to", &(start + Days::new(period.grain as u64 - 1)).to_string());
            let query = query.with("workflow", params.get(&format!("tag.{WORKFLOW}")).unwrap_or_default());
            format!(
                "/r/{}{}",
                repo.name,
                query.with("branch", if on_default { &repo.default_branch } else { "" }).link("recent")
            )
        };
        let starts = period.first.iter_days().step_by(period.grain as usize).take_while(|start| *start <= period.last);
        let periods: Vec<_> = starts.map(|start| (start, runs_of(start))).collect();
        let mark = |r: &crate::report::regressions::Regression| {
            (r.created_at.date_naive(), format!("{}: {}", words::condition(&r.when, plain), words::ratio(r.ratio)))
        };
        let marks: Vec<_> = regressions.iter().map(mark).collect();
        let charts = MEASURES.into_iter().filter_map(|measure| Chart::of(measure, &lines, &periods, &marks)).collect();

        let points = lines.iter().flat_map(|line| line.points.iter().rev().map(move |point| (line, point)));
        let rows = points.map(|(line, point)| {
            let start = Cell::new(format!("{} {}", point.start, line.name).trim_end()).to(runs_of(point.start));
            [start]
                .into_iter()
                .chain(MEASURES.map(|measure| Cell::figure((measure.value)(point), measure.spell)))
                .collect()
        });
        let mut data = Table::new(params, "data", "The figures", &["From"], rows).showing(7);
        data.columns.extend(MEASURES.map(|measure| Cell::new(measure.title).class("number")));

        let scopes = [("", "all runs"), ("default", &*repo.default_branch)];
        let form = form.choice("Runs", "runs", if on_default { "default" } else { "" }, scopes);
        let splits = [("", "nothing")].into_iter().chain(axes.names().map(|name| (name, name)));
        let regressions = regression_table(params, &repo, &regressions);
        let body = TrendsPage {
            form: form.choice("Split by", "split", split.unwrap_or_default(), splits).tag_filters(&axes),
            legend: lines.iter().filter(|_| split.is_some()).map(|line| &*line.name).collect(),
            is_sampled: split.is_some() || !filter.0.is_empty(),
            left_out,
            charts,
            regressions: &regressions,
            data: &data,
        };
        page.show("Trends", Some(&repo), body, &[&regressions, &data])
    })
}
