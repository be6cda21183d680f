use super::*;
use crate::model::{ErrorKind, Job, PastRun, Status, Time, Totals};
use crate::report::History;
use crate::report::examples::{failed, history, passed, past, pull, report};

const ERROR: &str = "a.h:1:1: error: old";

fn with(status: Status, name: &str) -> Job {
    Job {
        status: Some(status),
        ..passed(name)
    }
}

fn skipped(name: &str) -> Job {
    with(Status::Skipped, name)
}

fn finished(run: PastRun) -> PastRun {
    PastRun {
        finished: true,
        ..run
    }
}

fn gaps<const N: usize>(jobs: [Job; N], history: &History) -> Vec<GapReason> {
    report(jobs, history)
        .gaps
        .iter()
        .map(|gap| gap.why)
        .collect()
}

#[test]
fn the_gravest_gap_decides() {
    let of =
        |whys: &[GapReason]| Clearance::of(&whys.iter().copied().map(Gap::new).collect::<Vec<_>>());
    assert_eq!(of(&[]), Clearance::Clear);
    assert_eq!(of(&[GapReason::Outage]), Clearance::Incomplete);
    assert_eq!(
        of(&[GapReason::Outage, GapReason::AwaitsRerun]),
        Clearance::Pending
    );
    assert_eq!(
        of(&[GapReason::Running, GapReason::NotExcused]),
        Clearance::Blocked
    );
}

#[test]
fn an_excused_failure_clears_only_if_it_kept_no_other_job_from_its_result() {
    let base = history([
        finished(past(
            "b",
            [failed("build", ERROR), passed("test"), skipped("deploy")],
        )),
        finished(past(
            "a",
            [passed("build"), passed("test"), skipped("deploy")],
        )),
    ]);
    let beside = |job: Job| gaps([failed("build", ERROR), skipped("deploy"), job], &base);
    assert_eq!(beside(passed("test")), []);
    assert_eq!(beside(skipped("test")), [GapReason::Skipped]);
    assert_eq!(beside(passed("other")), [GapReason::Absent]);
    assert_eq!(
        beside(with(Status::Cancelled, "test")),
        [GapReason::Cancelled]
    );
    assert_eq!(
        beside(with(Status::Running, "test")),
        [GapReason::Unfinished]
    );
    assert_eq!(
        beside(failed("test", "b.h:1:1: error: new")),
        [GapReason::NotExcused]
    );
    let mut lost = failed("test", "the runner was lost");
    lost.error.as_mut().unwrap().kind = Some(ErrorKind::Infrastructure);
    assert_eq!(beside(lost), [GapReason::Outage]);
}

#[test]
fn no_result_at_all_does_not_clear() {
    let none = History::default();
    assert_eq!(gaps([], &none), [GapReason::NothingTested]);
    assert_eq!(
        gaps([skipped("build"), passed("all checks passed")], &none),
        [GapReason::NothingTested]
    );
    assert_eq!(
        gaps([skipped("build")], &none),
        [GapReason::OptionalWorkflowSkipped]
    );
}

#[test]
fn other_pull_requests_show_better_than_the_base_which_jobs_to_expect() {
    let whole = |sha| finished(past(sha, [passed("build"), passed("nightly")]));
    let mut history = history([whole("b"), whole("a")]);
    assert_eq!(gaps([passed("build")], &history), [GapReason::Absent]);
    let smaller = |number| finished(pull(number, [passed("build"), passed("lint")]));
    history.peers = vec![smaller(1), smaller(2)];
    assert_eq!(gaps([passed("build"), passed("lint")], &history), []);
    assert_eq!(
        gaps([passed("build"), skipped("lint")], &history),
        [GapReason::Absent]
    );
}

#[test]
fn a_job_that_the_base_has_dropped_or_once_skipped_is_not_expected() {
    let on_base = |sha, job| finished(past(sha, [passed("build"), job]));
    for latest in [passed("renamed"), skipped("test")] {
        let mut runs = vec![on_base("b", latest)];
        runs.extend((0..8).map(|_| on_base("a", passed("test"))));
        assert_eq!(gaps([passed("build")], &history(runs)), []);
    }
}

#[test]
fn a_deleted_run_holds_the_merge_until_one_as_large_has_followed() {
    let run = |day: i64, passed, failed| RunCounts {
        created_at: Time::from_timestamp(86_400 * day, 0).unwrap(),
        finished: true,
        totals: Totals {
            passed,
            failed,
            ..Totals::default()
        },
        ..RunCounts::default()
    };
    let holds =
        |deleted: &[RunCounts], kept: &[RunCounts]| !of_deleted_runs(deleted, kept).is_empty();
    assert!(holds(&[run(1, 8, 2)], &[run(2, 1, 0)]));
    assert!(!holds(&[run(1, 8, 2)], &[run(2, 10, 0)]));
    assert!(!holds(&[run(1, 8, 2), run(2, 10, 0)], &[]));
    assert!(holds(&[run(1, 10, 0), run(2, 8, 2)], &[]));
}
