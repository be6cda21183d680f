//! The GitHub action, run by Node against a fake release and a fake artifact service.

use crate::support::*;
use axum::{Router, body::Bytes, extract::Request, http::StatusCode};
use base64::Engine;
use serde_json::{Value, json};
use std::{
    process::Output,
    sync::{Arc, Mutex},
};

const RELEASE: &str = concat!(
    "/acme/matrixlens/releases/download/v",
    env!("CARGO_PKG_VERSION")
);

struct Runner {
    url: String,
    temp: tempfile::TempDir,
    /// Each request's address and body.
    requests: Arc<Mutex<Vec<(String, Bytes)>>>,
}

impl Runner {
    /// The release has the program under the name `asset`.
    async fn start(asset: &'static str) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests: Arc<Mutex<Vec<_>>> = Arc::default();
        let (own_url, log) = (url.clone(), requests.clone());
        let answer = async move |request: Request| {
            let address = request.uri().to_string();
            let body = axum::body::to_bytes(request.into_body(), usize::MAX).await;
            log.lock().unwrap().push((address.clone(), body.unwrap()));
            let program = format!("#!/bin/sh\nexec '{BINARY}' \"$@\"\n");
            let checksum = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&program));
            match address
                .trim_start_matches("/github.com")
                .strip_prefix(RELEASE)
            {
                Some("/SHA256SUMS") => Ok(format!("{checksum}  {asset}\n")),
                Some(file) if file[1..] == *asset => Ok(program),
                None if address.starts_with("/private/repos/") => Err(StatusCode::NOT_FOUND),
                None if address.starts_with("/enterprise/") => Err(StatusCode::NOT_FOUND),
                None if !address.contains("/releases/") => {
                    Ok(json!({"signed_upload_url": format!("{own_url}/blob?sig=1")}).to_string())
                }
                _ => Err(StatusCode::NOT_FOUND),
            }
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Self {
            url,
            temp: open_dir(),
            requests,
        }
    }

    fn run(&self, inputs: &[(&str, &str)]) -> Output {
        self.run_with(&[], inputs)
    }

    /// At a commit, and with no bash or curl to be found.
    fn run_with(&self, variables: &[(&str, &str)], inputs: &[(&str, &str)]) -> Output {
        let node = stdout(
            command("node")
                .args(["-p", "process.execPath"])
                .output()
                .unwrap(),
        );
        let scopes = json!({"scp": "Actions.Other Actions.Results:the-run:the-job"}).to_string();
        let token = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(scopes);
        let inputs = inputs
            .iter()
            .map(|(name, value)| (format!("INPUT_{}", name.to_uppercase()), value));
        std::fs::write(self.temp.path().join("outputs"), "").unwrap();
        // Whatever is meant for github.com comes to this fake too.
        let detour = self.temp.path().join("detour.js");
        let script = format!(
            "const real = fetch; fetch = (url, options) => real(String(url).replace('https:/', '{}'), options);",
            self.url
        );
        std::fs::write(&detour, script).unwrap();
        let mut action = command(node.trim());
        action
            .env("NODE_OPTIONS", format!("--require={}", detour.display()))
            .arg(crate::client::published::path("scripts/action/main.js"))
            .env("RUNNER_TEMP", self.temp.path())
            .env("GITHUB_OUTPUT", self.temp.path().join("outputs"))
            .envs([
                ("PATH", ""),
                ("RUNNER_OS", "Linux"),
                ("RUNNER_ARCH", "X64"),
                ("GITHUB_SERVER_URL", &self.url),
                ("GITHUB_ACTION_REPOSITORY", "acme/matrixlens"),
                (
                    "GITHUB_ACTION_REF",
                    "0123456789abcdef0123456789abcdef01234567",
                ),
                ("GITHUB_REPOSITORY", REPO),
                ("GITHUB_RUN_ID", "1000"),
                ("GITHUB_JOB", "build"),
                ("ACTIONS_RESULTS_URL", &self.url),
                ("ACTIONS_RUNTIME_TOKEN", &format!("head.{token}.signature")),
            ])
            .envs(variables.iter().copied())
            .envs(inputs);
        tokio::task::block_in_place(|| action.output().unwrap())
    }

    fn output(&self, name: &str) -> String {
        let outputs = std::fs::read_to_string(self.temp.path().join("outputs")).unwrap();
        let value = outputs
            .lines()
            .find_map(|line| line.strip_prefix(&format!("{name}=")));
        value.unwrap().to_owned()
    }

    fn body_of(&self, address: &str) -> Bytes {
        let requests = self.requests.lock().unwrap();
        let found = requests.iter().find(|(asked, _)| asked.contains(address));
        found.unwrap().1.clone()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fork_s_report_is_left_as_an_artifact() {
    let runner = Runner::start("matrixlens-client-Linux-X64").await;
    let inputs = [
        ("job-id", "55"),
        ("tags", "a=$(false)\r\nb=2"),
        ("matrix", "null"),
    ];
    assert_eq!(stdout(runner.run(&inputs)), "");
    let finalised: Value = serde_json::from_slice(&runner.body_of("FinalizeArtifact")).unwrap();
    assert!(
        finalised["name"]
            .as_str()
            .unwrap()
            .starts_with("matrixlens-55-")
    );
    assert_eq!(finalised["workflow_job_run_backend_id"], "the-job");
    let mut archive =
        zip::ZipArchive::new(std::io::Cursor::new(runner.body_of("comp=block&"))).unwrap();
    let report: Value = serde_json::from_reader(archive.by_name("report.json").unwrap()).unwrap();
    assert_eq!(
        report["jobs"][0]["tags"],
        json!({"a": "$(false)", "b": "2"})
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_download_fails_the_job_only_if_strict_and_a_plan_is_then_everything() {
    let runner = Runner::start("matrixlens-Linux-X64").await;
    has(
        &stdout(runner.run(&[("sha256", "0000")])),
        &["::warning::", "checksum"],
    );
    has(
        &stdout(runner.run(&[("version", "v9.9.9")])),
        &["::warning::", "404"],
    );
    assert!(
        !runner
            .run(&[("version", "v9.9.9"), ("strict", "true")])
            .status
            .success()
    );

    let plan = [
        ("command", "plan"),
        ("version", "v9.9.9"),
        ("matrix", "[\n  {\"py\": 3.10}\n]\n"),
    ];
    stdout(runner.run(&plan));
    assert_eq!(runner.output("run"), r#"{"include":[{"py": 3.10}]}"#);
    assert_eq!(runner.output("skip"), "");
}

#[tokio::test(flavor = "multi_thread")]
async fn on_enterprise_server_the_client_comes_from_where_the_action_did() {
    let runner = Runner::start("matrixlens-client-Linux-X64").await;
    let enterprise = format!("{}/enterprise", runner.url);
    let run = |api: &str| {
        let variables = [("GITHUB_SERVER_URL", &*enterprise), ("GITHUB_API_URL", api)];
        stdout(runner.run_with(&variables, &[("github-token", "the-job-s")]))
    };
    // Anybody may own the name of the enterprise's own copy at github.com.
    has(&run(&runner.url), &["::warning::", "404", "download-url"]);
    // The job's token may not see that copy, and Gitea takes actions from any site.
    has(
        &run(&format!("{}/private", runner.url)),
        &["::warning::", "download-url"],
    );
    let on_gitea = [
        ("GITHUB_SERVER_URL", &*enterprise),
        ("GITEA_ACTIONS", "true"),
    ];
    has(
        &stdout(runner.run_with(&on_gitea, &[])),
        &["::warning::", "download-url"],
    );
    assert_eq!(run(&enterprise), "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plan_s_outputs_are_matrices() {
    let app = crate::analyses::plans::with_history().await;
    let runner = Runner::start("matrixlens-client-Linux-X64").await;
    stdout(runner.run(&[
        ("command", "plan"),
        ("url", &app.server.url),
        ("token", ADMIN),
        ("budget", "10%"),
        (
            "matrix",
            r#"{"project": ["core", "app"], "cc": ["a", "b", "c", "d", "e"]}"#,
        ),
    ]));
    let [run, skip] =
        ["run", "skip"].map(|name| serde_json::from_str::<Value>(&runner.output(name)).unwrap());
    assert_eq!(run, json!({"include": [{"project": "core", "cc": "a"}]}));
    assert_eq!(skip["include"].as_array().unwrap().len(), 9);
    has(&runner.output("reason"), &["1 of 10 jobs"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_quarantine_the_step_decides_the_job_and_fails_in_any_doubt() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.admin(&["repo", "set", REPO]);
    let new = json!({"test": "race", "issue": "https://example.com/1"});
    app.send(reqwest::Method::POST, "known", new).await;
    for (asset, test, code) in [
        ("matrixlens-client-Linux-X64", "race", 0),
        ("matrixlens-client-Linux-X64", "sum", 1),
        ("no client", "race", 1),
    ] {
        let report = app.file(
            "report.xml",
            format!("<testsuite><testcase name='{test}'><failure/></testcase></testsuite>"),
        );
        let inputs = [
            ("url", &*app.server.url),
            ("token", ADMIN),
            ("status", "success"),
            ("tests", &report),
            ("quarantine", "true"),
        ];
        let output = Runner::start(asset).await.run(&inputs);
        assert_eq!(output.status.code(), Some(code), "{output:?}");
    }
}
