//! Chromium, driven through WebDriver.

use super::{command, free_address, until};
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    process::{Child, Stdio},
};

const LONGEST_WAIT: std::time::Duration = std::time::Duration::from_secs(60);

pub struct Browser {
    driver: Child,
    session: String,
    http: reqwest::Client,
    _home: tempfile::TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        // Left to choose, it takes a port that is free for IPv6 and may fail to get it for IPv4.
        let port = free_address().port();
        let mut driver = command("chromedriver");
        driver
            .arg(format!("--port={port}"))
            .env("HOME", home.path())
            .env("TMPDIR", home.path())
            .stdout(Stdio::piped())
            .process_group(0);
        let mut driver = driver.spawn().expect("chromedriver: run `make test`");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap())
            .lines()
            .map(Result::unwrap);
        assert!(lines.any(|line| line.contains("started successfully")));
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let mut browser = Self {
            driver,
            session: format!("http://127.0.0.1:{port}/session"),
            http,
            _home: home,
        };

        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--window-size=1280,700",
        ];
        args.extend([
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ]);
        args.extend(
            nix::unistd::Uid::effective()
                .is_root()
                .then_some("--no-sandbox"),
        );
        let wanted =
            json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL"}});
        let started = browser
            .call("", json!({"capabilities": {"alwaysMatch": wanted}}))
            .await;
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    pub async fn call(&self, path: &str, body: Value) -> Value {
        let response = self
            .http
            .post(format!("{}{path}", self.session))
            .json(&body)
            .send()
            .await
            .unwrap();
        assert!(
            response.status().is_success(),
            "{path}: {}",
            response.text().await.unwrap()
        );
        response.json::<Value>().await.unwrap()["value"].take()
    }

    pub async fn run(&self, script: &str) -> Value {
        self.call("/execute/sync", json!({"script": script, "args": []}))
            .await
    }

    async fn find(&self, selector: &str) -> Value {
        self.call(
            "/element",
            json!({"using": "css selector", "value": selector}),
        )
        .await
    }

    pub async fn click(&self, selector: &str) {
        let found = self.find(selector).await;
        // WebDriver would not scroll it out from under the sticky header.
        let script = "arguments[0].scrollIntoView({block: 'nearest'})";
        self.call("/execute/sync", json!({"script": script, "args": [found]}))
            .await;
        let id = found
            .as_object()
            .unwrap()
            .values()
            .next()
            .unwrap()
            .as_str()
            .unwrap();
        self.call(&format!("/element/{id}/click"), json!({})).await;
    }

    pub async fn open(&self, url: &str) {
        self.call("/url", json!({"url": url})).await;
    }

    pub async fn shows(&self, text: &str) {
        let mut shown = String::new();
        let wait = until(text, async || {
            shown = self.run("return document.body.innerText").await.to_string();
            shown.contains(text)
        });
        let waited = tokio::time::timeout(LONGEST_WAIT, wait).await;
        assert!(waited.is_ok(), "{text:?} is not in {shown}");
    }

    pub async fn until_it_gives(&self, script: &str, wanted: Value) {
        let mut given = Value::Null;
        let wait = until(script, async || {
            given = self.run(script).await;
            given == wanted
        });
        let _ = tokio::time::timeout(LONGEST_WAIT, wait).await;
        assert_eq!(given, wanted, "{script}");
    }

    /// Types each character into whatever has the focus.
    pub async fn press(&self, keys: &str) {
        let strokes = |key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let strokes = Vec::from_iter(keys.chars().flat_map(strokes));
        self.call(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]}),
        )
        .await;
    }

    /// A `mouse` moves over the element, and a `touch` taps it.
    pub async fn point_at(&self, selector: &str, pointer: &str) {
        let element = self.find(selector).await;
        let mut steps = vec![json!({"type": "pointerMove", "origin": element, "x": 0, "y": 0})];
        if pointer == "touch" {
            steps.extend(
                ["pointerDown", "pointerUp"].map(|kind| json!({"type": kind, "button": 0})),
            );
        }
        let device = json!({"type": "pointer", "id": pointer, "parameters": {"pointerType": pointer}, "actions": steps});
        self.call("/actions", json!({"actions": [device]})).await;
    }

    pub async fn assert_clean(&self) {
        let complaints = self.call("/se/log", json!({"type": "browser"})).await;
        assert!(
            complaints
                .as_array()
                .unwrap()
                .iter()
                .all(|entry| entry["level"] != "SEVERE"),
            "{complaints}"
        );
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
