//! `matrixlens exec`.

use crate::support::*;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};

const JOB: [&str; 7] = ["exec", "--repo", REPO, "--run", "1", "--name", "build"];

fn wrapping(script: &str, flags: &[&str]) -> Command {
    let mut exec = command(BINARY);
    exec.args(JOB).args(flags).args(["--", "sh", "-c", script]);
    exec
}

fn job_in(file: &std::path::Path) -> Value {
    serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap()["jobs"][0].take()
}

#[test]
fn output_and_exit_code_pass_through_and_the_error_and_the_cache_s_counts_are_found() {
    let folder = open_dir();
    let [ccache, counts, report] =
        ["ccache", "counts", "report"].map(|name| folder.path().join(name));
    std::fs::write(&counts, "direct_cache_hit\t10\ncache_miss\t5\n").unwrap();
    std::fs::write(&ccache, "#!/bin/sh\ncat counts").unwrap();
    std::fs::set_permissions(&ccache, std::fs::Permissions::from_mode(0o755)).unwrap();
    // The line arrives in two pieces, with the other stream's between them.
    let script = r"printf 'direct_cache_hit\t17\ncache_miss\t6\n' > counts
        printf 'a.c:3:1: err' >&2; sleep 0.1; printf 'ok \377\n'; sleep 0.1; printf 'or: no hunter2hunter2' >&2; exit 3";
    let mut exec = wrapping(script, &["--output", "report"]);
    let path = format!(
        "{}:{}",
        folder.path().display(),
        std::env::var("PATH").unwrap()
    );
    exec.current_dir(&folder)
        .env("PATH", path)
        .env("API_TOKEN", "hunter2hunter2");
    let output = exec.output().unwrap();
    assert_eq!(
        (output.status.code(), &*output.stdout),
        (Some(3), &b"ok \xff\n"[..])
    );
    assert_eq!(output.stderr, b"a.c:3:1: error: no hunter2hunter2");
    let job = job_in(&report);
    assert_eq!(
        [&job["status"], &job["error"]["line"]],
        ["failed", "a.c:3:1: error: no ***"]
    );
    assert_eq!(job["cache"], json!({"hits": 7, "misses": 1}));
    assert!(job["started_at"].as_str() < job["completed_at"].as_str());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_shows_as_running_and_a_signal_reaches_it() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let script = "trap 'echo stopping; exit 9' TERM; while true; do sleep 0.05; done";
    let mut exec = wrapping(script, &["--server", &app.server.url, "--token", ADMIN]);
    let child = exec
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    until("the job", async || app.count("jobs").await == 1).await;
    assert_eq!(app.report(1).await["totals"]["pending"], 1);
    signal(child.id(), Signal::SIGTERM);
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &*output.stdout),
        (Some(9), &b"stopping\n"[..])
    );
    assert_eq!(app.report(1).await["totals"]["cancelled"], 1);
}

#[test]
fn our_own_trouble_fails_no_build_unless_strict() {
    let unknown_job = cli(
        &["exec", "--junit", "none.xml", "--", "cat"],
        &[],
        b"passed on",
    );
    has(
        &String::from_utf8_lossy(&unknown_job.stderr),
        &["warning: which job?"],
    );
    assert_eq!(stdout(unknown_job), "passed on");
    let code = |script, flags: &[&str]| wrapping(script, flags).output().unwrap().status.code();
    assert_eq!(code("true", &["--config", "none.toml"]), Some(0));
    assert_eq!(code("true", &["--strict"]), Some(1));
    assert_eq!(code("kill -9 $$", &["--strict"]), Some(137));
    let missing = cli(
        &[&JOB[..], &["--output", "-", "--", "no-such-program"]].concat(),
        &[],
        b"",
    );
    assert_eq!(missing.status.code(), Some(127));
    has(
        &String::from_utf8_lossy(&missing.stdout),
        &["\"failed\"", "cannot run no-such-program"],
    );
}

#[test]
fn a_daemon_that_the_build_leaves_behind_is_not_waited_for() {
    // It lives until its input is closed, which is after we have seen the end.
    let mut exec = wrapping("exec 3<&0; cat <&3 & seq 200000", &[]);
    exec.stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = exec.spawn().unwrap();
    let _kept_open = child.stdin.take();
    assert_eq!(
        BufReader::new(child.stdout.take().unwrap()).lines().count(),
        200_000
    );
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_ninja_log_that_the_command_did_not_write_to_is_an_earlier_build_s() {
    let folder = open_dir();
    std::fs::write(folder.path().join("log"), "# ninja log v5\n").unwrap();
    let targets_after = |script| {
        let mut exec = wrapping(script, &["--ninja-log", "log", "--output", "report"]);
        stdout(exec.current_dir(&folder).output().unwrap());
        job_in(&folder.path().join("report"))["targets"].take()
    };
    let built = targets_after(r"printf '0\t2000\t1\ta.o\t1\n' >> log");
    assert_eq!(built, json!([{"name": "a.o", "duration_s": 2.0}]));
    assert_eq!(targets_after("true"), Value::Null);
}
