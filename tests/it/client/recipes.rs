//! The recipes of the guides, taken from the guides themselves.

use crate::client::caches::{Machine, SCCACHE_BUILD};
use crate::client::published::read;
use crate::support::*;
use serde_json::{Value, json};

const GITLAB_CI_LOCAL: &str = "gitlab-ci-local@4.73.0";

/// The first block of YAML after `words`.
fn recipe(guide: &str, words: &str) -> Value {
    let guide = read(&format!("docs/guides/{guide}.md"));
    let rest = guide.split_once(words).unwrap().1;
    let block = rest.split_once("```yaml\n").unwrap().1;
    let yaml = block.split_once("```").unwrap().0;
    serde_yaml_ng::from_str(&yaml.replace("{{matrix}}", "MATRIX")).unwrap()
}

/// Runs the recipe with a build that fails under clang. Returns whether GitLab would have created
/// the pipeline.
fn run_in_gitlab(app: &TestApp, variables: &[&str]) -> bool {
    let mut pipeline = recipe("other-ci", "GitLab CI");
    // gitlab-ci-local creates every pipeline, so a job with the workflow's rules answers for them.
    pipeline["created"] =
        json!({"stage": ".pre", "script": "touch created", "rules": pipeline["workflow"]["rules"]});
    let checkout = open_dir();
    std::fs::write(checkout.path().join(".gitlab-ci.yml"), pipeline.to_string()).unwrap();
    let prepare = format!(
        "printf '#!/bin/sh\\n[ $CC = gcc ]' > build.sh; chmod +x build.sh; ln -s {BINARY} matrixlens
        git init -qb topic; git remote add origin {}/{REPO}.git; git add .
        git -c user.name=a -c user.email=a@example.com commit -qm Change",
        app.server.url
    );
    stdout(
        command("sh")
            .args(["-ec", &prepare])
            .current_dir(&checkout)
            .output()
            .unwrap(),
    );
    let program = npm_package(GITLAB_CI_LOCAL) + "/node_modules/.bin/gitlab-ci-local";
    let path = format!(
        "{}:{}",
        checkout.path().display(),
        std::env::var("PATH").unwrap()
    );
    let mut gitlab = command(&program);
    gitlab
        .current_dir(&checkout)
        .env("PATH", path)
        .env("HOME", checkout.path());
    gitlab
        .env("MATRIXLENS_URL", &app.server.url)
        .env("MATRIXLENS_TOKEN", ADMIN);
    for variable in ["GITLAB_CI=true"].iter().chain(variables) {
        gitlab.args(["--variable", variable]);
    }
    let output = tokio::task::block_in_place(|| gitlab.output().unwrap());
    has(
        &String::from_utf8_lossy(&output.stdout),
        &["FAIL", "matrixlens finish"],
    );
    checkout.path().join("created").exists()
}

#[tokio::test(flavor = "multi_thread")]
async fn gitlab_s_recipe_reports_and_finishes_a_merge_request_s_pipeline() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let for_the_request = [
        "CI_PIPELINE_ID=1",
        "CI_PIPELINE_SOURCE=merge_request_event",
        "CI_MERGE_REQUEST_IID=7",
        "CI_OPEN_MERGE_REQUESTS=acme/widgets!7",
    ];
    assert!(run_in_gitlab(&app, &for_the_request));
    // The push to the request's branch needs no second pipeline. Where it gets one, that counts too.
    let for_the_push = [
        "CI_PIPELINE_ID=2",
        "CI_OPEN_MERGE_REQUESTS=other/widgets!3,acme/widgets!8",
    ];
    assert!(!run_in_gitlab(&app, &for_the_push));
    for pr in [7, 8] {
        let report = app.get(&format!("{R}/pulls/{pr}/report")).await;
        let totals = &report["totals"];
        assert_eq!(
            json!([
                report["finished"],
                report["clearance"],
                totals["passed"],
                totals["failed"]
            ]),
            json!([true, "blocked", 1, 1])
        );
    }
}

/// Buildkite has no local runner. By its manual, a step runs after a failure in an earlier stage only
/// if it names its dependencies and allows them to fail.
#[test]
fn buildkite_s_finish_follows_every_stage_even_after_a_failure() {
    let pipeline = recipe("other-ci", "Buildkite");
    let (finish, earlier) = pipeline["steps"].as_array().unwrap().split_last().unwrap();
    let keys = Vec::from_iter(
        earlier
            .iter()
            .filter(|step| step.get("command").is_some())
            .map(|step| &step["key"]),
    );
    assert!(keys.len() > 1);
    assert_eq!(finish["command"], "matrixlens finish");
    assert_eq!(finish["depends_on"], json!(keys));
    assert_eq!(finish["allow_dependency_failure"], true);
}

#[test]
fn the_action_s_recipe_keeps_sccache_s_counts_through_a_long_test_step() {
    let job = recipe("report-from-a-job", "# Report");
    let machine = Machine::new();
    // A second stands for the default of ten minutes, and the test step outlasts it.
    let timeout = job["env"]["SCCACHE_IDLE_TIMEOUT"].as_u64().unwrap_or(1);
    let steps = job["steps"].as_array().unwrap();
    let save = steps.iter().find_map(|step| step["run"].as_str()).unwrap();
    let file = steps.last().unwrap()["with"]["cache"].as_str().unwrap();
    let report = stdout(machine.shell(&format!(
        "export SCCACHE_IDLE_TIMEOUT={timeout}; {SCCACHE_BUILD}; sleep 2; {save}
        {BINARY} report --repo a/b --run 1 --name a --cache {file} --output -"
    )));
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["jobs"][0]["cache"], json!({"hits": 1, "misses": 1}));
}
