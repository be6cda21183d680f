use super::*;
use crate::model::{ErrorKind, Job, JobError, PastRun, PullNumber, Status, TestLists};
use crate::report::examples::{failed, failed_tests, failing_with, passed, past};
use crate::report::flakiness::bad_machines::BadMachines;

/// A letter for each run: `.` passes, `s` is skipped, a space is absent, `i` meets an outage, `?`
/// fails with no error, and a capital fails with that error. A job `steady` always passes.
fn runs(jobs: &[&str]) -> Vec<PastRun> {
    let run = |position: usize| {
        let job = |(number, letters): (usize, &&str)| {
            let name = format!("job{number}");
            Some(match letters.as_bytes()[position] as char {
                ' ' => return None,
                '.' => passed(&name),
                's' => Job {
                    status: Some(Status::Skipped),
                    ..passed(&name)
                },
                '?' => failed(&name, ""),
                'i' => {
                    let mut job = failed(&name, "curl: (6) Could not resolve host");
                    job.error.as_mut()?.kind = Some(ErrorKind::Infrastructure);
                    job
                }
                letter => failed(&name, &format!("a.h:1:1: error: no {letter}")),
            })
        };
        let jobs = jobs
            .iter()
            .enumerate()
            .filter_map(job)
            .chain([passed("steady")]);
        PastRun {
            arrival: position as i64,
            finished: true,
            ..past(&position.to_string(), jobs)
        }
    };
    (0..jobs[0].len()).map(run).collect()
}

/// Each as "last good, first bad, end: number of jobs".
fn with_errors(runs: &[PastRun]) -> Vec<String> {
    let machines = BadMachines::default();
    let mut tracker = Tracker::new("ci", &[], &machines);
    runs.iter()
        .for_each(|run| tracker.add(run, &TestLists::default()));
    let tell = |group: &StreakGroup| {
        let good = group.last_good().map_or("-", |good| &good.run);
        let end = group.end().map_or("-", |end| &end.at.run);
        format!(
            "{good} {} {end}: {}",
            group.first_bad().run,
            group.jobs(|_| true).len()
        )
    };
    StreakGroup::find(tracker.finish())
        .iter()
        .map(tell)
        .collect()
}

fn found(jobs: &[&str]) -> Vec<String> {
    with_errors(&runs(jobs))
}

#[test]
fn one_error_is_one_incident_however_many_jobs_and_runs_it_hits() {
    assert_eq!(found(&[".AA...", ".sAAA.", ".??..."]), ["0 1 5: 3"]);
    assert_eq!(found(&[".A..AA"]), ["0 1 2: 1", "3 4 -: 1"]);
}

#[test]
fn two_that_overlap_stay_two_even_in_one_job() {
    assert_eq!(found(&[".AAA..", "..BBB."]), ["0 1 4: 1", "1 2 5: 1"]);
    assert_eq!(found(&[".AABB."]), ["0 1 5: 1", "0 3 5: 1"]);
    assert_eq!(found(&[".ABCDEFGH"]).len(), 2);
}

/// One job's results, as `job` makes them from each night's failures.
fn nights(job: fn(&str, &[&str]) -> Job, nights: &[&[&str]]) -> Vec<String> {
    let run = |(position, failures): (usize, &&[&str])| {
        let job = if failures.is_empty() {
            passed("a")
        } else {
            job("a", failures)
        };
        PastRun {
            arrival: position as i64,
            ..past(&position.to_string(), [job])
        }
    };
    with_errors(&nights.iter().enumerate().map(run).collect::<Vec<_>>())
}

#[test]
fn a_failure_ends_when_it_is_gone_though_its_job_stays_red() {
    let overlapping: &[&[&str]] = &[&["no A"], &["no A", "no B"], &["no B"]];
    assert_eq!(nights(failed_tests, overlapping), ["- 0 2: 1", "0 1 -: 1"]);
    assert_eq!(nights(failing_with, overlapping), ["- 0 2: 1", "0 1 -: 1"]);
}

#[test]
fn a_build_that_stops_at_another_error_proves_nothing() {
    let one_by_one: &[&[&str]] = &[&[], &["no A"], &["no B"]];
    assert_eq!(nights(failing_with, one_by_one), ["0 1 -: 1", "0 2 -: 1"]);
    assert_eq!(nights(failed_tests, one_by_one), ["0 1 2: 1", "1 2 -: 1"]);
}

