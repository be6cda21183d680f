//! Past each limit comes a clear refusal, from a server whose memory is capped.

use crate::{
    client::in_job::zipped,
    support::{scenario::Run, *},
};
use serde_json::{Value, json};
use std::{
    io::{Read, Write},
    net::TcpStream,
};

/// Runs the binary with at most this much data memory.
fn capped(kilobytes: usize, args: &str) -> std::process::Command {
    let mut shell = command("sh");
    shell
        .args([
            "-c",
            &format!("ulimit -d {kilobytes} && exec \"$0\" {args}"),
            BINARY,
        ])
        .env("TOKIO_WORKER_THREADS", "2");
    shell
}

async fn start(settings: &[(&str, &str)]) -> TestApp {
    let mut setup = Setup::new(Mode::NoGitHub).await;
    setup.set(&[("ROLE", "web")]);
    setup.set(settings);
    start_capped(setup, 700_000)
}

fn start_capped(setup: Setup, kilobytes: usize) -> TestApp {
    setup.start_with(|setup| {
        let mut serve = capped(kilobytes, "serve");
        serve.envs(setup.variables.iter().cloned());
        serve
    })
}

/// Sends only the head of an upload. `length` is the header that says how long its body is.
fn begin_upload(app: &TestApp, length: &str) -> TcpStream {
    raw(
        app,
        &format!(
            "POST /api/v1/runs HTTP/1.1\r\nhost: x\r\nauthorization: Bearer \
             {ADMIN}\r\nconnection: close\r\n{length}\r\n\r\n"
        ),
    )
}

fn raw(app: &TestApp, request: &str) -> TcpStream {
    let mut socket = TcpStream::connect(app.server.url.replace("http://", "")).unwrap();
    socket.write_all(request.as_bytes()).unwrap();
    socket
}

