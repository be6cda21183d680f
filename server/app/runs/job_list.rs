//! A run's jobs, filtered and sorted by any tag.

use crate::pages::{Axes, Cell, Choice, Column, Form, JobLinks, NO_VALUE, Params, Sort, Table};
use matrixlens_core::model::text::natural_order;
use matrixlens_core::model::{Job, Totals};
use matrixlens_core::render::words;
use matrixlens_core::report::owners::{self, Owners};
use matrixlens_core::report::{Condition, Matrix, Ranges, Report};
use std::cmp::Ordering;

const MAX_TAG_COLUMNS: usize = 16;

pub struct JobList {
    pub form: Form,
    pub table: Table,
    /// What the filter selects, if there is one.
    pub selection: Option<String>,
}

impl JobList {
    pub fn of(
        params: &Params,
        matrix: &Matrix,
        report: &Report,
        axes: &Axes,
        links: &JobLinks,
        owners: &Owners,
    ) -> Self {
        let owners: Vec<Vec<String>> = matrix.latest().map(|job| owners.of_job(job)).collect();
        let filter = params.filter();
        let result = params.get("result").unwrap_or_default();
        let in_name = params.get("q").unwrap_or_default().to_lowercase();
        let in_problem = params.get("problem").map(|key| report.jobs_of_problem(key));
        let is_wanted = |(index, job): &(usize, &Job)| {
            has_tags(job, &filter)
                && has_result(job, result)
                && owners::include(&owners[*index], params.get("owner"))
                && job.name.to_lowercase().contains(&in_name)
                && in_problem.as_ref().is_none_or(|jobs| jobs.contains(index))
        };
        let mut jobs: Vec<_> = matrix.latest().enumerate().filter(is_wanted).collect();
        let sort = Sort::of(params, "result", "job-list");
        sort.apply(&mut jobs, |(_, a), (_, b)| order(sort.key, a, b));

        let varied = axes
            .0
            .iter()
            .filter(|(_, values)| values.len() > 1 || matrix.jobs.len() == 1);
        let tags: Vec<&str> = varied
            .map(|(tag, _)| tag.as_str())
            .take(MAX_TAG_COLUMNS)
            .collect();
        let rows = jobs.into_iter().map(|(index, job)| {
            let mut row = vec![
                links.cell(index, &job.name),
                Cell::result(job),
                Cell::duration(job.duration()),
                Cell::percent(Totals::of([job]).hit_percent()),
            ];
            row.extend(
                tags.iter()
                    .map(|tag| Cell::maybe(job.tags.get(tag)).class("quiet")),
            );
            row.push(Cell::owners(&owners[index]));
            row
        });
        let mut columns = vec![
            sort.by("name", Column::text("Job")),
            sort.by("result", Column::text("Result")),
            sort.by("duration", Column::bars("Duration")),
            sort.by("cache", Column::number("Cache hits")),
        ];
        columns.extend(
            tags.iter()
                .map(|tag| sort.by(&format!("tag.{tag}"), Column::text(tag))),
        );

        columns.push(Column::text("Owners"));
        let results = [Choice::new("", "any")]
            .into_iter()
            .chain(["failed", "passed", "allowed to fail", "other"].map(Choice::plain));
        Self {
            form: Form::new(params, "job-list")
                .text("Name has", "q")
                .choice("Result", "result", result, results)
                .owner(owners.iter().flatten())
                .tag_filters(axes),
            table: Table::new(params, "jobs", columns, rows),
            selection: if filter.0.is_empty() {
                in_problem.map(|_| "the jobs of one problem".to_owned())
            } else {
                Some(words::condition(
                    &filter,
                    &Ranges::default(),
                    words::unquoted,
                ))
            },
        }
    }
}

fn has_tags(job: &Job, filter: &Condition) -> bool {
    filter.0.iter().all(|term| {
        let value = job.tags.get(&term.tag).unwrap_or(NO_VALUE);
        term.values.iter().any(|wanted| wanted == value)
    })
}

fn has_result(job: &Job, result: &str) -> bool {
    match result {
        "failed" => job.broke(),
        "allowed to fail" => job.status().is_failure() && !job.broke(),
        "passed" => job.passed(),
        "other" => !job.status().is_result(),
        _ => true,
    }
}

/// The jobs that need attention come first: failures, long jobs and cold caches.
fn order(key: &str, a: &Job, b: &Job) -> Ordering {
    let largest_first = |measure: fn(&Job) -> Option<f64>| {
        measure(b)
            .unwrap_or(-1.0)
            .total_cmp(&measure(a).unwrap_or(-1.0))
    };
    match (key, key.strip_prefix("tag.")) {
        (_, Some(tag)) => natural_order(
            a.tags.get(tag).unwrap_or_default(),
            b.tags.get(tag).unwrap_or_default(),
        ),
        ("result", _) => (!a.broke(), a.status()).cmp(&(!b.broke(), b.status())),
        ("duration", _) => largest_first(Job::duration),
        ("cache", _) => largest_first(|job| job.cache?.miss_rate()),
        _ => natural_order(&a.name, &b.name),
    }
}
