//! Who may see Gitea's repositories here, and how they are kept apart from GitHub's.

use crate::forge::signing_in;
use crate::forge::stories::{BROKEN, GOOD, SOURCE, compiling};
use crate::support::fake_github::REPO_ID;
use crate::support::forges::on_gitea::{OnGitea, WIDGETS};
use crate::support::forges::{AUTHOR, Forge, OUTSIDER};
use crate::support::gitea::Gitea;
use crate::support::scenario::Run;
use crate::support::visits::cookie;
use crate::support::{Mode, Setup, free_address, has, signature};
use reqwest::Method;
use serde_json::json;

const PAGE: &str = "/r/acme/widgets";

/// Makes an OAuth2 application, and starts the server again with it.
async fn offer_signing_in(forge: &mut OnGitea) {
    let address = free_address();
    let callback = format!("http://{address}/login/gitea/callback");
    let application =
        json!({"name": "matrixlens", "redirect_uris": [callback], "confidential_client": true});
    let made = forge
        .gitea
        .call("POST /user/applications/oauth2", application)
        .await;
    let [id, secret] = ["client_id", "client_secret"].map(|field| made[field].as_str().unwrap());
    forge.app.setup.set(&[
        ("GITEA_CLIENT_ID", id),
        ("GITEA_CLIENT_SECRET", secret),
        ("LISTEN", &address.to_string()),
    ]);
    forge.start_server().await;
}

/// Gives the cookie of the user's session here.
async fn sign_in(forge: &OnGitea, user: &str) -> String {
    let away = forge
        .app
        .visit("/login/gitea?next=/r/acme/widgets", "")
        .await;
    let address: url::Url = away.headers()["location"]
        .to_str()
        .unwrap()
        .parse()
        .unwrap();
    let mut web = forge.gitea.sign_in(user).await;
    let question = web.get(&address[url::Position::BeforePath..]).await;
    has(
        &question.text().await.unwrap(),
        &["read:user read:repository"],
    );
    let query: Vec<_> = address.query_pairs().collect();
    let fields = query
        .iter()
        .map(|(name, value)| (&**name, &**value))
        .chain([("granted", "true")]);
    let back = web
        .post("/login/oauth/grant", &fields.collect::<Vec<_>>())
        .await;
    let callback = back.headers()["location"]
        .to_str()
        .unwrap()
        .strip_prefix(&forge.app.server.url)
        .unwrap();
    let arrived = forge.app.visit(callback, &cookie(&away)).await;
    assert_eq!(arrived.status(), 303);
    cookie(&arrived)
}

