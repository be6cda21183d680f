//! A run's jobs, filtered and sorted by any tag.

use super::{
    job::Links,
    params::{Axes, Form, Params},
    plain,
    table::{Cell, Table},
};
use crate::{
    model::{Job, text::natural_order},
    render::words,
    report::{Matrix, Totals},
};
use std::cmp::Ordering;

const MOST_TAG_COLUMNS: usize = 16;

pub struct JobList {
    pub form: Form,
    pub table: Table,
    /// What the filter selects, if there is one.
    pub selection: Option<String>,
}

impl JobList {
    pub fn of(params: &Params, matrix: &Matrix, axes: &Axes, links: &Links) -> Self {
        let (filter, result) = (params.filter(), params.get("result").unwrap_or_default());
        let words = params.get("q").unwrap_or_default().to_lowercase();
        let has_result = |job: &Job| match result {
            "failed" => job.status().is_failure(),
            "passed" => job.passed(),
            "other" => !job.status().is_result(),
            _ => true,
        };
        let wanted =
            |job: &Job| filter.selects(&job.tags) && has_result(job) && job.name.to_lowercase().contains(&words);
        let mut jobs: Vec<(usize, &Job)> = matrix.latest().enumerate().filter(|(_, job)| wanted(job)).collect();

        let sort = params.get("sort").unwrap_or("result");
        let (key, is_reversed) = sort.strip_prefix('-').map_or((sort, false), |key| (key, true));
        jobs.sort_by(|a, b| if is_reversed { order(key, b.1, a.1) } else { order(key, a.1, b.1) });

        let varied = axes.0.iter().filter(|(_, values)| values.len() > 1 || matrix.jobs.len() == 1);
        let tags: Vec<&str> = varied.map(|(tag, _)| tag.as_str()).take(MOST_TAG_COLUMNS).collect();
        let row = |&(index, job): &(usize, &Job)| {
            let name = Cell::new(&job.name).to(links.job(index)).class("name");
            let own = [
                name,
                Cell::result(job),
                Cell::duration(job.duration()),
                Cell::percent(Totals::of([job]).hit_percent()),
            ];
            own.into_iter().chain(tags.iter().map(|tag| Cell::maybe(job.tags.get(tag)).class("quiet"))).collect()
        };
        let title = words::count(jobs.len(), "job");
        let mut table =
            Table::new(params, "jobs", &title, &["Job", "Result", "Duration>", "Cache hits>"], jobs.iter().map(row));
        table.columns.extend(tags.iter().map(|tag| Cell::new(*tag)));
        let keys = ["name", "result", "duration", "cache"]
            .map(String::from)
            .into_iter()
            .chain(tags.iter().map(|tag| format!("tag.{tag}")));
        for (column, own) in table.columns.iter_mut().zip(keys) {
            let next = if own == key && !is_reversed { format!("-{own}") } else { own.clone() };
            column.href = Some(params.with("sort", &next).link("job-list"));
            column.sign = if own != key {
                ""
            } else if is_reversed {
                "↑"
            } else {
                "↓"
            };
        }

        let results = [("", "any"), ("failed", "failed"), ("passed", "passed"), ("other", "other")];
        Self {
            form: Form::new(params, "job-list")
                .text("Name has", "q")
                .choice("Result", "result", result, results)
                .tag_filters(axes),
            table: table.with_bars(2).or_say("No job matches."),
            selection: (!filter.0.is_empty()).then(|| words::condition(&filter, plain)),
        }
    }
}

/// What needs a look comes first: failures, long jobs, cold caches.
fn order(key: &str, a: &Job, b: &Job) -> Ordering {
    let largest_first =
        |measure: fn(&Job) -> Option<f64>| measure(b).unwrap_or(-1.0).total_cmp(&measure(a).unwrap_or(-1.0));
    match (key, key.strip_prefix("tag.")) {
        (_, Some(tag)) => natural_order(a.tags.get(tag).unwrap_or_default(), b.tags.get(tag).unwrap_or_default()),
        ("result", _) => (!a.broke(), a.status()).cmp(&(!b.broke(), b.status())),
        ("duration", _) => largest_first(Job::duration),
        ("cache", _) => largest_first(|job| job.cache?.miss_rate()),
        _ => natural_order(&a.name, &b.name),
    }
}
