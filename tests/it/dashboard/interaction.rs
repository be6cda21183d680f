//! Filters, charts and the frame in Chromium, by mouse, touch and keyboard.

use super::pages::matrix_run;
use crate::support::{browser::Browser, pages::PAGES, *};
use serde_json::json;

const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";
const ARROW_LEFT: &str = "\u{e012}";

async fn public_repository() -> (TestApp, Browser) {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.admin(&["repo", "set", REPO, "--public"]);
    (app, Browser::start().await)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_filter_applies_at_once_and_its_chip_takes_it_back() {
    let (app, browser) = public_repository().await;
    app.upload(matrix_run(120, true)).await;
    browser
        .open(&format!("{}{PAGES}/runs/1", app.server.url))
        .await;
    let title = "return document.querySelector('#jobs .bar strong').innerText";
    browser.click("#job-list [name=q]").await;
    browser.press("c10").await;
    browser.until_it_gives(title, json!("10 jobs")).await;
    assert_eq!(browser.run("return document.activeElement.name").await, "q");
    browser.click("#job-list .dropdown summary").await;
    browser.click("[name='tag.std'] [value='14']").await;
    browser.until_it_gives(title, json!("5 jobs")).await;
    browser.call("/refresh", json!({})).await;
    browser.click(".chips a[aria-label*='c10']").await;
    browser.until_it_gives(title, json!("60 jobs")).await;
    browser.assert_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chart_tells_its_values_to_mouse_touch_and_keyboard() {
    let (app, browser) = public_repository().await;
    for (day, passed) in [(1, 1), (2, 2), (3, 3)] {
        let job = |n| json!({"name": format!("j{n}"), "status": if n < passed { "passed" } else { "failed" }});
        app.upload(json!({
            "id": day, "created_at": format!("2026-03-0{day}T10:00:00Z"), "jobs": Vec::from_iter((0..4).map(job)),
        }))
        .await;
    }
    let address = format!("{}{PAGES}/trends?days=3", app.server.url);
    browser.open(&address).await;
    let reading = "return document.querySelector('#reading')?.innerText.match(/\\d+%/)?.[0]";
    browser.point_at(".band:nth-of-type(1) rect", "mouse").await;
    browser.until_it_gives(reading, json!("25%")).await;
    // The first tap reads the values, and does not leave the page.
    browser.point_at(".band:nth-of-type(3) rect", "touch").await;
    browser.until_it_gives(reading, json!("75%")).await;
    browser
        .run("document.querySelector('[data-chart]').focus()")
        .await;
    browser.press(ARROW_LEFT).await;
    browser.until_it_gives(reading, json!("50%")).await;
    browser.press(ENTER).await;
    browser
        .until_it_gives(
            "return location.search",
            json!("?from=2026-03-02&to=2026-03-02"),
        )
        .await;
    browser.assert_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_keyboard_alone_switches_the_repository_and_searches() {
    let (app, browser) = public_repository().await;
    app.admin(&["repo", "set", "acme/gadgets", "--public"]);
    app.upload(json!({"repo": "acme/gadgets", "id": 1, "pr": 7, "jobs": [{"name": "a", "status": "passed"}]})).await;
    browser
        .open(&format!("{}{PAGES}/incidents", app.server.url))
        .await;
    browser.press(&[TAB, TAB, TAB, ENTER].concat()).await;
    browser.shows("acme/gadgets").await;
    browser.press(&["gadg", ENTER].concat()).await;
    browser
        .until_it_gives(
            "return location.pathname",
            json!("/r/acme/gadgets/incidents"),
        )
        .await;
    browser.press(&["/#7", ENTER].concat()).await;
    browser.shows("Pull request #7").await;
    browser.assert_clean().await;
}