async fn first_run(forge: &mut OnGitea) -> i64 {
    forge.push_first("", &[(SOURCE, GOOD)]).await;
    forge.run_jobs().await
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "gitea-tests"), ignore = "needs Gitea")]
async fn a_site_that_demands_signing_in_shows_nothing_to_visitors_and_a_renaming_is_followed() {
    let gitea = Gitea::start("REQUIRE_SIGNIN_VIEW = true").await;
    let mut forge = OnGitea::without_a_webhook(OnGitea::setup().await, gitea, compiling()).await;
    offer_signing_in(&mut forge).await;
    let run = first_run(&mut forge).await;
    forge.report(run).await;
    assert_eq!(forge.app.status(PAGE, None).await, 404);
    let login = forge.app.visit("/login", "").await.text().await.unwrap();
    assert!(login.contains("Sign in with Gitea") && !login.contains("GitHub"));

    forge.gitea.add_user(OUTSIDER).await;
    let (author, outsider) = (
        sign_in(&forge, AUTHOR).await,
        sign_in(&forge, OUTSIDER).await,
    );
    let statuses = async |forge: &OnGitea, page: &str| {
        forge
            .app
            .sql("update sessions set checked_at = now() - interval '4 minutes'")
            .await;
        [
            forge.app.visit(page, &author).await.status(),
            forge.app.visit(page, &outsider).await.status(),
        ]
    };
    assert_eq!(statuses(&forge, PAGE).await, [200, 200]);
    let (known, fields) = (
        format!("{PAGE}/known"),
        [
            ("match", "a familiar error"),
            ("issue", "https://example.com/1"),
        ],
    );
    assert_eq!(
        forge
            .app
            .submit(&known, &known, &outsider, &fields)
            .await
            .status(),
        403
    );
    assert_eq!(
        forge
            .app
            .submit(&known, &known, &author, &fields)
            .await
            .status(),
        303
    );

    // Gitea sends no event for either change, and a new repository takes the old name.
    forge
        .gitea
        .call(
            &format!("PATCH {WIDGETS}"),
            json!({"name": "gizmos", "private": true}),
        )
        .await;
    forge
        .gitea
        .call("POST /orgs/acme/repos", json!({"name": "widgets"}))
        .await;
    forge.start_server().await;
    let is_renamed =
        async |forge: &OnGitea| forge.app.count("repos where name = 'acme/gizmos'").await == 1;
    forge.until("the new name", is_renamed).await;
    assert_eq!(
        statuses(&forge, &format!("/r/acme/gizmos/runs/{run}")).await,
        [200, 404]
    );
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "gitea-tests"), ignore = "needs Gitea")]
async fn a_name_belongs_to_the_forge_that_had_it_first() {
    let mut forge = OnGitea::without_a_webhook(
        Setup::new(Mode::App).await,
        Gitea::start("").await,
        compiling(),
    )
    .await;
    forge.app.github.world().repo["private"] = json!(true);
    forge.app.github.world().user_sees = vec![REPO_ID, 1];
    Run::on_branch("ci", "main", "abc")
        .job("a", "success")
        .finished()
        .play(&forge.app)
        .await;
    offer_signing_in(&mut forge).await;
    let run = first_run(&mut forge).await;
    let is_told = async |forge: &OnGitea| {
        forge.app.get("/api/v1/status").await["troubles"]
            .to_string()
            .contains("is taken")
    };
    forge.until("the status says so", is_told).await;
    has(
        &forge.app.text("/status").await,
        &["acme/widgets is taken by a repository at GitHub"],
    );
    assert_eq!(forge.app.items("runs").await.len(), 1);
    let at_gitea = sign_in(&forge, AUTHOR).await;
    assert_eq!(forge.app.visit(PAGE, &at_gitea).await.status(), 404);

    // Both webhooks have one secret here, and Gitea sends GitHub's headers too.
    let body = json!({"repository": {"id": REPO_ID, "full_name": "acme/stolen"}}).to_string();
    let misdirected = forge
        .app
        .anonymous(Method::POST, "/webhooks/github")
        .header("x-hub-signature-256", signature(body.as_bytes()));
    let misdirected = misdirected
        .header("x-github-event", "repository")
        .header("x-gitea-event", "repository");
    assert_eq!(misdirected.body(body).send().await.unwrap().status(), 401);

    // Once the name is free, the deliveries that were set aside apply.
    forge.app.github.world().repo["full_name"] = json!("acme/at-github");
    forge
        .app
        .deliver("repository", json!({"action": "renamed"}))
        .await;
    forge.app.hurry().await;
    forge.app.admin(&["status", "--retry"]);
    forge.report(run).await;
    forge
        .gitea
        .call(&format!("PATCH {WIDGETS}"), json!({"private": true}))
        .await;
    forge
        .push("change", "Change the size", &[(SOURCE, BROKEN)])
        .await;
    let pull = forge.open_pull("change").await;
    forge.run_jobs().await;
    forge.until_said(pull, "failure", "missing_size").await;
    assert!(!is_told(&forge).await);
    assert_eq!(forge.app.github.writes(), 0);
    assert_eq!(forge.app.items("runs").await.len(), 2);

    forge
        .app
        .sql("update sessions set checked_at = now() - interval '4 minutes'")
        .await;
    let at_github = signing_in::sign_in(&forge.app).await;
    for (session, wanted) in [(at_gitea, [200, 404]), (at_github, [404, 200])] {
        let status = async |page| forge.app.visit(page, &session).await.status();
        assert_eq!(
            [status(PAGE).await, status("/r/acme/at-github").await],
            wanted
        );
    }
}
