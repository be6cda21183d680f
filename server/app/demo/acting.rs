//! Twelve days of an invented project, with something for each way of acting on results.

use super::builders::{fail, job, run};
use crate::database::Result;
use crate::{known_issues, reruns, runs};
use chrono::TimeDelta;
use matrixlens_core::model::{
    Asker, Document, ErrorKind, Job, KnownIssue, MarkKind, PullNumber, RepoId, Rerun, RerunState,
    TestFailure, Tests, Time, Via,
};
use matrixlens_core::report::incidents::Suspect;
use sqlx::PgConnection;
use std::ops::Range;

pub const NAME: &str = "_demo/incidents";
pub const CONFIG: &str =
    "[check]\nblocking = true\n\n[retry]\nattempts = 1\n\n[probes]\nworkflow = \"probe.yml\"\n";

const DAYS: i64 = 12;
const PROJECTS: [&str; 3] = ["parser", "codec", "cli"];
const COMPILERS: [&str; 4] = ["gcc-11", "gcc-14", "clang-19", "msvc-19"];
const MACHINES: usize = 6;
/// The bad machine, and the day from which its memory fails.
const BAD_MACHINE: (usize, i64) = (4, 5);
const KNOWN_TEST: &str = "Locale.TurkishDotlessI";
const RETRIED_RUN: &str = "pull-9";
/// The matrix runs only at night, so each breakage has a day's commits as its suspects.
const COMMITS: [(&str, &str); 3] = [
    ("Check the length of a field", "parser/field.h"),
    ("Unroll the block decoder", "codec/block.h"),
    ("Explain the exit codes", "docs/cli.md"),
];
/// Probes find the cause of this day's breakage among more commits.
const BISECTED_DAY: i64 = 10;
const BISECTED_COMMITS: [(&str, &str); 9] = [
    ("Accept a leading plus sign", "parser/number.h"),
    ("Name the columns in the help", "cli/help.cc"),
    ("Share the buffer between blocks", "codec/buffer.h"),
    ("Update the changelog", "CHANGELOG.md"),
    ("Drop an unused include", "parser/field.h"),
    (CAUSE, "parser/CMakeLists.txt"),
    ("Print sizes in mebibytes", "cli/sizes.cc"),
    ("Explain the number formats", "docs/parser.md"),
    ("Test empty blocks", "codec/block_test.cc"),
];
const CHANGES: [&str; 6] = [
    "Stream large inputs",
    "Cache the symbol table",
    "Add a quiet flag",
    "Decode blocks in parallel",
    "Report the line of an error",
    "Drop the legacy header",
];
const CAUSE: &str = "Read numbers without the locale";
pub const BISECTED_ERROR: &str =
    "parser/number.h:18:5: error: 'from_chars' is not a member of 'std'";
pub const STEPS: [(&str, f64); 2] = [("Build", 300.0), ("Test", 90.0)];

struct Breakage {
    days: Range<i64>,
    tag: (&'static str, &'static str),
    error: &'static str,
}

const BREAKAGES: [Breakage; 2] = [
    Breakage {
        days: 3..5,
        tag: ("project", "codec"),
        error: "codec/block.h:71:9: error: 'lane' was not declared in this scope",
    },
    Breakage {
        days: BISECTED_DAY..DAYS,
        tag: ("compiler", "gcc-11"),
        error: BISECTED_ERROR,
    },
];

pub fn history(now: Time) -> Vec<Document> {
    let mut documents = Vec::new();
    for day in 0..DAYS {
        let at = |hour: i64| now - TimeDelta::days(DAYS - day) + TimeDelta::hours(hour);
        let pushes = pushes(day, at(1));
        let tip = pushes.last().and_then(|push| push.run.sha.clone());
        documents.extend(pushes);
        let mut nightly = run(
            &format!("nightly-{day}"),
            "Nightly",
            None,
            at(5),
            matrix(day, at(5), 0),
        );
        nightly.run.sha = tip;
        documents.push(nightly);
        documents.push(pull(day, at(9)));
    }
    documents
}

fn pushes(day: i64, first_at: Time) -> Vec<Document> {
    let commits: &[_] = if day == BISECTED_DAY {
        &BISECTED_COMMITS
    } else {
        &COMMITS
    };
    let push = |(number, (title, file)): (i64, &(&str, &str))| {
        let at = first_at + TimeDelta::minutes(20 * number);
        let lint = job("lint", &[], at, 5.0, &[("Lint", 40.0)]);
        let mut push = run(
            &format!("push-{day}-{}", number + 1),
            title,
            None,
            at,
            vec![lint],
        );
        push.run.workflow = Some("lint".into());
        push.run.event = Some("push".into());
        push.run.changed_files = Some(vec![(*file).to_owned()]);
        push
    };
    (0..).zip(commits).map(push).collect()
}

