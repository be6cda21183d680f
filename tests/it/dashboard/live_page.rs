//! A running run's page in Chromium, with two replicas behind a buffering proxy.

use crate::support::{browser::Browser, proxy::BufferingProxy, scenario::Run, *};
use serde_json::json;

struct Site {
    app: TestApp,
    _replica: Server,
    proxy: BufferingProxy,
    browser: Browser,
    run: Run,
}

impl Site {
    /// The reader has followed a link to a private run, and signed in on the way.
    async fn with_open_run() -> Self {
        let app = TestApp::start(Mode::Token).await;
        app.admin(&["repo", "set", REPO, "--private"]);
        let replica = Server::start(app.serve(&["--role", "web"]));
        let proxy = BufferingProxy::start(vec![app.server.url.clone(), replica.url.clone()]).await;
        let run = Run::on_branch("ci", "main", "aaa")
            .job("test (gcc-13)", "success")
            .failing("test (gcc-9)", "m.c:1:1: error: first");
        let site = Self {
            run: run.play(&app).await,
            app,
            _replica: replica,
            proxy,
            browser: Browser::start().await,
        };
        site.browser.open(&site.address()).await;
        site.sign_in("main").await;
        assert_eq!(
            site.browser.run("return location.href").await,
            site.address()
        );
        site
    }

    fn address(&self) -> String {
        format!(
            "{}/r/{REPO}/runs/{}?q=test#facts",
            self.proxy.url, self.run.id
        )
    }

    /// The first try has a typing error.
    async fn sign_in(&self, within: &str) {
        self.browser
            .click(&format!("{within} a[href^='/login']"))
            .await;
        for (token, answer) in [("wrong", "unknown or revoked"), (ADMIN, "error: first")] {
            self.browser
                .run(&format!(
                    "document.querySelector('[name=token]').value = {}",
                    json!(token)
                ))
                .await;
            self.browser.click("main form button").await;
            self.browser.shows(answer).await;
        }
    }

    async fn fail(&mut self, job: &str, line: &str) {
        self.run = self.run.clone().failing(job, line).play(&self.app).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_update_moves_nothing_that_the_reader_did_and_a_stale_page_says_so() {
    let mut site = Site::with_open_run().await;
    site.browser.click(".problem summary").await;
    site.browser
        .run("document.querySelector('[name=\"tag.compiler\"]').value = 'gcc-13'")
        .await;
    // These sort before the reader's error and the reader's value.
    site.fail("a (clang-1)", "a.c:1:1: error: second").await;
    site.fail("a (clang-2)", "a.c:1:1: error: second").await;
    site.browser.shows("3 of 4 jobs failed").await;
    site.browser.shows("error: second").await;
    let state = "return [[...document.querySelectorAll('.problem [open] summary')].map((one) => one.innerText.trim()),
                         document.querySelector('[name=\"tag.compiler\"]').value]";
    assert_eq!(
        site.browser.run(state).await,
        json!([["m.c:1:1: error: first"], "gcc-13"])
    );

    site.proxy.go_down();
    site.browser.shows("can't be reached").await;
    site.fail("b", "b.c:1:1: error: third").await;
    site.proxy.come_back();
    site.browser.shows("error: third").await;
    assert_eq!(
        site.browser
            .run("return document.getElementById('stale').hidden")
            .await,
        true
    );

    site.app.sql("delete from sessions").await;
    site.browser.shows("You are signed out").await;
    site.sign_in("#stale").await;

    site.browser.click(".account form button").await;
    site.browser.shows("no public repository").await;
    site.browser.call("/back", json!({})).await;
    site.browser.shows("you have no access").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn more_tabs_than_a_browser_has_connections_all_follow_the_run() {
    let mut site = Site::with_open_run().await;
    for _ in 0..7 {
        let tab = site
            .browser
            .call("/window/new", json!({"type": "tab"}))
            .await;
        site.browser
            .call("/window", json!({"handle": tab["handle"]}))
            .await;
        site.browser.open(&site.address()).await;
    }
    site.fail("b", "b.c:1:1: error: late").await;
    site.browser.shows("error: late").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_fails_inside_the_open_project_moves_nothing() {
    let (app, browser) = (TestApp::start(Mode::NoGitHub).await, Browser::start().await);
    app.admin(&["repo", "set", REPO, "--public"]);
    let job = |n: usize, status: &str| {
        json!({
            "name": format!("j{n}"), "status": status,
            "tags": {"project": format!("p{}", n % 3), "cxx": format!("c{}", n / 3 % 8), "std": n / 24},
        })
    };
    let jobs =
        Vec::from_iter((0..72).map(|n| job(n, if n % 2 == 0 { "passed" } else { "running" })));
    app.upload(json!({"id": 1, "jobs": jobs})).await;
    browser
        .open(&format!("{}/r/{REPO}/runs/1", app.server.url))
        .await;
    browser
        .click("#breakdown details:last-of-type summary")
        .await;
    browser
        .run("document.querySelector('#breakdown [open] tbody tr:nth-child(3) a').focus()")
        .await;
    let view = "const link = document.activeElement;
                return [link.href, Math.round(link.getBoundingClientRect().top / 3), document.querySelector('#pivot strong').innerText]";
    let before = browser.run(view).await;
    app.upload(json!({"id": 1, "jobs": ([23, 47, 71].map(|n| job(n, "failed")))}))
        .await;
    browser.shows("3 of 72 jobs failed").await;
    assert_eq!(browser.run(view).await, before);
}
