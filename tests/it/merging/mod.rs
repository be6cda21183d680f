//! A broken or untested change never merges, and one whose only failures are not its own does.

mod failures;
mod leaks;
mod missing_results;
mod publishing;
mod real_project;
mod tested_code;
pub mod worse;

use crate::support::{ADMIN, Mode, R, REPO, TestApp, cli, scenario::Run};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use std::{
    process::Output,
    sync::atomic::{AtomicI64, Ordering},
};

const BLOCKING: &str = "[check]\nblocking = true\n";
const ERROR: &str = "src/a.cpp:3:4: error: 'lane' was not declared in this scope";
const TEST: &str = "[  FAILED  ] Sort.Large (3 ms)";
const OUTAGE: &str = "curl: (6) Could not resolve host: mirrr.example";

/// An App whose check is required.
async fn guarded() -> TestApp {
    let app = TestApp::start(Mode::App).await;
    app.github.world().config = Some(BLOCKING.into());
    app
}

/// Each job is "name" if it passes, "name: skipped", "name: cancelled", or "name: its log".
fn with_jobs(run: Run, jobs: &[&str]) -> Run {
    let add = |run: Run, job: &&str| match job.split_once(": ") {
        None => run.job(job, "success"),
        Some((name, outcome @ ("skipped" | "cancelled"))) => run.job(name, outcome),
        Some((name, log)) => run.failing(name, log),
    };
    jobs.iter().fold(run, add)
}

pub async fn clearance(app: &TestApp, pr: i64) -> String {
    let report = app.get(&format!("{R}/pulls/{pr}/report")).await;
    report["clearance"].as_str().unwrap().to_owned()
}

impl TestApp {
    /// Ends the run unless it has a conclusion, sends it, and waits for its check.
    async fn end(&self, run: Run) -> Run {
        let run = if run.fields["conclusion"].is_null() {
            run.finished()
        } else {
            run
        };
        run.send_only_results(self).await;
        self.hurry().await;
        run
    }

    async fn run_main(&self, sha: &str, jobs: &[&str]) -> Run {
        self.end(with_jobs(Run::on_branch("ci", "main", sha), jobs))
            .await
    }

    async fn run_pull(&self, pull: &Value, jobs: &[&str]) -> Run {
        self.end(with_jobs(Run::of("ci", pull), jobs)).await
    }

    /// Its head is `head-NUMBER`.
    fn open_pull(&self, number: i64) -> Value {
        self.github.push(number, &format!("head-{number}"))
    }

    fn with_base(&self, mut pull: Value, branch: &str, sha: &str) -> Value {
        (pull["base"]["ref"], pull["base"]["sha"]) = (json!(branch), json!(sha));
        let number = pull["number"].as_i64().unwrap();
        self.github.world().pulls.insert(number, pull.clone());
        pull
    }

    async fn retarget(&self, pull: Value, branch: &str) -> Value {
        let changes = json!({"base": {"ref": {"from": pull["base"]["ref"]}}});
        let pull = self.with_base(pull, branch, "base");
        let event = json!({"action": "edited", "pull_request": pull, "changes": changes});
        self.deliver("pull_request", event).await;
        self.hurry().await;
        pull
    }

    /// The pull request's clearance, and what its required check shows.
    async fn outcome(&self, pr: i64) -> String {
        let clearance = clearance(self, pr).await;
        let world = self.github.world();
        let head = &world.pulls[&pr]["head"]["sha"];
        let is_required =
            |check: &&Value| check["head_sha"] == *head && check["name"] == "matrixlens / ci";
        let check = world.checks.iter().rfind(is_required);
        let shown =
            check.and_then(|check| check["conclusion"].as_str().or(check["status"].as_str()));
        format!("{clearance}, {}", shown.unwrap_or("no check"))
    }

    /// Uploads a finished run, later than all before it. Gives its id.
    async fn upload_run(&self, pr: Option<i64>, jobs: Value) -> i64 {
        let mut run = document(pr);
        run["jobs"] = jobs;
        self.upload(run.clone()).await;
        run["id"].as_i64().unwrap()
    }

    /// Runs the client as a job of this GitLab pipeline. A merge request has the head `head-IID`.
    fn in_gitlab(&self, pipeline: &Pipeline, job: &str, args: &[&str]) -> Output {
        let (id, name) = job.split_once(' ').unwrap();
        let sha = format!("head-{}", pipeline.merge_request);
        let variables = [
            ("MATRIXLENS_URL", self.server.url.as_str()),
            ("MATRIXLENS_TOKEN", ADMIN),
            ("GITLAB_CI", "true"),
            ("CI_PROJECT_PATH", REPO),
            ("CI_PIPELINE_ID", pipeline.id),
            ("CI_PIPELINE_SOURCE", pipeline.source),
            ("CI_MERGE_REQUEST_IID", pipeline.merge_request),
            (
                "CI_COMMIT_REF_NAME",
                if pipeline.merge_request.is_empty() {
                    "main"
                } else {
                    "change"
                },
            ),
            ("CI_COMMIT_SHA", &sha),
            ("CI_JOB_ID", id),
            ("CI_JOB_NAME", name),
        ];
        cli(args, &variables, b"")
    }
}

struct Pipeline {
    id: &'static str,
    /// Empty for the default branch.
    merge_request: &'static str,
    source: &'static str,
}

impl Pipeline {
    fn of(id: &'static str, merge_request: &'static str) -> Self {
        let source = if merge_request.is_empty() {
            "push"
        } else {
            "merge_request_event"
        };
        Self {
            id,
            merge_request,
            source,
        }
    }
}

const PASS: &[&str] = &["exec", "--", "true"];
const FAIL: &[&str] = &[
    "exec",
    "--",
    "sh",
    "-c",
    "echo 'a.c:1:1: error: no'; exit 1",
];
const FINISH: &[&str] = &["finish"];

/// A finished run of a new commit, with no jobs.
fn document(pr: Option<i64>) -> Value {
    static LAST: AtomicI64 = AtomicI64::new(1000);
    let id = LAST.fetch_add(1, Ordering::Relaxed);
    json!({
        "id": id, "workflow": "ci", "sha": format!("commit-{id}"), "pr": pr, "finished": true,
        "branch": if pr.is_some() { "change" } else { "main" },
        "created_at": Utc::now() - TimeDelta::days(1) + TimeDelta::seconds(id),
    })
}

fn passed(name: &str) -> Value {
    json!({"name": name, "status": "passed"})
}

fn failed(name: &str, line: &str) -> Value {
    json!({"name": name, "status": "failed", "error": {"line": line}})
}
