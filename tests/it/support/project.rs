//! A repository that gets its runs by upload, and short ways to write their jobs.

use super::{Mode, R, TestApp, scenario};
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicI64, Ordering};

/// A repository whose runs are uploaded one after another, each of a new commit.
pub struct Project {
    pub app: TestApp,
    pub began: DateTime<Utc>,
    pub last_run: AtomicI64,
}

impl Project {
    pub async fn start() -> Self {
        Self::on(Mode::NoGitHub).await
    }

    pub async fn on(mode: Mode) -> Self {
        Self {
            app: TestApp::start(mode).await,
            began: Utc::now() - TimeDelta::days(5),
            last_run: AtomicI64::new(0),
        }
    }

    /// The next run, ten minutes after the last. Run `N` is of the commit `cN`.
    pub fn document(&self, pr: Option<i64>, jobs: &[Value]) -> Value {
        let id = self.last_run.fetch_add(1, Ordering::Relaxed) + 1;
        json!({
            "id": id, "workflow": "ci", "sha": format!("c{id}"), "pr": pr, "finished": true,
            "branch": pr.map_or("main".to_owned(), |pr| format!("change-{pr}")),
            "created_at": self.began + TimeDelta::minutes(10 * id), "jobs": jobs,
        })
    }

    pub async fn main(&self, jobs: &[Value]) {
        self.app.upload(self.document(None, jobs)).await;
    }

    pub async fn pull(&self, pr: i64, jobs: &[Value]) {
        self.app.upload(self.document(Some(pr), jobs)).await;
    }

    pub async fn last_report(&self) -> Value {
        self.app.report(self.last_run.load(Ordering::Relaxed)).await
    }

    pub async fn last_verdicts(&self) -> Vec<String> {
        scenario::verdicts(&self.last_report().await)
    }

    pub async fn last_markdown(&self) -> String {
        let run = self.last_run.load(Ordering::Relaxed);
        let path = format!("{R}/runs/{run}/report?format=md");
        self.app.text(&path).await
    }
}

pub fn passed(job: &str) -> Value {
    json!({"name": job, "status": "passed", "duration_s": 60})
}

pub fn with_error(job: &str, line: &str) -> Value {
    json!({"name": job, "status": "failed", "duration_s": 60, "error": {"line": line}})
}

/// A job in which these tests fail, each with a message of its own. It passes if there are none.
pub fn with_tests(job: &str, failed: &[&str]) -> Value {
    let failure = |name: &&str| json!({"name": name, "message": format!("assertion in {name}")});
    let failures: Vec<Value> = failed.iter().map(failure).collect();
    json!({
        "name": job, "status": if failed.is_empty() { "passed" } else { "failed" }, "duration_s": 60,
        "tests": {"passed": 50, "failed": failed.len(), "failures": failures},
    })
}

/// Sets fields of a job or a run.
pub fn with(mut value: Value, fields: Value) -> Value {
    let fields = fields.as_object().unwrap().clone();
    value.as_object_mut().unwrap().extend(fields);
    value
}
