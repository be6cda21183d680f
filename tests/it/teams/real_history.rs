//! Quarantine on Ozone's real history, and queue alerts on IREE's. `--nocapture` prints the figures
//! that the docs give.

use super::*;
use crate::verdicts::real_history::{failed_tests, history, sightings};
use matrixlens_core::model::{Config, Document, Moment, PastRun};
use matrixlens_core::report::Matrix;
use matrixlens_core::report::fleet::{self, Waiting};
use std::collections::HashSet;

#[derive(Debug, Default)]
struct Counts {
    red_jobs: usize,
    with_failed_tests: usize,
    let_pass: usize,
    /// Those of them with a test that no other pull request and no run of the default branch failed.
    with_its_own_failure: usize,
    red_runs: usize,
    runs_let_pass: usize,
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn on_ozone_quarantine_lets_many_jobs_pass_and_few_with_their_own_failure() {
    let app = TestApp::without_a_worker().await;
    app.configure("[quarantine]\nflaky = true").await;
    let runs = history("ozone");
    let sightings = sightings(&runs);
    let mut counts = Counts::default();
    for run in &runs {
        let red: Vec<&Value> = run["jobs"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|job| job["status"] == "failed")
            .collect();
        let before = counts.let_pass;
        for job in red.iter().filter(|job| !failed_tests(job).is_empty()) {
            counts.with_failed_tests += 1;
            let asked = with(run.clone(), json!({"jobs": [job]}));
            if app.send(Method::POST, "quarantine", asked).await.1["passes"] == true {
                let is_own = |test: &&str| {
                    sightings[test]
                        .iter()
                        .all(|(_, pr)| pr.is_some() && *pr == run["pr"].as_i64())
                };
                counts.let_pass += 1;
                counts.with_its_own_failure += usize::from(failed_tests(job).iter().any(is_own));
            }
        }
        counts.red_jobs += red.len();
        counts.red_runs += usize::from(!red.is_empty());
        counts.runs_let_pass +=
            usize::from(!red.is_empty() && counts.let_pass - before == red.len());
        app.upload(run.clone()).await;
    }
    let known = app.items("known?limit=500").await;
    let at_the_end = known.iter().filter(|one| one["has_ended"] == false).count();
    println!(
        "{counts:?}, {} tests entered, {at_the_end} are in at the end",
        known.len()
    );
    assert!(
        10 * counts.let_pass >= counts.with_failed_tests
            && 50 * counts.with_its_own_failure <= counts.let_pass
    );
}

#[test]
#[ignore = "needs ../shared"]
fn on_iree_far_fewer_alerts_are_sent_than_runs_queue_for_two_hours() {
    let (mut past, mut told) = (Vec::new(), HashSet::new());
    let (mut long_runs, mut alerts) = (0, 0);
    for run in history("iree")
        .into_iter()
        .filter(|run| run["workflow"] == "PkgCI")
    {
        let document = Document::parse(run.to_string().as_bytes())
            .unwrap()
            .document;
        let run = Matrix::new(document, &Config::default()).as_past(Moment::default());
        long_runs += usize::from(run.outcomes().any(|job| job.queue_s > Some(7200.0)));
        past.insert(
            0,
            PastRun {
                finished: true,
                ..run
            },
        );
        past.truncate(100);
        for reading in fleet::queues(&past, &Waiting::default(), 7200.0, chrono::Utc::now()) {
            if reading.is_bad {
                alerts += usize::from(told.insert(reading.subject));
            } else {
                told.remove(&reading.subject);
            }
        }
    }
    println!("{long_runs} runs had a job that queued for two hours, and {alerts} alerts began");
    assert!(alerts > 0 && 2 * alerts < long_runs);
}
