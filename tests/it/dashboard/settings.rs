//! Looking before we speak: the comment's preview, the settings page, and checking a config.

use crate::support::{browser::Browser, scenario::Run, *};
use matrixlens_core::model::Config;
use reqwest::Method;
use serde_json::{Value, json};

const CONFIG: &str = r#"
[jobs]
gates = ["all done"]

[[tags]]
match = '^(?P<system>\w+) '

[[tags]]
match = '^never'
"#;

fn run() -> Value {
    json!({"repo": REPO, "id": 1, "finished": true, "jobs": [{"name": "plan9 build", "status": "passed"}]})
}

#[tokio::test(flavor = "multi_thread")]
async fn with_the_comment_off_the_pull_request_s_page_shows_what_it_would_say() {
    let app = TestApp::start(Mode::Token).await;
    app.github.world().config = Some("[comment]\nmode = 'off'".into());
    let run = Run::of("ci", &app.github.push(7, "the-head"));
    run.failing("<b>linux", "a.h:1:1: error: <script>")
        .finished()
        .play(&app)
        .await;
    assert_eq!(app.github.writes(), 0);
    let page = app.text(&format!("/r/{REPO}/pulls/7")).await;
    let preview = page.split("id=\"comment\" open").nth(1).unwrap();
    has(
        preview,
        &[
            "that we would post",
            "<h3>🟥 1 problem",
            "error: &lt;script&gt;</code>",
        ],
    );
    assert!(!preview.contains("<b>") && !preview.contains("<script>"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_administrator_changes_the_settings_and_previews_a_config_before_saving_it() {
    let (app, browser) = (TestApp::start(Mode::NoGitHub).await, Browser::start().await);
    app.upload(run()).await;
    browser
        .open(app.server.greeting.split_whitespace().last().unwrap())
        .await;
    browser.open(&format!("{}/r/{REPO}", app.server.url)).await;
    browser.click(".tabs a:last-child").await;
    let submit = async |fields: Value, action: &str, then_shown: &str| {
        let fill = format!(
            "for (const [name, value] of Object.entries({fields})) document.getElementsByName(name)[0].value = value"
        );
        browser.run(&fill).await;
        browser.click(&format!("button[value={action}]")).await;
        browser.shows(then_shown).await;
    };
    let alert_url = app.github.chat_url();
    submit(
        json!({"public": "true", "default_branch": "trunk", "alert_url": alert_url}),
        "save_settings",
        "one is set",
    )
    .await;
    assert_eq!(
        app.get("/api/v1/repos").await["items"][0],
        json!({"name": REPO, "public": true, "default_branch": "trunk", "github": true, "alerts": true})
    );
    assert!(
        !app.text(&format!("/r/{REPO}/settings"))
            .await
            .contains(&alert_url)
    );

    submit(json!({"name": "nightly"}), "create_token", "only this once").await;
    let token = browser.run("return snippet.textContent").await;
    assert_eq!(
        app.post(token.as_str().unwrap(), run().to_string())
            .await
            .status(),
        200
    );
    submit(json!({}), "revoke_token", "The token is revoked.").await;
    assert_eq!(
        app.post(token.as_str().unwrap(), run().to_string())
            .await
            .status(),
        401
    );

    submit(json!({"config": CONFIG}), "preview_config", "system=plan9").await;
    browser.shows("rule 2, '^never', matches nothing").await;
    assert_eq!(app.text(&format!("{R}/config")).await, "");
    submit(json!({}), "save_config", "saved on this server").await;
    assert_eq!(app.text(&format!("{R}/config")).await, CONFIG);
    browser.assert_clean().await;
    submit(
        json!({"config": "[jobs]\ngate = 1"}),
        "save_config",
        "Nothing was saved. line 2",
    )
    .await;
    assert_eq!(
        browser
            .run("return document.querySelector('textarea').value")
            .await,
        "[jobs]\ngate = 1"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_gets_no_settings_and_a_writer_only_the_config() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.admin(&["repo", "set", REPO, "--public"]);
    let path = format!("/r/{REPO}/settings");
    let writer = app.admin(&["token", "create", REPO]);
    let reader = app
        .anonymous(Method::POST, "/api/v1/tokens")
        .bearer_auth(ADMIN)
        .json(&json!({"role": "read"}));
    let reader: Value = reader.send().await.unwrap().json().await.unwrap();
    assert_eq!(app.status(&path, None).await, 401);
    assert_eq!(app.status(&path, reader["token"].as_str()).await, 403);

    let cookie_of = |response: &reqwest::Response| {
        response.headers()["set-cookie"]
            .to_str()
            .unwrap()
            .split(';')
            .next()
            .unwrap()
            .to_owned()
    };
    let csrf_in = |page: &str| {
        page.split("name=\"csrf\" value=\"")
            .nth(1)
            .unwrap()
            .split('"')
            .next()
            .unwrap()
            .to_owned()
    };
    let form = app.anonymous(Method::GET, "/login").send().await.unwrap();
    let visit = cookie_of(&form);
    let fields = [
        ("csrf", csrf_in(&form.text().await.unwrap())),
        ("token", writer),
    ];
    let session = cookie_of(
        &app.anonymous(Method::POST, "/login")
            .header("cookie", visit)
            .form(&fields)
            .send()
            .await
            .unwrap(),
    );
    let request = |method| app.anonymous(method, &path).header("cookie", &session);
    let page = request(Method::GET)
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    assert!(page.contains("save_config") && !page.contains("create_token"));
    for (csrf, action, status) in [
        (&*csrf_in(&page), "save_config", 303),
        ("forged", "save_config", 403),
        (&*csrf_in(&page), "create_token", 403),
        (&*csrf_in(&page), "save_settings", 403),
    ] {
        let sent =
            request(Method::POST).form(&[("csrf", csrf), ("action", action), ("config", "")]);
        assert_eq!(sent.send().await.unwrap().status(), status, "{action}");
    }
}

#[test]
fn config_check_shows_the_tags_and_the_rules_that_match_nothing() {
    let folder = open_dir();
    let file = folder.path().join("matrixlens.toml");
    let check = |config: &str| {
        std::fs::write(&file, config).unwrap();
        cli(
            &["config", "check", file.to_str().unwrap(), "--run", "-"],
            &[],
            run().to_string().as_bytes(),
        )
    };
    let said = stdout(check(CONFIG));
    has(
        &said,
        &[
            "plan9 build: ",
            "system=plan9",
            "rule 2, '^never',",
            "[jobs] gates 'all done' matches nothing",
        ],
    );
    assert!(!said.contains("rule 1"), "{said}");
    has(
        &stderr_of_failure(check("\n[[tags]]\nmatch = '('")),
        &["line 3"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_schema_has_exactly_the_keys_that_a_config_may_have() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let schema = app.get("/api/config.schema.json").await;
    let sections = schema["properties"].as_object().unwrap().iter();
    let mut tables = vec![(String::new(), &schema)];
    tables.extend(sections.map(|(name, section)| match section.get("items") {
        Some(items) => (format!("[[{name}]]"), items),
        None => (format!("[{name}]"), section),
    }));
    for (header, table) in tables {
        let Some(keys) = table["properties"].as_object() else {
            continue;
        };
        // The refusal of an unknown key lists the known ones.
        let refusal = Config::parse(&format!("{header}\nunknown = 1"))
            .unwrap_err()
            .to_string();
        let mut known: Vec<&str> = refusal.split('`').skip(3).step_by(2).collect();
        known.sort_unstable();
        assert_eq!(known, keys.keys().collect::<Vec<_>>(), "{header}");
    }
    let validator = jsonschema::validator_for(&schema).unwrap();
    let real =
        std::fs::read_to_string(crate::client::published::path("demo/cccl-2024-10.toml")).unwrap();
    for config in [CONFIG, &real, "plan.always = ['a', {os = ['b', 1]}]"] {
        validator
            .validate(&toml::from_str::<Value>(config).unwrap())
            .unwrap();
    }
    assert!(!validator.is_valid(&json!({"comment": {"mode": "loud"}})));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_settings_page_loses_nothing_that_was_typed_and_a_reload_makes_no_second_token() {
    let (app, browser) = (TestApp::start(Mode::Token).await, Browser::start().await);
    let jobs = (0..40).fold(Run::on_branch("ci", "main", "abc"), |run, n| {
        run.job(&format!("plan{n} build"), "success")
    });
    jobs.finished().send_only_results(&app).await;
    app.settle().await;
    browser
        .open(app.server.greeting.split_whitespace().last().unwrap())
        .await;
    browser
        .open(&format!("{}/r/{REPO}/settings", app.server.url))
        .await;
    let draft = "return document.querySelector('textarea').value";
    browser
        .run(&format!(
            "document.querySelector('textarea').value = {}",
            json!(CONFIG)
        ))
        .await;
    browser.click("[value=preview_config]").await;
    browser.shows("Not saved yet").await;
    // No link has to be followed to see every row, since it would lose the draft.
    browser
        .until_it_gives(
            "return document.querySelectorAll('#config tbody tr').length",
            json!(40),
        )
        .await;
    assert_eq!(browser.run(draft).await, CONFIG);

    browser.click("[name=public] [value=false]").await;
    browser.click("[value=import]").await;
    browser.shows("saved, and the import has started").await;
    assert_eq!(app.status(&format!("{R}/runs"), None).await, 404);
    assert_eq!(browser.run(draft).await, CONFIG);

    browser.click("[value=create_token]").await;
    browser.shows("only this once").await;
    browser.call("/refresh", json!({})).await;
    browser.shows("no second one was made").await;
    assert_eq!(app.count("tokens where repo_id is not null").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_forge_s_default_branch_is_followed_again_and_deleting_asks_first() {
    let app = TestApp::start(Mode::Token).await;
    Run::on_branch("ci", "main", "abc")
        .job("a", "success")
        .finished()
        .play(&app)
        .await;
    let (page, admin) = (format!("/r/{REPO}/settings"), app.sign_in_as_admin().await);
    let submit = async |fields: &[(&str, &str)]| app.submit(&page, &page, &admin, fields).await;
    let set = |option: &[&str]| app.admin(&[&["repo", "set", REPO], option].concat());
    has(&set(&["--default-branch", "release"]), &["\trelease\t"]);
    submit(&[
        ("action", "follow_default_branch"),
        ("default_branch", "release"),
    ])
    .await;
    has(&set(&[]), &["\tmain\t"]);
    set(&["--default-branch", "release"]);
    has(&set(&["--follow-default-branch"]), &["\tmain\t"]);

    let asked = submit(&[("action", "ask_to_delete")]).await;
    has(
        &asked.text().await.unwrap(),
        &["To confirm, type acme/widgets"],
    );
    submit(&[("action", "delete"), ("confirmation", "acme/gadgets")]).await;
    assert_eq!(app.count("runs").await, 1);
    submit(&[("action", "delete"), ("confirmation", REPO)]).await;
    assert_eq!(app.count("repos").await, 0);
}