#[test]
fn a_test_that_moves_between_shards_is_one_incident() {
    let run = |(position, (failing, count)): (usize, (usize, usize))| {
        let shard = |shard: usize| {
            let name = format!("test {shard}/{count}");
            if shard == failing {
                failed_tests(&name, &["Sort"])
            } else {
                passed(&name)
            }
        };
        PastRun {
            arrival: position as i64,
            ..past(&position.to_string(), (1..=count).map(shard))
        }
    };
    let runs = [(0, 2), (1, 2), (2, 2), (3, 3), (0, 4)]
        .into_iter()
        .enumerate();
    assert_eq!(
        with_errors(&runs.map(run).collect::<Vec<_>>()),
        ["0 1 4: 3"]
    );
}

#[test]
fn one_commit_is_one_incident_if_each_error_names_its_own_job_or_there_are_many() {
    let incidents = |count: usize, error: fn(usize) -> String| {
        let jobs = (0..count).map(|n| failed(&format!("build (sm_{n}a)"), &error(n)));
        with_errors(&[past("0", jobs)]).len()
    };
    assert_eq!(
        incidents(2, |n| format!("no rule to make kernels_sm_{n}a.o")),
        1
    );
    assert_eq!(incidents(2, |n| format!("no member x{n}")), 2);
    assert_eq!(incidents(200, |n| format!("no member x{n}")), 1);
}

#[test]
fn it_closes_by_a_pass_or_by_leaving_and_never_by_a_skip_or_an_outage() {
    assert_eq!(found(&[".Assssii"]), ["0 1 -: 1"]);
    assert_eq!(found(&[".A  "]), ["0 1 -: 1"]);
    assert_eq!(found(&[".A    "]), ["0 1 4: 1"]);
    assert_eq!(found(&[".A     ", "  sssss"]), ["0 1 4: 1"]);
}

#[test]
fn an_outage_opens_none_and_nor_does_what_has_come_and_gone() {
    assert!(found(&[".iii.", ".ii.."]).is_empty());
    assert_eq!(found(&[".A..A...A..AA..A."]).len(), 2);
    assert_eq!(found(&[".A..A...........AAAAAA"]).len(), 3);
    assert_eq!(found(&[".A..A...B"]).len(), 2);
    assert_eq!(found(&[".A..A...BB"]).len(), 3);
}

#[test]
fn a_pass_of_the_same_commit_shows_a_flake() {
    for other in [0, 2] {
        let mut runs = runs(&[".A."]);
        runs[other].sha = runs[1].sha.clone();
        assert!(with_errors(&runs).is_empty());
    }
}

#[test]
fn a_streak_that_is_resumed_ends_as_if_all_its_runs_were_read() {
    let runs = runs(&[".AAssAA."]);
    let follow = |resumed: &[Streak], runs: &[PastRun]| {
        let machines = BadMachines::default();
        let mut tracker = Tracker::new("ci", &[], &machines);
        resumed.iter().for_each(|streak| tracker.resume(streak));
        runs.iter()
            .for_each(|run| tracker.add(run, &TestLists::default()));
        tracker.finish()
    };
    assert_eq!(
        follow(&follow(&[], &runs[..6]), &runs[3..]),
        follow(&[], &runs)
    );
}

#[test]
fn the_suspect_with_the_strongest_clue_comes_first() {
    let incident = Description {
        error: Some(JobError {
            line: Some("/work/cub/scan.h:3:1: error: no".into()),
            ..JobError::default()
        }),
        projects: vec!["cub".into()],
        ..Description::default()
    };
    let clues = Clues::of(&incident, &[], vec![PullNumber(7)]);
    let commits = [
        ("Docs (#5)", "a.md"),
        ("Sort", "cub/sort.h"),
        ("Scan", "cub/scan.h"),
        ("Merge pull request #7 from a/b", "b.h"),
    ];
    let mut suspects = commits.map(|(title, file)| {
        let suspect = Suspect::titled(file.into(), Some(title));
        Suspect {
            clues: clues.about(suspect.pr, &[file.to_owned()]),
            ..suspect
        }
    });
    Suspect::rank(&mut suspects);
    assert_eq!(
        suspects.map(|suspect| suspect.sha.to_string()),
        ["b.h", "cub/scan.h", "cub/sort.h", "a.md"]
    );
}
