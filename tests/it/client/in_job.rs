//! `matrixlens report`, from inside a job.

use crate::support::{
    fake_github::{REPO_ID, signed},
    scenario::Run,
    *,
};
use serde_json::{Value, json};
use std::io::Write;

fn in_actions(
    setup: &Setup,
    run: &Run,
    more: &[(&str, &str)],
    args: &[&str],
) -> std::process::Output {
    let event = setup.file(
        "event.json",
        json!({"pull_request": setup.github.world().pulls[&7]}).to_string(),
    );
    let id = run.id.to_string();
    let variables = [
        ("GITHUB_REPOSITORY", REPO),
        ("GITHUB_RUN_ID", &id),
        ("GITHUB_RUN_ATTEMPT", "1"),
        ("GITHUB_JOB", "build"),
        ("GITHUB_WORKFLOW", "ci"),
        ("GITHUB_SHA", "the-merge-commit"),
        ("GITHUB_EVENT_NAME", "pull_request"),
        ("GITHUB_EVENT_PATH", &event),
    ];
    cli(
        &[&["report"], args].concat(),
        &[&variables, more].concat(),
        b"",
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn it_describes_the_job_and_keeps_secrets_out() {
    let setup = Setup::new(Mode::NoGitHub).await;
    let run = Run::of("ci", &setup.github.push(7, "the-head"));
    let cache = setup.file("cache.txt", "Cache hits 3\r\nCache misses 1\r\n");
    let utf16: Vec<u8> = "\u{feff}a.cu(3): error: cannot use hunter2hunter2\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let (log, ninja) = (
        setup.file("build.log", utf16),
        setup.file("ninja", "# ninja log v5\n0\t1500\t1\ta.o\tff\n"),
    );
    let junit = setup
        .file(
            "a.xml",
            "<testsuite><testcase name='t'><failure \
                        message='hunter2hunter2'/></testcase></testsuite>",
        )
        .replace("a.xml", "*.xml");
    setup.file("b.xml", "<testsuite>");
    let args = [
        "--matrix",
        "{\"cxx\": \"gcc\", \"ctk\": 12.10}",
        "--tag",
        "sm=90",
        "--status",
        "failure",
        "--cache",
        &cache,
        "--log",
        &log,
        "--junit",
        &junit,
        "--ninja-log",
        &ninja,
        "--output",
        "-",
    ];
    let output = in_actions(&setup, &run, &[("DEPLOY_TOKEN", "hunter2hunter2")], &args);
    has(
        &String::from_utf8_lossy(&output.stderr),
        &["warning", "b.xml", "cut off"],
    );
    insta::assert_snapshot!(stdout(output).replace(&run.id.to_string(), "RUN"));
    has(
        &stderr_of_failure(in_actions(
            &setup,
            &run,
            &[],
            &[&args[..], &["--strict"]].concat(),
        )),
        &["b.xml"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unreachable_server_is_a_warning_unless_strict() {
    let mut app = TestApp::start(Mode::NoGitHub).await;
    app.server.kill();
    let report = |more: &[&str]| {
        let args = [
            &["report", "--repo", REPO, "--run", "1", "--name", "a"],
            more,
        ]
        .concat();
        cli(
            &args,
            &[
                ("MATRIXLENS_URL", &app.server.url),
                ("MATRIXLENS_TOKEN", ADMIN),
            ],
            b"",
        )
    };
    let lenient = report(&[]);
    assert!(lenient.status.success());
    has(
        &String::from_utf8_lossy(&lenient.stderr),
        &["warning", "cannot reach"],
    );
    has(&stderr_of_failure(report(&["--strict"])), &["cannot reach"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_oidc_upload_only_adds_to_the_jobs_of_its_own_run_whichever_comes_first() {
    let app = TestApp::start(Mode::Token).await;
    Run::on_branch("ci", "main", "base").play(&app).await;
    let run = Run::of("ci", &app.github.push(7, "aaa"))
        .job("build (gcc)", "failure")
        .job("Custom name", "success")
        .job("By id", "success");
    let claims = json!({
        "iss": format!("{}/oidc", app.github.url), "aud": app.server.url,
        "exp": chrono::Utc::now().timestamp() + 300,
        "repository_id": REPO_ID.to_string(), "run_id": run.id.to_string(), "run_attempt": "1",
    });
    app.github.world().job_token = signed(&claims);
    let token_url = format!("{}/oidc/token?api-version=2", app.github.url);
    let report = |runner: &str, args: &[&str]| {
        let variables = [
            ("MATRIXLENS_URL", &*app.server.url),
            ("ACTIONS_ID_TOKEN_REQUEST_URL", &token_url),
            ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner"),
            ("RUNNER_NAME", runner),
        ];
        stdout(in_actions(
            &app,
            &run,
            &variables,
            &[args, &["--strict", "--status", "success", "--pr", "8"]].concat(),
        ))
    };
    report("", &["--matrix", "{\"cxx\": \"gcc\"}"]);
    report(
        &format!("machine-{}", run.job_id(1)),
        &["--matrix", "{\"cxx\": \"clang\"}"],
    );
    report("", &["--name", "invented", "--tag", "cxx=invented"]);
    run.clone().finished().play(&app).await;
    report(
        "",
        &["--id", &run.job_id(2).to_string(), "--tag", "cxx=msvc"],
    );

    let stored = app.report(run.id).await;
    let all = |list: &Value| list.as_array().unwrap().clone();
    let tags = all(&stored["projects"])
        .into_iter()
        .flat_map(|project| all(&project["tags"]));
    let values = tags
        .filter(|tag| tag["name"] == "cxx")
        .flat_map(|tag| all(&tag["values"]));
    let mut values: Vec<Value> = values.map(|mut value| value["name"].take()).collect();
    values.sort_by_key(Value::to_string);
    assert_eq!(values, ["clang", "gcc", "msvc"]);
    assert_eq!(
        [
            &stored["totals"]["jobs"],
            &stored["totals"]["failed"],
            &stored["run"]["pr"]
        ],
        [3, 1, 7]
    );

    let document = json!({"repo": REPO, "id": run.id}).to_string();
    for (claim, value, status) in [
        ("run_id", json!("1"), 403),
        ("repository_id", json!("1"), 404),
        ("aud", json!("other"), 401),
        ("exp", json!(1), 401),
        ("iss", json!("other"), 401),
    ] {
        let mut claims = claims.clone();
        claims[claim] = value;
        assert_eq!(
            app.post(&signed(&claims), document.clone()).await.status(),
            status,
            "{claim}"
        );
    }
}

pub fn zipped(content: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive
        .start_file("report.json", zip::write::SimpleFileOptions::default())
        .unwrap();
    archive.write_all(content).unwrap();
    archive.finish().unwrap().into_inner()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fork_s_artifacts_are_collected_as_untrusted() {
    let app = TestApp::start(Mode::Token).await;
    let run = Run::of("ci", &app.github.push_from_fork(7, "aaa"))
        .job("a", "failure")
        .job("b", "success")
        .finished();
    let document = |id: i64, name: &str, hits: u64| {
        json!({
            "repo": REPO, "id": id, "pr": 8,
            "jobs": [{"name": name, "status": "passed", "cache": {"hits": hits}}],
        })
        .to_string()
        .into_bytes()
    };

    app.github.world().artifacts = vec![
        ("matrixlens-a".into(), zipped(&document(run.id, "a", 1))),
        ("matrixlens-bare".into(), document(run.id, "b", 10)),
        (
            "matrixlens-invented".into(),
            zipped(&document(run.id, "c", 100)),
        ),
        (
            "matrixlens-other-run".into(),
            zipped(&document(1, "a", 1000)),
        ),
        ("binaries".into(), zipped(&document(run.id, "a", 10_000))),
    ];
    let report = app.report(run.play(&app).await.id).await;
    let totals = &report["totals"];
    assert_eq!(
        [
            &totals["jobs"],
            &totals["failed"],
            &totals["cache_hits"],
            &report["run"]["pr"]
        ],
        [2, 1, 11, 7]
    );
    assert_eq!(app.count("runs").await, 1);
}

#[test]
fn a_variable_that_only_may_be_a_secret_does_not_rename_the_job() {
    let variables = [
        ("CACHE_KEY", "linux-gcc-13"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("API_TOKEN", "hunter2hunter2"),
    ];
    let args = "report --repo a/b --run 1 --name postgres/linux-gcc-13 --workflow linux-gcc-13 \
                --tag url=linux-gcc-13 --tag leak=hunter2hunter2 --log - --output -";
    let log = b"error: linux-gcc-13 postgres hunter2hunter2";
    let output = stdout(cli(&args.split(' ').collect::<Vec<_>>(), &variables, log));
    let document: Value = serde_json::from_str(&output).unwrap();
    let job = &document["jobs"][0];
    assert_eq!(
        [&document["workflow"], &job["name"]],
        ["linux-gcc-13", "postgres/linux-gcc-13"]
    );
    assert_eq!(job["tags"], json!({"url": "linux-gcc-13", "leak": "***"}));
    assert_eq!(job["error"]["line"], "error: *** *** ***");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_probe_reports_is_not_the_default_branch_s() {
    let setup = Setup::new(Mode::NoGitHub).await;
    let run = Run::of("ci", &setup.github.push(7, "the-head"));
    let event_of = |inputs: Value| {
        let event = setup.file("dispatch.json", json!({"inputs": inputs}).to_string());
        let variables = [
            ("GITHUB_EVENT_NAME", "workflow_dispatch"),
            ("GITHUB_EVENT_PATH", &event),
        ];
        let document = stdout(in_actions(&setup, &run, &variables, &["--output", "-"]));
        serde_json::from_str::<Value>(&document).unwrap()["event"].take()
    };
    assert_eq!(event_of(json!({"probe": "1a2b", "sha": "c4"})), "probe");
    assert_eq!(
        event_of(json!({"probe": "", "sha": ""})),
        "workflow_dispatch"
    );
}
