//! What was there before a change, or strikes whatever is tested, is not the author's.

use crate::support::{
    Mode, R, TestApp, has,
    scenario::{Run, stamp, verdicts},
};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

const OLD: &str = "old.h:1:1: error: expected ';'";
const FRESH: &str = "fresh.h:2:2: error: expected ')'";

/// With no comments, whose writes are spaced out.
async fn silent() -> TestApp {
    let app = TestApp::start(Mode::Token).await;
    app.github.world().config = Some("[comment]\nmode = 'off'".into());
    app
}

fn main(sha: &str) -> Run {
    Run::on_branch("ci", "main", sha)
}

fn pull(app: &TestApp, number: i64) -> Run {
    Run::of("ci", &app.github.push(number, &format!("head{number}")))
}

/// In this order.
async fn play_all(app: &TestApp, runs: impl IntoIterator<Item = Run>) {
    for run in runs {
        run.finished().send_only_results(app).await;
    }
    app.settle().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_is_compared_with_the_nightly_s_but_not_with_a_mere_namesake() {
    let app = silent().await;
    let nightly = Run::on_branch("nightly", "main", "m1").with("event", "schedule");
    let nightly = nightly
        .failing("test (gcc-12)", OLD)
        .job("test (clang-17)", "success")
        .job("test (msvc)", "success");
    let docs = Run::on_branch("docs", "main", "m1").job("build", "failure");
    play_all(&app, [nightly.job_with("labels", json!(["other"])), docs]).await;
    let run = pull(&app, 7)
        .failing("test (gcc-12)", OLD)
        .failing("test (clang-17)", FRESH)
        .failing("test (msvc)", FRESH)
        .job("build", "failure");
    assert_eq!(
        run.verdicts(&app).await,
        [
            "build: unknown, none",
            "test (clang-17): new, passes_on_base",
            "test (gcc-12): known, fails_on_base",
            "test (msvc): unknown, none"
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pushed_branch_is_compared_with_the_commit_that_it_stands_on() {
    let app = silent().await;
    let hours_ago = |hours| stamp(Utc::now() - TimeDelta::hours(hours));
    let broken = main("m1")
        .with("created_at", hours_ago(5))
        .failing("a", OLD);
    play_all(
        &app,
        [
            broken,
            main("m3")
                .with("created_at", hours_ago(2))
                .job("a", "success"),
        ],
    )
    .await;
    let pushed = |number: i64, base: Option<(&str, i64)>| {
        let commit = base.map(
            |(sha, hours)| json!({"sha": sha, "commit": {"committer": {"date": hours_ago(hours)}}}),
        );
        app.github
            .world()
            .merge_bases
            .extend(commit.map(|commit| (format!("head{number}"), commit)));
        pull(&app, number).with("event", "push").failing("a", OLD)
    };
    let stale = pushed(1, Some(("m1", 6))).report(&app).await;
    assert_eq!(verdicts(&stale), ["a: known, fixed_on_base"]);
    has(
        stale["failures"][0]["reason"].as_str().unwrap(),
        &["at m1", "at m3", "rebase"],
    );
    assert_eq!(
        pushed(2, Some(("untested", 4))).verdicts(&app).await,
        ["a: known, fixed_on_base"]
    );
    main("m4").job("a", "success").report(&app).await;
    assert_eq!(pushed(3, None).verdicts(&app).await, ["a: unknown, none"]);
    assert_eq!(
        pushed(4, Some(("m3", 3))).verdicts(&app).await,
        ["a: new, passes_on_base"]
    );

    // A merge has the fix, whatever the branch stands on.
    let mut merged = app.github.push(5, "head5");
    merged["base"]["sha"] = json!("m1");
    assert_eq!(
        Run::of("ci", &merged)
            .failing("a", OLD)
            .verdicts(&app)
            .await,
        ["a: new, passes_on_base"]
    );

    let job = json!({"name": "a", "status": "failed", "error": {"line": OLD}});
    app.upload(json!({"id": "up", "workflow": "ci", "pr": 6, "base_sha": "m1", "jobs": [job]}))
        .await;
    assert_eq!(
        verdicts(&app.report("up").await),
        ["a: known, fixed_on_base"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stacked_pull_request_is_compared_with_the_one_below_and_then_with_main() {
    let app = silent().await;
    let base = main("m1")
        .job("a", "success")
        .job("b", "success")
        .failing("c", OLD);
    play_all(
        &app,
        [base, pull(&app, 1).failing("a", OLD).job("b", "success")],
    )
    .await;
    let mut stacked = app.github.push(2, "head2");
    stacked["base"] = json!({"ref": "change-1", "sha": "head1", "repo": stacked["base"]["repo"]});
    app.github.world().pulls.insert(2, stacked.clone());
    let report = Run::of("ci", &stacked)
        .failing("a", OLD)
        .failing("b", FRESH)
        .failing("c", OLD)
        .report(&app)
        .await;
    assert_eq!(
        verdicts(&report),
        [
            "a: known, fails_on_base",
            "b: new, passes_on_base",
            "c: known, fails_on_base"
        ]
    );
    let branches: Vec<&Value> = (0..3)
        .map(|n| &report["failures"][n]["evidence"]["branch"])
        .collect();
    assert_eq!(branches, ["change-1", "change-1", "main"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_comment_follows_main_s_run_of_its_base_but_not_what_its_own_merge_breaks() {
    let app = TestApp::start(Mode::Token).await;
    play_all(&app, [main("m0").job("a", "success").job("b", "success")]).await;
    play_all(
        &app,
        [
            pull(&app, 7).failing("a", OLD),
            pull(&app, 8).failing("b", FRESH),
        ],
    )
    .await;
    has(
        &app.github.only_comment(7),
        &["1 problem comes from this change"],
    );
    let writes = app.github.writes();
    play_all(&app, [main("base").failing("a", OLD).job("b", "success")]).await;
    has(
        &app.github.only_comment(7),
        &["1 problem, not from this change", "since [`base`]"],
    );
    assert_eq!(app.github.writes(), writes + 1);

    let merged = app.github.world().pulls[&8].clone();
    app.deliver(
        "pull_request",
        json!({"action": "closed", "pull_request": merged}),
    )
    .await;
    play_all(&app, [main("m2").failing("a", OLD).failing("b", FRESH)]).await;
    has(
        &app.github.only_comment(8),
        &["1 problem comes from this change"],
    );
    assert_eq!(app.github.writes(), writes + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn three_other_pull_requests_that_fail_alike_excuse_a_fourth() {
    let app = silent().await;
    let names = ["dependency", "format", "interrupted"];
    play_all(
        &app,
        [names
            .iter()
            .fold(main("m1"), |run, name| run.job(name, "success"))],
    )
    .await;
    let gone = "ModuleNotFoundError: No module named 'leftpad'";
    let run = |number| {
        let run = pull(&app, number)
            .failing(names[0], gone)
            .failing(names[1], "error: code style issues found");
        if number == 3 {
            run.job(names[2], "success")
        } else {
            run.failing(names[2], gone)
        }
    };
    play_all(&app, [1, 1, 1, 2].map(run)).await;
    assert_eq!(
        run(3).verdicts(&app).await,
        [
            "dependency: new, passes_on_base",
            "format: new, passes_on_base"
        ]
    );
    play_all(&app, [run(4)]).await;
    let report = run(5).report(&app).await;
    assert_eq!(
        verdicts(&report),
        [
            "dependency: known, other_pulls",
            "format: new, passes_on_base",
            "interrupted: unknown, none"
        ]
    );
    assert_eq!(
        report["failures"][2]["evidence"]["pulls"],
        json!([1, 2, 3, 4])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_machine_that_fails_whatever_it_is_given_is_at_fault_and_a_busy_one_is_not() {
    let app = silent().await;
    let run = |run: Run, failing: i64, machine: &str| {
        (1..=6).fold(run, |run, job| {
            if job == failing {
                run.job(&format!("job {job}"), "failure")
                    .job_with("runner_name", machine)
            } else {
                run.job(&format!("job {job}"), "success")
                    .job_with("runner_name", "busy")
            }
        })
    };
    play_all(&app, [run(main("m1"), 0, "")]).await;
    for (first, machine, expected) in [
        (0, "gpu-3", "infrastructure, machine"),
        (10, "busy", "new, passes_on_base"),
    ] {
        play_all(
            &app,
            (1..=5).map(|job| run(pull(&app, first + job), job, machine)),
        )
        .await;
        assert_eq!(
            run(pull(&app, first + 6), 6, machine).verdicts(&app).await,
            [format!("job 6: {expected}")]
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gate_that_follows_a_failure_is_no_failure_culprit_flake_or_hold_up() {
    let app = TestApp::start(Mode::Token).await;
    app.github.world().config = Some("[jobs]\ngates = ['verdict']".into());
    let builds = |number, outcome| pull(&app, number).job("a", "success").job("b", outcome);
    let run = builds(1, "failure")
        .job("summary", "failure")
        .after_the_others()
        .job("verdict", "failure")
        .finished()
        .play(&app)
        .await;
    let report = app.report(run.id).await;
    assert_eq!(verdicts(&report), ["b: unknown, none"]);
    assert_eq!(
        [&report["gates"], &report["culprits"]],
        [&json!(["summary", "verdict"]), &json!([])]
    );
    assert!(["a", "b"].contains(&report["holdups"][0]["job"].as_str().unwrap()));
    assert_eq!(report["totals"]["failed"], 3);

    assert_eq!(
        run.rerun_failed("success").report(&app).await["retried"],
        json!(["b"])
    );
    let flaky = app.get(&format!("{R}/flaky")).await["items"].take();
    assert_eq!(
        (flaky.as_array().unwrap().len(), &flaky[0]["name"]),
        (1, &json!("b"))
    );

    let alone = builds(2, "success")
        .job("verdict", "failure")
        .after_the_others();
    assert_eq!(alone.verdicts(&app).await, ["verdict: unknown, none"]);
    let with_its_own_error = builds(3, "failure")
        .failing("summary", FRESH)
        .after_the_others();
    assert_eq!(
        with_its_own_error.verdicts(&app).await,
        ["b: unknown, none", "summary: unknown, none"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_in_a_run_that_succeeds_is_allowed() {
    let app = TestApp::start(Mode::Token).await;
    let run = |number| {
        pull(&app, number)
            .job("stable", "success")
            .job("nightly", "failure")
            .finished()
    };
    let report = app
        .report(run(7).with("conclusion", "success").play(&app).await.id)
        .await;
    assert_eq!(
        [&report["totals"]["allowed_failures"], &report["failures"]],
        [&json!(1), &json!([])]
    );
    has(&app.github.only_comment(7), &["🟩", "1 allowed to fail"]);
    assert_eq!(run(8).verdicts(&app).await, ["nightly: unknown, none"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_that_comes_and_goes_on_main_is_flaky_if_it_is_this_one() {
    let app = silent().await;
    let race = "[  FAILED  ] Queue.Race (9 ms)";
    let names = ["no error", "other error", "same error"];
    let on_main = |(number, result): (usize, char)| {
        let run = main(&format!("m{number}"));
        match result {
            'f' => run
                .job(names[0], "failure")
                .failing(names[1], race)
                .failing(names[2], race),
            _ => names.iter().fold(run, |run, name| run.job(name, "success")),
        }
    };
    play_all(&app, "pfppfp".char_indices().map(on_main)).await;
    let report = pull(&app, 7)
        .job(names[0], "failure")
        .failing(names[1], FRESH)
        .failing(names[2], race)
        .report(&app)
        .await;
    assert_eq!(
        verdicts(&report),
        [
            "no error: unknown, none",
            "other error: new, passes_on_base",
            "same error: flaky, intermittent"
        ]
    );
    has(
        report["failures"][1]["reason"].as_str().unwrap(),
        &["2 of the last 6 runs"],
    );
    let flaky = app.get(&format!("{R}/flaky")).await["items"].take();
    let counts: Vec<&Value> = flaky
        .as_array()
        .unwrap()
        .iter()
        .map(|row| &row["flakes"])
        .collect();
    assert_eq!(counts, [2, 2, 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_default_branch_of_uploads_is_worked_out_or_asked_for() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let upload = async |branch: &str, pr: Option<i32>, status: &str| {
        let jobs = [json!({"name": "a", "status": status})];
        app.upload(
            json!({"id": branch, "branch": branch, "pr": pr, "finished": true, "jobs": jobs}),
        )
        .await;
    };
    upload("red", None, "passed").await;
    upload("change", Some(1), "failed").await;
    has(&app.text("/r/acme/widgets").await, &["--default-branch"]);
    has(
        app.report("change").await["failures"][0]["reason"]
            .as_str()
            .unwrap(),
        &["--default-branch"],
    );

    upload("master", None, "passed").await;
    upload("other change", Some(2), "failed").await;
    assert_eq!(
        verdicts(&app.report("other change").await),
        ["a: new, passes_on_base"]
    );
    has(&app.text("/r/acme/widgets").await, &["<h2>master"]);

    app.admin(&["repo", "set", "acme/widgets", "--default-branch", "red"]);
    upload("trunk", None, "failed").await;
    has(&app.text("/r/acme/widgets").await, &["<h2>red"]);
}
