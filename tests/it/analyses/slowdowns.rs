//! Slowdowns where pull requests run differently, and lasting ones with their suspects.

use crate::{
    analyses::plans::{names, run},
    support::{scenario::Run, *},
};
use serde_json::{Value, json};

/// With a little noise. `seconds` gives what a job takes, by its name.
fn timed(id: usize, pr: Option<usize>, seconds: impl Fn(&str) -> f64) -> Value {
    let mut document = run(id, pr, &names(), &[]);
    for job in document["jobs"].as_array_mut().unwrap() {
        let noise = 1.0 + 0.01 * (id % 5) as f64;
        job["duration_s"] = json!(noise * seconds(job["name"].as_str().unwrap()));
    }
    document
}

#[tokio::test(flavor = "multi_thread")]
async fn where_pull_requests_run_differently_their_own_history_is_the_baseline() {
    for has_cache_counts in [false, true] {
        let app = TestApp::start(Mode::NoGitHub).await;
        let upload = async |id: usize, pr: Option<usize>, minutes: f64| {
            let mut document = timed(id, pr, |name| {
                if name == "app e" {
                    60.0 * minutes
                } else {
                    600.0
                }
            });
            for job in document["jobs"].as_array_mut().unwrap() {
                job["cache"] = json!(has_cache_counts.then(|| json!({"hits": 95, "misses": 5})));
            }
            app.upload(document).await;
            app.report(id).await
        };
        for id in (1..24).step_by(2) {
            upload(id, None, 43.0).await;
            upload(id + 1, Some(id), 17.0).await;
        }
        let usual = upload(30, Some(30), 17.0).await;
        assert_eq!([&usual["slowdowns"], &usual["speedups"]], [&json!([]); 2]);
        for push in [31, 32] {
            let slow = upload(push, Some(31), 40.0).await["slowdowns"].take();
            assert_eq!(slow[0]["when"], json!({"project": ["app"], "cc": ["e"]}));
            assert_eq!(slow[0]["on_base"], false);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lasting_slowdown_has_its_range_and_suspects_and_one_that_ended_stands_apart() {
    let app = TestApp::start(Mode::Token).await;
    Run::on_branch("lint", "main", "sha0")
        .job("lint", "success")
        .finished()
        .play(&app)
        .await;
    for id in 1..=40 {
        let (title, file) = (
            format!("Change {id}"),
            if id == 30 { "app/ui.cpp" } else { "README.md" },
        );
        app.github
            .commit(&format!("sha{id}"), &title, "octocat", file);
        let is_slow = (12..20).contains(&id) || id >= 30;
        let seconds = |name: &str| {
            if is_slow && name.starts_with("app") {
                900.0
            } else {
                600.0
            }
        };
        // Nothing ran for two of the commits.
        if !(30..32).contains(&id) {
            app.upload(timed(id, None, seconds)).await;
        }
    }
    let found = app.items("regressions").await;
    let ranges: Vec<Value> = found
        .iter()
        .map(|one| {
            json!([
                one["last_good"],
                one["first_bad"],
                one["ended_at"].is_string()
            ])
        })
        .collect();
    assert_eq!(
        ranges,
        [
            json!(["sha29", "sha32", false]),
            json!(["sha11", "sha12", true])
        ]
    );
    assert_eq!(found[1]["suspects"][0]["sha"], "sha12");

    app.settle().await;
    app.later().await;
    let suspects = app.items("regressions").await[0]["suspects"].take();
    let shas: Vec<&Value> = suspects
        .as_array()
        .unwrap()
        .iter()
        .map(|one| &one["sha"])
        .collect();
    assert_eq!(shas, ["sha30", "sha31", "sha32"]);
    let csv = async |table: &str| app.text(&format!("/r/{REPO}/slow?csv={table}")).await;
    let (lasting, ended) = (csv("regressions").await, csv("ended").await);
    has(&lasting, &["Workflow", "all of app,slower", ",ci,sha29"]);
    assert!(!lasting.contains("sha12") && ended.contains("sha12"));
    has(
        &app.text(&format!("/r/{REPO}/slow")).await,
        &["Suspects for all of app", "Change 30", "sha30 to sha32"],
    );
}
