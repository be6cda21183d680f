//! `matrixlens exec`.

use crate::support::{terminal::in_terminal, *};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

const JOB: [&str; 7] = ["exec", "--repo", REPO, "--run", "1", "--name", "build"];

pub fn wrapping(script: &str, flags: &[&str]) -> Command {
    let mut exec = command(BINARY);
    exec.args(JOB).args(flags).args(["--", "sh", "-c", script]);
    exec
}

pub fn job_in(file: &std::path::Path) -> Value {
    serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap()["jobs"][0].take()
}

#[test]
fn output_and_exit_code_pass_through_and_the_error_is_found() {
    let folder = open_dir();
    let report = folder.path().join("report");
    // The line arrives in two pieces, with the other stream's between them.
    let script = r"printf 'a.c:3:1: err' >&2; sleep 0.1; printf 'ok \377\n'; sleep 0.1
        printf 'or: no hunter2hunter2' >&2; exit 3";
    let mut exec = wrapping(script, &["--output", "report"]);
    exec.current_dir(&folder).env("API_TOKEN", "hunter2hunter2");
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
fn a_service_that_the_build_leaves_running_is_not_waited_for_and_can_still_print() {
    // It prints only once we have seen the end of `exec`.
    let script = "exec 3<&0; (read word <&3; echo $word; echo $word >&2; echo alive) & echo built";
    let mut exec = wrapping(script, &["--output", "/dev/null"]);
    exec.stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = exec.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    assert!(child.wait().unwrap().success());
    input.write_all(b"later\n").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.stderr, b"later\n");
    assert_eq!(stdout(output), "built\nlater\nalive\n");
}

#[test]
fn output_through_a_filter_that_lags_arrives_and_its_error_is_found() {
    let folder = open_dir();
    let script = "exec > >(sleep 0.5; tee log); seq 10000; echo 'a.c:3:1: error: no'; exit 2";
    let mut exec = command(BINARY);
    exec.args(JOB)
        .args(["--output", "report", "--", "bash", "-c", script]);
    let output = exec.current_dir(&folder).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_eq!(output.stdout.lines().count(), 10_001);
    let job = job_in(&folder.path().join("report"));
    assert_eq!(job["error"]["line"], "a.c:3:1: error: no");
}

#[test]
fn a_signal_that_the_caller_ignores_stays_ignored() {
    let folder = open_dir();
    let mut nohup = command("nohup");
    nohup
        .arg(BINARY)
        .args(JOB)
        .args(["--output", "report", "--"]);
    nohup.args(["sh", "-c", "kill -HUP $PPID $$; echo built"]);
    assert_eq!(
        stdout(nohup.current_dir(&folder).output().unwrap()),
        "built\n"
    );
    assert_eq!(job_in(&folder.path().join("report"))["status"], "passed");
}

#[test]
fn a_standard_error_that_nobody_reads_fails_no_command() {
    let report = ["report", "--repo", REPO, "--run", "1", "--name", "a"];
    for args in [&[&JOB[..], &["--", "true"]].concat(), &report[..]] {
        let (_, without_reader) = std::io::pipe().unwrap();
        let status = command(BINARY).args(args).stderr(without_reader).status();
        assert_eq!(status.unwrap().code(), Some(0), "{args:?}");
    }
}

#[test]
fn streams_that_go_to_one_place_keep_their_order() {
    let (reader, writer) = std::io::pipe().unwrap();
    let script = "for i in $(seq 1 2 2000); do echo $i; echo $((i + 1)) >&2; done";
    let mut exec = wrapping(script, &["--output", "/dev/null"]);
    exec.stdout(writer.try_clone().unwrap()).stderr(writer);
    let mut child = exec.spawn().unwrap();
    drop(exec);
    let numbers = BufReader::new(reader)
        .lines()
        .map(|line| line.unwrap().parse::<u32>().unwrap());
    assert!(numbers.eq(1..=2000));
    assert!(child.wait().unwrap().success());
}

#[test]
fn in_a_terminal_the_command_writes_to_a_terminal_of_the_same_width() {
    let script = "test -t 1 && test -t 2 && stty size <&1";
    let printed = in_terminal(wrapping(script, &["--output", "/dev/null"]), 91);
    assert_eq!(printed, "24 91\n");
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
