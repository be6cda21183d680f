//! Plays the stories in `tests/reported` at the fake GitHub. Each says what it wants at its end.

use crate::merging::clearance;
use crate::support::{Mode, TestApp, has, scenario::Run, scenario::stamp};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

fn read(name: &str) -> String {
    let path = format!("{}/tests/reported/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

struct Player {
    app: TestApp,
    /// The head of the default branch is `main-COMMITS`.
    commits: usize,
    pulls: Vec<Value>,
    last_run: Option<Run>,
}

impl Player {
    fn head(&self) -> String {
        format!("{:a>40}", self.commits)
    }

    async fn step(&mut self, position: usize, step: &Value) {
        let pull = step["pull"].as_u64().map(|number| number as usize);
        let run = match (step["do"].as_str().unwrap(), pull) {
            ("commit", _) => return self.commits += 1,
            ("open", _) => {
                let number = self.pulls.len() as i64 + 1;
                let pull = self.app.github.push(number, &format!("head-{number}"));
                return self.pulls.push(pull);
            }
            ("default", _) => {
                self.app.github.world().repo["default_branch"] = step["name"].clone();
                return;
            }
            ("run", Some(number)) => Run::of("ci", &self.pulls[number - 1]),
            ("run", None) => {
                let workflow = step["name"].as_str().unwrap_or("ci");
                let branch = step["branch"].as_str().unwrap_or("main");
                Run::on_branch(workflow, branch, &self.head())
                    .with("event", step["event"].as_str().unwrap_or("push"))
            }
            ("queue", Some(number)) => {
                let entry = |number: &dyn std::fmt::Display| format!("{number:b>40}");
                let base = step["behind"].as_u64().map(|ahead| entry(&ahead));
                let base = base.unwrap_or(self.head());
                let branch = format!("gh-readonly-queue/main/pr-{number}-{base}");
                Run::on_branch("ci", &branch, &entry(&number)).with("event", "merge_group")
            }
            other => panic!("no such step: {other:?}"),
        };
        let began = Utc::now() - TimeDelta::minutes(60 - position as i64);
        let run = run.with("created_at", stamp(began));
        let jobs = step["jobs"].as_object().unwrap().iter();
        let run = jobs.fold(run, |run, (name, job)| self.with_job(run, name, job));
        let run = run.finished();
        run.send_only_results(&self.app).await;
        self.app.hurry().await;
        self.last_run = Some(run);
    }

    /// A trailing `#1` only tells equal names apart in the story.
    fn with_job(&self, run: Run, name: &str, job: &Value) -> Run {
        let name = name.split('#').next().unwrap();
        if job == "passed" {
            return run.job(name, "success");
        }
        let log = job["log_file"].as_str().map(read);
        let run = run.failing(name, log.as_deref().or(job["log"].as_str()).unwrap());
        if job["never_started"] != true {
            return run;
        }
        let note = job["note"].as_str().unwrap().to_owned().leak();
        let id = run.job_id(run.jobs.len() - 1);
        self.app.github.world().notes.insert(id, note);
        let mut run = run.job_with("steps", json!([]));
        run.logs.insert(id, String::new());
        run.job_with("runner_id", 0).job_with("runner_name", "")
    }
}

async fn play(name: &str) -> TestApp {
    let story: Value = serde_json::from_str(&read(&format!("{name}.story.json"))).unwrap();
    let app = TestApp::start(Mode::App).await;
    app.github.world().config = story["config"].as_str().map(str::to_owned);
    let mut player = Player {
        app,
        commits: 0,
        pulls: Vec::new(),
        last_run: None,
    };
    for (position, step) in story["steps"].as_array().unwrap().iter().enumerate() {
        player.step(position, step).await;
    }
    let (app, want) = (player.app, &story["want"]);
    if let Some(allowed) = want["verdicts"].as_array() {
        let report = app.report(player.last_run.unwrap().id).await;
        let failures = report["failures"].as_array().unwrap();
        let is_allowed = |failure: &Value| allowed.contains(&failure["verdict"]);
        assert!(
            !failures.is_empty() && failures.iter().all(is_allowed),
            "{name}: {failures:#?}"
        );
    }
    if let Some(issues) = want["issues"].as_u64() {
        assert_eq!(app.github.world().issues.len() as u64, issues, "{name}");
    }
    if let Some(word) = want["badge"].as_str() {
        has(&app.text("/r/acme/widgets/badge.svg").await, &[word]);
    }
    app
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broken_test_is_known_in_any_shard() {
    play("shard-moved").await;
    play("shard-count").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_of_two_jobs_with_one_name_is_not_blamed_for_what_main_has() {
    play("truncated-twins").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_queue_entry_is_not_blamed_for_the_entry_ahead_and_does_not_merge_either() {
    let app = play("queue-behind").await;
    assert_eq!(clearance(&app, 1).await, "blocked");
    assert_eq!(clearance(&app, 2).await, "blocked");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_no_runner_took_blames_nobody_and_clears_nothing() {
    let app = play("never-started-billing").await;
    assert_eq!(clearance(&app, 1).await, "incomplete");
    play("never-started-main").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn history_follows_a_renamed_default_branch() {
    play("renamed-default").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn dependabot_s_own_run_does_not_break_main() {
    play("not-ci-dependabot").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_ctest_retried_is_no_failure_of_the_change() {
    play("retry-ctest-verdict").await;
}
