//! Where the runner time and the money go.

use crate::support::*;
use serde_json::{Value, json};

fn job(project: &str, runner: &str, seconds: u32, misses: u32) -> Value {
    json!({
        "name": project, "tags": {"project": project, "runner": runner}, "status": "passed",
        "duration_s": seconds, "cache": {"hits": 100 - misses, "misses": misses},
    })
}

fn run(id: u32, began: &str, pr: Option<u32>, jobs: &[Value]) -> Value {
    json!({
        "id": id, "workflow": "ci", "sha": format!("sha{id}"), "pr": pr, "finished": true,
        "branch": if pr.is_some() { "change" } else { "main" },
        "created_at": format!("2026-03-{began}:00Z"), "jobs": jobs,
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn time_and_money_are_split_and_the_waste_is_set_apart() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let (core, gpu) = (job("core", "cpu", 600, 0), job("=app", "gpu", 1200, 0));
    app.upload(run(1, "05T10:00", None, std::slice::from_ref(&core)))
        .await;
    app.put_config(REPO, "[prices]\ncpu = 0.5").await;
    // Replaced by a push after midnight, whose cache was cold.
    app.upload(run(2, "10T23:55", Some(4), &[core.clone(), gpu.clone()]))
        .await;
    app.get(&format!("{R}/costs")).await;
    app.upload(run(3, "11T00:05", Some(4), &[job("core", "cpu", 1800, 90)]))
        .await;
    // This push came after the last one's results, so nothing of that was wasted.
    let (mut failed, mut again) = (core.clone(), core.clone());
    failed["status"] = json!("failed");
    again["attempt"] = json!(2);
    app.upload(run(4, "14T09:00", Some(4), &[failed, again]))
        .await;

    let bill = app.get(&format!("{R}/costs?days=7")).await;
    assert_eq!(
        [&bill["first_day"], &bill["last_day"]],
        ["2026-03-08", "2026-03-14"]
    );
    let amount = |seconds: f64, money: f64| json!({"seconds": seconds, "money": money});
    assert_eq!(
        bill["total"],
        json!({
            "name": null, "spent": amount(4800.0, 30.0), "previous": amount(600.0, 5.0),
            "wasted": amount(3600.0, 20.0), "reruns": amount(600.0, 5.0),
            "replaced": amount(1800.0, 5.0), "cold_caches": amount(1200.0, 10.0),
        })
    );
    assert_eq!(bill["unpriced_s"], 1200.0);
    let spent = |list: &str| -> Value {
        let items = bill[list].as_array().unwrap().iter();
        items
            .map(|item| json!([item["name"], item["spent"]["seconds"]]))
            .collect()
    };
    assert_eq!(spent("workflows"), json!([["ci", 4800.0]]));
    assert_eq!(spent("runners"), json!([["cpu", 3600.0], ["gpu", 1200.0]]));
    assert_eq!(spent("pulls"), json!([["4", 4800.0]]));
    assert_eq!(
        app.get(&format!("{R}/costs?days=60")).await["total"]["spent"]["seconds"],
        5400.0
    );
    has(
        &app.text(&format!("/r/{REPO}/costs?days=7&csv=projects"))
            .await,
        &[
            "core,1,0.167,500,0.167,0.167,0.333,30,5,20\n",
            "'=app,0.333,",
        ],
    );
    assert_eq!(
        app.status(&format!("{R}/costs?days=0"), Some(ADMIN)).await / 100,
        4
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_nightly_that_is_cancelled_at_its_time_limit_was_not_replaced_by_a_push() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.configure("[prices]\ncurrency = 'EUR'\ncpu = 0.5").await;
    let mut cancelled = job("core", "cpu", 6 * 3600, 0);
    cancelled["status"] = json!("cancelled");
    app.upload(run(1, "05T01:00", None, &[cancelled])).await;
    app.upload(run(2, "06T01:00", None, &[job("core", "cpu", 600, 0)]))
        .await;
    let bill = app.get(&format!("{R}/costs")).await;
    assert_eq!(bill["total"]["replaced"]["seconds"], 0.0);
    assert_eq!(bill["currency"], "EUR");
    has(&pages::page_words(&app, "/costs").await, &["€185.00"]);
}
