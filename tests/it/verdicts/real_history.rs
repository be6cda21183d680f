//! Replays the real history in `../shared/history`, and reads each run's verdicts as it ends.
//! `--nocapture` prints the counts that the docs give.

use crate::support::{Mode, R, REPO, TestApp, command, stdout};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// A failed job, as it was judged when its run ended.
struct Judged {
    /// The run's position in the file.
    run: usize,
    job: String,
    verdict: String,
    /// The kind of its evidence, or the doubt.
    why: String,
}

/// As runs of our repository.
pub fn history(file: &str) -> Vec<Value> {
    let path = format!(
        "{}/../shared/history/{file}.jsonl.gz",
        env!("CARGO_MANIFEST_DIR")
    );
    let text = stdout(command("gzip").args(["-dc", &path]).output().unwrap());
    let mut runs: Vec<Value> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    runs.iter_mut().for_each(|run| run["repo"] = json!(REPO));
    runs
}

async fn replay(app: &TestApp, file: &str) -> (Vec<Value>, Vec<Judged>) {
    let runs = history(file);
    let mut judged = Vec::new();
    for (position, run) in runs.iter().enumerate() {
        app.upload(run.clone()).await;
        if !run["jobs"]
            .as_array()
            .unwrap()
            .iter()
            .any(|job| job["status"] == "failed")
        {
            continue;
        }
        let id = run["id"].to_string();
        for failure in app.report(id.trim_matches('"')).await["failures"]
            .as_array()
            .unwrap()
        {
            let evidence = &failure["evidence"];
            let why = evidence["doubt"]["why"]
                .as_str()
                .or(evidence["kind"].as_str())
                .unwrap();
            let [job, verdict] =
                ["job", "verdict"].map(|field| failure[field].as_str().unwrap().to_owned());
            judged.push(Judged {
                run: position,
                job,
                verdict,
                why: why.to_owned(),
            });
        }
    }
    (runs, judged)
}

/// By verdict and evidence: how many, and how many of them passed in the next run that `is_next`.
fn print_counts<'a>(
    title: &str,
    runs: &[Value],
    judged: impl Iterator<Item = &'a Judged>,
    is_next: fn(&Value, &Value) -> bool,
) {
    let mut counts: BTreeMap<(&str, &str), [usize; 2]> = BTreeMap::new();
    for one in judged {
        let later = runs[one.run + 1..]
            .iter()
            .filter(|later| is_next(&runs[one.run], later));
        let mut results = later
            .flat_map(|run| run["jobs"].as_array().unwrap())
            .filter(|job| job["name"] == one.job);
        let next = results.find(|job| job["status"] == "passed" || job["status"] == "failed");
        let [all, passed_next] = counts.entry((&one.verdict, &one.why)).or_default();
        *all += 1;
        *passed_next += usize::from(next.is_some_and(|job| job["status"] == "passed"));
    }
    println!("{title}");
    for ((verdict, why), [all, passed_next]) in counts {
        println!("| `{verdict}` | `{why}` | {all} | {passed_next} |");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn bitcoin_s_pull_requests_are_judged_against_master_and_each_other() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let (runs, judged) = replay(&app, "bitcoin").await;
    let of_pulls = judged.iter().filter(|one| runs[one.run]["pr"].is_number());
    let is_another_pull =
        |run: &Value, later: &Value| later["pr"].is_number() && later["pr"] != run["pr"];
    print_counts(
        "Bitcoin's pull requests",
        &runs,
        of_pulls.clone(),
        is_another_pull,
    );

    let without_history = of_pulls
        .clone()
        .filter(|one| one.why == "none" || one.why == "default_branch_unknown");
    assert!(without_history.count() * 10 < of_pulls.clone().count());
    assert!(
        of_pulls
            .clone()
            .any(|one| one.why == "other_pulls" && one.job.contains("San"))
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn kata_s_jobs_that_fail_now_and_then_blame_nobody_and_are_listed_as_flaky() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let (runs, judged) = replay(&app, "kata-nightly").await;
    print_counts("Kata's nightly", &runs, judged.iter(), |_, _| true);
    let count = |why: &str| judged.iter().filter(|one| one.why == why).count();
    assert!(count("often_fails") > 50 && count("intermittent") == 0);
    let flaky = app.get(&format!("{R}/flaky")).await["items"]
        .as_array()
        .unwrap()
        .len();
    println!("{flaky} jobs in the flaky list");
    assert!(flaky >= 5);
    let incidents = app.items("incidents?limit=500").await;
    for one in incidents.iter().rev() {
        let jobs = one["jobs"].as_array().unwrap();
        println!(
            "{} to {}: {} jobs, such as {}",
            one["began_at"],
            one["closed_at"],
            jobs.len(),
            jobs[0]
        );
    }
    println!("{} incidents", incidents.len());
    assert!((5..=30).contains(&incidents.len()));
}
