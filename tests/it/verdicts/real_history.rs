//! Replays the real history in `../shared/history`, and reads each run's verdicts as it ends.
//! `--nocapture` prints the counts that the docs give.

use crate::support::{Mode, R, REPO, TestApp, command, has, stdout};
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap, HashSet};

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
    let incidents = print_incidents(&app).await;
    has(
        &app.text("/r/acme/widgets").await,
        &["7 of 155 jobs failed at", "Red now (7)"],
    );
    assert!((5..=30).contains(&incidents.len()));
}

pub fn failed_tests(job: &Value) -> Vec<&str> {
    let tests = job["tests"]["failures"].as_array().into_iter().flatten();
    tests.filter_map(|test| test["name"].as_str()).collect()
}

/// For each test, when it failed and in which pull request. The default branch is `None`.
pub type Sightings<'a> = HashMap<&'a str, Vec<(DateTime<Utc>, Option<i64>)>>;

fn began(run: &Value) -> DateTime<Utc> {
    run["created_at"].as_str().unwrap().parse().unwrap()
}

pub fn sightings(runs: &[Value]) -> Sightings<'_> {
    let mut found = Sightings::new();
    for run in runs {
        for test in run["jobs"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(failed_tests)
        {
            found
                .entry(test)
                .or_default()
                .push((began(run), run["pr"].as_i64()));
        }
    }
    found
}

/// Whether the test had failed in the two weeks before the run, on main or in two other pull requests.
fn is_familiar(test: &str, run: &Value, sightings: &Sightings) -> bool {
    let lately = began(run) - TimeDelta::days(14)..began(run);
    let earlier = sightings[test]
        .iter()
        .filter(|(time, _)| lately.contains(time));
    let mut places: HashSet<Option<i64>> = earlier.map(|(_, pr)| *pr).collect();
    places.remove(&run["pr"].as_i64());
    places.contains(&None) || places.len() >= 2
}

/// Prints the counts of the verdicts, and returns the shares of those that blame and that excuse.
fn shares(title: &str, judged: &[&Judged]) -> (f64, f64) {
    let mut counts: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for one in judged {
        *counts.entry((&one.verdict, &one.why)).or_default() += 1;
    }
    let with = |verdict: &str| judged.iter().filter(|one| one.verdict == verdict).count();
    let (all, new) = (judged.len(), with("new"));
    let excused = all - new - with("unknown");
    println!("{title}: {all} jobs, {new} new, {excused} excused\n{counts:?}");
    (new as f64 / all as f64, excused as f64 / all as f64)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn ozone_s_familiar_failures_are_not_blamed_and_its_long_breakage_is_one_incident() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let (runs, judged) = replay(&app, "ozone").await;
    let sightings = sightings(&runs);
    let (mut familiar, mut own) = (Vec::new(), Vec::new());
    for one in judged.iter().filter(|one| runs[one.run]["pr"].is_number()) {
        let run = &runs[one.run];
        let job = run["jobs"]
            .as_array()
            .unwrap()
            .iter()
            .find(|job| job["name"] == one.job);
        let tests = failed_tests(job.unwrap());
        let is_own = |test: &&str| {
            sightings[test]
                .iter()
                .all(|(_, pr)| *pr == run["pr"].as_i64())
        };
        if tests.iter().any(is_own) {
            own.push(one);
        } else if !tests.is_empty() && tests.iter().all(|test| is_familiar(test, run, &sightings)) {
            familiar.push(one);
        }
    }
    let (first, second) = familiar.split_at(familiar.len() / 2);
    shares("Familiar, the first half", first);
    shares("Familiar, the second half", second);
    let (blamed, excused) = shares("Familiar", &familiar);
    let (_, own_excused) = shares("Only its own pull request's", &own);
    let flaky = app.items("tests?state=flaky&limit=500").await.len();
    let rows = app.items("flaky?limit=500").await;
    let in_flaky_list: HashSet<&str> = rows.iter().filter_map(|row| row["test"].as_str()).collect();
    println!(
        "{flaky} flaky tests, and {} in the flaky list",
        in_flaky_list.len()
    );
    let incidents = print_incidents(&app).await;
    assert!(blamed <= 0.10 && excused >= 0.60 && own_excused <= 0.02);
    assert!(flaky >= 40 && in_flaky_list.len() >= 40);
    assert!(rows[0]["test"].is_null(), "{}", rows[0]);

    let names_it = |one: &&Value| {
        one["tests"]
            .to_string()
            .contains("testSCMSafeModeRestrictedOp")
    };
    let [incident] = incidents.iter().filter(names_it).collect::<Vec<_>>()[..] else {
        panic!("not one incident")
    };
    let days = ["began_at", "closed_at"].map(|field| &incident[field].as_str().unwrap()[..10]);
    assert_eq!(days, ["2019-10-22", "2019-11-13"]);
}

