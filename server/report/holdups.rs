//! The jobs that a run waited for.

use super::Matrix;
use crate::model::{Job, Timing, seconds_between};

const MOST_HOLDUPS: usize = 8;
/// The share of the wall time that must lie between the hold-ups' ends and everyone else's.
const CLEAR_GAP: f64 = 0.1;
/// Of several such gaps, the last one counts that is at least this share of the widest.
const NEARLY_WIDEST: f64 = 0.6;
/// A job that needs another is queued within this many seconds of its end.
const HANDOVER_S: f64 = 30.0;

/// A step that starts with one of these words prepares or tidies up, and does none of the job's own work.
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

#[derive(Clone, Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Holdup {
    pub job: String,
    pub duration_s: f64,
    pub queue_s: Option<f64>,
    /// The part of the duration spent in set-up steps.
    pub setup_s: Option<f64>,
    /// Longest first.
    pub steps: Vec<Timing>,
    pub targets: Vec<Timing>,
    /// For an earlier link of a chain: the hold-up that could start only after it.
    pub needed_by: Option<String>,
    pub url: Option<String>,
    #[serde(skip)]
    pub index: usize,
}

pub fn is_setup(step: &str) -> bool {
    let step = step.to_lowercase();
    SETUP_WORDS.iter().any(|word| step.trim_start_matches("run ").starts_with(word))
}

/// A job on the run's clock.
#[derive(Clone, Copy)]
struct Bar<'a> {
    index: usize,
    job: &'a Job,
    ready: f64,
    end: f64,
}

/// The hold-ups, and how much sooner the run would have ended without them.
pub fn find(matrix: &Matrix) -> (Vec<Holdup>, Option<f64>) {
    let mut bars = bars(matrix);
    bars.sort_by(|a, b| b.end.total_cmp(&a.end));
    let Some(last) = bars.first().filter(|last| last.end > 0.0) else { return (Vec::new(), None) };
    let most = MOST_HOLDUPS.min(bars.len() / 2);
    let gap = |count: usize| bars[count - 1].end - bars[count].end;
    let least_gap = (1..=most).map(|count| NEARLY_WIDEST * gap(count)).fold(CLEAR_GAP * last.end, f64::max);
    let count = (1..=most).rev().find(|&count| gap(count) >= least_gap).unwrap_or(1);

    let mut chain: Vec<(Bar, Option<&str>)> = bars[..count].iter().map(|bar| (*bar, None)).collect();
    let mut link = 0;
    while link < chain.len().min(3 * MOST_HOLDUPS) {
        let waiting = chain[link].0;
        let needed = needed_by(&waiting, &bars).filter(|needed| chain.iter().all(|(bar, _)| bar.index != needed.index));
        chain.extend(needed.map(|needed| (needed, Some(waiting.job.name.as_str()))));
        link += 1;
    }
    let others_end = bars.iter().find(|bar| chain.iter().all(|(link, _)| link.index != bar.index)).map(|bar| bar.end);
    (chain.into_iter().map(holdup).collect(), others_end.map(|end| last.end - end))
}

/// The main attempt's jobs. With no timestamps at all, they count as started together.
fn bars(matrix: &Matrix) -> Vec<Bar<'_>> {
    let attempt = matrix.main_attempt();
    let jobs = matrix.latest().enumerate().filter(|(_, job)| Some(job.attempt()) == attempt);
    let ready = |job: &Job| job.span().map(|(start, _)| job.queued_at.map_or(start, |queued| queued.min(start)));
    let origin = jobs.clone().filter_map(|(_, job)| ready(job)).min();
    let bar = |(index, job): (usize, _)| match origin {
        Some(origin) => {
            let (ready, end) = (seconds_between(origin, ready(job)?), seconds_between(origin, job.span()?.1));
            Some(Bar { index, job, ready, end })
        }
        None => Some(Bar { index, job, ready: 0.0, end: job.duration()? }),
    };
    jobs.filter_map(bar).collect()
}

/// The job that ended just before this one was queued; of several, the one with the most tags in common.
fn needed_by<'a>(waiting: &Bar, bars: &[Bar<'a>]) -> Option<Bar<'a>> {
    let handed_over =
        |bar: &&Bar| bar.ready < waiting.ready && (-1.0..=HANDOVER_S).contains(&(waiting.ready - bar.end));
    let shared =
        |bar: &Bar| bar.job.tags.iter().filter(|(name, value)| waiting.job.tags.get(name) == Some(value)).count();
    let candidates = bars.iter().filter(handed_over).filter(|_| waiting.ready > HANDOVER_S);
    candidates.max_by(|a, b| shared(a).cmp(&shared(b)).then(a.end.total_cmp(&b.end))).copied()
}

fn holdup((Bar { index, job, .. }, needed_by): (Bar, Option<&str>)) -> Holdup {
    let setup = job.steps.iter().filter(|step| is_setup(&step.name)).fold(0.0, |sum, step| sum + step.duration_s);
    Holdup {
        job: job.name.clone(),
        duration_s: job.duration().unwrap_or_default(),
        queue_s: job.queue_seconds(),
        setup_s: (!job.steps.is_empty()).then_some(setup),
        steps: Timing::longest_first(job.steps.clone()),
        targets: Timing::longest_first(job.targets.clone()).into_iter().take(5).collect(),
        needed_by: needed_by.map(str::to_owned),
        url: job.url.clone(),
        index,
    }
}
