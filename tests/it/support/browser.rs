//! Chromium, driven through WebDriver.

use super::{command, free_address, until};
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    process::{Child, Stdio},
};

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

    pub async fn click(&self, selector: &str) {
        let found = self
            .call(
                "/element",
                json!({"using": "css selector", "value": selector}),
            )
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
        let waited = tokio::time::timeout(std::time::Duration::from_secs(60), wait).await;
        assert!(waited.is_ok(), "{text:?} is not in {shown}");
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