/// What a forge would list: the last good commit, and then the suspects in their order.
pub fn bisected_commits(suspects: &[Suspect]) -> Vec<Suspect> {
    let last_good = pushes(BISECTED_DAY - 1, Time::default()).pop();
    let all = last_good
        .into_iter()
        .chain(pushes(BISECTED_DAY, Time::default()));
    let commit = |Document { run, .. }| {
        let sha = run.sha?;
        let known = suspects.iter().find(|suspect| suspect.sha == sha).cloned();
        known.or_else(|| Some(Suspect::titled(sha, run.title.as_deref())))
    };
    all.filter_map(commit).collect()
}

pub fn is_the_cause(commit: &Suspect) -> bool {
    commit.title.as_deref() == Some(CAUSE)
}

fn pull(day: i64, at: Time) -> Document {
    let id = format!("pull-{day}");
    let mut jobs = matrix(day, at, 1);
    if [7, 8, 11].contains(&day)
        && let Some(last) = jobs.last_mut()
    {
        fail(
            last,
            &format!("[  FAILED  ] {KNOWN_TEST} (3 ms)"),
            None,
            ErrorKind::Code,
        );
        let failures = vec![TestFailure::new(KNOWN_TEST, Some("expected 'ı', got 'i'"))];
        last.tests = Some(Box::new(Tests {
            passed: 211,
            failed: 1,
            failures,
            ..Tests::default()
        }));
    }
    if id == RETRIED_RUN {
        fail(
            &mut jobs[1],
            "curl: (6) Could not resolve host: cache.example.com",
            None,
            ErrorKind::Infrastructure,
        );
        let passes = matrix(0, at + TimeDelta::minutes(20), 0)
            .into_iter()
            .zip(jobs.clone());
        let again = passes.filter(|(_, first)| first.broke());
        jobs.extend(again.map(|(pass, _)| Job {
            attempt: Some(2),
            runner_name: Some("builder-0".into()),
            ..pass
        }));
    }
    jobs.iter_mut()
        .for_each(|job| job.attempt = Some(job.attempt()));
    let mut document = run(
        &id,
        CHANGES[day as usize % CHANGES.len()],
        Some(PullNumber(200 + day as i32)),
        at,
        jobs,
    );
    document.run.attempt = document.jobs.iter().filter_map(|job| job.attempt).max();
    document
}

/// The bad machine takes only pull requests' jobs, which have a `shift` of 1.
fn matrix(day: i64, at: Time, shift: usize) -> Vec<Job> {
    let mut jobs = Vec::new();
    for project in PROJECTS {
        for compiler in COMPILERS {
            let tags = [
                ("project", project),
                ("compiler", compiler),
                ("runner", "self-hosted"),
            ];
            let mut build = job(&format!("{project} ({compiler})"), &tags, at, 10.0, &STEPS);
            let machine = (jobs.len() + day as usize) % (MACHINES - 2 + 2 * shift);
            build.runner_name = Some(format!("builder-{machine}"));
            let hits =
                |breakage: &&Breakage| breakage.days.contains(&day) && tags.contains(&breakage.tag);
            if machine == BAD_MACHINE.0 && day >= BAD_MACHINE.1 {
                fail(
                    &mut build,
                    "c++: internal compiler error: Segmentation fault",
                    None,
                    ErrorKind::Code,
                );
            } else if let Some(breakage) = BREAKAGES.iter().find(hits) {
                fail(&mut build, breakage.error, None, ErrorKind::Code);
            }
            jobs.push(build);
        }
    }
    jobs
}

/// What maintainers and the config would have done.
pub async fn add_records(tx: &mut PgConnection, repo: RepoId, now: Time) -> Result<()> {
    let known = KnownIssue {
        kind: MarkKind::Test,
        text: KNOWN_TEST.to_owned(),
        jobs: Some("*msvc*".to_owned()),
        issue: Some("https://example.com/issues/412".to_owned()),
        created_by: "the demo".to_owned(),
        created_at: now,
        ..KnownIssue::default()
    };
    known_issues::add(&mut *tx, repo, &known).await?;
    if let Some(key) = runs::find(&mut *tx, repo, &RETRIED_RUN.into()).await? {
        let began = runs::get(&mut *tx, key)
            .await?
            .run
            .created_at
            .unwrap_or(now);
        let rerun = Rerun {
            attempt: 1,
            asker: Asker {
                who: None,
                via: Via::Config,
            },
            asked_at: began + TimeDelta::minutes(19),
            state: RerunState::Started,
            refusal: None,
        };
        reruns::add(tx, key, &rerun).await?;
    }
    Ok(())
}
