//! A real CMake project under `exec`, from a broken push to a passing check.

use super::*;
use crate::support::{BINARY, command, has};

const PROJECT: &str = "cmake_minimum_required(VERSION 3.16)
project(sum C)
enable_testing()
add_executable(sum sum.c)
add_test(NAME sum.adds COMMAND sum)
";
const BUILD: &str =
    "cmake -S . -B build && cmake --build build && cd build && ctest --output-on-failure";

/// Builds and tests one commit, and ends its run.
async fn push(app: &TestApp, sha: &str, pr: &str, body: &str) {
    app.file(
        "sum.c",
        format!("int main(void) {{ int sum = 1 + 1; {body} }}\n"),
    );
    let _ = std::fs::remove_dir_all(app.files.path().join("build"));
    let branch = if pr.is_empty() { "main" } else { "change-1" };
    let run = [
        "--repo",
        REPO,
        "--run",
        sha,
        "--workflow",
        "ci",
        "--sha",
        sha,
        "--branch",
        branch,
        "--pr",
        pr,
    ];
    for (name, rest) in [
        ("exec", &["--name", "build", "--", "sh", "-c", BUILD][..]),
        ("finish", &[]),
    ] {
        let mut client = command(BINARY);
        client
            .arg(name)
            .args(run)
            .args(rest)
            .current_dir(&app.files);
        client
            .env("MATRIXLENS_URL", &app.server.url)
            .env("MATRIXLENS_TOKEN", ADMIN);
        tokio::task::block_in_place(|| client.output().unwrap());
    }
    app.hurry().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broken_push_gets_a_comment_and_a_failed_check_and_its_fix_a_passing_one() {
    let app = guarded().await;
    app.file("CMakeLists.txt", PROJECT);
    push(&app, "base", "", "return sum != 2;").await;
    for (sha, body, outcome, said) in [
        (
            "typo",
            "return smu != 2;",
            "blocked, failure",
            ["comes from this change", "smu", "Not ready to merge"],
        ),
        (
            "crash",
            "return *(volatile int *)0;",
            "blocked, failure",
            ["comes from this change", "sum.adds", "Not ready to merge"],
        ),
        (
            "fix",
            "return sum - 2;",
            "clear, success",
            ["### 🟩", "1 job passed", "Ready to merge"],
        ),
    ] {
        app.github.push(1, sha);
        push(&app, sha, "1", body).await;
        assert_eq!(app.outcome(1).await, outcome);
        has(&app.github.only_comment(1), &said);
    }
}
