//! When each job queued and ran, by runner.

use askama::Template;
use matrixlens_core::model::{Job, RUNNER, Status, Time, TimeSpan, seconds_between};
use matrixlens_core::render::words;
use matrixlens_core::report::{Holdup, Matrix, Report};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A larger run is drawn as an even sample of its jobs.
const MAX_BARS: usize = 1500;
const MAX_LANES: usize = 20;

#[derive(Template)]
#[template(path = "runs/timeline.html")]
pub struct Timeline {
    lanes: Vec<Lane>,
    ticks: Vec<Tick>,
    attempt: i32,
    is_sampled: bool,
}

// The template escapes everything that it prints.
impl askama::filters::HtmlSafe for Timeline {}

struct Tick {
    /// Horizontal positions are in percent.
    x: f64,
    label: String,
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
    queued: Option<Streak>,
    ran: Streak,
    class: &'static str,
    hint: String,
}

struct Streak {
    x: f64,
    width: f64,
}

/// How a run's jobs are fitted into the picture.
struct Canvas<'a> {
    matrix: &'a Matrix,
    holdups: &'a [Holdup],
    span: TimeSpan,
    /// Only every nth job is drawn.
    every: usize,
    row_height: f64,
}

fn ready_at(job: &Job) -> Option<Time> {
    job.started_at.min(job.queued_at.or(job.started_at))
}

impl Timeline {
    /// Draws the main attempt. Returns `None` if no job has timestamps.
    pub fn of(matrix: &Matrix, report: &Report) -> Option<Self> {
        let attempt = matrix.main_attempt()?;
        let job = |index: &usize| &matrix.jobs[*index].job;
        let is_drawn = |job: &Job| {
            job.started_at.is_some() && job.attempt() == attempt && job.status() != Status::Skipped
        };
        let mut indexes: Vec<usize> = (0..matrix.jobs.len())
            .filter(|index| is_drawn(job(index)))
            .collect();
        indexes.sort_by_key(|index| {
            (
                ready_at(job(index)),
                job(index).started_at,
                job(index).completed_at,
            )
        });
        let canvas = Canvas {
            matrix,
            holdups: &report.holdups,
            span: TimeSpan {
                start: ready_at(job(indexes.first()?))?,
                end: indexes
                    .iter()
                    .map(job)
                    .filter_map(|job| job.completed_at.max(job.started_at))
                    .max()?,
            },
            every: indexes.len().div_ceil(MAX_BARS),
            row_height: ((1600.0 / indexes.len() as f64).floor() / 4.0).clamp(0.25, 14.0),
        };

        let mut by_runner: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for index in indexes {
            let label = job(&index).tags.get(RUNNER).unwrap_or("no runner label");
            by_runner.entry(label).or_default().push(index);
        }
        let mut by_runner: Vec<_> = by_runner.into_iter().collect();
        by_runner.sort_by_key(|(_, indexes)| Reverse(indexes.len()));
        Some(Self {
            lanes: by_runner
                .iter()
                .take(MAX_LANES)
                .map(|(label, indexes)| canvas.lane(label, indexes))
                .collect(),
            ticks: canvas.ticks(),
            is_sampled: canvas.every > 1 || by_runner.len() > MAX_LANES,
            attempt,
        })
    }
}

impl Canvas<'_> {
    fn length_s(&self) -> f64 {
        self.span.seconds().max(1.0)
    }

    fn streak(&self, from: Time, to: Time) -> Streak {
        let percent = |seconds: f64| 100.0 * seconds / self.length_s();
        Streak {
            x: percent(seconds_between(self.span.start, from)),
            width: percent(seconds_between(from, to)).max(0.2),
        }
    }

    fn ticks(&self) -> Vec<Tick> {
        let length_s = self.length_s();
        let steps = [
            1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400,
        ]
        .map(f64::from);
        let step = steps
            .into_iter()
            .find(|step| length_s / step <= 5.0)
            .unwrap_or(length_s / 4.0);
        // A label too near the end would be cut off.
        let times = (0..6)
            .map(|tick| f64::from(tick) * step)
            .filter(|time| *time < 0.88 * length_s);
        times
            .map(|time| Tick {
                x: 100.0 * time / length_s,
                label: words::duration(time),
            })
            .collect()
    }

    fn lane(&self, label: &str, indexes: &[usize]) -> Lane {
        let drawn = indexes.iter().step_by(self.every).enumerate();
        let bars: Vec<Bar> = drawn
            .filter_map(|(row, &index)| self.bar(row, index))
            .collect();
        let mut summary = words::count(indexes.len(), "job");
        let waits = indexes
            .iter()
            .filter_map(|&index| self.matrix.jobs[index].job.queue_seconds());
        if let Some(longest) = waits.reduce(f64::max) {
            summary += &format!(", queued for up to {}", words::duration(longest));
        }
        Lane {
            label: label.to_owned(),
            summary,
            height: (bars.len() as f64 * self.row_height).ceil() + 2.0,
            bar_height: (0.8 * self.row_height).round().max(1.0),
            bars,
        }
    }

    fn bar(&self, row: usize, index: usize) -> Option<Bar> {
        let job = &self.matrix.jobs[index].job;
        let started = job.started_at?;
        let class = if job.broke() {
            "failed"
        } else if self.holdups.iter().any(|holdup| holdup.index == index) {
            "holdup"
        } else if job.status().is_result() {
            "ran"
        } else {
            "unfinished"
        };
        let took = job.duration().map_or(String::new(), |seconds| {
            format!(" in {}", words::duration(seconds))
        });
        Some(Bar {
            y: row as f64 * self.row_height,
            queued: job
                .queued_at
                .filter(|queued| *queued < started)
                .map(|queued| self.streak(queued, started)),
            ran: self.streak(started, job.completed_at.unwrap_or(self.span.end)),
            hint: format!("{}: {}{took}", job.name, job.status().word()),
            class,
        })
    }
}
