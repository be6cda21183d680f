//! Nothing private gets out, and no other program's database is touched.

use super::*;
use crate::support::{Setup, has, stderr_of_failure, stdout};

/// What a browser would send of the page's hidden fields.
fn hidden_fields(page: &str) -> Vec<(&str, &str)> {
    let inputs = page.split("<input type=\"hidden\" name=\"shown_").skip(1);
    let names = page
        .match_indices("shown_")
        .map(|(at, _)| page[at..].split('"').next().unwrap());
    names
        .zip(inputs.map(|input| input.split('"').nth(2).unwrap()))
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_form_in_an_old_tab_changes_only_what_its_user_changed() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload_run(None, json!([passed("a")])).await;
    app.admin(&["repo", "set", REPO, "--public"]);
    let (cookie, path) = (app.sign_in_as_admin().await, format!("/r/{REPO}/settings"));
    let load = async || app.visit(&path, &cookie).await.text().await.unwrap();
    let save = async |page: &str, fields: &[(&str, &str)]| {
        let fields = [&hidden_fields(page)[..], fields].concat();
        app.submit(&path, &path, &cookie, &fields)
            .await
            .status()
            .as_u16()
    };
    let old_tab = load().await;
    app.admin(&[
        "repo",
        "set",
        REPO,
        "--private",
        "--default-branch",
        "trunk",
    ]);
    app.put_config(REPO, BLOCKING).await;

    let alert_url = app.github.chat_url();
    let settings = [
        ("action", "save_settings"),
        ("public", "true"),
        ("default_branch", "main"),
        ("alert_url", &alert_url),
    ];
    save(&old_tab, &settings).await;
    let repo = app.get("/api/v1/repos").await["items"][0].take();
    assert_eq!(
        [&repo["public"], &repo["default_branch"], &repo["alerts"]],
        [&json!(false), &json!("trunk"), &json!(true)]
    );
    let config = [("action", "save_config"), ("config", "# mine")];
    assert_eq!(save(&old_tab, &config).await, 422);
    assert_eq!(save(&load().await, &config).await, 303);
    save(&load().await, &settings).await;
    assert_eq!(app.status(&format!("/r/{REPO}"), None).await, 200);
}

#[test]
fn whatever_is_read_from_output_is_masked() {
    let secrets = [
        ("SIGNING_KEY", "k3y-f0r-signing"),
        ("DB_PASSWORD", "hunter22"),
        (
            "SLACK_WEBHOOK_URL",
            "https://chat.example/hooks/T0-B0-abcdef",
        ),
    ];
    let script = r#"echo "FAILED t.py::test_sign[$SIGNING_KEY-$DB_PASSWORD] - cannot post to $SLACK_WEBHOOK_URL"
        echo "cloning https://0123456789abcdef@git.example/x?api_key=fedcba987654"; exit 1"#;
    let args = [
        "exec", "--repo", REPO, "--run", "1", "--name", "j", "--output", "-", "--", "sh", "-c",
        script,
    ];
    let output = String::from_utf8(cli(&args, &secrets, b"").stdout).unwrap();
    let document = &output[output.find('{').unwrap()..];
    has(document, &["t.py::test_sign[***-***]"]);
    for secret in ["k3y-f0r", "hunter22", "T0-B0", "0123456789abcdef", "fedcba"] {
        assert!(!document.contains(secret), "{secret} is in {document}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stranger_s_visit_finds_out_that_a_repository_has_turned_private() {
    for path in [
        format!("/r/{REPO}"),
        format!("/r/{REPO}/badge.svg"),
        "/api/v1/repos".to_owned(),
    ] {
        let mut app = TestApp::start(Mode::Token).await;
        app.run_main("base", &["build"]).await;
        let is_shown = async |app: &TestApp| {
            let response = app.visit(&path, "").await;
            response.status() == 200 && !response.text().await.unwrap().contains(r#""items":[]"#)
        };
        let minutes_pass = "update repos set github_checked_at = now() - interval '10 minutes'";
        app.sql(minutes_pass).await;
        let before = app.github.requests("GET /repos/acme/widgets");
        for _ in 0..5 {
            assert!(is_shown(&app).await);
        }
        assert!(app.github.requests("GET /repos/acme/widgets") <= before + 1);

        // A new process has forgotten when it last asked.
        app.restart();
        app.hurry().await;
        app.sql(minutes_pass).await;
        app.github.world().repo["private"] = json!(true);
        assert!(!is_shown(&app).await, "{path}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_serve_migrates_and_a_command_that_is_given_a_server_opens_no_database() {
    let setup = Setup::empty(crate::support::postgres::Postgres::shared().await).await;
    let database = setup.database_url().to_owned();
    let (database, server) = (
        ("DATABASE_URL", &*database),
        ("MATRIXLENS_URL", &*setup.github.url),
    );
    let given_a_server = cli(&["status"], &[database, server], b"");
    let given_none = cli(&["status"], &[database], b"");
    let tables = "select count(*) from pg_tables where schemaname in ('public', 'graphile_worker')";
    let tables: i64 = sqlx::query_scalar(tables)
        .fetch_one(&setup.db)
        .await
        .unwrap();
    assert_eq!(tables, 0);
    has(&stderr_of_failure(given_a_server), &["MATRIXLENS_TOKEN"]);
    has(&stderr_of_failure(given_none), &["no matrixlens database"]);

    let app = setup.start();
    has(
        &stdout(cli(&["status"], &[database], b"")),
        &["Failed tasks"],
    );
    let server = ("MATRIXLENS_URL", &*app.server.url);
    has(
        &stderr_of_failure(cli(&["status"], &[database, server], b"")),
        &["MATRIXLENS_TOKEN"],
    );
}
