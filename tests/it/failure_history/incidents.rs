//! Incidents follow a failure, and not a job's colour.

use super::{Project, passed, with, with_error, with_tests};
use crate::support::{Mode, REPO, TestApp, has, scenario::Run, scenario::stamp};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

const ERROR: &str = "a.h:1:1: error: no lanes";

impl Project {
    /// Each incident as "state last_good first_bad", oldest first.
    async fn incidents(&self) -> Vec<String> {
        self.app.hurry().await;
        let line = |one: &Value| {
            format!("{} {} {}", one["state"], one["last_good"], one["first_bad"]).replace('"', "")
        };
        let mut all = self.app.items("incidents").await;
        all.sort_by_key(|one| one["id"].as_i64());
        all.iter().map(line).collect()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_test_of_a_job_that_stays_red_has_its_own() {
    let project = Project::start().await;
    for failed in [&["A"][..], &["A", "B"], &["B"]] {
        project.main(&[with_tests("unit", failed)]).await;
    }
    assert_eq!(project.incidents().await, ["closed null c1", "open c1 c2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_build_that_stops_at_an_earlier_error_closes_nothing() {
    let project = Project::start().await;
    project.main(&[passed("build")]).await;
    project.main(&[with_error("build", ERROR)]).await;
    project
        .main(&[with_error("build", "first.h:1:1: error: no such file")])
        .await;
    assert_eq!(project.incidents().await[0], "open c1 c2");
    project.main(&[passed("build")]).await;
    assert_eq!(project.incidents().await[0], "closed c1 c2");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_breaks_many_targets_is_one_incident() {
    let project = Project::start().await;
    let names: Vec<String> = (0..100).map(|number| format!("build {number}")).collect();
    project
        .main(&names.iter().map(|name| passed(name)).collect::<Vec<_>>())
        .await;
    let broken = |(number, name): (usize, &String)| {
        with_error(
            name,
            &format!("target_{number}.cpp:1:1: error: no lanes_{number}"),
        )
    };
    project
        .main(&names.iter().enumerate().map(broken).collect::<Vec<_>>())
        .await;
    assert_eq!(project.incidents().await, ["open c1 c2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_run_of_an_old_commit_closes_nothing() {
    let project = Project::start().await;
    project.main(&[passed("build")]).await;
    project.main(&[with_error("build", ERROR)]).await;
    let again = with(
        project.document(None, &[passed("build")]),
        json!({"sha": "c1"}),
    );
    project.app.upload(again).await;
    assert_eq!(project.incidents().await, ["open c1 c2"]);
    has(
        &project.app.text("/r/acme/widgets/badge.svg").await,
        &["fail"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn red_since_is_right_after_hundreds_of_red_runs() {
    let project = Project::start().await;
    project.main(&[passed("build")]).await;
    for _ in 0..210 {
        project.main(&[with_error("build", ERROR)]).await;
    }
    project.app.hurry().await;
    let csv = project.app.text("/r/acme/widgets?csv=red").await;
    let row: Vec<&str> = csv.lines().nth(1).unwrap().split(',').collect();
    assert_eq!([row[2], row[4]], ["c2", "c1"], "{csv}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_machine_that_always_fails_one_job_is_the_suspect() {
    let project = Project::start().await;
    for run in 0..40 {
        let on = |job, machine: &str| with(job, json!({"runner_name": machine, "runner": "gpu"}));
        let model = match run % 5 {
            4 => on(
                with_error("model", "model.py:9: error: no such device"),
                "shark",
            ),
            other => on(passed("model"), &format!("whale-{other}")),
        };
        project.main(&[model, on(passed("lint"), "shark")]).await;
    }
    assert_eq!(
        project.last_verdicts().await,
        ["model: infrastructure, machine"]
    );
    assert_eq!(project.incidents().await, [""; 0]);
    let machines = project.app.items("machines").await;
    let suspects = machines.iter().filter(|one| one["suspect"] == true);
    assert_eq!(
        suspects.map(|one| &one["name"]).collect::<Vec<_>>(),
        ["shark"]
    );
    assert!(project.app.items("flaky").await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_alert_counts_the_incidents_that_it_has_no_room_for() {
    let project = Project::start().await;
    // Each commit breaks one more job.
    for commit in 0..=7 {
        let job = |(job, name): (usize, &str)| {
            if job < commit {
                with_error(name, &format!("{name}.h:1:1: error: no {name}"))
            } else {
                passed(name)
            }
        };
        let names = ["a", "b", "c", "d", "e", "f", "g"].into_iter();
        project
            .main(&names.enumerate().map(job).collect::<Vec<_>>())
            .await;
    }
    let app = &project.app;
    app.hurry().await;
    app.admin(&["repo", "set", REPO, "--alert-url", &app.github.chat_url()]);
    app.hurry().await;
    assert_eq!(app.github.world().alerts.len(), 1);
    has(
        &app.github.world().alerts[0],
        &["7 incidents", "And 2 more"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_few_issues_are_opened_in_an_hour() {
    let app = TestApp::start(Mode::App).await;
    app.github.world().config = Some("[alerts]\nissues = true".into());
    // Each commit breaks one more job.
    for commit in 0..=7 {
        let began = Utc::now() - TimeDelta::minutes(30 - commit);
        let mut run = Run::on_branch("ci", "main", &format!("c{commit}"));
        for (job, name) in (0..).zip(["a", "b", "c", "d", "e", "f", "g"]) {
            run = if job < commit {
                run.failing(name, &format!("{name}.h:1:1: error: no {name}"))
            } else {
                run.job(name, "success")
            };
        }
        let run = run.with("created_at", stamp(began)).finished();
        run.announce(&app, &app.github).await;
        app.hurry().await;
    }
    assert_eq!(app.items("incidents").await.len(), 7);
    assert_eq!(app.github.world().issues.len(), 5);
}
