//! To be excused, every failure of a job must be accounted for, and by something specific.

use crate::support::{
    ADMIN, Mode, R, TestApp, has,
    scenario::{Run, verdicts},
    until,
};
use serde_json::json;

const COMPILE_ERROR: &str = "scan.h:8:1: error: 'lane' was not declared in this scope";
const NETWORK_ERROR: &str = "curl: (6) Could not resolve host: mirror.example";
const OUT_OF_MEMORY: &str = "g++: fatal error: Killed signal terminated program cc1plus";

fn main() -> Run {
    Run::on_branch("ci", "main", "base")
}

fn pull(app: &TestApp, number: i64) -> Run {
    Run::of("ci", &app.github.push(number, &format!("head{number}")))
}

#[tokio::test(flavor = "multi_thread")]
async fn one_more_failed_test_than_on_main_is_new_and_is_named() {
    let app = TestApp::start(Mode::Token).await;
    let old = "[  FAILED  ] Sort.Large (3 ms)";
    main()
        .failing("more", old)
        .failing("same", old)
        .report(&app)
        .await;
    let run = pull(&app, 7)
        .failing("more", &format!("{old}\n[  FAILED  ] Scan.Empty (1 ms)"))
        .failing("same", old);
    assert_eq!(
        run.verdicts(&app).await,
        ["more: new, differs_on_base", "same: known, fails_on_base"]
    );
    has(&app.github.only_comment(7), &["Scan.Empty"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn where_an_error_is_not_known_only_the_same_step_with_no_error_excuses() {
    let app = TestApp::start(Mode::Token).await;
    let names = ["compile error", "other step", "same step"];
    let base = names.iter().fold(main(), |run, name| {
        run.job(name, "failure").failed_in("Test")
    });
    base.report(&app).await;
    let run = pull(&app, 7)
        .failing(names[0], COMPILE_ERROR)
        .failed_in("Test");
    let run = run
        .job(names[1], "failure")
        .failed_in("Build")
        .job(names[2], "failure")
        .failed_in("Test");
    assert_eq!(
        run.verdicts(&app).await,
        [
            "compile error: unknown, none",
            "other step: new, differs_on_base",
            "same step: known, fails_on_base"
        ]
    );
    has(
        &app.github.only_comment(7),
        &[
            "but the two errors cannot be compared",
            "that is all we know",
        ],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn running_out_of_memory_is_no_excuse_when_it_follows_the_change() {
    let app = TestApp::start(Mode::Token).await;
    let matrix = |mut run: Run, is_killed: fn(&str) -> bool| {
        for name in ["gcc", "clang"]
            .iter()
            .flat_map(|cxx| [14, 17, 20].map(|std| format!("build ({cxx}, c++{std})")))
        {
            run = if is_killed(&name) {
                run.failing(&name, OUT_OF_MEMORY)
            } else {
                run.job(&name, "success")
            };
        }
        run.finished()
    };
    matrix(main(), |_| false).play(&app).await;
    let first_try = matrix(pull(&app, 7), |name| name.contains("gcc"))
        .play(&app)
        .await;
    assert_eq!(
        verdicts(&app.report(first_try.id).await)[0],
        "build (gcc, c++14): unknown, none"
    );
    assert_eq!(
        first_try.rerun_failed("failure").verdicts(&app).await[2],
        "build (gcc, c++20): new, passes_on_base"
    );

    let by_chance = matrix(pull(&app, 8), |name| name.contains("gcc, c++17"));
    assert_eq!(
        by_chance.verdicts(&app).await,
        ["build (gcc, c++17): infrastructure, error_kind"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_log_that_breaks_off_or_is_missing_is_fetched_again() {
    let app = TestApp::start(Mode::Token).await;
    main()
        .job("broken off", "success")
        .job("late", "success")
        .job("outage", "success")
        .report(&app)
        .await;
    let run = pull(&app, 7).failing("broken off", &format!("{NETWORK_ERROR}\n{COMPILE_ERROR}"));
    let run = run
        .failing("late", NETWORK_ERROR)
        .failing("outage", NETWORK_ERROR);
    app.github
        .world()
        .downloads_break_off
        .insert(run.job_id(0), 1);
    app.github.fail(
        format!("/jobs/{}/logs", run.job_id(1)).leak(),
        1,
        404,
        "Not Found",
    );
    assert_eq!(
        run.verdicts(&app).await,
        [
            "broken off: new, passes_on_base",
            "late: infrastructure, error_kind",
            "outage: infrastructure, error_kind"
        ]
    );
    assert_eq!(app.github.requests("/logs"), 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn part_of_a_log_excuses_nothing_even_when_it_is_all_that_we_get() {
    let app = TestApp::start(Mode::Token).await;
    let run = pull(&app, 7).failing("a", NETWORK_ERROR).finished();
    app.github
        .world()
        .downloads_break_off
        .insert(run.job_id(0), usize::MAX);
    let run = run.send(&app).await;
    until("the first try", async || {
        app.count("examinations").await == 1
    })
    .await;
    app.sql("update examinations set first_tried_at = now() - interval '1 hour', tried_at = now() - interval '59 minutes'").await;
    app.later().await;
    let report = app.report(run.id).await;
    assert_eq!(verdicts(&report), ["a: unknown, none"]);
    assert_eq!(report["failures"][0]["error"]["line"], NETWORK_ERROR);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_excuse_until_the_log_is_read_or_known_to_be_unreadable() {
    let app = TestApp::start(Mode::Token).await;
    main().job("a", "failure").report(&app).await;
    app.github.fail("/logs", usize::MAX, 404, "Not Found");
    pull(&app, 7)
        .job("a", "failure")
        .finished()
        .send(&app)
        .await;
    let evidence =
        async || app.get(&format!("{R}/pulls/7/report")).await["problems"][0]["evidence"].take();
    until("the run", async || {
        app.status(&format!("{R}/pulls/7/report"), Some(ADMIN))
            .await
            == 200
            && !evidence().await.is_null()
    })
    .await;
    assert_eq!(evidence().await["doubt"]["why"], "log_unread");
    let is_excused = |comment: &String| comment.contains("1 problem, not from this change");
    until("the excuse", async || {
        app.github.comments(7).iter().any(is_excused)
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_logs_that_were_read_excuse_none_of_the_others() {
    let app = TestApp::start(Mode::Token).await;
    let all_fail = |run| {
        (0..40).fold(run, |run: Run, n| {
            run.failing(&format!("job {n}"), COMPILE_ERROR)
        })
    };
    all_fail(main()).report(&app).await;
    let report = all_fail(pull(&app, 7)).report(&app).await;
    let failures = report["failures"].as_array().unwrap();
    let unread: Vec<_> = failures
        .iter()
        .filter(|failure| failure["log_unread"] == json!(true))
        .collect();
    assert_eq!(unread.len(), 10);
    assert!(unread.iter().all(|failure| failure["verdict"] == "unknown"));
    assert!(failures.iter().any(|failure| failure["verdict"] == "known"));
    // Which logs of each run are read depends on when the events are applied, and the wording with it.
    let comment = app.github.only_comment(7);
    let sayings = ["logs have not been read", "No log was read for 10"];
    assert!(
        sayings.iter().any(|saying| comment.contains(saying)),
        "{comment}"
    );
}
