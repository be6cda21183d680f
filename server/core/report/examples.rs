//! Small runs for the unit tests of analyses and renderers.

use super::{Base, History, Matrix, Report};
use crate::model::{
    Config, Configurations, Document, Job, JobError, PastRun, Run, Status, TestFailure, Tests, Time,
};

pub fn passed(name: &str) -> Job {
    Job {
        name: name.to_owned(),
        status: Some(Status::Passed),
        ..Job::default()
    }
}

/// With an empty `line`, nothing is known of its error.
pub fn failed(name: &str, line: &str) -> Job {
    let error = JobError {
        line: Some(line.to_owned()),
        ..JobError::default()
    };
    Job {
        status: Some(Status::Failed),
        error: (!line.is_empty()).then_some(Box::new(error)),
        ..passed(name)
    }
}

/// A failed job with several errors.
pub fn failing_with(name: &str, lines: &[&str]) -> Job {
    let mut job = failed(name, "");
    job.set_errors(
        lines
            .iter()
            .filter_map(|line| failed(name, line).error.map(|error| *error))
            .collect(),
    );
    job
}

/// Each test is its name, or "name: message".
pub fn failed_tests(name: &str, tests: &[&str]) -> Job {
    let failure = |test: &&str| match test.split_once(": ") {
        Some((name, message)) => TestFailure::new(name, Some(message)),
        None => TestFailure::new(*test, None),
    };
    let tests = Tests {
        failures: tests.iter().map(failure).collect(),
        ..Tests::default()
    };
    Job {
        tests: Some(Box::new(tests)),
        ..failed(name, "")
    }
}

pub fn lasting(name: &str, seconds: f64) -> Job {
    Job {
        duration_s: Some(seconds),
        ..passed(name)
    }
}

/// A passed job that ran from one minute of the run to another.
pub fn between(name: &str, start: i64, end: i64) -> Job {
    let at = |minute: i64| Time::from_timestamp(60 * minute, 0);
    Job {
        queued_at: at(start),
        started_at: at(start),
        completed_at: at(end),
        ..passed(name)
    }
}

/// Six compilers on four systems. `job` gets each one's name, such as `gcc-9 os2`.
pub fn grid(job: impl Fn(&str) -> Job) -> Vec<Job> {
    let mut jobs = Vec::new();
    for compiler in ["gcc-7", "gcc-8", "gcc-9", "gcc-10", "gcc-11", "clang"] {
        for os in ["os1", "os2", "os3", "os4"] {
            let tags = [("cxx", compiler), ("os", os)].into_iter().collect();
            jobs.push(Job {
                tags,
                ..job(&format!("{compiler} {os}"))
            });
        }
    }
    jobs
}

/// The grid, in which the three oldest compilers fail alike.
pub fn old_compilers_fail() -> Vec<Job> {
    grid(|name| {
        let is_old = ["gcc-7", "gcc-8", "gcc-9"]
            .iter()
            .any(|old| name.starts_with(old));
        if is_old {
            failed(name, "a.h:1:1: error: too new")
        } else {
            passed(name)
        }
    })
}

pub fn matrix(jobs: impl IntoIterator<Item = Job>) -> Matrix {
    let run = Run {
        repo: "acme/widgets".parse().unwrap(),
        id: "1".into(),
        finished: true,
        ..Run::default()
    };
    Matrix::new(
        Document {
            run,
            jobs: jobs.into_iter().collect(),
        },
        &Config::default(),
    )
}

/// A run of the base branch. `sha` is its id too.
pub fn past(sha: &str, jobs: impl IntoIterator<Item = Job>) -> PastRun {
    PastRun {
        id: sha.into(),
        sha: Some(sha.into()),
        is_baseline: true,
        branch: Some("main".into()),
        digest: matrix(jobs).digest.into(),
        ..PastRun::default()
    }
}

/// A run for a pull request, whose number is its id too.
pub fn pull(number: i32, jobs: impl IntoIterator<Item = Job>) -> PastRun {
    PastRun {
        is_baseline: false,
        pr: Some(crate::model::PullNumber(number)),
        ..past(&number.to_string(), jobs)
    }
}

/// `baseline` goes newest first.
pub fn history(baseline: impl IntoIterator<Item = PastRun>) -> History {
    let baseline: Vec<PastRun> = baseline.into_iter().collect();
    let base = Base {
        branch: "main".into(),
        built_on: baseline.clone(),
        ..Base::default()
    };
    History {
        baseline,
        bases: vec![base],
        ..History::default()
    }
}

pub fn report(jobs: impl IntoIterator<Item = Job>, history: &History) -> Report {
    Report::build(&matrix(jobs), &Config::default(), history)
}

pub fn configurations(jobs: impl IntoIterator<Item = Job>) -> Configurations {
    let matrix = matrix(jobs);
    let described = matrix
        .latest()
        .zip(&matrix.digest.outcomes)
        .map(|(job, outcome)| {
            (
                outcome.configuration(),
                outcome.describe(&matrix.run, job, &Config::default()),
            )
        });
    described.collect()
}
