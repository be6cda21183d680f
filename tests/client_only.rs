//! The binary that CI jobs download, which is built with `--no-default-features`. It has a test
//! binary to itself, so that its build does not slow the other tests down.

#[expect(dead_code, reason = "one test needs only some of the helpers")]
#[path = "it/support/mod.rs"]
mod support;

use serde_json::json;
use std::{
    path::{Path, PathBuf},
    process::Command,
};
use support::*;

fn build_client() -> PathBuf {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let target = scratch.join("client-only");
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--locked", "--no-default-features", "--target-dir"])
        .arg(&target);
    // One run of the client does not repay optimising the core.
    cargo.args([
        "--config",
        "profile.dev.package.matrixlens-core.opt-level=0",
    ]);
    // Reuses the dependencies that the tests were built with.
    cargo.env("CARGO_BUILD_BUILD_DIR", scratch.parent().unwrap());
    assert!(cargo.status().unwrap().success());
    target.join("debug/matrixlens")
}

#[tokio::test(flavor = "multi_thread")]
async fn the_client_alone_reports_shows_and_administers_but_does_not_serve() {
    let client = build_client();
    let app = TestApp::start(Mode::NoGitHub).await;
    let run = |token: &str, words: &str| {
        let mut command = Command::new(&client);
        command
            .env_clear()
            .env("MATRIXLENS_URL", &app.server.url)
            .env("MATRIXLENS_TOKEN", token);
        let output = command.args(words.split(' ')).output().unwrap();
        (
            output.status.code(),
            String::from_utf8(output.stdout).unwrap(),
        )
    };

    let (_, token) = run(ADMIN, &format!("token create {REPO}"));
    let this_run = format!("--repo {REPO} --run 1");
    let build = format!("exec {this_run} --name build -- /bin/sh -c false");
    assert_eq!(run(token.trim(), &build).0, Some(1));
    assert_eq!(run(token.trim(), &format!("finish {this_run}")).0, Some(0));
    let (code, report) = run(token.trim(), &format!("show {this_run} --fail-on any"));
    assert_eq!(code, Some(1));
    has(&report, &["1 of 1 job", "build"]);
    assert_eq!(app.items("runs").await[0]["totals"]["failed"], json!(1));

    assert_eq!(run(ADMIN, "serve").0, Some(2));
    assert!(!run(ADMIN, "status --help").1.contains("--database-url"));
}
