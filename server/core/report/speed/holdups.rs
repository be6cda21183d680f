//! The jobs that a run waited for.

use crate::model::{Job, Timing, seconds_between};
use crate::report::Matrix;

const MAX_HOLDUPS: usize = 8;
/// The hold-ups must end at least this share of the wall time after all other jobs.
const CLEAR_GAP: f64 = 0.1;
/// Of several such gaps, use the last one that is at least this share of the widest.
const NEARLY_WIDEST: f64 = 0.6;
/// A job that needs another is queued within this many seconds of its end.
const HANDOVER_S: f64 = 30.0;

/// A step that starts with one of these words prepares or tidies up, and does none of the job's own
/// work.
const SETUP_WORDS: &[&str] = &[
    "set up",
    "setup",
    "install",
    "checkout",
    "check out",
    "clone",
    "download",
    "pull",
    "fetch",
    "restore",
    "cache",
    "ccache",
    "sccache",
    "initialize",
    "prepare",
    "dependencies",
    "login",
    "log in",
    "upload",
    "post ",
    "complete job",
    "stop containers",
    "clean",
    "free ",
    "actions/",
    "apt",
];

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Holdup {
    pub job: String,
    pub duration_s: f64,
    pub queue_s: Option<f64>,
    /// The part of the duration spent in set-up steps.
    pub setup_s: Option<f64>,
    /// Longest first.
    pub steps: Vec<Timing>,
    pub targets: Vec<Timing>,
    /// For an earlier job in a chain, the hold-up that had to wait for it.
    pub needed_by: Option<String>,
    pub url: Option<String>,
    /// The job's position among the run's jobs.
    pub index: usize,
}

#[derive(Default)]
pub struct Waits {
    pub holdups: Vec<Holdup>,
    /// How much sooner the run would have ended without the hold-ups.
    pub sooner_s: Option<f64>,
}

pub fn is_setup(step: &str) -> bool {
    let step = step.to_lowercase();
    SETUP_WORDS
        .iter()
        .any(|word| step.trim_start_matches("run ").starts_with(word))
}

/// A job's times, in seconds from the start of the run.
#[derive(Clone, Copy)]
struct Bar<'a> {
    index: usize,
    job: &'a Job,
    ready: f64,
    end: f64,
}

/// A job that the run waited for, directly or through `needed_by`.
struct Link<'a> {
    bar: Bar<'a>,
    needed_by: Option<&'a str>,
}

pub fn find(matrix: &Matrix) -> Waits {
    let mut bars = bars(matrix);
    bars.sort_by(|a, b| b.end.total_cmp(&a.end));
    let Some(last) = bars.first().filter(|last| last.end > 0.0) else {
        return Waits::default();
    };

    let mut chain: Vec<Link> = bars[..stragglers(&bars)]
        .iter()
        .map(|&bar| Link {
            bar,
            needed_by: None,
        })
        .collect();
    let is_in = |chain: &[Link], bar: &Bar| chain.iter().any(|link| link.bar.index == bar.index);
    let mut followed = 0;
    while followed < chain.len().min(3 * MAX_HOLDUPS) {
        let waiting = chain[followed].bar;
        if let Some(bar) = needed_by(&waiting, &bars)
            && !is_in(&chain, &bar)
        {
            chain.push(Link {
                bar,
                needed_by: Some(&waiting.job.name),
            });
        }
        followed += 1;
    }
    let last_of_the_rest = bars.iter().find(|bar| !is_in(&chain, bar));
    Waits {
        sooner_s: last_of_the_rest.map(|bar| last.end - bar.end),
        holdups: chain.into_iter().map(holdup).collect(),
    }
}

/// How many jobs ended clearly after the others, and at least one. `bars` must be latest first.
fn stragglers(bars: &[Bar]) -> usize {
    let most = MAX_HOLDUPS.min(bars.len() / 2);
    let gap_before = |count: usize| bars[count - 1].end - bars[count].end;
    let least_gap = (1..=most)
        .map(|count| NEARLY_WIDEST * gap_before(count))
        .fold(CLEAR_GAP * bars[0].end, f64::max);
    (1..=most)
        .rev()
        .find(|&count| gap_before(count) >= least_gap)
        .unwrap_or(1)
}

/// The jobs of the main attempt, without gates. If there are no timestamps at all, the jobs are
/// taken to start together.
fn bars(matrix: &Matrix) -> Vec<Bar<'_>> {
    let attempt = matrix.main_attempt();
    let jobs = matrix.latest().enumerate().filter(|(index, job)| {
        Some(job.attempt()) == attempt && matrix.digest.outcomes[*index].gate.is_none()
    });
    let ready = |job: &Job| {
        job.span()
            .map(|span| span.start.min(job.queued_at.unwrap_or(span.start)))
    };
    let origin = jobs.clone().filter_map(|(_, job)| ready(job)).min();
    let bar = |(index, job): (usize, _)| match origin {
        Some(origin) => {
            let ready = seconds_between(origin, ready(job)?);
            let end = seconds_between(origin, job.span()?.end);
            Some(Bar {
                index,
                job,
                ready,
                end,
            })
        }
        None => Some(Bar {
            index,
            job,
            ready: 0.0,
            end: job.duration()?,
        }),
    };
    jobs.filter_map(bar).collect()
}

/// The job that ended just before this one was queued. Of several, the one with the most tags in
/// common is chosen.
fn needed_by<'a>(waiting: &Bar, bars: &[Bar<'a>]) -> Option<Bar<'a>> {
    if waiting.ready <= HANDOVER_S {
        return None;
    }
    let handed_over = |bar: &&Bar| {
        bar.ready < waiting.ready && (-1.0..=HANDOVER_S).contains(&(waiting.ready - bar.end))
    };
    let shared = |bar: &Bar| {
        bar.job
            .tags
            .iter()
            .filter(|(name, value)| waiting.job.tags.get(name) == Some(value))
            .count()
    };
    let candidates = bars.iter().filter(handed_over);
    candidates
        .max_by(|a, b| shared(a).cmp(&shared(b)).then(a.end.total_cmp(&b.end)))
        .copied()
}

fn holdup(Link { bar, needed_by }: Link) -> Holdup {
    let Bar { index, job, .. } = bar;
    let setup = job
        .steps
        .iter()
        .filter(|step| is_setup(&step.name))
        .fold(0.0, |sum, step| sum + step.duration_s);
    Holdup {
        job: job.name.clone(),
        duration_s: job.duration().unwrap_or_default(),
        queue_s: job.queue_seconds(),
        setup_s: (!job.steps.is_empty()).then_some(setup),
        steps: Timing::longest_first(job.steps.clone()),
        targets: Timing::longest_first(job.targets.clone())
            .into_iter()
            .take(5)
            .collect(),
        needed_by: needed_by.map(str::to_owned),
        url: job.url.clone(),
        index,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::examples::{between, matrix};

    #[test]
    fn the_jobs_that_end_long_after_the_rest_held_the_run_up() {
        let ends = [("a", 9), ("b", 10), ("c", 48), ("d", 50)];
        let waits = find(&matrix(ends.map(|(name, end)| between(name, 0, end))));
        assert_eq!(
            waits
                .holdups
                .iter()
                .map(|holdup| &holdup.job)
                .collect::<Vec<_>>(),
            ["d", "c"]
        );
        assert_eq!(waits.sooner_s, Some(40.0 * 60.0));
    }
}
