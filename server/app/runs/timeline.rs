//! When each job queued and ran, by runner. A job has one row, with a bar for each attempt.

use crate::pages::JobLinks;
use askama::Template;
use matrixlens_core::model::{Job, RUNNER, RunClock, Status, Time, TimeSpan};
use matrixlens_core::render::words;
use matrixlens_core::report::{Matrix, Report};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

/// Of a larger run, an even sample is drawn beside the jobs that failed or held it up.
const MAX_ROWS: usize = 1500;
/// The jobs of further runner labels share a lane.
const MAX_LANES: usize = 20;
/// About how high all rows are together, in pixels.
const HEIGHT: f64 = 360.0;
/// This many notable jobs get a row that is high enough to click.
const MAX_HIGH_ROWS: usize = 30;
const HIGH_ROW: f64 = 7.0;

#[derive(Template)]
#[template(path = "runs/timeline.html")]
pub struct Timeline {
    lanes: Vec<Lane>,
    ticks: Vec<Tick>,
    jobs: usize,
    has_retries: bool,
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
    rows: Vec<Row>,
}

struct Row {
    y: f64,
    height: f64,
    href: String,
    hint: String,
    /// The job failed or held the run up.
    is_notable: bool,
    has_failed: bool,
    bars: Vec<Bar>,
}

struct Bar {
    class: &'static str,
    x: f64,
    width: f64,
}

/// How a run's jobs are fitted into the picture.
struct Canvas<'a> {
    matrix: &'a Matrix,
    links: &'a JobLinks,
    holdups: HashSet<usize>,
    notable: HashSet<usize>,
    clock: RunClock,
    /// The latest time that any job gives, up to which a running job is drawn.
    now: Time,
    /// Only every nth job is drawn.
    every: usize,
    row_height: f64,
}

/// From when the job was queued until it ended. `None` if it has not started.
fn span_with_queue(job: &Job, now: Time) -> Option<TimeSpan> {
    let started = job.started_at.filter(|_| job.status() != Status::Skipped)?;
    // The forge's copy of a job from an earlier attempt was queued after it started.
    let start = job.queued_at.map_or(started, |queued| queued.min(started));
    let end = job.completed_at.unwrap_or(if job.status().is_finished() {
        started
    } else {
        now
    });
    Some(TimeSpan {
        start,
        end: end.max(started),
    })
}

impl Timeline {
    /// Returns `None` if no job has timestamps.
    pub fn of(matrix: &Matrix, report: &Report, links: &JobLinks) -> Option<Self> {
        let attempts = || matrix.jobs.iter().flat_map(|counted| counted.attempts());
        let now = attempts()
            .filter_map(|job| job.completed_at.max(job.started_at))
            .max()?;
        let first_span = |index: usize| {
            matrix.jobs[index]
                .attempts()
                .find_map(|job| span_with_queue(job, now))
        };
        let mut indexes: Vec<usize> = (0..matrix.jobs.len())
            .filter(|index| first_span(*index).is_some())
            .collect();
        indexes.sort_by_cached_key(|index| first_span(*index));
        let holdups: HashSet<usize> = report.holdups.iter().map(|holdup| holdup.index).collect();
        let failed = indexes
            .iter()
            .copied()
            .filter(|index| matrix.jobs[*index].job.broke());
        let canvas = Canvas {
            matrix,
            links,
            notable: failed
                .take(MAX_ROWS)
                .chain(holdups.iter().copied())
                .collect(),
            holdups,
            clock: RunClock::over(
                attempts().filter_map(|job| Some((job, span_with_queue(job, now)?))),
            ),
            now,
            every: indexes.len().div_ceil(MAX_ROWS).max(1),
            row_height: (HEIGHT / indexes.len().min(MAX_ROWS) as f64).clamp(0.4, 14.0),
        };
        let lanes = by_runner(matrix, &indexes)
            .into_iter()
            .map(|(label, indexes)| canvas.lane(label, &indexes));
        (!indexes.is_empty()).then(|| Self {
            lanes: lanes.collect(),
            ticks: canvas.ticks(),
            jobs: indexes.len(),
            has_retries: attempts().any(|job| job.attempt() > 1),
            is_sampled: canvas.every > 1,
        })
    }
}

/// The label with the most jobs comes first.
fn by_runner<'a>(matrix: &'a Matrix, indexes: &[usize]) -> Vec<(&'a str, Vec<usize>)> {
    let mut by_label: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for &index in indexes {
        let label = matrix.jobs[index]
            .job
            .tags
            .get(RUNNER)
            .unwrap_or("no runner label");
        by_label.entry(label).or_default().push(index);
    }
    let mut lanes: Vec<_> = by_label.into_iter().collect();
    lanes.sort_by_key(|(_, indexes)| Reverse(indexes.len()));
    if lanes.len() > MAX_LANES {
        let rest = lanes
            .drain(MAX_LANES - 1..)
            .flat_map(|(_, indexes)| indexes)
            .collect();
        lanes.push(("other runner labels", rest));
    }
    lanes
}

impl Canvas<'_> {
    fn length_s(&self) -> f64 {
        self.clock.wall_seconds().unwrap_or_default().max(1.0)
    }

    fn bar(&self, class: &'static str, from: Time, to: Time) -> Bar {
        let [x, end] =
            [from, to].map(|time| 100.0 * self.clock.seconds_until(time) / self.length_s());
        Bar {
            class,
            x,
            width: (end - x).max(0.2),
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
        let mut rows: Vec<Row> = Vec::new();
        let mut y = 0.0;
        for (position, &index) in indexes.iter().enumerate() {
            let is_notable = self.notable.contains(&index);
            if position % self.every == 0 || is_notable {
                let is_high = is_notable && self.notable.len() <= MAX_HIGH_ROWS;
                let height = self.row_height.max(if is_high { HIGH_ROW } else { 0.0 });
                rows.push(self.row(index, y, height));
                y += height;
            }
        }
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
            height: y.ceil() + 2.0,
            rows,
        }
    }

    fn row(&self, index: usize, y: f64, height: f64) -> Row {
        let counted = &self.matrix.jobs[index];
        let mut bars = Vec::new();
        for job in counted.attempts() {
            let Some((span, started)) = span_with_queue(job, self.now).zip(job.started_at) else {
                continue;
            };
            let class = match job.status() {
                _ if job.broke() => "failed",
                _ if self.holdups.contains(&index) => "holdup",
                status if status.is_result() => "ran",
                _ => "unfinished",
            };
            bars.extend((span.start < started).then(|| self.bar("queued", span.start, started)));
            bars.push(self.bar(class, started, span.end));
        }
        let job = &counted.job;
        let took = job.duration().map_or(String::new(), |seconds| {
            format!(" in {}", words::duration(seconds))
        });
        Row {
            y,
            height: (0.8 * height).max(1.0),
            href: self.links.job(index),
            hint: format!("{}: {}{took}", job.name, job.status().word()),
            is_notable: self.notable.contains(&index),
            has_failed: job.broke(),
            bars,
        }
    }
}
