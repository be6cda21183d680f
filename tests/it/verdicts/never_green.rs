//! A later run replaces only the jobs that it really ran, and what we don't know is never green.

use crate::support::{
    Mode, R, Setup, TestApp, has,
    scenario::{Run, stamp},
    until,
};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

/// The mark that the comment begins with, which the pull request's page must agree with.
async fn mark(app: &TestApp, pr: i64) -> char {
    let comment = app.github.only_comment(pr);
    let mark = comment
        .chars()
        .find(|mark| "🟩🟨🟥⏳⬜".contains(*mark))
        .unwrap();
    let page = app.text(&format!("/r/acme/widgets/pulls/{pr}")).await;
    let heading = page
        .lines()
        .find(|line| line.contains("id=\"verdict\""))
        .unwrap();
    let is_red = heading.contains("verdict failed") || heading.contains("verdict mixed");
    assert_eq!(is_red, "🟨🟥".contains(mark), "{heading}");
    mark
}

async fn badge(app: &TestApp) -> String {
    app.text("/r/acme/widgets/badge.svg").await
}

fn checks(app: &TestApp) -> Vec<String> {
    let line = |check: &Value| {
        format!(
            "{} {}",
            check["name"].as_str().unwrap(),
            check["conclusion"].as_str().unwrap()
        )
    };
    app.github.world().checks.iter().map(line).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn two_workflows_with_one_name_are_two_and_a_second_run_of_one_is_not() {
    let app = TestApp::start(Mode::App).await;
    let pull = app.github.push(7, "aaa");
    let run = |file, outcome| {
        Run::of("CI", &pull)
            .in_file(file)
            .job("build", outcome)
            .finished()
    };
    run("a.yml", "failure").play(&app).await;
    run("b.yml", "success").play(&app).await;
    assert_eq!(mark(&app, 7).await, '🟨');
    has(&app.github.only_comment(7), &["`CI`", "`CI (b.yml)`"]);
    assert_eq!(
        checks(&app),
        ["matrixlens / CI neutral", "matrixlens / CI (b.yml) success"]
    );
    let named_so = app.get(&format!("{R}/runs?workflow=CI")).await;
    assert_eq!(named_so["items"].as_array().unwrap().len(), 2);

    run("a.yml", "success").play(&app).await;
    assert_eq!(mark(&app, 7).await, '🟩');
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workflow_keeps_its_history_through_run_names_and_a_new_name() {
    let app = TestApp::start(Mode::Token).await;
    let job = json!({"name": "a", "status": "passed"});
    let an_hour_ago = Utc::now() - TimeDelta::hours(1);
    app.upload(json!({"id": 1, "workflow": "CI", "branch": "main", "created_at": an_hour_ago, "jobs": [job]})).await;

    // Its own event is lost, so only the REST API can tell the workflow's name.
    let titled = Run::of("CI", &app.github.push(7, "aaa"))
        .with("name", "Test by ann")
        .job("a", "failure")
        .finished();
    titled.store(&app.github);
    app.deliver("workflow_job", json!({"workflow_job": titled.jobs[0]}))
        .await;
    app.settle().await;
    let renamed = Run::of("Build", &app.github.push(8, "bbb"))
        .in_file("CI.yml")
        .job("a", "failure");
    for (report, name) in [
        (app.report(titled.id).await, "CI"),
        (renamed.report(&app).await, "Build"),
    ] {
        assert_eq!(
            [
                &report["run"]["workflow"],
                &report["failures"][0]["verdict"]
            ],
            [name, "new"]
        );
    }
    let other = Run::of("Docs", &app.github.push(9, "ccc")).job("a", "failure");
    assert_eq!(other.verdicts(&app).await, ["a: unknown, none"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_a_label_starts_hides_no_failure_and_a_real_second_run_clears_it() {
    let app = TestApp::start(Mode::App).await;
    let pull = app.github.push(7, "aaa");
    let run = |build, outcome, lint| {
        Run::of("ci", &pull)
            .job(build, outcome)
            .job("lint", lint)
            .finished()
    };
    run("build (gcc)", "failure", "success").play(&app).await;
    for lint in ["skipped", "success"] {
        run("build", "skipped", lint).play(&app).await;
        assert!("🟨🟥".contains(mark(&app, 7).await));
        has(&app.github.only_comment(7), &["`build (gcc)`"]);
        assert_eq!(checks(&app).last().unwrap(), "matrixlens / ci neutral");
    }
    run("build (gcc)", "success", "success").play(&app).await;
    assert_eq!(mark(&app, 7).await, '🟩');
    has(&app.github.only_comment(7), &["all 2 jobs passed"]);
    assert_eq!(checks(&app).last().unwrap(), "matrixlens / ci success");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_fails_though_no_job_does_is_red() {
    let app = TestApp::start(Mode::App).await;
    let pull = app.github.push(7, "aaa");
    let set_up = |run: Run| run.job("plan", "success").finished();
    set_up(Run::of("ci", &pull))
        .with("conclusion", "failure")
        .play(&app)
        .await;
    assert_eq!(mark(&app, 7).await, '🟨');
    has(&app.github.only_comment(7), &["it failed outside its jobs"]);
    assert_eq!(checks(&app), ["matrixlens / ci neutral"]);
    set_up(Run::of("ci", &pull).job("build", "skipped"))
        .play(&app)
        .await;
    assert!("🟨🟥".contains(mark(&app, 7).await));
    set_up(Run::of("ci", &pull).job("build (gcc)", "success"))
        .play(&app)
        .await;
    assert_eq!(mark(&app, 7).await, '🟩');

    set_up(Run::on_branch("ci", "main", "m1")).play(&app).await;
    has(&badge(&app).await, &["1 passing"]);
    Run::on_branch("ci", "main", "m2")
        .finished()
        .with("conclusion", "startup_failure")
        .play(&app)
        .await;
    has(&badge(&app).await, &["failing"]);
    let failed = app.get(&format!("{R}/runs?branch=main")).await;
    assert_eq!(failed["items"][0]["totals"]["failed_runs"], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_of_jobs_that_is_short_is_asked_for_again() {
    let app = TestApp::start(Mode::Token).await;
    app.github.world().short_job_lists = 1;
    let run = Run::of("ci", &app.github.push(7, "aaa"))
        .job("a", "success")
        .job("b", "failure")
        .finished();
    run.store(&app.github);
    app.deliver("workflow_run", run.events().pop().unwrap().1)
        .await;
    app.settle().await;
    has(&app.github.only_comment(7), &["1 of 2 jobs failed"]);
    assert_eq!(app.github.requests("/attempts/1/jobs"), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_of_very_many_workflows_still_counts() {
    let app = TestApp::start(Mode::Token).await;
    let pull = app.github.push(7, "aaa");
    Run::of("first", &pull)
        .job("a", "failure")
        .finished()
        .play(&app)
        .await;
    for number in 0..205 {
        let jobs = [json!({"name": "a", "status": "passed"})];
        app.upload(json!({"id": number, "workflow": number, "pr": 7, "sha": "aaa", "finished": true, "jobs": jobs})).await;
    }
    app.settle().await;
    has(
        &app.github.only_comment(7),
        &["🟨", "1 of 206 jobs failed", "`first`"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn main_is_red_until_the_job_that_failed_passes() {
    let app = TestApp::start(Mode::Token).await;
    let on_main = |workflow, sha| Run::on_branch(workflow, "main", sha);
    on_main("ci", "m1")
        .job("build (gcc)", "failure")
        .job("paths", "success")
        .finished()
        .play(&app)
        .await;
    on_main("docs", "m2")
        .job("docs", "success")
        .finished()
        .send(&app)
        .await;
    for _ in 0..4 {
        on_main("ci", "m2")
            .job("build", "skipped")
            .job("paths", "success")
            .finished()
            .send(&app)
            .await;
    }
    for _ in 0..55 {
        on_main("stale", "m2")
            .with("event", "schedule")
            .job("close", "success")
            .finished()
            .send(&app)
            .await;
    }
    app.settle().await;
    has(&badge(&app).await, &["1 of 4 failing"]);
    has(
        &crate::support::pages::page_words(&app, "").await,
        &["1 of 4 jobs failed at m1"],
    );
    has(
        &app.text("/r/acme/widgets/badge.svg?workflow=docs").await,
        &["1 passing"],
    );

    on_main("ci", "m3")
        .job("build (gcc)", "success")
        .job("paths", "success")
        .finished()
        .play(&app)
        .await;
    has(&badge(&app).await, &["4 passing"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_clock_does_not_make_an_older_run_the_latest() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let mut id = 0;
    let mut upload = async |status: &str, minutes_ago: &[i64]| {
        let job = |(name, ago): (usize, &i64)| {
            let started = Utc::now() - TimeDelta::minutes(*ago);
            json!({"name": name, "status": status, "started_at": started, "completed_at": started + TimeDelta::minutes(1)})
        };
        id += 1;
        let jobs: Vec<Value> = minutes_ago.iter().enumerate().map(job).collect();
        app.upload(json!({"id": id, "branch": "main", "finished": true, "jobs": jobs}))
            .await;
        badge(&app).await
    };
    let year = 365 * 24 * 60;
    has(&upload("passed", &[25]).await, &["passing"]);
    has(&upload("failed", &[80, 20, 20]).await, &["failing"]);
    has(&upload("passed", &[15, 15, -year]).await, &["passing"]);
    has(&upload("failed", &[70]).await, &["failing"]);
    has(&upload("passed", &[-year]).await, &["passing"]);
    has(&upload("failed", &[0]).await, &["failing"]);
    // History that is imported late keeps its place.
    has(&upload("passed", &[5000]).await, &["failing"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn retention_spares_an_old_run_that_is_alive() {
    let mut setup = Setup::new(Mode::Token).await;
    setup.set(&[
        ("KEEP_RUNS_DAYS", "14"),
        ("KEEP_DETAILS_DAYS", "7"),
        ("RECONCILE_SECONDS", "1"),
    ]);
    let app = setup.start();
    let old = |sha| {
        Run::on_branch("ci", "main", sha)
            .with("created_at", stamp(Utc::now() - TimeDelta::days(20)))
            .failing("a", "a.c:1:1: error: no")
            .finished()
    };
    let rerun = old("m1").rerun_failed("failure").send(&app).await;
    let job = json!({"name": "a", "status": "failed", "queued_at": "1970-01-01T00:00:00Z", "completed_at": Utc::now()});
    app.upload(json!({"id": "unset", "finished": true, "jobs": [job]}))
        .await;
    let dead = old("m2").send(&app).await;
    let is_stored =
        async |id: i64| app.count(&format!("runs where external_id = '{id}'")).await == 1;
    until("the run's arrival", async || is_stored(dead.id).await).await;
    until("the dead run's end", async || !is_stored(dead.id).await).await;
    assert_eq!(
        app.report(rerun.id).await["failures"][0]["error"]["line"],
        "a.c:1:1: error: no"
    );
    assert_eq!(app.report("unset").await["totals"]["failed"], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_s_check_run_is_no_job_and_a_run_that_awaits_approval_says_so() {
    let app = TestApp::start(Mode::Token).await;
    let pull = app.github.push_from_fork(7, "aaa");
    let run = Run::of("ci", &pull)
        .job("a", "success")
        .job("test report", "in_progress");
    let run = run
        .job_with("labels", json!([]))
        .job_with("steps", json!([]));
    run.job_with("runner_id", Value::Null)
        .job_with("runner_name", Value::Null)
        .finished()
        .send_only_results(&app)
        .await;
    app.settle().await;
    assert_eq!(mark(&app, 7).await, '🟩');

    let waiting = Run::of("gpu", &pull)
        .finished()
        .with("conclusion", "action_required")
        .play(&app)
        .await;
    app.later().await;
    assert_eq!(mark(&app, 7).await, '⏳');
    has(
        &app.github.only_comment(7),
        &["Awaits a maintainer's approval: [`gpu`]"],
    );
    let report = waiting.job("a", "success").report(&app).await;
    assert_eq!(report["run"].get("awaits_approval"), None);
}
