//! The runs and jobs that the examples are made of.

use chrono::TimeDelta;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{
    Document, ErrorKind, Job, JobError, PullNumber, Run, Status, Time, Timing,
};

/// A finished run on `main`, or for a pull request into it.
pub fn run(
    id: &str,
    title: &str,
    pr: Option<PullNumber>,
    created_at: Time,
    jobs: Vec<Job>,
) -> Document {
    let run = Run {
        id: id.into(),
        finished: true,
        workflow: Some("ci".into()),
        title: Some(title.to_owned()),
        sha: Some(format!("{:016x}", fingerprint([id, title])).into()),
        branch: Some(pr.map_or("main".into(), |pr| format!("change-{pr}"))),
        base_branch: pr.map(|_| "main".into()),
        created_at: Some(created_at),
        commit_author: Some(format!(
            "contributor-{}",
            1 + fingerprint([title]).rem_euclid(9)
        )),
        pr,
        ..Run::default()
    };
    Document { run, jobs }
}

pub fn fail(job: &mut Job, line: &str, excerpt: Option<String>, kind: ErrorKind) {
    job.status = Some(Status::Failed);
    job.error = Some(Box::new(JobError {
        test: None,
        guess: false,
        line: Some(line.to_owned()),
        excerpt,
        kind: Some(kind),
    }));
}

/// A passed job that waits `queue_s` and then runs its steps.
pub fn job(
    name: &str,
    tags: &[(&str, &str)],
    queued_at: Time,
    queue_s: f64,
    steps: &[(&str, f64)],
) -> Job {
    let started_at = queued_at + TimeDelta::seconds(queue_s as i64);
    let mut now = started_at;
    let mut timings = Vec::new();
    for (name, seconds) in steps {
        timings.push(Timing {
            started_at: Some(now),
            ..Timing::new(*name, seconds.round())
        });
        now += TimeDelta::seconds(seconds.round() as i64);
    }
    Job {
        name: name.to_owned(),
        status: Some(Status::Passed),
        tags: tags.iter().copied().collect(),
        queued_at: Some(queued_at),
        started_at: Some(started_at),
        completed_at: Some(now),
        steps: timings,
        ..Job::default()
    }
}
