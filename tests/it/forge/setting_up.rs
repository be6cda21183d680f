//! From an empty server to the first comment.

use crate::support::{browser::Browser, fake_github::manifest::CLIENT_SECRET, scenario::Run, *};
use base64::prelude::*;
use chrono::{TimeDelta, Utc};
use reqwest::Method;
use serde_json::json;

const BROKEN: &str = "a.h:1:1: error: broken on main";

/// With no setting for GitHub but its address.
async fn blank(keep: &[&str]) -> Setup {
    let mut setup = Setup::new(Mode::NoGitHub).await;
    let needed = ["DATABASE_URL", "LISTEN", "GITHUB_API_URL"];
    let is_kept = |name: &str| needed.iter().chain(keep).any(|kept| name.ends_with(kept));
    setup.variables.retain(|(name, _)| is_kept(name));
    let data = setup.files.path().join("data");
    setup.set(&[("DATA_DIR", data.to_str().unwrap())]);
    setup
}

fn past_run(app: &TestApp, branch: &str, hours_ago: i64) -> Run {
    let began = scenario::stamp(Utc::now() - TimeDelta::hours(hours_ago));
    let run =
        Run::on_branch("ci", branch, &format!("{branch}-{hours_ago}")).with("created_at", began);
    let run = run
        .failing("linux", BROKEN)
        .job("windows", "success")
        .finished();
    run.store(&app.github);
    run
}

async fn install(app: &TestApp) {
    let repos = json!([app.github.world().repo]);
    app.deliver(
        "installation",
        json!({"action": "created", "repositories": repos}),
    )
    .await;
}

/// As a script would. Gives the address that GitHub sends the administrator back to.
async fn create_at_github(app: &TestApp, query: &str) -> String {
    let page = app.text(&format!("/setup{query}")).await;
    let after = |start: &str| {
        page.split(start)
            .nth(1)
            .unwrap()
            .split('"')
            .next()
            .unwrap()
            .replace("&#34;", "\"")
    };
    let form = [("manifest", after("name=\"manifest\" value=\""))];
    let sent = app
        .http
        .post(after("method=\"post\" action=\""))
        .form(&form)
        .send()
        .await
        .unwrap();
    sent.headers()["location"]
        .to_str()
        .unwrap()
        .replace(&app.server.url, "")
}

