//! Checks against other people's data in `../shared`, which a plain clone does not have. `.ci/run` runs them.

use crate::{
    published::{path, read},
    support::{fake_github::Exchange, scenario::Run, *},
};
use serde_json::{Value, json};

fn samples(folder: &str) -> Vec<(String, Value)> {
    let expected: Value = serde_json::from_str(&read(&format!("../shared/samples/{folder}/expected.json"))).unwrap();
    let files = expected["files"].as_object().unwrap().iter();
    let samples: Vec<_> =
        files.map(|(name, expected)| (path(&format!("../shared/samples/{folder}/{name}")), expected.clone())).collect();
    assert!(samples.len() > 3);
    samples
}

/// The job that `report` makes of a file, and its warnings.
fn job(flag: &str, file: &str) -> (Value, String) {
    let output = cli(&["report", "--repo", "a/b", "--run", "1", "--name", "a", flag, file, "--output", "-"], &[], b"");
    let warnings = String::from_utf8_lossy(&output.stderr).into_owned();
    (serde_json::from_str::<Value>(&stdout(output)).unwrap()["jobs"][0].take(), warnings)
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
        assert_eq!((&job["cache"], warnings.is_empty()), (&wanted, !wanted.is_null()), "{file}");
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
        let failed =
            (count("failed") + count("errored") + count("failed_or_errored")).min(count("cases") - count("passed"));
        let tests = &job["tests"];
        assert_eq!(
            [&tests["passed"], &tests["failed"], &tests["flaky"]],
            [count("passed"), failed, count("flaky")],
            "{file}"
        );
        assert_eq!(tests["failures"].as_array().unwrap().len() as u64, failed, "{file}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn job_logs() {
    let (all, mut wrong, mut same_cause) = (samples("logs"), Vec::new(), Vec::new());
    for (file, expected) in &all {
        let error = job("--log", file).0["error"].take();
        let line = error["line"].as_str().unwrap_or_default();
        let mut answers = expected["also_acceptable"].as_array().unwrap().iter().chain([expected]);
        let is_right = answers.any(|answer| line.contains(answer["contains"].as_str().unwrap()));
        if !is_right || (expected["class"] != "ambiguous" && expected["class"] != error["kind"]) {
            wrong.push(format!("{file}: {line} ({})", error["kind"]));
        }
        same_cause.extend(
            (expected["same_cause_group"] == "static-assert").then(|| matrixlens::model::signature::normalise(line)),
        );
    }
    println!("{} of {} logs are right. Wrong: {wrong:#?}", all.len() - wrong.len(), all.len());
    assert!(wrong.len() * 10 <= all.len());
    assert!(same_cause.len() > 1 && same_cause.iter().all(|signature| *signature == same_cause[0]), "{same_cause:?}");
}

#[test]
#[ignore = "needs ../shared"]
fn ninja_logs() {
    for (file, expected) in samples("timings") {
        let targets = job("--ninja-log", &file).0["targets"].take();
        for (place, slowest) in expected["slowest"].as_array().unwrap().iter().enumerate() {
            assert!(slowest["outputs"].as_array().unwrap().contains(&targets[place]["name"]), "{file}");
            assert_eq!(targets[place]["duration_s"], slowest["ms"].as_f64().unwrap() / 1000.0, "{file}");
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn job_listings_and_names() {
    let summarize = |input: &[u8]| {
        serde_json::from_str::<Value>(&stdout(cli(&["summarize", "-", "--format", "json"], &[], input))).unwrap()
    };
    for (file, expected) in samples("jobs").into_iter().filter(|(_, expected)| expected["shape"] == "list-jobs") {
        let totals = summarize(&std::fs::read(&file).unwrap())["totals"].take();
        assert_eq!(
            [&totals["jobs"], &totals["passed"]],
            [&expected["jobs"], &expected["outcomes"]["success"]],
            "{file}"
        );
    }
    let names = read("../shared/samples/jobs/job-names.tsv");
    let jobs = names.lines().enumerate().skip(1).map(|(id, line)| json!({"id": id, "name": line.split('\t').next()}));
    let document = matrixlens::model::Document::parse(
        json!({"repo": "a/b", "id": 1, "jobs": jobs.collect::<Vec<_>>()}).to_string().as_bytes(),
    );
    let jobs = matrixlens::model::count_once(document.unwrap().0.jobs, &Default::default());
    let tagged = jobs.iter().filter(|counted| !counted.job.tags.is_empty()).count();
    println!("{tagged} of {} names get tags", jobs.len());
    assert!(tagged * 10 >= jobs.len() * 8);
    for job in jobs.iter().map(|counted| &counted.job).filter(|job| job.name.contains("[C++")) {
        assert!(
            ["project", "std", "compiler"].iter().all(|tag| job.tags.get(tag).is_some()) || job.name.contains("Intel"),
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
        let (name, body) = (file.file_name().unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
        let event = if name.starts_with("webhook-") { "workflow_job" } else { name.split('.').next().unwrap() };
        let payload: Value = serde_json::from_slice(&body).unwrap();
        app.sql("delete from repos").await;
        assert_eq!(app.delivery(event, name, body).send().await.unwrap().status(), 202);
        app.settle().await;
        let outcome = app.get("/api/v1/status").await["deliveries"][0]["outcome"].take();
        assert_eq!(outcome == "applied", !["ping", "check_run", "issue_comment"].contains(&event), "{name}: {outcome}");
        let Some(subject) = payload.get(event).filter(|_| event.starts_with("workflow_")) else { continue };

        let id = subject.get("run_id").unwrap_or(&subject["id"]);
        let run =
            app.get(&format!("/api/v1/repos/{}/runs/{id}", payload["repository"]["full_name"].as_str().unwrap())).await;
        assert_eq!(run["sha"], subject["head_sha"], "{name}");
        if event == "workflow_job" {
            let word = subject["conclusion"].as_str().or(subject["status"].as_str()).unwrap();
            assert_eq!(
                [&run["jobs"][0]["name"], &run["jobs"][0]["status"]],
                [&subject["name"], &json!(word.parse::<matrixlens::model::Status>().unwrap())]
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

/// Why `value` breaks `schema`. The fake leaves out fields that we don't read, so only a request must be complete.
fn violation(spec: &Value, schema: &Value, value: &Value, is_request: bool) -> Option<String> {
    let schema = resolved(spec, schema);
    let check = |schema: &Value, value: &Value| violation(spec, schema, value, is_request);
    let list = |name: &str| schema[name].as_array().cloned().unwrap_or_default();
    if value.is_null() {
        return (schema["nullable"] != true).then(|| "null".to_owned());
    }
    let choices = [list("oneOf"), list("anyOf")].concat();
    if !choices.is_empty() && schema["properties"].is_null() {
        return choices.iter().map(|choice| check(choice, value)).min().flatten();
    }
    let fits = match schema["type"].as_str() {
        Some("string") => {
            value.as_str().is_some_and(|text| text.len() as u64 <= schema["maxLength"].as_u64().unwrap_or(u64::MAX))
        }
        Some("integer") => value.is_i64(),
        Some("boolean") => value.is_boolean(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        _ => true,
    };
    let is_complete = !is_request || list("required").iter().all(|name| value.get(name.as_str().unwrap()).is_some());
    if !fits || !is_complete || !(list("enum").is_empty() || list("enum").contains(value)) {
        return Some(format!("{value} is no {}", schema["type"]));
    }
    let field = |(name, inner): (&String, &Value)| match schema["properties"].get(name) {
        Some(schema) => check(schema, inner).map(|why| format!("{name}: {why}")),
        None => Some(format!("{name} is unknown")),
    };
    value
        .as_object()
        .into_iter()
        .flatten()
        .find_map(field)
        .or_else(|| value.as_array()?.iter().find_map(|item| check(&schema["items"], item)))
}

fn resolved<'a>(spec: &'a Value, part: &'a Value) -> &'a Value {
    part["$ref"].as_str().map_or(part, |place| resolved(spec, spec.pointer(&place[1..]).unwrap()))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn our_requests_and_the_fake_s_replies_follow_github_s_spec() {
    let spec: Value = serde_json::from_str(&read("../shared/github/openapi-trimmed.json")).unwrap();
    let mut exchanges = Vec::new();
    for mode in [Mode::App, Mode::Token] {
        let app = TestApp::start(mode).await;
        app.github.world().config = Some("[comment]\nmode = 'recreate'".into());
        app.github.world().files = vec!["a.c".into()];
        app.github.world().artifacts = vec![("matrixlens-a".into(), b"{}".to_vec())];
        app.github.push(7, "aaa");
        app.admin(&["backfill", REPO, "--days", "1"]);
        let run =
            Run::of("ci", &app.github.push_from_fork(7, "aaa")).job("a", "failure").job("b", "cancelled").finished();
        app.github.world().logs.insert(run.job_id(0), "a.c:1:1: error: x".into());
        app.github.world().notes.insert(run.job_id(1), "The operation was canceled.");
        let run = run.play(&app).await;
        app.upload(json!({"id": run.id, "jobs": [{"name": "a", "cache": {"hits": 1}}]})).await;
        app.settle().await;
        Run::of("ci", &app.github.push(7, "bbb")).job("a", "success").finished().play(&app).await;
        app.admin(&["backfill", REPO, "--days", "1"]);
        exchanges.append(&mut app.github.world().exchanges);
    }

    let mut operations = std::collections::BTreeSet::new();
    for Exchange { method, path, query, body, status, reply } in exchanges {
        let path = path.replace(".github/", ".github%2F");
        let fits = |pattern: &str| {
            pattern.split('/').count() == path.split('/').count()
                && pattern.split('/').zip(path.split('/')).all(|(a, b)| a == b || a.starts_with('{'))
        };
        let (pattern, methods) =
            spec["paths"].as_object().unwrap().iter().find(|(pattern, _)| fits(pattern)).expect(&path);
        let operation = methods.get(method.as_str().to_lowercase()).expect(&path);
        operations.insert(format!("{method} {pattern}"));
        let known = || operation["parameters"].as_array().unwrap().iter().map(|parameter| resolved(&spec, parameter));
        for (name, value) in &query {
            let schema = &known().find(|parameter| parameter["name"] == **name).expect(name)["schema"];
            assert_eq!(
                violation(&spec, schema, &value.parse::<i64>().map_or(json!(value), Value::from), true),
                None,
                "{path}"
            );
        }
        let schema = |part: &Value| resolved(&spec, part)["content"]["application/json"]["schema"].clone();
        if !body.is_null() {
            assert_eq!(violation(&spec, &schema(&operation["requestBody"]), &body, true), None, "{method} {path}");
        }
        if status == 200 || status == 201 {
            let documented = operation["responses"].get(status.to_string()).expect(&path);
            assert_eq!(violation(&spec, &schema(documented), &reply, false), None, "{method} {path}");
        }
    }
    assert!(operations.len() >= 22, "{operations:#?}");
}

#[test]
#[ignore = "needs ../shared"]
fn culprits_score_on_each_published_matrix() {
    for (matrix, cases) in [("2591-3", "1000"), ("1745-1", "500")] {
        let matrix = path(&format!("../shared/runs/cccl-{matrix}.json"));
        let mut scorer = std::process::Command::new("python3");
        let score = stdout(
            scorer
                .args([&path("../shared/culprit-score.py"), BINARY, "--cases", cases, "--matrix", &matrix])
                .output()
                .unwrap(),
        );
        let figures: Vec<f64> = score.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        assert!(figures.len() == 2 && figures.iter().all(|figure| *figure >= 0.95), "{matrix}: {score}");
    }
}
