//! Who may do what.

use crate::support::{
    scenario::Run,
    visits::{cookie, form_token},
    *,
};
use reqwest::Method;
use serde_json::json;

#[tokio::test(flavor = "multi_thread")]
async fn a_token_is_for_one_repository_is_stored_hashed_and_can_be_revoked() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let writer = app.admin(&["token", "create", REPO]).trim().to_owned();
    let reader = app
        .admin(&["token", "create", REPO, "--read-only"])
        .trim()
        .to_owned();
    app.upload(json!({"repo": "acme/other", "id": "1"})).await;
    let send = async |token: &str, repo: &str| {
        app.post(token, json!({"repo": repo, "id": "1"}).to_string())
            .await
            .status()
            .as_u16()
    };
    assert_eq!(
        [
            send(&writer, "ACME/widgets").await,
            send(&writer, "acme/other").await,
            send(&writer, "acme/new").await
        ],
        [200, 404, 404]
    );
    assert_eq!(
        [send(&reader, REPO).await, send("nonsense", REPO).await],
        [403, 401]
    );
    assert_eq!(
        [
            app.status("/r/acme/widgets", Some(&reader)).await,
            app.status("/r/acme/other", Some(&reader)).await
        ],
        [200, 404]
    );
    assert_eq!(app.status("/api/v1/tokens", Some(&writer)).await, 403);
    assert_eq!(
        app.count(&format!(
            "tokens where tokens::text like '%{}%'",
            &writer[4..]
        ))
        .await,
        0
    );

    // It is in use until the moment that it is revoked.
    assert_eq!(send(&writer, REPO).await, 200);
    app.admin(&["token", "revoke", "1"]);
    assert_eq!(send(&writer, REPO).await, 401);
    has(
        &app.admin(&["token", "list"]),
        &["1\trevoked\tacme/widgets", "2\tread\t"],
    );
    // A new repository of the same name is another one.
    app.admin(&["repo", "delete", REPO]);
    app.upload(json!({"id": "1"})).await;
    assert_eq!(app.status("/r/acme/widgets", Some(&reader)).await, 401);
    assert!(
        [&writer, &reader, ADMIN]
            .iter()
            .all(|secret| !app.server.log().contains(*secret))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_private_repository_looks_like_one_that_does_not_exist() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload(json!({"id": "1", "pr": 1, "jobs": [{"name": "a"}]}))
        .await;
    let pages = [
        "",
        "/runs/1",
        "/pulls/1",
        "/badge.svg",
        "/trends",
        "/flaky",
        "/tests",
        "/slow",
        "/advice",
        "/costs",
        "/compare",
        "?csv=runs",
    ];
    let api = [
        "/runs",
        "/runs/1",
        "/runs/1/report",
        "/config",
        "/regressions",
        "/flaky",
        "/tests",
        "/advice",
        "/costs",
    ];
    let paths: Vec<String> = (pages.iter().map(|page| format!("/r/{REPO}{page}")))
        .chain(api.iter().map(|route| format!("{R}{route}")))
        .collect();
    for path in &paths {
        let (private, absent) = (
            app.visit(path, "").await,
            app.visit(&path.replace("widgets", "absent"), "").await,
        );
        assert_eq!(
            (private.status().as_u16(), absent.status().as_u16()),
            (404, 404),
            "{path}"
        );
        // The link to sign in leads back to the address that was asked for.
        let absent = absent.text().await.unwrap().replace("absent", "widgets");
        assert_eq!(private.text().await.unwrap(), absent, "{path}");
    }
    for path in ["/", "/metrics", "/api/v1/repos", "/status"] {
        assert!(
            !app.visit(path, "")
                .await
                .text()
                .await
                .unwrap()
                .contains("widgets"),
            "{path}"
        );
    }
    app.admin(&["repo", "set", REPO, "--public"]);
    for path in &paths {
        assert_eq!(app.status(path, None).await, 200, "{path}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_start_prints_a_token_and_a_link_that_works_once() {
    let mut setup = Setup::new(Mode::NoGitHub).await;
    setup.set(&[("ADMIN_TOKEN", "")]);
    let mut app = setup.start();
    let [token, link] = [0, 1].map(|line| {
        app.server
            .greeting
            .lines()
            .nth(line)
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
            .to_owned()
    });
    let link = link.strip_prefix(&app.server.url).unwrap();
    let session = cookie(&app.visit(link, "").await);
    assert_eq!(
        [
            app.visit("/status", &session).await.status(),
            app.visit(link, "").await.status()
        ],
        [200, 401]
    );
    assert!(!app.server.log().contains(link.rsplit('=').next().unwrap()));
    app.restart();
    assert_eq!(
        (
            app.server.greeting.as_str(),
            app.status("/api/v1/status", Some(&token)).await
        ),
        ("", 200)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn forms_need_their_token_and_a_cookie_never_writes_through_the_api() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let post = async |path: &str, cookie: &str, fields: &[(&str, &str)]| {
        app.anonymous(Method::POST, path)
            .header("cookie", cookie)
            .form(fields)
            .send()
            .await
            .unwrap()
    };
    let form = app.visit("/login", "").await;
    has(
        form.headers()["content-security-policy"].to_str().unwrap(),
        &["default-src 'none'", "script-src 'self';"],
    );
    let (visit, csrf) = (cookie(&form), form_token(&form.text().await.unwrap()));
    assert_eq!(
        post("/login", &visit, &[("token", ADMIN)]).await.status(),
        403
    );
    let signed_in = post(
        "/login",
        &visit,
        &[
            ("token", ADMIN),
            ("csrf", &csrf),
            ("next", "//elsewhere.example"),
        ],
    )
    .await;
    assert_eq!(signed_in.headers()["location"], "/");
    let session = cookie(&signed_in);

    assert_eq!(
        post("/api/v1/tasks/retry", &session, &[]).await.status(),
        401
    );
    assert_eq!(
        post("/logout", &session, &[("csrf", &csrf)]).await.status(),
        403
    );
    let csrf = form_token(&app.visit("/", &session).await.text().await.unwrap());
    assert_eq!(
        post("/logout", &session, &[("csrf", &csrf)]).await.status(),
        303
    );
    assert_eq!(app.visit("/status", &session).await.status(), 401);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_webhook_needs_its_signature_and_an_allowed_owner() {
    let mut setup = Setup::new(Mode::NoGitHub).await;
    setup.set(&[("ALLOWED_OWNERS", "ACME,other")]);
    let mut app = setup.start();
    let run = Run::on_branch("ci", "main", "abc").job("a", "success");
    let forged = app
        .anonymous(Method::POST, "/webhooks/github")
        .header("x-hub-signature-256", signature(b"another body"));
    assert_eq!(forged.body("{}").send().await.unwrap().status(), 401);
    has(&app.admin(&["status"]), &["wrong signature"]);
    app.deliver(
        "workflow_job",
        json!({"workflow_job": run.jobs[0], "repository": {"id": 1, "full_name": "stranger/x"}}),
    )
    .await;
    app.deliver("workflow_job", json!({"workflow_job": null}))
        .await;
    run.play(&app).await;
    // Without the REST API's word it stays private, whatever the event says.
    assert_eq!(
        app.admin(&["repo", "list"]),
        "acme/widgets\tprivate\tmain\tgithub=auto\n"
    );
    has(
        &app.admin(&["status"]),
        &["its owner is not allowed", "unusable", "applied"],
    );

    app.setup.set(&[("GITHUB_WEBHOOK_SECRET", "")]);
    app.restart();
    let refused = app
        .delivery("ping", "1", b"{}".to_vec())
        .send()
        .await
        .unwrap();
    has(
        &refused.text().await.unwrap(),
        &["\"status\":403", "MATRIXLENS_GITHUB_WEBHOOK_SECRET"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_status_page_offers_to_try_a_delivery_again_once_one_is_set_aside() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let link = app
        .server
        .greeting
        .split(&app.server.url)
        .nth(1)
        .unwrap()
        .trim();
    let session = cookie(&app.visit(link, "").await);
    let offers = async || {
        app.visit("/status", &session)
            .await
            .text()
            .await
            .unwrap()
            .contains("/status/retry")
    };
    assert!(!offers().await);
    app.sql(
        "insert into deliveries (guid, github_repo_id, label, event, state, reason)
         values ('a', 1, 'x', '', 'set_aside', 'why')",
    )
    .await;
    assert!(offers().await);
}
