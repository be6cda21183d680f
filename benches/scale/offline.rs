//! What needs no server: `summarize`, and the search for culprits.

use crate::{history, percentile, row, support::*};
use matrixlens_core::{
    model::{Config, Document, Job, Status},
    report::{History, Matrix, Report},
};
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use std::time::Instant;

pub fn measure() {
    summarize();
    culprits();
}

fn summarize() {
    let cpu_ms = |args: &[&str]| {
        let used = || {
            getrusage(UsageWho::RUSAGE_CHILDREN)
                .map(|used| (used.user_time() + used.system_time()).num_microseconds())
                .unwrap()
        };
        let before = used();
        (0..50).for_each(|_| drop(stdout(cli(args, &[], b""))));
        (used() - before) as f64 / 50_000.0
    };
    let (ours, start) = (
        cpu_ms(&["summarize", history::CCCL, "--config", history::CONFIG]),
        cpu_ms(&["--version"]),
    );
    row(
        "`summarize` of the 372-job run",
        format!("{ours:.1} ms of CPU"),
        format!("{start:.1} ms for `--version`"),
        "under 25 ms",
        ours < 25.0,
    );
}

fn culprits() {
    let matrix = |jobs: usize, has_ids: bool| {
        let job = |n: usize| {
            let axes = [
                ("project", n % 5),
                ("cxx", n / 5 % 12),
                ("std", n / 60 % 4),
                ("ctk", n / 240 % 5),
                ("runner", n % 7),
                ("id", if has_ids { n / 2 } else { 0 }),
            ];
            let fails = (n % 5 == 1 && n / 5 % 12 < 4)
                || (n / 60 % 4 == 2 && n / 240 % 5 == 3 && !n.is_multiple_of(9))
                || n.is_multiple_of(101);
            let tags = axes
                .into_iter()
                .map(|(tag, value)| (tag, format!("v{value}")))
                .collect();
            Job {
                name: n.to_string(),
                tags,
                status: Some(if fails {
                    Status::Failed
                } else {
                    Status::Passed
                }),
                ..Job::default()
            }
        };
        Matrix::new(
            Document {
                jobs: (0..jobs).map(job).collect(),
                ..Document::default()
            },
            &Config::default(),
        )
    };
    let matrices = [matrix(1200, false), matrix(5000, true), matrix(5000, false)];
    let time = |matrix: &Matrix| {
        let started = Instant::now();
        assert!(
            Report::build(matrix, &Config::default(), &History::default())
                .culprits
                .len()
                >= 2
        );
        started.elapsed().as_secs_f64() * 1000.0
    };
    // In turns, so that a slow moment of the machine falls on all three.
    let times: Vec<[f64; 3]> = (0..20).map(|_| matrices.each_ref().map(time)).collect();
    let [plain, with, without] =
        [0, 1, 2].map(|which| percentile(times.iter().map(|turn| turn[which]).collect(), 0.5));
    row(
        "The report of 1,200 jobs with culprits",
        format!("{plain:.1} ms"),
        String::new(),
        "under 50 ms",
        plain < 50.0,
    );

    let work = "The same of 5,000 jobs, one tag having 2,500 values";
    row(
        work,
        format!("{with:.1} ms"),
        format!("{without:.1} ms without that tag"),
        "at most twice",
        with <= 2.0 * without,
    );
}
