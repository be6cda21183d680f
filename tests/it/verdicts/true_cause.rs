//! What the administrator is told, and what they can do about it.

use crate::support::{scenario::Run, *};
use reqwest::Method;
use serde_json::json;

const DENIED: &str = "Resource not accessible by integration";

fn failing(pull: &serde_json::Value) -> Run {
    Run::of("ci", pull)
        .failing("build", "a.c:1:1: error: broken")
        .finished()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_secret_is_named_on_whichever_side_it_is_missing() {
    let mut app = TestApp::start(Mode::Token).await;
    let unsigned = app.anonymous(Method::POST, "/webhooks/github");
    unsigned
        .header("x-github-event", "ping")
        .send()
        .await
        .unwrap();
    has(&app.admin(&["status"]), &["The webhook has no secret"]);

    app.setup.set(&[("GITHUB_WEBHOOK_SECRET", "")]);
    app.restart();
    let page = app.text("/status").await;
    has(&page, &["MATRIXLENS_GITHUB_WEBHOOK_SECRET is not set"]);
    assert!(!page.contains("address"), "{page}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_permission_is_named_and_granting_it_brings_what_was_refused() {
    let app = TestApp::start(Mode::App).await;
    app.github.world().permissions = Some(json!({"metadata": "read", "pull_requests": "read"}));
    let listed = app.github.world().repo.clone();
    app.deliver(
        "installation",
        json!({"action": "created", "repositories": [listed]}),
    )
    .await;
    app.hurry().await;
    has(
        &app.admin(&["status"]),
        &[r#"lacks the permission "Actions: read" and "Pull requests: write""#],
    );

    app.github.fail("/actions/", usize::MAX, 403, DENIED);
    failing(&app.github.push_from_fork(7, "aaa"))
        .announce(&app, &app.github)
        .await;
    app.hurry().await;
    has(
        &app.admin(&["status"]),
        &[
            "its runs cannot be read",
            r#"Grant the permission "Actions: read""#,
        ],
    );

    app.github.world().troubles.clear();
    app.github.fail("/pulls", usize::MAX, 403, DENIED);
    app.admin(&["status", "--retry"]);
    app.hurry().await;
    has(
        &app.admin(&["status"]),
        &[
            "its pull requests cannot be read",
            r#"Grant the permission "Pull requests: write""#,
        ],
    );

    app.github.world().troubles.clear();
    app.github.world().permissions = Some(json!({"actions": "read", "pull_requests": "write"}));
    app.deliver(
        "installation",
        json!({"action": "new_permissions_accepted"}),
    )
    .await;
    app.hurry().await;
    has(&app.github.only_comment(7), &["error: broken"]);
    assert_eq!(app.get("/api/v1/status").await["troubles"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_button_the_command_and_the_event_each_bring_a_refused_comment() {
    let app = TestApp::start(Mode::App).await;
    let session = app.sign_in_as_admin().await;
    for pr in 1..=3 {
        app.github.fail("POST /repos", usize::MAX, 403, DENIED);
        failing(&app.github.push(pr, &format!("sha{pr}")))
            .announce(&app, &app.github)
            .await;
        app.hurry().await;
        assert_eq!(app.github.comments(pr).len(), 0);
        app.github.world().troubles.clear();
        match pr {
            1 => {
                let page = app.visit("/status", &session).await.text().await.unwrap();
                has(&page, &["Pull requests: write", "/status/retry"]);
                let press = app
                    .anonymous(Method::POST, "/status/retry")
                    .header("cookie", &session);
                press
                    .form(&[("csrf", visits::form_token(&page))])
                    .send()
                    .await
                    .unwrap();
            }
            2 => drop(app.admin(&["status", "--retry"])),
            _ => {
                app.deliver(
                    "installation",
                    json!({"action": "new_permissions_accepted"}),
                )
                .await
            }
        }
        app.hurry().await;
        has(&app.github.only_comment(pr), &["error: broken"]);
        assert_eq!(app.github.world().checks.len(), pr as usize);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_administrator_s_private_outlasts_github_s_changes_and_a_deletion() {
    let app = TestApp::start(Mode::Token).await;
    let status_after = async |private: bool| {
        app.github.world().repo["private"] = json!(private);
        let action = if private { "privatized" } else { "publicized" };
        app.deliver("repository", json!({"action": action})).await;
        app.settle().await;
        app.status("/r/acme/widgets", None).await
    };
    assert_eq!(status_after(false).await, 200);
    app.admin(&["repo", "set", REPO, "--private"]);
    assert_eq!(
        [status_after(true).await, status_after(false).await],
        [404, 404]
    );
    app.admin(&["repo", "delete", REPO]);
    assert_eq!(status_after(false).await, 404);

    app.admin(&["repo", "set", REPO, "--public"]);
    assert_eq!(status_after(false).await, 200);
    app.admin(&["repo", "delete", REPO]);
    assert_eq!(status_after(false).await, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_commands_end_a_run_and_a_typing_error_does_not_pass_in_silence() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let page = app.text("/").await;
    let commands = page
        .split("<pre>")
        .nth(1)
        .unwrap()
        .split("</pre>")
        .next()
        .unwrap();
    let script = commands
        .replace("YOUR_ADMIN_TOKEN", ADMIN)
        .replace("matrixlens ", "\"$BINARY\" ");
    stdout(
        command("sh")
            .args(["-ec", &script])
            .env("BINARY", BINARY)
            .output()
            .unwrap(),
    );
    assert_eq!(app.get(&format!("{R}/runs/1")).await["finished"], true);

    let run = |args: &[&str]| {
        cli(
            args,
            &[
                ("MATRIXLENS_URL", &app.server.url),
                ("MATRIXLENS_TOKEN", ADMIN),
            ],
            b"",
        )
    };
    let says = |args: &[&str]| String::from_utf8(run(args).stderr).unwrap();
    assert_eq!(says(&["repo", "set", REPO, "--public"]), "");
    has(
        &says(&["repo", "set", "acme/wigdets", "--public"]),
        &["Created the new repository acme/wigdets"],
    );
    has(
        &says(&["token", "create", "acme/widget"]),
        &["Created the new repository"],
    );
    for branch in ["", " "] {
        let refused = run(&["repo", "set", REPO, "--default-branch", branch]);
        has(
            &stderr_of_failure(refused),
            &["default_branch", "not empty"],
        );
    }
}
