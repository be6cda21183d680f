//! GitHub as it really behaves: forks, re-runs, renames and lost deliveries.

use crate::support::{
    fake_github::REPO_ID,
    scenario::{Run, stamp},
    *,
};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

#[tokio::test(flavor = "multi_thread")]
async fn a_gate_s_push_and_the_merge_queue_find_their_pull_request_and_a_fork_cannot_pose_as_either()
 {
    let app = TestApp::start(Mode::Token).await;
    app.github.push_from_fork(7, "aaa");
    Run::on_branch("ci", "pull-request/7", "aaa")
        .job("a", "success")
        .finished()
        .play(&app)
        .await;
    has(&app.github.only_comment(7), &["1 job passed"]);
    let queue = Run::on_branch(
        "ci",
        &format!("gh-readonly-queue/release/1.x/pr-7-{}", "f".repeat(40)),
        "qqq",
    )
    .with("event", "merge_group");
    queue.job("a", "failure").finished().play(&app).await;
    has(
        &app.github.only_comment(7),
        &["in the merge queue", "1 of 2 jobs failed"],
    );

    let posing = Run::on_branch("ci", "pull-request/7", "zzz")
        .with("head_repository", json!({"id": 1}))
        .job("a", "failure");
    assert_eq!(
        app.report(posing.finished().play(&app).await.id).await["run"]["pr"],
        Value::Null
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fork_s_main_is_no_baseline_and_its_run_may_wait_for_approval() {
    let app = TestApp::start(Mode::Token).await;
    Run::on_branch("ci", "main", "base")
        .job("a", "success")
        .finished()
        .play(&app)
        .await;
    let waiting = Run::of("ci", &app.github.push_from_fork(7, "aaa"))
        .with("status", "completed")
        .with("conclusion", "action_required");
    let waiting = waiting.play(&app).await;
    assert_eq!(app.github.writes(), 0);
    waiting.job("a", "failure").finished().play(&app).await;
    Run::of("ci", &app.github.push(8, "bbb"))
        .job("a", "failure")
        .finished()
        .play(&app)
        .await;
    for pr in [7, 8] {
        has(
            &app.github.only_comment(pr),
            &["It passes on main at [`base`]"],
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_rerun_each_job_counts_once_and_keeps_its_uploads() {
    let app = TestApp::start(Mode::Token).await;
    let mut run = Run::of("ci", &app.github.push(7, "aaa"))
        .job("same...", "success")
        .job("same...", "failure")
        .job("other", "success");
    run.jobs[0]["completed_at"] = json!("2026-01-06T10:00:35Z");
    let run = run.finished().play(&app).await;
    let claim = json!({
        "name": "x", "id": run.job_id(0), "status": "failed", "cache": {"hits": 9, "misses": 1},
    });
    app.upload(json!({"id": run.id, "pr": 99, "sha": "zzz", "jobs": [claim]}))
        .await;
    run.rerun_failed("success").play(&app).await;

    let report = app.report(run.id).await;
    let totals = &report["totals"];
    assert_eq!(
        [
            &totals["jobs"],
            &totals["passed"],
            &totals["cache_hits"],
            &report["run"]["pr"]
        ],
        [3, 3, 9, 7]
    );
    assert_eq!([&totals["total_s"], &report["wall_s"]], [150.0, 120.0]);
    has(
        &app.github.only_comment(7),
        &["all 3 jobs passed", "1 job passed only on a retry"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_that_did_not_run_have_no_duration_and_a_timeout_is_a_failure() {
    let app = TestApp::start(Mode::Token).await;
    let mut run = Run::on_branch("ci", "main", "aaa")
        .job("skip", "skipped")
        .job("stop", "cancelled")
        .job("slow", "cancelled")
        .job("lint report", "failure");
    run.jobs[0]["completed_at"] = json!("2025-12-15T00:00:00Z");
    let stray = &mut run.jobs[3];
    (
        stray["runner_id"],
        stray["runner_name"],
        stray["steps"],
        stray["labels"],
    ) = (Value::Null, Value::Null, json!([]), json!([]));
    stray["completed_at"] = stray["started_at"].clone();
    app.github.world().notes.insert(
        run.job_id(2),
        "The job has exceeded the maximum execution time of 1m0s",
    );
    // Such a check run sends only its completion.
    app.deliver("workflow_job", json!({"workflow_job": run.jobs.pop()}))
        .await;
    let report = app.report(run.finished().play(&app).await.id).await;
    let totals = &report["totals"];
    assert_eq!(
        [
            &totals["jobs"],
            &totals["skipped"],
            &totals["cancelled"],
            &totals["failed"]
        ],
        [3, 1, 1, 1]
    );
    assert_eq!(
        (&totals["total_s"], &report["failures"][0]["job"]),
        (&json!(60.0), &json!("slow"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_form_encoded_event_sent_twice_is_enough_even_if_large_pages_fail() {
    let app = TestApp::start(Mode::Token).await;
    app.github.fail("jobs?per_page=50", usize::MAX, 502, "");
    let run = (0..130)
        .fold(Run::of("ci", &app.github.push(7, "aaa")), |run, n| {
            run.job(&format!("job {n}"), "success")
        })
        .finished();
    run.store(&app.github);
    let payload = app
        .github
        .envelope(run.events().pop().unwrap().1)
        .to_string();
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("payload", &payload)
        .finish();
    for _ in 0..2 {
        assert_eq!(
            app.delivery("workflow_run", "one", form.clone().into_bytes())
                .send()
                .await
                .unwrap()
                .status(),
            202
        );
    }
    app.settle().await;
    assert_eq!(app.count("deliveries").await, 1);
    has(&app.github.only_comment(7), &["all 130 jobs passed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_goes_quiet_or_was_missed_while_we_were_down_is_found() {
    let mut app = TestApp::start(Mode::Token).await;
    let quiet = Run::of("ci", &app.github.push(7, "aaa"))
        .job("a", "success")
        .play(&app)
        .await;
    app.server.kill();
    Run::of("ci", &app.github.push(8, "bbb"))
        .job("a", "failure")
        .finished()
        .store(&app.github);
    let long_ago = stamp(Utc::now() - TimeDelta::hours(2));
    Run::of("ci", &app.github.push(9, "ccc"))
        .with("created_at", long_ago)
        .job("a", "failure")
        .finished()
        .store(&app.github);
    app.setup.set(&[("RECONCILE_SECONDS", "2")]);
    app.restart();
    until("the missed run's comment", async || {
        app.github.comments(8).len() == 1
    })
    .await;
    quiet.finished().store(&app.github);
    until("the quiet run's comment", async || {
        app.github.comments(7).len() == 1
    })
    .await;
    assert_eq!(app.github.comments(9).len(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn backfill_imports_resumes_and_never_comments() {
    let app = TestApp::start(Mode::App).await;
    for days in [1, 2, 3, 30] {
        let run = Run::of("ci", &app.github.push(days, &format!("sha{days}")))
            .with("created_at", stamp(Utc::now() - TimeDelta::days(days)));
        run.job("a", "failure").finished().store(&app.github);
    }
    // More than GitHub lists for one filter. They are unfinished, and so only listed.
    for minutes in 0..1100 {
        Run::on_branch("ci", "x", "y")
            .with(
                "created_at",
                stamp(Utc::now() - TimeDelta::minutes(minutes)),
            )
            .store(&app.github);
    }
    app.github.fail("/attempts/1/jobs", 1, 403, "");
    app.github.world().troubles[0].headers = vec![("retry-after", "9000".into())];
    let variables = [
        ("MATRIXLENS_URL", &*app.server.url),
        ("MATRIXLENS_TOKEN", ADMIN),
    ];
    let mut interrupted = command(BINARY)
        .args(["backfill", REPO, "--days", "7"])
        .envs(variables)
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    until("the rate limit", async || {
        app.github.requests("/attempts/") == 1
    })
    .await;
    interrupted.kill().unwrap();
    interrupted.wait().unwrap();

    has(
        &app.admin(&["backfill", REPO, "--days", "7"]),
        &["Imported 3 runs"],
    );
    has(
        &app.admin(&["backfill", REPO, "--days", "40"]),
        &["Imported 1 run "],
    );
    app.settle().await;
    assert_eq!((app.count("jobs").await, app.github.writes()), (4, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_app_publishes_a_check_run_that_never_blocks_with_errors_from_a_capped_number_of_logs() {
    let app = TestApp::start(Mode::App).await;
    app.github.world().files = vec!["src/scan.h".into()];
    let run = (0..60)
        .fold(Run::of("ci", &app.github.push(7, "aaa")), |run, n| {
            run.job(&format!("build ({n})"), "failure")
        })
        .finished();
    let log = |n| {
        format!(
            "\u{feff}2026-01-05T10:00:00.1234567Z /home/r{n}/src/scan.h:12:3: error: 'x' was not \
             declared in this scope\r\n"
        )
    };
    app.github.world().logs = (0..60).map(|n| (run.job_id(n), log(n))).collect();
    run.play(&app).await;

    has(
        &app.github.only_comment(7),
        &[
            "**The whole matrix**, all 60 jobs.",
            "No log was read for 30 of them.",
            "'x' was not declared",
        ],
    );
    assert_eq!(
        [
            app.github.requests("/logs"),
            app.github.requests("access_tokens")
        ],
        [30, 1]
    );
    let check = app.github.world().checks.pop().unwrap();
    let annotation = &check["output"]["annotations"][0];
    assert_eq!(
        [
            &check["conclusion"],
            &check["head_sha"],
            &annotation["path"]
        ],
        ["neutral", "aaa", "src/scan.h"]
    );
    assert_eq!(annotation["start_line"], 12);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repository_is_followed_by_id_through_installs_renames_and_visibility() {
    let app = TestApp::start(Mode::App).await;
    let installation = async |action: &str| {
        let listed = json!([
            {"id": REPO_ID, "full_name": app.github.world().repo["full_name"], "private": false},
        ]);
        app.deliver(
            "installation",
            json!({"action": action, "repository": null, "repositories": listed}),
        )
        .await;
        app.settle().await;
    };
    installation("created").await;
    assert_eq!(app.status("/r/acme/widgets", None).await, 200);
    let token = app.admin(&["token", "create", REPO]).trim().to_owned();

    // The event of the transfer is lost, and GitHub redirects.
    app.github.world().old_names.push(REPO.into());
    app.github.world().repo["full_name"] = json!("newco/gadgets");
    app.github.push(7, "aaa");
    app.later().await;
    app.upload(json!({"id": "1", "pr": 7, "finished": true}))
        .await;
    app.settle().await;
    has(&app.github.only_comment(7), &["/r/newco/gadgets/runs/1"]);

    app.github.world().repo["private"] = json!(true);
    app.deliver("repository", json!({"action": "privatized"}))
        .await;
    app.deliver(
        "repository",
        json!({"action": "created", "repository": {"id": 1, "full_name": REPO, "private": true}}),
    )
    .await;
    app.settle().await;
    let seen = async |repo: &str, token| app.status(&format!("/r/{repo}"), token).await;
    assert_eq!(
        [
            seen("newco/gadgets", None).await,
            seen("newco/gadgets", Some(&token)).await,
            seen(REPO, Some(&token)).await
        ],
        [404, 200, 404]
    );

    installation("deleted").await;
    let before = app.github.requests("");
    app.upload(json!({"repo": "newco/gadgets", "id": "2", "pr": 7, "finished": true}))
        .await;
    app.settle().await;
    assert_eq!(app.github.requests(""), before);
}