/// A JSON or TOML list.
fn many(item: &str, count: usize) -> String {
    format!("[{}]", vec![item; count].join(","))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_document_past_a_limit_is_refused_with_the_limit() {
    let app = start(&[]).await;
    let tags: Value = (0..129).map(|n| (n.to_string(), json!(n))).collect();
    for (fields, says) in [
        (format!("\"tags\": {tags}"), "at most 128 tags"),
        (
            format!(
                "\"tags\": {{\"a\": {}1{}}}",
                "[".repeat(100_000),
                "]".repeat(100_000)
            ),
            "nested at most 8",
        ),
        (
            format!("\"key\": \"{}\"", "x".repeat(4097)),
            "up to 4096 bytes",
        ),
        (
            format!("\"id\": \"{}\"", "x".repeat(1025)),
            "up to 1024 bytes",
        ),
        (
            format!("\"tags\": {{\"{}\": 1}}", "x".repeat(257)),
            "names of 1 to 256 bytes",
        ),
        (
            format!("\"tags\": {{\"a\": \"{}\"}}", "x".repeat(4097)),
            "values of up to 4096 bytes",
        ),
        (
            format!("\"error\": {{\"excerpt\": \"{}\"}}", "x".repeat(70_000)),
            "up to 65536 bytes",
        ),
        (
            format!("\"steps\": {}", many("{\"name\": 1}", 10_001)),
            "at most 10000 items",
        ),
        ("\"duration_s\": 1e999".into(), "from 0 to 100000000"),
        (
            "\"cache\": {\"hits\": 99999999999999999999}".into(),
            "from 0 to 1000000000000",
        ),
        ("\"attempt\": 10001".into(), "from 1 to 10000"),
    ] {
        let response = app
            .post(
                ADMIN,
                format!("{{\"repo\": \"a/b\", \"id\": 1, \"jobs\": [{{\"name\": 1, {fields}}}]}}"),
            )
            .await;
        has(&response.text().await.unwrap(), &["\"status\":422", says]);
    }
    let jobs = format!(
        "{{\"repo\": \"a/b\", \"id\": 1, \"jobs\": {}}}",
        many("{\"name\": 1}", 3_000_000)
    );
    has(
        &app.post(ADMIN, jobs).await.text().await.unwrap(),
        &["at most 100000 items"],
    );
    let files = format!(
        "{{\"repo\": \"a/b\", \"id\": 1, \"changed_files\": {}}}",
        many("1", 200_001)
    );
    has(
        &app.post(ADMIN, files).await.text().await.unwrap(),
        &["changed_files", "at most 200000 items"],
    );
    assert_eq!(app.count("runs").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_body_or_a_config_past_a_limit_is_refused_with_the_limit() {
    let app = start(&[]).await;
    for (path, header) in [
        ("/api/v1/runs", format!("authorization: Bearer {ADMIN}")),
        ("/webhooks/github", "x-hub-signature-256: sha256=00".into()),
    ] {
        let socket = raw(
            &app,
            &format!(
                "POST {path} HTTP/1.1\r\nhost: x\r\n{header}\r\nconnection: \
                 close\r\ncontent-length: 70000000\r\n\r\n"
            ),
        );
        has(
            &std::io::read_to_string(socket).unwrap(),
            &["413", "takes at most"],
        );
    }

    app.upload(json!({"id": 1})).await;
    for (config, says) in [
        ("#".repeat(257 << 10), "at most 262144 bytes"),
        (
            "[[tags]]\nmatch = '(\\w{100}){100}'".into(),
            "exceeds size limit",
        ),
        (
            "[[tags]]\nmatch = 'a'\n".repeat(1001),
            "at most 1000 patterns",
        ),
        (
            format!("[[projects]]\nid = 'a'\npaths = {}", many("'a'", 5001)),
            "5000 globs",
        ),
        (format!("a = {}", "[".repeat(50_000)), "line 1"),
    ] {
        has(
            &app.put_config(REPO, &config).await.text().await.unwrap(),
            &[says],
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_takes_its_last_jobs_one_by_one_up_to_the_limit() {
    let app = start(&[]).await;
    let job = |n: usize| json!({"name": n, "status": "passed", "tags": {"shard": n % 100}});
    app.upload(json!({"id": 1, "jobs": (0..99_990).map(job).collect::<Vec<_>>()}))
        .await;
    for n in 99_985..100_000 {
        app.upload(json!({"id": 1, "jobs": [job(n)]})).await;
    }
    let refused = app
        .post(
            ADMIN,
            json!({"repo": REPO, "id": 1, "jobs": [job(100_000)]}).to_string(),
        )
        .await;
    has(&refused.text().await.unwrap(), &["at most 100000 jobs"]);
    assert_eq!(app.report(1).await["totals"]["passed"], 100_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_s_bytes_are_counted_over_all_its_documents() {
    let app = start(&[]).await;
    let send = async |name: &str, bytes: usize| {
        let job = json!({"name": name, "error": {"excerpt": "x".repeat(bytes)}});
        app.post(
            ADMIN,
            json!({"repo": REPO, "id": 1, "jobs": [job]}).to_string(),
        )
        .await
        .text()
        .await
        .unwrap()
    };
    has(&send("a", 60_000).await, &["/runs/1"]);
    // As if all but 100 kB of the limit had come before.
    app.sql("update runs set job_bytes = job_bytes + (512 << 20) - 100000")
        .await;
    has(
        &send("b", 60_000).await,
        &["\"status\":422", "at most 536870912 bytes"],
    );
    has(&send("a", 10).await, &["/runs/1"]);
    has(&send("b", 60_000).await, &["/runs/1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn slow_clients_and_busy_tokens_are_bounded() {
    let app = start(&[("REQUESTS_PER_MINUTE", "10")]).await;
    let slow_headers = raw(&app, "GET / HTTP/1.1\r\nho");
    let slow_body = begin_upload(&app, "content-length: 9");
    app.upload(json!({"id": 1})).await;

    let token = app.admin(&["token", "create", REPO]);
    let statuses = futures_util::future::join_all(
        (0..12).map(|_| app.status("/r/acme/widgets", Some(token.trim()))),
    )
    .await;
    assert_eq!(
        (
            statuses.iter().filter(|status| **status == 429).count(),
            app.status("/", Some(ADMIN)).await
        ),
        (2, 200)
    );
    let tool = crate::agents::post(&app, "incidents", json!({"repo": REPO}));
    assert_eq!(
        tool.bearer_auth(token.trim())
            .send()
            .await
            .unwrap()
            .status(),
        429
    );

    has(
        &std::io::read_to_string(slow_body).unwrap(),
        &["408", "too slowly"],
    );
    assert_eq!((&slow_headers).read(&mut [0]).unwrap(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_stops_reading_is_hung_up_on() {
    let app = start(&[]).await;
    let job = |n: usize| json!({"name": n, "error": {"excerpt": "x".repeat(60_000)}});
    app.upload(json!({"id": 1, "jobs": (0..400).map(job).collect::<Vec<_>>()}))
        .await;
    let mut socket = raw(
        &app,
        &format!("GET {R}/runs/1 HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {ADMIN}\r\n\r\n"),
    );
    socket.read_exact(&mut [0; 12]).unwrap();
    // Writing fails only once the server has closed its end.
    until("the end of the connection", async || {
        socket.write_all(b"\r\n").is_err()
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn bodies_are_bounded_one_by_one_and_together() {
    let (app, megabyte) = (start(&[]).await, vec![b' '; 1 << 20]);
    let mut endless = begin_upload(&app, "transfer-encoding: chunked");
    for _ in 0..65 {
        endless
            .write_all(&[b"100000\r\n", &*megabyte, b"\r\n"].concat())
            .unwrap();
    }
    endless.write_all(b"0\r\n\r\n").unwrap();
    has(
        &std::io::read_to_string(endless).unwrap(),
        &["413", "at most 67108864 bytes"],
    );

    let fill = || {
        Vec::from([(); 2].map(|()| {
            let mut socket = begin_upload(&app, "content-length: 67108864");
            // The server may refuse it, while it still holds the bodies of the try before.
            let _ = socket.write_all(&megabyte.repeat(64)[1000..]);
            socket
        }))
    };
    let small = json!({"repo": REPO, "id": 1, "title": "x".repeat(3000)}).to_string();
    let answer = async || app.post(ADMIN, small.clone()).await.text().await.unwrap();
    // An upload that comes while the server is still reading can cost one of the large bodies its
    // place. The memory is then filled again.
    let (mut unfinished, mut tries, mut refusal) = (fill(), 0, String::new());
    until("a refusal", async || {
        tries += 1;
        if tries % 50 == 0 {
            // Hang up first: a body of the last try would take the place of a new one.
            unfinished.clear();
            unfinished = fill();
        }
        refusal = answer().await;
        !refusal.contains("/runs/1")
    })
    .await;
    has(&refusal, &["\"status\":503", "Too many large bodies"]);
    drop(unfinished);
    until("room again", async || answer().await.contains("/runs/1")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_with_all_the_tags_that_it_may_have_takes_those_of_rules_too() {
    let app = start(&[]).await;
    let tags: Value = (0..128).map(|n| (format!("t{n}"), json!(n))).collect();
    let job = json!({"name": "a", "status": "passed", "duration_s": 1, "tags": tags});
    app.upload(json!({"id": 1, "branch": "main", "finished": true, "jobs": [job]}))
        .await;
    app.put_config(REPO, "[[tags]]\nmatch = '(?<extra>a)'")
        .await;
    for page in ["", "/trends", "/runs/1"] {
        has(&app.text(&format!("/r/{REPO}{page}")).await, &["extra"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn artifacts_and_changed_files_past_their_limits_are_passed_over() {
    let app = start_capped(Setup::new(Mode::Token).await, 250_000);
    let mut pull = app.github.push_from_fork(7, "aaa");
    pull["changed_files"] = json!(3001);
    let mut crowded = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    (0..2001).for_each(|n| {
        crowded
            .start_file(n.to_string(), zip::write::SimpleFileOptions::default())
            .unwrap()
    });
    {
        let mut world = app.github.world();
        world.pulls.insert(7, pull.clone());
        world.files = vec!["a.c".into()];
        world.artifacts = vec![
            ("matrixlens-bomb".into(), zipped(&vec![b' '; 17 << 20])),
            (
                "matrixlens-crowded".into(),
                crowded.finish().unwrap().into_inner(),
            ),
            ("matrixlens-large".into(), vec![b' '; 17 << 20]),
        ];
    }
    let run = Run::of("ci", &pull)
        .job("a", "success")
        .finished()
        .play(&app)
        .await;
    has(
        &app.server.log(),
        &["unzips to more than 16777216 bytes", "more than 2000 files"],
    );
    assert_eq!(app.github.requests("/artifacts/2/zip"), 0);
    assert_eq!(app.report(run.id).await["run"].get("changed_files"), None);
    has(&app.github.only_comment(7), &["CI finished"]);
}

#[test]
fn a_log_larger_than_the_memory_is_read() {
    let mut report = capped(
        100_000,
        "report --repo a/b --run 1 --name a --log - --output -",
    );
    let mut report = report
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = report.stdin.take().unwrap();
    std::io::copy(&mut std::io::repeat(b'x').take(150 << 20), &mut log).unwrap();
    log.write_all(b"\na.c:1:1: error: at the very end\n")
        .unwrap();
    drop(log);
    has(
        &stdout(report.wait_with_output().unwrap()),
        &["at the very end"],
    );
}
