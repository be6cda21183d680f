//! The pages in Chromium, driven through WebDriver.

use crate::{pages::matrix_run, support::*};
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

const AXE: &str = "axe-core@4.14.1";

fn axe_source() -> String {
    let folder = format!("{}/{AXE}", env!("CARGO_TARGET_TMPDIR"));
    let file = format!("{folder}/node_modules/axe-core/axe.min.js");
    if !std::path::Path::new(&file).exists() {
        stdout(
            Command::new("npm")
                .args(["install", "--no-save", "--prefix", &folder, AXE])
                .output()
                .expect("npm: run `make test`"),
        );
    }
    std::fs::read_to_string(file).unwrap()
}

struct Browser {
    driver: Child,
    session: String,
    http: reqwest::Client,
    _home: tempfile::TempDir,
}

impl Browser {
    async fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut driver = command("chromedriver");
        driver
            .arg("--port=0")
            .env("HOME", home.path())
            .env("TMPDIR", home.path())
            .stdout(Stdio::piped())
            .process_group(0);
        let mut driver = driver.spawn().expect("chromedriver: run `make test`");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()))
            .unwrap();
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let mut browser = Self { driver, session: format!("http://127.0.0.1:{port}/session"), http, _home: home };

        let mut args =
            vec!["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--window-size=1280,700"];
        args.extend(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
        args.extend(nix::unistd::Uid::effective().is_root().then_some("--no-sandbox"));
        let wanted = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL"}});
        let started = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}})).await;
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    async fn call(&self, path: &str, body: Value) -> Value {
        let response = self.http.post(format!("{}{path}", self.session)).json(&body).send().await.unwrap();
        assert!(response.status().is_success(), "{path}: {}", response.text().await.unwrap());
        response.json::<Value>().await.unwrap()["value"].take()
    }

    async fn run(&self, script: &str) -> Value {
        self.call("/execute/sync", json!({"script": script, "args": []})).await
    }

    async fn click(&self, selector: &str) {
        let found = self.call("/element", json!({"using": "css selector", "value": selector})).await;
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("/element/{id}/click"), json!({})).await;
    }

    async fn shows(&self, text: &str) {
        until(text, async || self.run("return document.body.innerText").await.as_str().unwrap().contains(text)).await;
    }

    async fn assert_clean(&self) {
        let complaints = self.call("/se/log", json!({"type": "browser"})).await;
        assert!(complaints.as_array().unwrap().iter().all(|entry| entry["level"] != "SEVERE"), "{complaints}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = nix::sys::signal::killpg(
            nix::unistd::Pid::from_raw(self.driver.id() as i32),
            nix::sys::signal::Signal::SIGKILL,
        );
        let _ = self.driver.wait();
    }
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
    browser.shows("Only ").await;

    browser.click("#breakdown summary").await;
    let place = "return [document.querySelector('#breakdown details').open, Math.round(document.querySelector('#breakdown').getBoundingClientRect().top)]";
    let before = browser.run(place).await;
    app.upload(json!({"id": "1", "finished": true, "jobs": [{"name": "late", "status": "failed"}]})).await;
    browser.shows("CI finished").await;
    assert_eq!((&before[0], browser.run(place).await), (&json!(true), before.clone()));

    browser.click("#jobs tbody a").await;
    browser.shows("Verdict: unknown").await;
    browser.assert_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_page_has_a_console_error_or_a_serious_accessibility_finding() {
    let app = Setup::new(Mode::NoGitHub).await.start_with(|setup| setup.serve(&["--demo"]));
    let (browser, axe) = (Browser::start().await, axe_source());
    let repo = "/r/_demo/generated";
    let run = format!(
        "{repo}/runs/{}",
        app.get("/api/v1/repos/_demo/generated/runs").await["items"][0]["id"].as_str().unwrap()
    );
    let job = app.text(&run).await.split('"').find(|part| part.contains("/jobs/")).unwrap().to_owned();
    let below = [
        "?green=hide",
        "/trends?split=compiler",
        "/flaky",
        "/slow",
        "/advice",
        "/pulls/189",
        "/compare?base=1000&head=1001",
    ];
    let pages = ["/".into(), "/login".into(), format!("{run}?colour=duration"), run, job]
        .into_iter()
        .chain(below.map(|below| format!("{repo}{below}")));
    for page in pages {
        browser.call("/url", json!({"url": format!("{}{page}", app.server.url)})).await;
        browser.run(&axe).await;
        for theme in ["light", "dark"] {
            let audit = format!(
                "document.documentElement.dataset.theme = '{theme}';
                 return axe.run({{resultTypes: ['violations']}}).then((found) => found.violations
                     .filter((one) => ['serious', 'critical'].includes(one.impact)).map((one) => [one.id, one.nodes[0].html]))"
            );
            assert_eq!(browser.run(&audit).await, json!([]), "{page} in {theme}");
        }
        browser.assert_clean().await;
    }
}
