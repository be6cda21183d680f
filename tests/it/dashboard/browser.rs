//! The pages in Chromium.

use crate::{
    dashboard::pages::matrix_run,
    support::{browser::Browser, *},
};
use serde_json::json;

const AXE: &str = "axe-core@4.14.1";

fn axe_source() -> String {
    let file = format!("{}/node_modules/axe-core/axe.min.js", npm_package(AXE));
    std::fs::read_to_string(file).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_clicks_through_to_a_job_and_sees_an_update_from_another_replica() {
    let (app, browser) = (TestApp::start(Mode::NoGitHub).await, Browser::start().await);
    app.upload(matrix_run(120, false)).await;
    app.admin(&["repo", "set", REPO, "--public"]);
    let replica = Server::start(app.serve(&["--role", "web"]));
    browser.call("/url", json!({"url": replica.url})).await;
    browser.click("#repositories tbody a").await;
    browser.click("#runs tbody a").await;
    browser.click("#pivot td.failed a").await;
    browser.shows("cxx: c3").await;

    browser.click("#breakdown summary").await;
    let place = "return [document.activeElement.parentElement.open, \
                 Math.round(document.activeElement.getBoundingClientRect().top)]";
    let before = browser.run(place).await;
    app.upload(
        json!({"id": "1", "finished": true, "jobs": [{"name": "late", "status": "failed"}]}),
    )
    .await;
    browser.shows("CI finished").await;
    let after = browser.run(place).await;
    let moved = after[1].as_i64().unwrap() - before[1].as_i64().unwrap();
    assert!(after[0] == true && moved.abs() <= 1, "{before} {after}");

    browser.click("#jobs tbody a").await;
    browser.shows("Verdict: unknown").await;
    browser.assert_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_page_has_a_console_error_or_a_serious_accessibility_finding() {
    let app = Setup::new(Mode::NoGitHub)
        .await
        .start_with(|setup| setup.serve(&["--demo"]));
    let bisected = app.get("/api/v1/repos/_demo/incidents/incidents").await["items"][0].take();
    assert_eq!(
        bisected["cause"]["title"],
        "Read numbers without the locale"
    );
    assert_eq!(bisected["bisection"]["state"], "found");
    let (browser, axe) = (Browser::start().await, axe_source());
    browser
        .open(app.server.greeting.split_whitespace().last().unwrap())
        .await;
    for page in pages_of_the_demo(&app).await {
        browser
            .call("/url", json!({"url": format!("{}{page}", app.server.url)}))
            .await;
        browser.run(&axe).await;
        for theme in ["light", "dark"] {
            let audit = format!(
                "document.documentElement.dataset.theme = '{theme}';
                 return axe.run({{resultTypes: ['violations']}}).then((found) => found.violations
                     .filter((one) => ['serious', 'critical'].includes(one.impact)).map((one) => \
                     [one.id, one.nodes[0].html]))"
            );
            assert_eq!(browser.run(&audit).await, json!([]), "{page} in {theme}");
        }
        browser.assert_clean().await;
    }
}

async fn pages_of_the_demo(app: &TestApp) -> Vec<String> {
    let repo = "/r/_demo/generated";
    let run = format!(
        "{repo}/runs/{}",
        app.get("/api/v1/repos/_demo/generated/runs").await["items"][0]["id"]
            .as_str()
            .unwrap()
    );
    let job = app
        .text(&run)
        .await
        .split('"')
        .find(|part| part.contains("/jobs/"))
        .unwrap()
        .to_owned();
    let below = [
        "?green=hide",
        "/trends?split=compiler",
        "/flaky",
        "/tests",
        "/slow",
        "/advice",
        "/costs",
        "/badge",
        "/pulls",
        "/pulls/189",
        "/runs",
        "/settings",
        "/compare?base=1000&head=1001",
    ];
    let pages = [
        "/".into(),
        "/login".into(),
        "/status".into(),
        "/setup".into(),
        matrixlens_core::wire::test_path(
            &"_demo/generated".parse().unwrap(),
            "Sort.ConcurrentStreams",
        ),
        format!("{run}?colour=duration"),
        run,
        job,
    ]
    .into_iter()
    .chain(below.map(|below| format!("{repo}{below}")))
    .chain(
        [
            "incidents",
            "incidents/2",
            "machines",
            "failures?q=error",
            "known",
            "known/new?match=no+member",
        ]
        .map(|below| format!("/r/_demo/incidents/{below}")),
    );
    pages.collect()
}
