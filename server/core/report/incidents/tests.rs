use super::*;
use crate::model::{ErrorKind, Job, JobError, PastRun, PullNumber, Status};
use crate::report::examples::{failed, passed, past};

/// A letter for each run: `.` passes, `s` is skipped, a space is absent, `i` meets an outage, `?`
/// fails with no error, and a capital fails with that error. A job `steady` always passes.
fn runs(jobs: &[&str]) -> Vec<PastRun> {
    let run = |position: usize| {
        let job = |(number, letters): (usize, &&str)| {
            let name = format!("job {number}");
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
    let mut tracker = Tracker::new("ci", &[]);
    runs.iter().for_each(|run| tracker.add(run));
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
    assert_eq!(found(&[".AABB."]), ["0 1 5: 1", "2 3 5: 1"]);
    assert_eq!(found(&[".ABCDEFGH"]).len(), 2);
}

#[test]
fn it_closes_by_a_pass_or_by_leaving_and_never_by_a_skip_or_an_outage() {
    assert_eq!(found(&[".Assssii"]), ["0 1 -: 1"]);
    assert_eq!(found(&[".A  "]), ["0 1 -: 1"]);
    assert_eq!(found(&[".A    "]), ["0 1 4: 1"]);
    // A matrix that is skipped leaves one job of another name.
    assert_eq!(found(&[".A     ", "  sssss"]), ["0 1 -: 1"]);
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
        let mut tracker = Tracker::new("ci", &[]);
        resumed.iter().for_each(|streak| tracker.resume(streak));
        runs.iter().for_each(|run| tracker.add(run));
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
