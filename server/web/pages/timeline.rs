//! When each job queued and ran, by runner.

use crate::{
    model::{Job, RUNNER, Time, seconds_between},
    render::words,
    report::{Matrix, Report},
};
use askama::Template;
use std::collections::BTreeMap;

/// Of a larger run, an even sample is drawn.
const MOST_BARS: usize = 1500;
const MOST_LANES: usize = 20;

#[derive(Template)]
#[template(path = "parts/timeline.html")]
pub struct Timeline {
    lanes: Vec<Lane>,
    /// A place in percent, and the time there.
    ticks: Vec<(String, String)>,
    attempt: i32,
    is_sampled: bool,
}

struct Lane {
    label: String,
    summary: String,
    height: f64,
    bar_height: f64,
    bars: Vec<Bar>,
}

struct Bar {
    y: f64,
    /// Each a start and a width, in percent.
    queued: Option<[String; 2]>,
    ran: [String; 2],
    class: &'static str,
    hint: String,
}

impl Timeline {
    /// Of the main attempt. `None` if no job has timestamps.
    pub fn of(matrix: &Matrix, report: &Report) -> Option<Self> {
        let timed = matrix.latest().enumerate().filter(|(_, job)| job.started_at.is_some());
        let attempt = matrix.main_attempt()?;
        let mut jobs: Vec<(usize, &Job)> = timed
            .filter(|(_, job)| job.attempt() == attempt && job.status() != crate::model::Status::Skipped)
            .collect();
        let ready = |job: &Job| job.started_at.min(job.queued_at.or(job.started_at));
        jobs.sort_by_key(|(_, job)| (ready(job), job.started_at, job.completed_at));
        let origin = ready(jobs.first()?.1)?;
        let end = jobs.iter().filter_map(|(_, job)| job.completed_at.max(job.started_at)).max()?;
        let length = seconds_between(origin, end).max(1.0);
        let span = |from: Time, to: Time| {
            let width = (seconds_between(from, to) / length).max(0.002);
            [seconds_between(origin, from) / length, width].map(|share| format!("{:.1}", 100.0 * share))
        };

        let mut by_runner: BTreeMap<&str, Vec<(usize, &Job)>> = BTreeMap::new();
        jobs.iter().for_each(|&(index, job)| {
            by_runner.entry(job.tags.get(RUNNER).unwrap_or("no runner label")).or_default().push((index, job))
        });
        let mut by_runner: Vec<_> = by_runner.into_iter().collect();
        by_runner.sort_by_key(|(_, jobs)| std::cmp::Reverse(jobs.len()));
        let (every, pitch) =
            (jobs.len().div_ceil(MOST_BARS), ((1600.0 / jobs.len() as f64).floor() / 4.0).clamp(0.25, 14.0));
        let lane = |(label, jobs): &(&str, Vec<(usize, &Job)>)| {
            let bar = |(row, &(index, job)): (usize, &(usize, &Job))| {
                let started = job.started_at?;
                let class = match job.status() {
                    _ if job.broke() => "failed",
                    _ if report.holdups.iter().any(|holdup| holdup.index == index) => "holdup",
                    status if status.is_result() => "ran",
                    _ => "unfinished",
                };
                let took = job.duration().map_or(String::new(), |seconds| format!(" in {}", words::duration(seconds)));
                Some(Bar {
                    y: row as f64 * pitch,
                    queued: job.queued_at.filter(|queued| *queued < started).map(|queued| span(queued, started)),
                    ran: span(started, job.completed_at.unwrap_or(end)),
                    hint: format!("{}: {}{took}", job.name, job.status().word()),
                    class,
                })
            };
            let bars: Vec<Bar> = jobs.iter().step_by(every).enumerate().filter_map(bar).collect();
            let longest_wait = jobs.iter().filter_map(|(_, job)| job.queue_seconds()).reduce(f64::max);
            let waits =
                longest_wait.map_or(String::new(), |wait| format!(", queued for up to {}", words::duration(wait)));
            let summary = format!("{}{waits}", words::count(jobs.len(), "job"));
            Lane {
                label: (*label).to_owned(),
                summary,
                height: (bars.len() as f64 * pitch).ceil() + 2.0,
                bar_height: (0.8 * pitch).round().max(1.0),
                bars,
            }
        };

        let steps = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400].map(f64::from);
        let step = steps.into_iter().find(|step| length / step <= 5.0).unwrap_or(length / 4.0);
        let times = (0..6).map(|tick| f64::from(tick) * step).filter(|time| *time < 0.88 * length);
        Some(Self {
            lanes: by_runner.iter().take(MOST_LANES).map(lane).collect(),
            ticks: times.map(|time| (format!("{:.1}", 100.0 * time / length), words::duration(time))).collect(),
            is_sampled: every > 1 || by_runner.len() > MOST_LANES,
            attempt,
        })
    }
}
