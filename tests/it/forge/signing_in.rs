//! Signing in with GitHub.

use crate::support::{fake_github::REPO_ID, scenario::Run, visits::cookie, *};
use serde_json::json;

const PAGE: &str = "/r/acme/widgets";

/// Someone who has just said yes at GitHub.
struct Returning {
    callback: String,
    cookie: String,
}

impl Returning {
    async fn to(app: &TestApp) -> Self {
        let away = app.visit("/login/github?next=/r/acme/widgets", "").await;
        let at_github = app.http.get(away.headers()["location"].to_str().unwrap());
        let back = at_github.send().await.unwrap();
        let address = back.headers()["location"].to_str().unwrap();
        Self {
            callback: address.strip_prefix(&app.server.url).unwrap().to_owned(),
            cookie: cookie(&away),
        }
    }
}

pub async fn sign_in(app: &TestApp) -> String {
    let user = Returning::to(app).await;
    cookie(&app.visit(&user.callback, &user.cookie).await)
}

async fn let_minutes_pass(app: &TestApp) {
    app.sql("update sessions set checked_at = now() - interval '4 minutes'")
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_github_user_sees_what_github_lets_them_see_until_it_stops() {
    let app = TestApp::start(Mode::App).await;
    app.github.world().repo["private"] = json!(true);
    app.github.world().user_sees = vec![REPO_ID];
    Run::on_branch("ci", "main", "abc")
        .job("a", "success")
        .finished()
        .play(&app)
        .await;

    let session = sign_in(&app).await;
    let status = async |path| app.visit(path, &session).await.status();
    assert_eq!([status(PAGE).await, status("/status").await], [200, 403]);
    assert_eq!(
        app.count("sessions where position('user-s-token' in sealed_github_token) > 0")
            .await,
        0
    );

    app.github.world().user_sees.clear();
    let_minutes_pass(&app).await;
    assert_eq!(status(PAGE).await, 404);

    app.github
        .fail("/user/", usize::MAX, 401, "Bad credentials");
    let_minutes_pass(&app).await;
    assert_eq!(status("/status").await, 401);
}

#[tokio::test(flavor = "multi_thread")]
async fn results_that_came_only_by_upload_open_too_and_an_outage_is_called_one() {
    let app = TestApp::start(Mode::App).await;
    app.github.world().user_sees = vec![REPO_ID];
    app.upload(json!({"id": 1})).await;
    app.upload(json!({"id": 1, "repo": "acme/secret"})).await;
    app.admin(&["repo", "set", "acme/open", "--public"]);
    let session = sign_in(&app).await;
    let status = async |path| app.visit(path, &session).await.status();
    app.github.fail("/user/", 1, 401, "Bad credentials");
    assert_eq!(
        [status(PAGE).await, status("/r/acme/secret").await],
        [200, 404]
    );

    app.admin(&["repo", "set", REPO, "--github", "none"]);
    assert_eq!(status(PAGE).await, 404);
    app.admin(&["repo", "set", REPO, "--github", "auto"]);

    app.github.world().hangs_on = Some("/user/");
    let_minutes_pass(&app).await;
    for path in [PAGE, "/r/acme/missing", "/"] {
        has(
            &app.visit(path, &session).await.text().await.unwrap(),
            &["be reached"],
        );
    }
    assert_eq!(
        [status(PAGE).await, status("/r/acme/open").await],
        [503, 200]
    );
    app.github.world().hangs_on = None;
    until("the page", async || status(PAGE).await == 200).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sign_in_that_fails_says_why_and_the_hint_names_the_narrowest_token() {
    let app = TestApp::start(Mode::App).await;
    let user = Returning::to(&app).await;
    let refusal = async |path: &str, cookie: &str| {
        let response = app.visit(path, cookie).await;
        assert_eq!(response.status(), 403);
        response.text().await.unwrap()
    };
    let declined = user.callback.replace("code=good", "error=access_denied");
    has(&refusal(&declined, &user.cookie).await, &["You declined"]);
    has(&refusal(&user.callback, "").await, &["has expired"]);
    has(
        &refusal(&user.callback, "matrixlens_visit=other").await,
        &["another browser"],
    );
    for (error, cause) in [
        ("bad_verification_code", "has expired"),
        (
            "incorrect_client_credentials",
            "MATRIXLENS_GITHUB_CLIENT_SECRET",
        ),
    ] {
        app.github.world().sign_in_error = Some(error);
        has(&refusal(&user.callback, &user.cookie).await, &[cause]);
    }

    for (next, repo) in [("/r/acme/widgets/runs/1", REPO), ("/r/a;b/c", "OWNER/REPO")] {
        let page = app.visit(&format!("/login?next={next}"), "").await;
        has(
            &page.text().await.unwrap(),
            &[&format!("token create {repo} --read-only")],
        );
    }
}
