//! Learns which jobs wait for which, from the times at which they start.

use crate::model::{Outcome, PastRun, Status};
use indexmap::{IndexMap, IndexSet};
use std::collections::HashMap;

/// Each job is judged by this many of its latest runs.
const RUNS_COMPARED: usize = 30;
/// Times are given in whole seconds, and by several clocks.
const SLACK_S: f32 = 2.0;
/// In each run, only the few jobs that ended last before a job began are looked into.
const NEAREST_ENDS: usize = 8;
/// A job may begin too early in one of this many runs, since a pull request can edit the workflow.
const RUNS_FOR_AN_EXCEPTION: usize = 15;
/// A needed job is the last to end, of those that always end first, in this share of the runs.
const SHARE_AS_THE_LAST: f64 = 0.1;

/// When a job could begin and when it ended, in seconds from the start of its run.
#[derive(Clone, Copy)]
struct Times {
    ready: f32,
    end: f32,
}

impl Times {
    fn of(outcome: &Outcome) -> Option<Self> {
        let end = outcome.end_s?;
        let ready = end - outcome.duration_s? - outcome.queue_s.unwrap_or_default();
        Some(Self { ready, end })
    }

    /// Two instant jobs that start together don't wait for each other.
    fn precedes(self, other: Self) -> bool {
        self.end <= other.ready + SLACK_S && self.ready + SLACK_S < other.ready
    }
}

/// One run's jobs, by their position among the known jobs.
#[derive(Default)]
struct Timetable {
    /// The earliest end first.
    times: IndexMap<usize, Times>,
    /// The job that failed, if only one did.
    only_failure: Option<usize>,
    statuses: HashMap<usize, Status>,
}

impl Timetable {
    /// `None` for a run with retries, whose attempts each have a clock of their own.
    fn of(run: &PastRun, position_of: impl Fn(&Outcome) -> Option<usize>) -> Option<Self> {
        let mut table = Self::default();
        let mut failed = Vec::new();
        for outcome in run.outcomes() {
            if outcome.status.is_result() && outcome.earlier_s.is_some() {
                return None;
            }
            let Some(job) = position_of(outcome) else {
                continue;
            };
            table.statuses.insert(job, outcome.status);
            if outcome.gate.is_none() {
                table
                    .times
                    .extend(Times::of(outcome).map(|times| (job, times)));
                failed.extend(outcome.broke().map(|_| job));
            }
        }
        table.times.sort_by(|_, a, _, b| a.end.total_cmp(&b.end));
        if let [only] = failed[..] {
            table.only_failure = Some(only);
        }
        Some(table)
    }

    fn ended_just_before(&self, job: usize) -> impl Iterator<Item = usize> {
        let ready = self.times[&job].ready;
        let ended = self
            .times
            .partition_point(|_, other| other.end <= ready + SLACK_S);
        let nearest = &self.times[ended.saturating_sub(NEAREST_ENDS)..ended];
        nearest.keys().copied()
    }
}

/// For each of `count` jobs, those that it waits for. `None` for a job that was never timed.
/// `runs` must be newest first.
pub(super) fn learn<'a>(
    runs: impl Iterator<Item = &'a PastRun>,
    count: usize,
    position_of: impl Fn(&Outcome) -> Option<usize>,
) -> Vec<Option<Vec<usize>>> {
    let tables = runs.filter_map(|run| Timetable::of(run, &position_of));
    let tables: Vec<Timetable> = tables.filter(|table| !table.times.is_empty()).collect();
    (0..count).map(|job| waited_for(job, &tables)).collect()
}

fn waited_for(job: usize, tables: &[Timetable]) -> Option<Vec<usize>> {
    let timed = tables.iter().filter(|table| table.times.contains_key(&job));
    let timed: Vec<&Timetable> = timed.take(RUNS_COMPARED).collect();
    if timed.is_empty() {
        return None;
    }
    let nearest = timed.iter().flat_map(|table| table.ended_just_before(job));
    let mut earlier: IndexSet<usize> = nearest.collect();
    earlier.retain(|&other| always_precedes(other, job, &timed));

    let mut times_as_the_last: HashMap<usize, usize> = HashMap::new();
    for table in &timed {
        let places = earlier
            .iter()
            .filter_map(|other| table.times.get_full(other));
        let before = places.filter(|(.., other)| other.precedes(table.times[&job]));
        if let Some((_, last, _)) = before.max_by_key(|(place, ..)| *place) {
            *times_as_the_last.entry(*last).or_default() += 1;
        }
    }
    let is_needed = |other: &usize| {
        let times = times_as_the_last.get(other).copied().unwrap_or_default();
        times as f64 >= SHARE_AS_THE_LAST * timed.len() as f64 || holds_back(*other, job, tables)
    };
    Some(earlier.into_iter().filter(is_needed).collect())
}

fn always_precedes(other: usize, job: usize, timed: &[&Timetable]) -> bool {
    let is_first = |table: &&Timetable| Some(table.times.get(&other)?.precedes(table.times[&job]));
    let orders: Vec<bool> = timed.iter().filter_map(is_first).collect();
    let exceptions = orders.iter().filter(|is_first| !**is_first).count();
    exceptions <= orders.len() / RUNS_FOR_AN_EXCEPTION
}

/// A quick job that is needed beside a slow one never ends last. It shows when it alone fails.
fn holds_back(other: usize, job: usize, tables: &[Timetable]) -> bool {
    let failed = tables
        .iter()
        .filter(|table| table.only_failure == Some(other));
    let mut statuses = failed.map(|table| table.statuses.get(&job)).peekable();
    statuses.peek().is_some()
        && statuses.all(|status| matches!(status, None | Some(Status::Skipped)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Job;
    use crate::report::examples::{between, passed, pull};

    /// Jobs are named by one letter. Gives what the last of `count` jobs waits for.
    fn needs_of_the_last(runs: &[Vec<Job>], count: usize) -> String {
        let runs: Vec<PastRun> = runs.iter().map(|jobs| pull(1, jobs.clone())).collect();
        let names: Vec<String> = ('a'..='z').map(String::from).collect();
        let hash = |name: &String| crate::model::text::fingerprint([&**name]) as i32;
        let position = |one: &Outcome| names.iter().position(|name| hash(name) == one.key_hash);
        let mut needs = learn(runs.iter(), count, position).pop().unwrap().unwrap();
        needs.sort_unstable();
        needs.into_iter().map(|job| &*names[job]).collect()
    }

    fn run(a: i64, b: i64, start_of_c: i64) -> Vec<Job> {
        let c = between("c", start_of_c, start_of_c + 5);
        vec![between("a", 0, a), between("b", 0, b), c]
    }

    #[test]
    fn a_job_needs_the_one_that_it_follows_and_not_one_that_merely_ends_early() {
        assert_eq!(needs_of_the_last(&[run(9, 2, 9), run(7, 3, 7)], 3), "a");
        assert_eq!(needs_of_the_last(&[run(5, 6, 7), run(4, 9, 4)], 3), "a");
        assert_eq!(needs_of_the_last(&[run(9, 2, 9), run(7, 3, 0)], 3), "");
    }

    #[test]
    fn a_second_need_shows_when_it_ends_last_or_fails() {
        assert_eq!(needs_of_the_last(&[run(9, 2, 9), run(3, 8, 8)], 3), "ab");
        let mut b_fails = run(9, 2, 9);
        b_fails[1].status = Some(Status::Failed);
        b_fails[2] = Job {
            status: Some(Status::Skipped),
            ..passed("c")
        };
        assert_eq!(needs_of_the_last(&[run(9, 2, 9), b_fails], 3), "ab");
    }
}