#[tokio::test(flavor = "multi_thread")]
async fn an_administrator_gets_from_an_empty_server_to_a_comment_with_a_verdict_from_history() {
    let (app, browser) = (blank(&[]).await.start(), Browser::start().await);
    past_run(&app, "main", 2);
    browser
        .open(app.server.greeting.split_whitespace().last().unwrap())
        .await;
    browser.click(".start a[href='/setup']").await;
    browser.click("[name=org]").await;
    browser.press("acme").await;
    browser.click("#create button.main").await;
    browser.shows("Install the App on your").await;
    assert_eq!(
        app.github.world().new_app.as_ref().unwrap().path,
        "/organizations/acme/settings/apps/new"
    );
    browser.click("#install").await;
    let done = "return [...document.querySelectorAll('[data-done=true]')].map((step) => step.id).join(' ')";
    assert_eq!(browser.run(done).await, "address app");

    install(&app).await;
    until("the history", async || {
        browser.run(done).await == "address app delivery permissions history"
    })
    .await;
    let push = Run::of("ci", &app.github.push(7, "the-head"));
    push.failing("linux", BROKEN)
        .job("windows", "success")
        .finished()
        .send(&app)
        .await;
    browser.shows("its pull request").await;
    has(
        &app.github.only_comment(7),
        &["not from this change", "main-2"],
    );
    browser.assert_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_follow_and_the_database_alone_gives_no_secret_away() {
    let mut app = blank(&["ADMIN_TOKEN"]).await.start();
    let replica = Server::start(app.serve(&[]));
    assert_eq!(app.status("/setup", None).await, 401);
    let back = create_at_github(&app, "?org=acme").await;
    assert_eq!(
        app.github.world().new_app.as_ref().unwrap().path,
        "/organizations/acme/settings/apps/new"
    );
    assert_eq!(app.status(&back, None).await, 401);
    assert_eq!(app.status(&format!("{back}0"), Some(ADMIN)).await, 403);
    assert_eq!(app.status(&back, Some(ADMIN)).await, 303);
    assert_eq!(app.status(&back, Some(ADMIN)).await, 403);

    let stored: Vec<Vec<u8>> = sqlx::query_scalar("select unnest(sealed) from github_app")
        .fetch_all(&app.db)
        .await
        .unwrap();
    let in_the_open = String::from_utf8_lossy(&stored.concat()).into_owned() + &app.server.log();
    assert!(
        [SECRET, CLIENT_SECRET, "PRIVATE KEY"]
            .iter()
            .all(|secret| !in_the_open.contains(secret))
    );
    app.server = replica;
    Run::of("ci", &app.github.push(7, "the-head"))
        .job("linux", "success")
        .finished()
        .play(&app)
        .await;
    has(&app.github.only_comment(7), &["passed"]);
    has(&app.text("/login").await, &["/login/github"]);

    // Restored on another machine, with another administrator's token.
    let key = std::fs::read_to_string(app.files.path().join("data/secret.key")).unwrap();
    let elsewhere = app.files.path().join("elsewhere");
    app.setup.set(&[
        ("DATA_DIR", elsewhere.to_str().unwrap()),
        ("ADMIN_TOKEN", "another"),
    ]);
    let ping = async |app: &TestApp| {
        app.delivery("ping", "1", b"{}".into())
            .send()
            .await
            .unwrap()
            .status()
    };
    app.restart();
    assert_eq!(ping(&app).await, 403);
    has(&app.server.log(), &["cannot decrypt"]);
    app.setup.set(&[("SECRET_KEY", &key)]);
    app.restart();
    assert_eq!(ping(&app).await, 202);

    app.setup
        .set(&[("GITHUB_WEBHOOK_SECRET", "the settings win")]);
    app.restart();
    assert_eq!(ping(&app).await, 401);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_webhook_secret_in_the_settings_is_given_to_the_new_app() {
    let mut setup = blank(&["ADMIN_TOKEN"]).await;
    setup.set(&[("GITHUB_WEBHOOK_SECRET", "ours")]);
    let app = setup.start();
    app.status(&create_at_github(&app, "").await, Some(ADMIN))
        .await;
    let world = app.github.world();
    let told = world
        .exchanges
        .iter()
        .find(|one| one.path == "/app/hook/config")
        .unwrap();
    assert_eq!(
        (&told.method, &told.body, told.status),
        (&Method::PATCH, &json!({"secret": "ours"}), 200)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn history_arrives_with_the_default_branch_first_and_in_silence_unless_turned_off() {
    let mut setup = Setup::new(Mode::App).await;
    setup.set(&[("IMPORT_DAYS", "0")]);
    let mut app = setup.start();
    past_run(&app, "main", 24 * 40);
    Run::of("ci", &app.github.push(7, "old"))
        .with(
            "created_at",
            scenario::stamp(Utc::now() - TimeDelta::hours(2)),
        )
        .job("linux", "success")
        .finished()
        .store(&app.github);
    let (on_main, on_topic) = (past_run(&app, "main", 5), past_run(&app, "topic", 1));
    install(&app).await;
    app.settle().await;
    assert_eq!(app.count("runs").await, 0);

    app.setup.set(&[("IMPORT_DAYS", "30")]);
    app.restart();
    app.github.world().hangs_on = Some(format!("/runs/{}", on_topic.id).leak());
    install(&app).await;
    until("the progress", async || {
        app.text(&format!("/r/{REPO}"))
            .await
            .contains("first: 1 of 3")
    })
    .await;
    assert_eq!(app.items("runs").await[0]["id"], on_main.id.to_string());
    app.github.world().hangs_on = None;
    app.settle().await;
    assert_eq!((app.count("runs").await, app.github.writes()), (3, 0));
    assert!(!app.text(&format!("/r/{REPO}")).await.contains("Importing"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_app_s_key_may_be_in_a_variable() {
    let pem = fake_github::private_key();
    for key in [
        pem.to_owned(),
        pem.replace('\n', "\\n"),
        BASE64_STANDARD.encode(pem),
    ] {
        let mut setup = Setup::new(Mode::App).await;
        setup.set(&[
            ("GITHUB_PRIVATE_KEY_FILE", ""),
            ("GITHUB_PRIVATE_KEY", &key),
        ]);
        let app = setup.start();
        Run::of("ci", &app.github.push(7, "the-head"))
            .job("linux", "success")
            .finished()
            .play(&app)
            .await;
        has(&app.github.only_comment(7), &["passed"]);
        assert!(!app.text("/setup").await.contains("name=\"manifest\""));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn outside_collaborators_can_use_the_app_and_a_stranger_s_installation_is_ignored() {
    let app = blank(&["ADMIN_TOKEN"]).await.start();
    app.status(&create_at_github(&app, "?org=acme").await, Some(ADMIN))
        .await;
    assert_eq!(
        app.github.world().new_app.as_ref().unwrap().manifest["public"],
        true
    );
    let theirs =
        json!({"id": 9, "full_name": "stranger/x", "private": false, "default_branch": "main"});
    app.deliver(
        "installation",
        json!({"action": "created", "repository": theirs, "repositories": [theirs]}),
    )
    .await;
    install(&app).await;
    app.settle().await;
    let repos = app.get("/api/v1/repos").await["items"].take();
    assert_eq!(json!([repos[0]["name"], repos[1]]), json!([REPO, null]));
}

/// The steps that are ticked, and the words of all steps.
async fn steps(app: &TestApp) -> (Vec<String>, String) {
    let html = app.text("/setup/steps").await;
    let ticked = regex::Regex::new(r#"id="(\w+)" data-done="true""#).unwrap();
    let ticked = ticked.captures_iter(&html).map(|step| step[1].to_owned());
    (ticked.collect(), pages::words_of(&html))
}

async fn retry(app: &TestApp) {
    app.github.world().troubles.clear();
    app.admin(&["status", "--retry"]);
    app.hurry().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_step_is_ticked_while_github_refuses_what_it_needs() {
    const FORBIDDEN: &str = "Resource not accessible by integration";
    let app = TestApp::start(Mode::App).await;
    past_run(&app, "main", 2);
    app.github.fail("/actions/runs", usize::MAX, 403, FORBIDDEN);
    install(&app).await;
    app.hurry().await;
    let (ticked, words) = steps(&app).await;
    assert_eq!(ticked, ["address", "app", "delivery"]);
    assert!(!words.contains("Importing"), "{words}");
    retry(&app).await;
    assert_eq!(steps(&app).await.0[3..], ["permissions", "history"]);

    app.github.fail(
        "POST /repos/acme/widgets/issues/7/comments",
        usize::MAX,
        403,
        FORBIDDEN,
    );
    Run::of("ci", &app.github.push(7, "the-head"))
        .job("linux", "success")
        .finished()
        .send(&app)
        .await;
    app.hurry().await;
    assert_eq!(steps(&app).await.0[3..], ["history"]);
    retry(&app).await;
    assert_eq!(
        steps(&app).await.0[3..],
        ["permissions", "history", "comment"]
    );

    app.github.fail("/", usize::MAX, 401, "Bad credentials");
    Run::of("ci", &app.github.push(8, "another"))
        .job("linux", "success")
        .finished()
        .send(&app)
        .await;
    until("the refusal", async || {
        !steps(&app).await.0.contains(&"permissions".to_owned())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_warning_of_a_wrong_secret_ends_and_a_retry_brings_the_missed_comment() {
    let app = TestApp::start(Mode::Token).await;
    past_run(&app, "main", 0).play(&app).await;
    let missed = Run::of("ci", &app.github.push(7, "the-head"))
        .job("linux", "success")
        .finished();
    missed.store(&app.github);
    let forged = app
        .anonymous(Method::POST, "/webhooks/github")
        .header("x-hub-signature-256", signature(b"other"));
    assert_eq!(forged.body("{}").send().await.unwrap().status(), 401);
    has(
        &app.admin(&["status"]),
        &["wrong signature, the last at 20"],
    );

    past_run(&app, "topic", 0).play(&app).await;
    assert!(!app.admin(&["status"]).contains("wrong signature"));
    has(&app.text("/status").await, &["Some deliveries were missed"]);
    retry(&app).await;
    has(&app.github.only_comment(7), &["passed"]);
    has(&app.text("/status").await, &["Nothing has failed"]);
}