async fn print_incidents(app: &TestApp) -> Vec<Value> {
    app.hurry().await;
    let incidents = app.items("incidents?limit=500").await;
    for one in incidents.iter().rev() {
        let jobs = one["jobs"].as_array().unwrap();
        let [began, closed, test] = [
            &one["began_at"],
            &one["closed_at"],
            &one["tests"][0]["name"],
        ];
        println!(
            "{began} to {closed}: {} jobs, such as {} {test}",
            jobs.len(),
            jobs[0]
        );
    }
    println!("{} incidents", incidents.len());
    incidents
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn vllm_s_outage_is_one_problem_and_few_incidents_last_one_night() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let runs = history("vllm-nightly");
    for run in &runs {
        app.upload(run.clone()).await;
    }
    let report = app.report("ci-62254").await;
    let problems = report["problems"].as_array().unwrap().iter();
    let has_it = |one: &&Value| {
        one["tests"]
            .to_string()
            .contains("Server exited unexpectedly")
    };
    let sizes = problems
        .filter(has_it)
        .map(|one| (&one["verdict"], one["jobs"].as_array().unwrap().len()));
    let sizes: Vec<_> = sizes.collect();
    println!("The outage's problems: {sizes:?}");
    let incidents = print_incidents(&app).await;
    let lasted_one_night =
        |one: &&Value| one["repair_s"].as_f64().is_some_and(|s| s < 36.0 * 3600.0);
    let brief = incidents.iter().filter(lasted_one_night).count();
    println!("{brief} of one night");
    assert!(brief <= 25);
    assert_eq!(sizes.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn iree_s_machine_that_fails_one_job_is_a_suspect_and_nothing_else_is_blamed() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let runs = history("iree");
    for run in &runs {
        app.upload(run.clone()).await;
    }
    let incidents = print_incidents(&app).await;
    let machines = app.items("machines?limit=500").await;
    let suspects: Vec<&Value> = machines
        .iter()
        .filter(|one| one["suspect"] == true)
        .collect();
    println!(
        "{} of {} machines are suspects: {suspects:?}",
        suspects.len(),
        machines.len()
    );
    let is_the_job = |name: &Value| name.to_string().contains("sharktank_tests :: cpu_task");
    let on_it = |job: &&Value| job["runner_name"] == "shark10-ci" && is_the_job(&job["name"]);
    let mut verdicts = Vec::new();
    for run in &runs {
        if run["jobs"]
            .as_array()
            .unwrap()
            .iter()
            .any(|job| on_it(&job))
        {
            let report = app.report(run["id"].to_string().trim_matches('"')).await;
            let failures = report["failures"].as_array().unwrap().iter();
            verdicts.extend(
                failures
                    .filter(|one| is_the_job(&one["job"]))
                    .map(|one| one["verdict"].to_string()),
            );
        }
    }
    println!("Its failures: {}", verdicts.join(" "));
    let flaky = app.items("flaky").await;
    let machine = suspects
        .iter()
        .find(|one| one["name"] == "shark10-ci")
        .unwrap();
    assert!(is_the_job(&machine["fails_only"]));
    assert!(!is_the_job(&flaky[0]), "{}", flaky[0]);
    assert!(!incidents.iter().any(|one| is_the_job(&one["jobs"])));
}
