//! The list of open pull requests, and the page of one.

use crate::support::{browser::Browser, pages::*, scenario::Run, *};
use serde_json::json;

const ERROR: &str = "a.c:1:1: error: no lanes";
const LOST_RUNNER: &str = "##[error]The runner has received a shutdown signal.";

async fn with_a_green_main() -> TestApp {
    let app = TestApp::start(Mode::Token).await;
    let run = Run::on_branch("ci", "main", "base").job("a", "success");
    run.finished().play(&app).await;
    app
}

async fn listed(app: &TestApp) -> Vec<String> {
    let pulls = app.items("pulls").await;
    let mut lines: Vec<String> = pulls
        .iter()
        .map(|one| format!("{} {}", one["number"], one["clearance"].as_str().unwrap()))
        .collect();
    lines.sort();
    lines
}

#[tokio::test(flavor = "multi_thread")]
async fn the_list_says_which_can_merge_and_follows_pushes_and_closings() {
    let app = with_a_green_main().await;
    let of = |number: i64, sha: &str| Run::of("ci", &app.github.push(number, sha));
    of(1, "good")
        .job("a", "success")
        .finished()
        .play(&app)
        .await;
    of(2, "bad").failing("a", ERROR).finished().play(&app).await;
    of(3, "going").job("a", "in_progress").play(&app).await;
    of(4, "cut")
        .job("a", "cancelled")
        .finished()
        .play(&app)
        .await;
    assert_eq!(
        listed(&app).await,
        ["1 clear", "2 blocked", "3 pending", "4 incomplete"]
    );
    has(
        &page_words(&app, "/pulls").await,
        &["1 of 4 can merge", "1 failed job is not excused"],
    );

    // What was stored about the old head must not speak for the new one.
    let pushed = app.github.push(1, "untested");
    app.deliver(
        "pull_request",
        json!({"action": "synchronize", "pull_request": pushed}),
    )
    .await;
    of(2, "mended")
        .job("a", "success")
        .finished()
        .play(&app)
        .await;
    let mut closed = app.github.world().pulls.remove(&4).unwrap();
    closed["state"] = json!("closed");
    app.deliver(
        "pull_request",
        json!({"action": "closed", "pull_request": closed}),
    )
    .await;
    app.quiet().await;
    assert_eq!(listed(&app).await, ["1 pending", "2 clear", "3 pending"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_forge_a_pull_request_is_listed_until_main_names_it() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let run = |id: u32, pr: Option<u32>, title: &str| {
        json!({
            "id": id, "pr": pr, "branch": if pr.is_some() { "change" } else { "main" }, "title": title,
            "sha": format!("sha{id}"), "finished": true, "jobs": [{"name": "a", "status": "passed"}],
        })
    };
    app.upload(run(1, Some(7), "Widen the lanes")).await;
    app.upload(run(2, Some(8), "Narrow them")).await;
    assert_eq!(listed(&app).await, ["7 clear", "8 clear"]);
    app.upload(run(3, None, "Widen the lanes (#7)")).await;
    assert_eq!(listed(&app).await, ["8 clear"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_push_that_lost_its_runner_neither_fixes_nor_breaks_a_job() {
    let app = with_a_green_main().await;
    for (number, passes_at_last) in [(7, true), (8, false)] {
        let push = |nth: u32| Run::of("ci", &app.github.push(number, &format!("{nth}of{number}")));
        push(1).failing("a", ERROR).finished().play(&app).await;
        push(2)
            .failing("a", LOST_RUNNER)
            .finished()
            .play(&app)
            .await;
        let last = if passes_at_last {
            push(3).job("a", "success")
        } else {
            push(3).failing("a", ERROR)
        };
        last.finished().play(&app).await;
        let page = app.text(&format!("{PAGES}/pulls/{number}")).await;
        let latest = page.split("<section class=\"push ").nth(1).unwrap();
        assert_eq!(latest.contains("Fixed (1)"), passes_at_last, "{latest}");
        assert_eq!(page.matches("<strong>Broke (1)").count(), 1, "{page}");
        assert!(!latest.contains("Broke (1)"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_open_page_follows_a_new_push_and_draws_the_comment_as_the_forge_does() {
    let (app, browser) = (with_a_green_main().await, Browser::start().await);
    let of = |sha| Run::of("ci", &app.github.push(7, sha));
    of("first").failing("a", ERROR).finished().play(&app).await;
    browser
        .open(&format!("{}{PAGES}/pulls/7", app.server.url))
        .await;
    browser.click("#comment summary").await;
    let preview = browser
        .run("return document.getElementById('comment').innerText")
        .await
        .to_string();
    assert!(
        preview.contains("no lanes") && !preview.contains("<h"),
        "{preview}"
    );

    of("second").job("a", "success").finished().play(&app).await;
    browser.shows("Fixed (1)").await;
    assert_eq!(
        browser
            .run("return document.getElementById('comment').open")
            .await,
        true
    );
    browser.assert_clean().await;
}
