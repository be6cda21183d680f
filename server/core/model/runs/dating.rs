//! Works out when a run began. That time orders the runs, so no single clock may decide it.

use crate::model::text::natural_order;
use crate::model::{Job, Run, RunId, Time, TimeSpan};
use chrono::{Datelike, TimeDelta};

/// A job that ended longer than this before the others were queued has a wrong clock.
pub const LONGEST_PAUSE: TimeDelta = TimeDelta::minutes(30);
/// How far a correct clock may be ahead of ours.
const CLOCK_AHEAD: TimeDelta = TimeDelta::minutes(10);
/// A run's own date is believed unless it is this far ahead.
const DATE_AHEAD: TimeDelta = TimeDelta::days(7);
/// A run that reaches us later than this is history being imported, in any order.
const LIVE_WITHIN: TimeDelta = TimeDelta::days(1);

/// The zero of Go, .NET, Windows or Unix, in any time zone.
pub fn is_zero(time: Time) -> bool {
    time < Time::UNIX_EPOCH + TimeDelta::days(1)
}

/// A clock that was never set counts on from its zero.
pub fn is_set(time: Time) -> bool {
    time.year() >= 2000
}

/// The date that the run itself gives, if it can be right.
pub fn given(run: &Run, received_at: Time) -> Option<Time> {
    run.created_at
        .filter(|time| is_set(*time) && *time < received_at + DATE_AHEAD)
}

/// Dates a run by its jobs, going back from the middle job until there is a long pause. `heard_at`
/// is when we last heard of the jobs.
pub fn by_jobs<'a>(
    jobs: impl IntoIterator<Item = &'a Job>,
    heard_at: Option<Time>,
) -> Option<Time> {
    let can_be =
        |time: &Time| is_set(*time) && heard_at.is_none_or(|now| *time < now + CLOCK_AHEAD);
    let mut by_attempt = std::collections::BTreeMap::<i32, Vec<TimeSpan>>::new();
    for job in jobs {
        let times = [job.queued_at, job.started_at, job.completed_at];
        let times = times.into_iter().flatten().filter(can_be);
        if let Some((start, end)) = times.clone().min().zip(times.max()) {
            by_attempt
                .entry(job.attempt())
                .or_default()
                .push(TimeSpan { start, end });
        }
    }
    let (_, mut spans) = by_attempt.pop_first()?;
    spans.sort_unstable();
    let middle = spans.len() / 2;
    let mut began = spans[middle].start;
    for span in spans[..middle].iter().rev() {
        if began - span.end <= LONGEST_PAUSE {
            began = span.start;
        }
    }
    Some(began)
}

/// The run of the same workflow that reached us before another.
pub struct Predecessor {
    pub id: RunId,
    pub created_at: Time,
}

/// Corrects a slow clock, which a run with few jobs cannot outvote. A run that has a higher number
/// than another and also arrives later did not begin earlier.
pub fn not_before(date: Time, id: &RunId, received_at: Time, earlier: &Predecessor) -> Time {
    let stem = |id: &RunId| id.replace(|c: char| c.is_ascii_digit(), "");
    let counts_on = stem(id) == stem(&earlier.id) && natural_order(&earlier.id, id).is_lt();
    if counts_on && received_at - date < LIVE_WITHIN {
        date.max(earlier.created_at.min(received_at))
    } else {
        date
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minute: i64) -> Time {
        "2026-05-01T12:00:00Z".parse::<Time>().unwrap() + TimeDelta::minutes(minute)
    }

    fn date(spans: &[[i64; 2]]) -> Option<Time> {
        let job = |&[start, end]: &[i64; 2]| Job {
            started_at: Some(at(start)),
            completed_at: Some(at(end)),
            ..Job::default()
        };
        by_jobs(&spans.iter().map(job).collect::<Vec<_>>(), Some(at(300)))
    }

    #[test]
    fn one_wrong_clock_does_not_date_a_run() {
        let year = 365 * 24 * 60;
        for wrong in [-60, year, -56 * year] {
            assert_eq!(date(&[[wrong, wrong + 5], [0, 9]]), Some(at(0)));
        }
        assert_eq!(date(&[[year, year]]), None);
    }

    #[test]
    fn a_long_first_stage_dates_the_run() {
        assert_eq!(date(&[[0, 120], [121, 130], [122, 130]]), Some(at(0)));
    }

    #[test]
    fn only_a_live_run_that_counts_on_is_moved_behind_its_predecessor() {
        let earlier = Predecessor {
            id: "build-9".into(),
            created_at: at(0),
        };
        let moved = |id: &str, received| not_before(at(-50), &id.into(), at(received), &earlier);
        assert_eq!(moved("build-10", 15), at(0));
        assert_eq!(
            [
                moved("build-8", 15),
                moved("other-10", 15),
                moved("build-10", 9000)
            ],
            [at(-50); 3]
        );
    }
}
