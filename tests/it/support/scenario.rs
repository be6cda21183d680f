//! Pull requests and workflow runs on the fake, and the events that GitHub would send for them.

use super::{
    TestApp,
    fake_github::{FakeGitHub, REPO_ID},
};
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    sync::atomic::{AtomicI64, Ordering},
};

const FORK_ID: i64 = 999;
const LAST_LINE: &str = "##[error]Process completed with exit code 1.\n";

fn next_id() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(10_000_000_000);
    LAST.fetch_add(1, Ordering::Relaxed)
}

pub fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Each failed job as "name: verdict, kind of evidence", in order of name.
pub fn verdicts(report: &Value) -> Vec<String> {
    let line = |failure: &Value| {
        let words = [
            &failure["job"],
            &failure["verdict"],
            &failure["evidence"]["kind"],
        ];
        let [job, verdict, kind] = words.map(|word| word.as_str().unwrap());
        format!("{job}: {verdict}, {kind}")
    };
    let mut lines: Vec<String> = report["failures"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect();
    lines.sort();
    lines
}

impl FakeGitHub {
    /// Opens the pull request, or pushes to it.
    pub fn push(&self, number: i64, sha: &str) -> Value {
        let repo = self.world().repo["id"].clone();
        let head = json!({
            "ref": format!("change-{number}"), "sha": sha, "label": format!("acme:change-{number}"),
            "repo": {"id": repo},
        });
        self.open(number, head)
    }

    pub fn push_from_fork(&self, number: i64, sha: &str) -> Value {
        self.open(
            number,
            json!({"ref": "main", "sha": sha, "label": "outsider:main", "repo": {"id": FORK_ID}}),
        )
    }

    fn open(&self, number: i64, head: Value) -> Value {
        let pull = json!({
            "number": number, "head": head,
            "base": {"ref": "main", "sha": "base", "repo": {"id": self.world().repo["id"]}},
        });
        self.world().pulls.insert(number, pull.clone());
        pull
    }
}

#[derive(Clone)]
pub struct Run {
    pub id: i64,
    pub fields: Value,
    pub jobs: Vec<Value>,
    /// The workflow's own name, which the run's fields need not hold.
    pub workflow: String,
    /// By job. A failed job without one has a log that tells nothing.
    pub logs: HashMap<i64, String>,
}

impl Run {
    pub fn on_branch(workflow: &str, branch: &str, sha: &str) -> Self {
        let id = next_id();
        let fields = json!({
            "id": id, "run_attempt": 1, "name": workflow, "event": "push", "head_sha": sha,
            "head_branch": branch,
            "status": "in_progress", "conclusion": null, "created_at": stamp(Utc::now()),
            "pull_requests": [],
            "head_repository": {"id": REPO_ID, "owner": {"login": "acme"}},
        });
        let run = Self {
            id,
            fields,
            jobs: Vec::new(),
            workflow: workflow.to_owned(),
            logs: HashMap::new(),
        };
        run.in_file(&format!("{workflow}.yml"))
    }

    pub fn in_file(self, file: &str) -> Self {
        let id = matrixlens_core::model::text::fingerprint([file]) as u32;
        self.with("workflow_id", id)
            .with("path", format!(".github/workflows/{file}"))
    }

    /// A failed job, with these lines in its log.
    pub fn failing(mut self, name: &str, lines: &str) -> Self {
        self = self.job(name, "failure");
        self.logs.insert(
            self.job_id(self.jobs.len() - 1),
            format!("{lines}\n{LAST_LINE}"),
        );
        self
    }

    /// Sets a field of the job that was added last.
    pub fn job_with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.jobs.last_mut().unwrap()[field] = value.into();
        self
    }

    pub fn failed_in(self, step: &str) -> Self {
        self.job_with(
            "steps",
            json!([{"name": step, "number": 1, "status": "completed", "conclusion": "failure"}]),
        )
    }

    /// Makes the last job one of five seconds that was queued when the others had ended.
    pub fn after_the_others(self) -> Self {
        let end: DateTime<Utc> = self.jobs[0]["completed_at"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        let at = |seconds| stamp(end + TimeDelta::seconds(seconds));
        self.job_with("created_at", at(1))
            .job_with("started_at", at(3))
            .job_with("completed_at", at(8))
    }

    pub fn of(workflow: &str, pull: &Value) -> Self {
        let head = &pull["head"];
        let run = Self::on_branch(
            workflow,
            head["ref"].as_str().unwrap(),
            head["sha"].as_str().unwrap(),
        )
        .with("event", "pull_request");
        if head["repo"]["id"] == FORK_ID {
            return run.with(
                "head_repository",
                json!({"id": FORK_ID, "owner": {"login": "outsider"}}),
            );
        }
        let mut listed = pull.clone();
        listed["head"].as_object_mut().unwrap().remove("label");
        let home = json!({"id": head["repo"]["id"], "owner": {"login": "acme"}});
        run.with("pull_requests", json!([listed]))
            .with("head_repository", home)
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
        let [queued, started, completed] =
            [0, 5, 65].map(|seconds| stamp(queued + TimeDelta::seconds(seconds)));
        self.jobs.push(json!({
            "id": id, "run_id": self.id, "run_attempt": self.fields["run_attempt"], "name": name,
            "workflow_name": self.fields["name"],
            "head_sha": self.fields["head_sha"], "head_branch": self.fields["head_branch"],
            "html_url": format!("https://github.example/acme/widgets/actions/runs/{}/job/{id}", self.id),
            "status": if is_running { outcome } else { "completed" },
            "conclusion": (!is_running).then_some(outcome),
            "created_at": queued, "started_at": started,
            "completed_at": (!is_running).then_some(&completed),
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
        self.with("status", "completed")
            .with("conclusion", if failed { "failure" } else { "success" })
    }

    /// "Re-run failed jobs": the others are listed again, with new ids and their old times.
    pub fn rerun_failed(&self, outcome: &str) -> Self {
        let attempt = self.fields["run_attempt"].as_i64().unwrap() + 1;
        let mut rerun = Self {
            jobs: Vec::new(),
            ..self.clone()
        }
        .with("run_attempt", attempt);
        for old in &self.jobs {
            let failed = old["conclusion"] == "failure";
            rerun = rerun.job(
                old["name"].as_str().unwrap(),
                if failed { outcome } else { "success" },
            );
            if !failed {
                for time in ["started_at", "completed_at"] {
                    rerun.jobs.last_mut().unwrap()[time] = old[time].clone();
                }
            }
        }
        for (old, new) in self.jobs.iter().zip(&rerun.jobs) {
            let log = self.logs.get(&old["id"].as_i64().unwrap());
            rerun
                .logs
                .extend(log.map(|log| (new["id"].as_i64().unwrap(), log.clone())));
        }
        rerun.finished()
    }

    pub fn store(&self, github: &FakeGitHub) {
        let mut world = github.world();
        world.runs.insert(self.id, self.fields.clone());
        world.workflow_names.insert(
            self.fields["workflow_id"].as_i64().unwrap(),
            self.workflow.clone(),
        );
        for job in self
            .jobs
            .iter()
            .filter(|job| job["conclusion"] == "failure")
        {
            let id = job["id"].as_i64().unwrap();
            let log = self.logs.get(&id).map_or(LAST_LINE, String::as_str);
            world.logs.entry(id).or_insert(log.to_owned());
        }
        world.jobs.extend(
            self.jobs
                .iter()
                .map(|job| (job["id"].as_i64().unwrap(), job.clone())),
        );
    }

    /// Each job's three events, then the run's.
    pub fn events(&self) -> Vec<(&'static str, Value)> {
        let mut events = Vec::new();
        for job in &self.jobs {
            for status in ["queued", "in_progress"] {
                let mut early = job.clone();
                (
                    early["status"],
                    early["conclusion"],
                    early["completed_at"],
                    early["steps"],
                ) = (json!(status), Value::Null, Value::Null, json!([]));
                if status == "queued" {
                    (
                        early["started_at"],
                        early["runner_name"],
                        early["runner_id"],
                    ) = (job["created_at"].clone(), Value::Null, Value::Null);
                }
                events.push((
                    "workflow_job",
                    json!({"action": status, "workflow_job": early}),
                ));
            }
            events.push((
                "workflow_job",
                json!({"action": job["status"], "workflow_job": job}),
            ));
        }
        events.push((
            "workflow_run",
            json!({
                "action": self.fields["status"], "workflow_run": self.fields,
                "workflow": {"name": self.workflow},
            }),
        ));
        events
    }

    pub async fn send(self, app: &TestApp) -> Self {
        self.store(&app.github);
        for (event, payload) in self.events() {
            app.deliver(event, payload).await;
        }
        self
    }

    /// Without the events of a job that is queued or starts.
    pub async fn send_only_results(&self, app: &TestApp) {
        self.store(&app.github);
        for job in &self.jobs {
            app.deliver(
                "workflow_job",
                json!({"action": job["status"], "workflow_job": job}),
            )
            .await;
        }
        app.deliver("workflow_run", self.events().pop().unwrap().1)
            .await;
    }

    /// In any of the fake's repositories, and with only the run's own event.
    pub async fn announce(&self, app: &TestApp, repo: &FakeGitHub) {
        self.store(repo);
        let (event, payload) = self.events().pop().unwrap();
        app.deliver(event, repo.envelope(payload)).await;
    }

    /// Ends it, plays it, and gives its report.
    pub async fn report(self, app: &TestApp) -> Value {
        app.report(self.finished().play(app).await.id).await
    }

    /// The same, giving only the verdicts.
    pub async fn verdicts(self, app: &TestApp) -> Vec<String> {
        verdicts(&self.report(app).await)
    }

    /// Sends it, and waits for all that follows.
    pub async fn play(self, app: &TestApp) -> Self {
        let run = self.send(app).await;
        app.settle().await;
        run
    }
}
