//! Pull requests and workflow runs on the fake, and the events that GitHub would send for them.

use super::{
    TestApp,
    fake_github::{FakeGitHub, REPO_ID},
};
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicI64, Ordering};

const FORK_ID: i64 = 999;

fn next_id() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(10_000_000_000);
    LAST.fetch_add(1, Ordering::Relaxed)
}

pub fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

impl FakeGitHub {
    /// Opens the pull request, or pushes to it.
    pub fn push(&self, number: i64, sha: &str) -> Value {
        self.open(number, json!({"ref": format!("change-{number}"), "sha": sha, "label": format!("acme:change-{number}"), "repo": {"id": REPO_ID}}))
    }

    pub fn push_from_fork(&self, number: i64, sha: &str) -> Value {
        self.open(number, json!({"ref": "main", "sha": sha, "label": "outsider:main", "repo": {"id": FORK_ID}}))
    }

    fn open(&self, number: i64, head: Value) -> Value {
        let pull =
            json!({"number": number, "head": head, "base": {"ref": "main", "sha": "base", "repo": {"id": REPO_ID}}});
        self.world().pulls.insert(number, pull.clone());
        pull
    }
}

#[derive(Clone)]
pub struct Run {
    pub id: i64,
    pub fields: Value,
    pub jobs: Vec<Value>,
}

impl Run {
    pub fn on_branch(workflow: &str, branch: &str, sha: &str) -> Self {
        let id = next_id();
        let fields = json!({
            "id": id, "run_attempt": 1, "name": workflow, "event": "push", "head_sha": sha, "head_branch": branch,
            "status": "in_progress", "conclusion": null, "created_at": stamp(Utc::now()), "pull_requests": [],
            "head_repository": {"id": REPO_ID, "owner": {"login": "acme"}},
        });
        Self { id, fields, jobs: Vec::new() }
    }

    pub fn of(workflow: &str, pull: &Value) -> Self {
        let head = &pull["head"];
        let run = Self::on_branch(workflow, head["ref"].as_str().unwrap(), head["sha"].as_str().unwrap())
            .with("event", "pull_request");
        if head["repo"]["id"] == FORK_ID {
            return run.with("head_repository", json!({"id": FORK_ID, "owner": {"login": "outsider"}}));
        }
        let mut listed = pull.clone();
        listed["head"].as_object_mut().unwrap().remove("label");
        run.with("pull_requests", json!([listed]))
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields[field] = value.into();
        self
    }

    /// A job of one minute. `outcome` is a conclusion, or `in_progress`.
    pub fn job(mut self, name: &str, outcome: &str) -> Self {
        let (id, is_running) = (next_id(), outcome == "in_progress");
        let queued = "2026-01-05T10:00:00Z".parse::<DateTime<Utc>>().unwrap()
            + TimeDelta::days(self.fields["run_attempt"].as_i64().unwrap());
        let [queued, started, completed] = [0, 5, 65].map(|seconds| stamp(queued + TimeDelta::seconds(seconds)));
        self.jobs.push(json!({
            "id": id, "run_id": self.id, "run_attempt": self.fields["run_attempt"], "name": name, "workflow_name": self.fields["name"],
            "head_sha": self.fields["head_sha"], "head_branch": self.fields["head_branch"],
            "html_url": format!("https://github.example/acme/widgets/actions/runs/{}/job/{id}", self.id),
            "status": if is_running { outcome } else { "completed" }, "conclusion": (!is_running).then_some(outcome),
            "created_at": queued, "started_at": started, "completed_at": (!is_running).then_some(&completed),
            "labels": ["linux", "big"], "runner_id": 1, "runner_name": format!("machine-{id}"),
            "steps": [{"name": "Build", "number": 1, "status": "completed", "conclusion": "success", "started_at": started, "completed_at": completed}],
        }));
        self
    }

    pub fn job_id(&self, place: usize) -> i64 {
        self.jobs[place]["id"].as_i64().unwrap()
    }

    pub fn finished(self) -> Self {
        let failed = self.jobs.iter().any(|job| job["conclusion"] == "failure");
        self.with("status", "completed").with("conclusion", if failed { "failure" } else { "success" })
    }

    /// "Re-run failed jobs": the others are listed again, with new ids and their old times.
    pub fn rerun_failed(&self, outcome: &str) -> Self {
        let attempt = self.fields["run_attempt"].as_i64().unwrap() + 1;
        let mut rerun = Self { jobs: Vec::new(), ..self.clone() }.with("run_attempt", attempt);
        for old in &self.jobs {
            let failed = old["conclusion"] == "failure";
            rerun = rerun.job(old["name"].as_str().unwrap(), if failed { outcome } else { "success" });
            for time in ["started_at", "completed_at"].into_iter().filter(|_| !failed) {
                rerun.jobs.last_mut().unwrap()[time] = old[time].clone();
            }
        }
        rerun.finished()
    }

    pub fn store(&self, github: &FakeGitHub) {
        let mut world = github.world();
        world.runs.insert(self.id, self.fields.clone());
        world.jobs.extend(self.jobs.iter().map(|job| (job["id"].as_i64().unwrap(), job.clone())));
    }

    /// Each job's three events, then the run's.
    pub fn events(&self) -> Vec<(&'static str, Value)> {
        let mut events = Vec::new();
        for job in &self.jobs {
            for status in ["queued", "in_progress"] {
                let mut early = job.clone();
                (early["status"], early["conclusion"], early["completed_at"], early["steps"]) =
                    (json!(status), Value::Null, Value::Null, json!([]));
                if status == "queued" {
                    (early["started_at"], early["runner_name"], early["runner_id"]) =
                        (job["created_at"].clone(), Value::Null, Value::Null);
                }
                events.push(("workflow_job", json!({"action": status, "workflow_job": early})));
            }
            events.push(("workflow_job", json!({"action": job["status"], "workflow_job": job})));
        }
        events.push(("workflow_run", json!({"action": self.fields["status"], "workflow_run": self.fields})));
        events
    }

    pub async fn send(self, app: &TestApp) -> Self {
        self.store(&app.github);
        for (event, payload) in self.events() {
            app.deliver(event, payload).await;
        }
        self
    }

    /// Sends it, and waits for all that follows.
    pub async fn play(self, app: &TestApp) -> Self {
        let run = self.send(app).await;
        app.settle().await;
        run
    }
}
