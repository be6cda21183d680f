//! What failed, and whether that is all of it.

use super::*;
use crate::support::{BINARY, command, scenario::verdicts, stdout};
use reqwest::Method;

/// The job `unit` as the client describes it, given these flags. A `{}` is a file with `content`.
fn described(app: &TestApp, args: &[&str], content: &str) -> Value {
    let (file, output) = (app.file("input", content), app.file("output", ""));
    let common = [
        "--repo", REPO, "--run", "1", "--name", "unit", "--output", &output,
    ];
    let flags = args[1..].iter().map(|arg| arg.replace("{}", &file));
    let mut client = command(BINARY);
    client
        .arg(args[0])
        .args(common)
        .args(flags)
        .current_dir(&app.files);
    client.output().unwrap();
    serde_json::from_slice::<Value>(&std::fs::read(output).unwrap()).unwrap()["jobs"].take()
}

fn from_junit(app: &TestApp, suites: &str) -> Value {
    let flags = ["report", "--status", "failed", "--junit", "{}"];
    described(app, &flags, &format!("<testsuites>{suites}</testsuites>"))
}

fn from_script(app: &TestApp, script: &str) -> Value {
    described(app, &["exec", "--", "sh", "{}"], script)
}

/// The verdict and the clearance of a new pull request with these jobs.
async fn judged(app: &TestApp, jobs: Value) -> String {
    let pr = document(None)["id"].as_i64().unwrap();
    let report = app.report(app.upload_run(Some(pr), jobs).await).await;
    let verdict = report["failures"][0]["verdict"].as_str().unwrap();
    format!("{verdict}, {}", clearance(app, pr).await)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_or_a_hang_after_main_s_failed_test_is_a_failure_of_its_own() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let fails = format!("echo '{TEST}'");
    let like_main = from_script(&app, &format!("{fails}; exit 1"));
    app.upload_run(None, like_main.clone()).await;
    let mut hangs = like_main.clone();
    hangs[0]["status"] = json!("timed_out");
    let worse = [
        from_script(&app, &format!("{fails}; sh -c 'kill -SEGV $$'; exit 1")),
        from_script(&app, &format!("{fails}; kill -ABRT $$")),
        from_script(&app, &format!("{fails}; timeout 0.01 sleep 9")),
        hangs,
    ];
    for is_marked in [false, true] {
        if is_marked {
            let known = json!({"match": "Sort.Large", "issue": "https://example.com/1"});
            assert_eq!(app.send(Method::POST, "known", known).await.0, 200);
        }
        for jobs in &worse {
            assert_eq!(judged(&app, jobs.clone()).await, "new, blocked", "{jobs:#}");
            // A pass between them, or they would excuse each other as an outside breakage.
            app.upload_run(Some(1), json!([passed("unit")])).await;
        }
        assert_eq!(judged(&app, like_main.clone()).await, "known, clear");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn failures_that_are_counted_and_not_named_are_never_excused() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let failing = |count: usize| {
        let case = |n| format!(r#"<testcase classname="A" name="t{n}"><failure/></testcase>"#);
        let cases: String = (0..count).map(case).collect();
        from_junit(&app, &format!("<testsuite>{cases}</testsuite>"))
    };
    app.upload_run(None, failing(1000)).await;
    assert_eq!(judged(&app, failing(1500)).await, "unknown, blocked");
    assert_eq!(judged(&app, failing(1000)).await, "known, clear");

    let counted =
        |failed: u64| json!([{"name": "unit", "status": "failed", "tests": {"failed": failed}}]);
    app.upload_run(None, counted(1)).await;
    assert_eq!(judged(&app, counted(400)).await, "unknown, blocked");
}

#[tokio::test(flavor = "multi_thread")]
async fn two_failures_with_no_error_are_not_shown_to_be_the_same() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let silent = json!([{"name": "unit", "status": "failed"}]);
    app.upload_run(None, silent.clone()).await;
    assert_eq!(judged(&app, silent).await, "known, incomplete");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_namesake_in_another_package_or_suite_is_another_test() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let from_log = |log| described(&app, &["report", "--status", "1", "--log", "{}"], log);
    let in_suite = |name| {
        let case = r#"<testcase name="starts empty"><failure/></testcase>"#;
        from_junit(
            &app,
            &format!(r#"<testsuite name="{name}">{case}</testsuite>"#),
        )
    };
    for [on_main, other] in [
        [
            include_str!("../../reported/namesake-go.base.log"),
            include_str!("../../reported/namesake-go.head.log"),
        ]
        .map(from_log),
        ["cart", "wish list"].map(in_suite),
    ] {
        app.upload_run(None, on_main.clone()).await;
        assert_eq!(judged(&app, other).await, "new, blocked");
        assert_eq!(judged(&app, on_main).await, "known, clear");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_passes_in_two_suites_is_no_flake_and_one_that_is_run_again_is() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let case = r#"<testcase classname="t" name="test_sort"/>"#;
    let suite = |cases: &str| format!(r#"<testsuite name="pytest">{cases}</testsuite>"#);
    let failing = from_junit(&app, &suite(&case.replace("/>", "><failure/></testcase>")));
    for (suites, outcome) in [
        (suite(case).repeat(2), "new, blocked"),
        (suite(&case.repeat(2)), "flaky, clear"),
    ] {
        let mut on_main = from_junit(&app, &suites);
        on_main[0]["status"] = json!("passed");
        app.upload_run(None, on_main).await;
        assert_eq!(judged(&app, failing.clone()).await, outcome);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn yum_s_lines_excuse_nothing_and_robot_s_failures_are_read() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let log = include_str!("../../reported/robot-after-yum.log");
    let from_log = |log: &str| described(&app, &["report", "--status", "1", "--log", "{}"], log);
    app.upload_run(None, from_log(log)).await;
    let other = log.replace("Upload a file in parts", "Delete a bucket");
    assert_eq!(judged(&app, from_log(&other)).await, "new, blocked");
    assert_eq!(judged(&app, from_log(log)).await, "known, clear");
    assert_eq!(
        from_log(log)[0]["tests"]["failures"][0]["name"],
        "Storage.Upload a file in parts"
    );

    let as_stored_before = json!([failed(
        "unit",
        "Resolving Dependencies --> Running transaction check"
    )]);
    app.upload_run(None, as_stored_before.clone()).await;
    assert_eq!(judged(&app, as_stored_before).await, "unknown, blocked");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_server_s_config_can_call_an_error_the_infrastructure_s() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload_run(None, json!([passed("unit")])).await;
    let rule = |pattern| format!("[[errors]]\nmatch = '{pattern}'\nkind = 'infrastructure'\n");
    std::fs::create_dir(app.files.path().join(".github")).unwrap();
    app.file(
        ".github/matrixlens.toml",
        rule("not declared") + &rule("licence server"),
    );
    let compile_error = from_script(&app, &format!("echo \"{ERROR}\"; exit 1"));
    assert_eq!(judged(&app, compile_error).await, "new, blocked");

    app.put_config(REPO, &rule("licence server")).await;
    let lost_licence = from_script(
        &app,
        "echo 'no licence server'; seq 50; echo 'Error: gave up'; exit 1",
    );
    assert_eq!(
        judged(&app, lost_licence).await,
        "infrastructure, incomplete"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn only_other_authors_pull_requests_are_evidence() {
    let app = guarded().await;
    let broken = format!("unit: {TEST}");
    for (first, authors, outcome) in [
        (1, ["a", "a", "a", "a"], "blocked, failure"),
        (5, ["b", "c", "d", "e"], "clear, success"),
    ] {
        app.run_main(&format!("main-{first}"), &["unit"]).await;
        for (number, author) in (first..).zip(authors) {
            let mut pull = app.open_pull(number);
            pull["user"] = json!({"login": author});
            let pull = app.with_base(pull, "main", &format!("main-{first}"));
            app.run_pull(&pull, &[&broken]).await;
        }
        assert_eq!(app.outcome(first + 3).await, outcome);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flake_clears_only_if_the_job_s_other_tests_ran() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let failing = |passed: u64| {
        let tests = json!({"passed": passed, "failed": 1, "failures": [{"name": "Sort.Large"}]});
        json!({"name": "unit", "status": "failed", "tests": tests})
    };
    let retry = json!({"name": "unit", "attempt": 2, "status": "passed", "tests": {"passed": 100}});
    let crash = failed("unit", "a.c:1:1: internal compiler error: in fold");
    for first_try in [failing(99), crash.clone()] {
        app.upload_run(None, json!([first_try, retry])).await;
    }
    assert_eq!(judged(&app, json!([failing(7)])).await, "flaky, incomplete");
    assert_eq!(judged(&app, json!([crash])).await, "flaky, incomplete");
    let id = app.upload_run(Some(1), json!([failing(99)])).await;
    assert_eq!(
        verdicts(&app.report(id).await),
        ["unit: flaky, intermittent"]
    );
    let show = ["show", "--repo", REPO, "--pr", "1", "--fail-on", "new"];
    let variables = [
        ("MATRIXLENS_URL", &*app.server.url),
        ("MATRIXLENS_TOKEN", ADMIN),
    ];
    assert!(stdout(cli(&show, &variables, b"")).contains("Ready to merge"));
}
