//! Probes on the fake GitHub. The story that both forges share is in `forge/stories.rs`.

mod bases;
mod bisecting;
mod bounds;
mod simulation;

use crate::support::{Mode, TestApp, scenario::Run};
use serde_json::{Value, json};

const ERROR: &str = "src/lane.c:3:1: error: 'lane' undeclared";
const OTHER_ERROR: &str = "src/size.c:9:1: error: 'size' undeclared";
const PROBES_ON: &str = "alerts.issues = true\nprobes.workflow = 'probe.yml'\n";

/// `main` has the commits `c0` to `c8`. Commit `cN` came with pull request N.
async fn project(config: &str) -> TestApp {
    let app = TestApp::start(Mode::App).await;
    app.github.world().config = Some(config.to_owned());
    app.github.world().dispatchable = vec!["probe.yml"];
    for number in 0..=8 {
        let title = format!("Change {number} (#{number})");
        app.github
            .commit(&format!("c{number}"), &title, "ada", "docs/notes.md");
        app.github.push(number, &format!("head-{number}"));
    }
    app
}

/// A run of two jobs, of which `build (clang)` is the cheaper.
async fn nightly(app: &TestApp, sha: &str, error: Option<&str>) {
    let mut run = Run::on_branch("Nightly", "main", sha);
    for (name, end) in [
        ("build (gcc)", "2026-01-06T11:00:00Z"),
        ("build (clang)", "2026-01-06T10:10:00Z"),
    ] {
        run = match error {
            Some(error) => run.failing(name, error),
            None => run.job(name, "success"),
        };
        run = run.job_with("completed_at", end);
    }
    run.finished().send(app).await;
    app.hurry().await;
}

/// A project whose nightly has passed at `c0` and failed at `c8`.
async fn broken_project(config: &str) -> TestApp {
    let app = project(config).await;
    nightly(&app, "c0", None).await;
    nightly(&app, "c8", Some(ERROR)).await;
    app
}

fn passing(run: Run) -> Run {
    run.job("probe", "success").finished()
}

fn failing(run: Run, error: &str) -> Run {
    run.failing("probe", error).finished()
}

/// The end of a probe's run, if `cause` is the number of the first broken commit.
fn broken_from(cause: usize) -> impl Fn(Run, usize) -> Run + Copy {
    move |run, commit| {
        if commit >= cause {
            failing(run, ERROR)
        } else {
            passing(run)
        }
    }
}

/// Ends the probes that wait, and lets the server go on. Gives whether there were any.
async fn answer(app: &TestApp, end: impl Fn(Run, usize) -> Run) -> bool {
    let waiting = app.github.waiting_dispatches();
    for (run, inputs) in waiting.clone() {
        let commit = inputs["sha"].as_str().unwrap()[1..].parse().unwrap();
        end(run, commit).send(app).await;
    }
    app.hurry().await;
    !waiting.is_empty()
}

async fn answer_all(app: &TestApp, end: impl Fn(Run, usize) -> Run + Copy) {
    while answer(app, end).await {}
}

/// One input of each dispatch so far.
fn dispatched(app: &TestApp, input: &str) -> Vec<String> {
    let world = app.github.world();
    let inputs = world.dispatches.iter().map(|(_, inputs)| &inputs[input]);
    inputs
        .map(|text| text.as_str().unwrap().to_owned())
        .collect()
}

/// The only incident that is open, or else the latest.
async fn incident(app: &TestApp) -> Value {
    assert_eq!(app.get("/api/v1/status").await["failed_tasks"], json!([]));
    app.items("incidents").await.remove(0)
}

fn results(incident: &Value) -> Vec<&str> {
    let probes = incident["probes"].as_array().unwrap().iter();
    probes
        .map(|probe| probe["result"].as_str().unwrap_or("waiting"))
        .collect()
}

/// Moves the probes' starts into the past, and runs the tasks that wait for a time.
async fn pass_time(app: &TestApp, interval: &str) {
    app.sql(&format!(
        "update probes set {}",
        crate::support::queue::earlier("started_at", interval)
    ))
    .await;
    app.later().await;
    app.hurry().await;
}
