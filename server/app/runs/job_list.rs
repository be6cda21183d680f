//! A run's jobs, filtered and sorted by any tag.

use super::pivot::{OTHERS, Pivot};
use crate::pages::{Axes, Cell, Column, Form, JobLinks, Params, Sort, Table};
use matrixlens_core::model::text::natural_order;
use matrixlens_core::model::{Job, Totals};
use matrixlens_core::report::owners::{self, Owners};
use matrixlens_core::report::{Matrix, Report};
use std::cmp::Ordering;

const MAX_TAG_COLUMNS: usize = 16;
const ROWS_SHOWN: usize = 15;

pub struct JobList {
    pub form: Form,
    pub table: Table,
}

impl JobList {
    pub fn of(
        params: &Params,
        matrix: &Matrix,
        report: &Report,
        axes: &Axes,
        links: &JobLinks,
        owners: &Owners,
        pivot: Option<&Pivot>,
    ) -> Self {
        let owners: Vec<Vec<String>> = matrix.latest().map(|job| owners.of_job(job)).collect();
        let filter = params.filter();
        let result = params.get("result").unwrap_or_default();
        let in_name = params.get("q").unwrap_or_default().to_lowercase();
        let in_problem = params.get("problem").map(|key| report.jobs_of_problem(key));
        let others: Vec<&String> = params
            .0
            .iter()
            .filter(|(name, _)| name == OTHERS)
            .map(|(_, tag)| tag)
            .collect();
        let is_wanted = |(index, job): &(usize, &Job)| {
            filter.selects(&job.tags)
                && others
                    .iter()
                    .all(|tag| pivot.is_some_and(|pivot| pivot.is_among_others(tag, job)))
                && has_result(job, result)
                && owners::include(&owners[*index], params.get("owner"))
                && (in_name.is_empty() || job.name.to_lowercase().contains(&in_name))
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
            row.extend([
                Cell::owners(&owners[index]),
                Cell::failure_of(&matrix.run.repo, job),
            ]);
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

        columns.extend([Column::text("Owners"), Column::below(0, "Error")]);
        Self {
            form: Form::new(params, "job-list")
                .text_filter("Name has", "q")
                .choice_filter(
                    "Result",
                    "result",
                    ["failed", "passed", "allowed to fail", "other"],
                )
                .owner(owners.iter().flatten())
                .chip("problem", |_| "The jobs of one problem".to_owned())
                .chip(OTHERS, |tag| format!("{tag}: the other values"))
                .tag_filters(axes),
            table: Table::long(params, "jobs", columns, rows, ROWS_SHOWN),
        }
    }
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
