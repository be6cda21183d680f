//! What the client makes of the server's replies, and of the text from logs in them.

use crate::support::*;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};

#[test]
fn a_reply_that_breaks_off_is_asked_for_again() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let page = r#"{"items": [], "next": null}"#;
        for (connection, sent) in listener.incoming().zip([&page[..9], page]) {
            let mut connection = connection.unwrap();
            BufReader::new(&connection)
                .lines()
                .find(|line| line.as_ref().unwrap().is_empty());
            let length = page.len();
            write!(
                connection,
                "HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n{sent}"
            )
            .unwrap();
        }
    });
    stdout(cli(
        &["repo", "list", "--server", &server, "--token", ADMIN],
        &[],
        b"",
    ));
}

#[tokio::test(flavor = "multi_thread")]
async fn text_from_a_log_gives_no_command_to_a_runner_or_a_terminal() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let line = "a.c:1:1: error: ##[error]one ##vso[task.complete]two";
    let excerpt = format!("::error::three\n  ::stop-commands::four\n{line}");
    let job = json!({"name": "a\u{9b}31m", "status": "failed", "error": {"line": line, "excerpt": excerpt}});
    let run = json!({"repo": REPO, "id": 1, "title": "\u{9b}2J\u{7f}", "jobs": [job]});
    app.upload(run.clone()).await;
    let show = [
        "show",
        "--repo",
        REPO,
        "--run",
        "1",
        "--server",
        &app.server.url,
        "--token",
        ADMIN,
    ];
    for args in [&show[..], &["summarize", "-"]] {
        for format in ["text", "md", "json"] {
            let args = [args, &["--format", format]].concat();
            let printed = stdout(cli(&args, &[], run.to_string().as_bytes()));
            has(&printed, &["one", "two", "three", "four"]);
            let is_obeyed = |line: &str| {
                line.trim_start().starts_with("::")
                    || line.contains(char::is_control)
                    || ["##[", "##vso["].iter().any(|start| line.contains(start))
            };
            assert_eq!(
                printed.lines().find(|line| is_obeyed(line)),
                None,
                "{args:?}"
            );
            if format == "json" {
                let report: Value = serde_json::from_str(&printed).unwrap();
                assert_eq!(report["problems"][0]["error"]["line"], line);
            }
        }
    }
}
