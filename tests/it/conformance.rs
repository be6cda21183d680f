//! Checks against other people's data in `../shared`, which a plain clone does not have. `.ci/run`
//! runs them.

use crate::{
    client::published::{path, read},
    support::*,
};
use serde_json::{Value, json};

fn samples(folder: &str) -> Vec<(String, Value)> {
    let expected: Value =
        serde_json::from_str(&read(&format!("../shared/samples/{folder}/expected.json"))).unwrap();
    let files = expected["files"].as_object().unwrap().iter();
    let samples: Vec<_> = files
        .map(|(name, expected)| {
            (
                path(&format!("../shared/samples/{folder}/{name}")),
                expected.clone(),
            )
        })
        .collect();
    assert!(samples.len() > 3);
    samples
}

/// The job that `report` makes of a file, and its warnings.
fn job(flag: &str, file: &str) -> (Value, String) {
    let output = cli(
        &[
            "report", "--repo", "a/b", "--run", "1", "--name", "a", flag, file, "--output", "-",
        ],
        &[],
        b"",
    );
    let warnings = String::from_utf8_lossy(&output.stderr).into_owned();
    (
        serde_json::from_str::<Value>(&stdout(output)).unwrap()["jobs"][0].take(),
        warnings,
    )
}

#[test]
#[ignore = "needs ../shared"]
fn cache_statistics() {
    for (file, expected) in samples("cache") {
        let (job, warnings) = job("--cache", &file);
        let wanted = if expected["misses"].is_null() {
            Value::Null
        } else {
            json!({"hits": expected["hits"], "misses": expected["misses"]})
        };
        let is_unused_sccache =
            file.contains("/sccache") && wanted == json!({"hits": 0, "misses": 0});
        if is_unused_sccache {
            assert_eq!(
                (&job["cache"], warnings.lines().count()),
                (&wanted, 1),
                "{file}"
            );
            has(&warnings, &["sccache has seen no compilation"]);
            continue;
        }
        assert_eq!(
            (&job["cache"], warnings.is_empty()),
            (&wanted, !wanted.is_null()),
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn junit_files() {
    for (file, expected) in samples("junit") {
        let (job, warnings) = job("--junit", &file);
        if expected["valid"] == false {
            assert!(job["tests"].is_null() && warnings.contains(&file), "{file}");
            continue;
        }
        let meant = expected.get("runner_verdict").unwrap_or(&expected);
        let count = |name: &str| meant[name].as_u64().unwrap_or_default();
        // A test that fails and then errs in its teardown is one failed test.
        let failed = (count("failed") + count("errored") + count("failed_or_errored"))
            .min(count("cases") - count("passed"));
        let tests = &job["tests"];
        assert_eq!(
            [&tests["passed"], &tests["failed"], &tests["flaky"]],
            [count("passed"), failed, count("flaky")],
            "{file}"
        );
        assert_eq!(
            tests["failures"].as_array().unwrap().len() as u64,
            failed,
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn job_logs() {
    let (all, mut wrong, mut same_cause) = (samples("logs"), Vec::new(), Vec::new());
    for (file, expected) in &all {
        let error = job("--log", file).0["error"].take();
        let line = error["line"].as_str().unwrap_or_default();
        let mut answers = expected["also_acceptable"]
            .as_array()
            .unwrap()
            .iter()
            .chain([expected]);
        let is_right = answers.any(|answer| line.contains(answer["contains"].as_str().unwrap()));
        if !is_right || (expected["class"] != "ambiguous" && expected["class"] != error["kind"]) {
            wrong.push(format!("{file}: {line} ({})", error["kind"]));
        }
        same_cause.extend(
            (expected["same_cause_group"] == "static-assert")
                .then(|| matrixlens_core::model::failures::signature::normalise(line)),
        );
    }
    println!(
        "{} of {} logs are right. Wrong: {wrong:#?}",
        all.len() - wrong.len(),
        all.len()
    );
    assert!(wrong.is_empty());
    assert!(
        same_cause.len() > 1
            && same_cause
                .iter()
                .all(|signature| *signature == same_cause[0]),
        "{same_cause:?}"
    );
}

#[test]
#[ignore = "needs ../shared"]
fn the_error_is_found_in_other_projects_logs() {
    let mut scorer = std::process::Command::new("python3");
    scorer.args([&path("../shared/real-logs/score.py"), BINARY]);
    let score = stdout(scorer.output().unwrap());
    println!("{score}");
    for (group, least_lines, least_excerpts) in [("travis", 0.7, 0.8), ("recent", 0.85, 0.9)] {
        let row = score.lines().find(|row| row.starts_with(group)).unwrap();
        let words = row.split([' ', ',']);
        let figures: Vec<f64> = words.filter_map(|word| word.parse().ok()).collect();
        let [_logs, lines, excerpts, code_excused] = figures[..] else {
            panic!("{row}");
        };
        assert!(lines >= least_lines && excerpts >= least_excerpts, "{row}");
        assert_eq!(code_excused, 0.0, "{row}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn ninja_logs() {
    for (file, expected) in samples("timings") {
        let targets = job("--ninja-log", &file).0["targets"].take();
        for (place, slowest) in expected["slowest"].as_array().unwrap().iter().enumerate() {
            assert!(
                slowest["outputs"]
                    .as_array()
                    .unwrap()
                    .contains(&targets[place]["name"]),
                "{file}"
            );
            assert_eq!(
                targets[place]["duration_s"],
                slowest["ms"].as_f64().unwrap() / 1000.0,
                "{file}"
            );
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn job_listings_and_names() {
    let summarize = |input: &[u8]| {
        serde_json::from_str::<Value>(&stdout(cli(
            &["summarize", "-", "--format", "json"],
            &[],
            input,
        )))
        .unwrap()
    };
    for (file, expected) in samples("jobs")
        .into_iter()
        .filter(|(_, expected)| expected["shape"] == "list-jobs")
    {
        let totals = summarize(&std::fs::read(&file).unwrap())["totals"].take();
        assert_eq!(
            [&totals["jobs"], &totals["passed"]],
            [&expected["jobs"], &expected["outcomes"]["success"]],
            "{file}"
        );
    }
    let names = read("../shared/samples/jobs/job-names.tsv");
    let jobs = names
        .lines()
        .enumerate()
        .skip(1)
        .map(|(id, line)| json!({"id": id, "name": line.split('\t').next()}));
    let document = matrixlens_core::model::Document::parse(
        json!({"repo": "a/b", "id": 1, "jobs": jobs.collect::<Vec<_>>()})
            .to_string()
            .as_bytes(),
    );
    let jobs =
        matrixlens_core::model::count_once(document.unwrap().document.jobs, &Default::default());
    let tagged = jobs
        .iter()
        .filter(|counted| !counted.job.tags.is_empty())
        .count();
    println!("{tagged} of {} names get tags", jobs.len());
    assert!(tagged * 10 >= jobs.len() * 8);
    for job in jobs
        .iter()
        .map(|counted| &counted.job)
        .filter(|job| job.name.contains("[C++"))
    {
        assert!(
            ["project", "std", "compiler"]
                .iter()
                .all(|tag| job.tags.get(tag).is_some())
                || job.name.contains("Intel"),
            "{job:?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn webhook_payloads() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let files = ["github/payloads/*.json", "samples/jobs/webhook-*.json"]
        .map(|files| glob::glob(&path(&format!("../shared/{files}"))).unwrap());
    for file in files.into_iter().flatten().flatten() {
        let (name, body) = (
            file.file_name().unwrap().to_str().unwrap(),
            std::fs::read(&file).unwrap(),
        );
        let event = if name.starts_with("webhook-") {
            "workflow_job"
        } else {
            name.split('.').next().unwrap()
        };
        let payload: Value = serde_json::from_slice(&body).unwrap();
        app.sql("delete from repos").await;
        assert_eq!(
            app.delivery(event, name, body)
                .send()
                .await
                .unwrap()
                .status(),
            202
        );
        app.settle().await;
        let outcome = app.get("/api/v1/status").await["deliveries"][0]["outcome"].take();
        assert_eq!(
            outcome == "applied",
            !["ping", "check_run", "issue_comment"].contains(&event),
            "{name}: {outcome}"
        );
        if !event.starts_with("workflow_") {
            continue;
        }
        let Some(subject) = payload.get(event) else {
            continue;
        };

        let id = subject.get("run_id").unwrap_or(&subject["id"]);
        let run = app
            .get(&format!(
                "/api/v1/repos/{}/runs/{id}",
                payload["repository"]["full_name"].as_str().unwrap()
            ))
            .await;
        assert_eq!(run["sha"], subject["head_sha"], "{name}");
        if event == "workflow_job" {
            let word = subject["conclusion"]
                .as_str()
                .or(subject["status"].as_str())
                .unwrap();
            assert_eq!(
                [&run["jobs"][0]["name"], &run["jobs"][0]["status"]],
                [
                    &subject["name"],
                    &json!(word.parse::<matrixlens_core::model::Status>().unwrap())
                ]
            );
        } else {
            // The completed run lists a pull request of another repository, which must not count.
            assert_eq!(
                [run["fork"] == true, run["pr"].is_number()],
                [name.contains("fork"), name.contains("requested.with-pr")],
                "{name}"
            );
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn culprits_score_on_each_published_matrix() {
    for (matrix, cases) in [("2591-3", "250"), ("1745-1", "500")] {
        let matrix = path(&format!("../shared/runs/cccl-{matrix}.json"));
        let mut scorer = std::process::Command::new("python3");
        let score = stdout(
            scorer
                .args([
                    &path("../shared/culprit-score.py"),
                    BINARY,
                    "--cases",
                    cases,
                    "--matrix",
                    &matrix,
                ])
                .output()
                .unwrap(),
        );
        let figures: Vec<f64> = score
            .split_whitespace()
            .filter_map(|word| word.parse().ok())
            .collect();
        assert!(
            figures.len() == 2 && figures.iter().all(|figure| *figure >= 0.95),
            "{matrix}: {score}"
        );
    }
}
