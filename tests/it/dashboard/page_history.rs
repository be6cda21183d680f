//! The pages on histories with cancelled, partial and repeated runs.

use crate::support::{pages::*, scenario::Run, *};
use reqwest::Method;
use serde_json::{Value, json};

#[tokio::test(flavor = "multi_thread")]
async fn a_pivot_holds_every_job_and_the_failed_filter_matches_the_count() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let status = |n| match n {
        0 => "cancelled",
        95 => "failed",
        _ => "passed",
    };
    let mut jobs: Vec<Value> = (0..100).map(|n| json!({"name": format!("j{n}"), "status": status(n), "tags": {"shard": n, "os": "a"}})).collect();
    jobs.push(json!({"name": "twin", "status": "passed", "tags": {"shard": 0, "os": "a"}}));
    jobs.push(json!({"name": "bare", "status": "failed"}));
    jobs.push(json!({"name": "allowed", "status": "failed", "allow_failure": true}));
    app.upload(json!({"id": 1, "finished": true, "jobs": jobs}))
        .await;

    let grid = rows(&app, "/runs/1?rows=os&cols=shard&csv=pivot").await;
    let cells: Vec<&String> = grid.iter().flat_map(|row| &row[1..]).collect();
    let jobs_in = |cell: &&String| {
        cell.split(' ')
            .filter_map(|word| word.parse::<usize>().ok())
            .next_back()
    };
    assert_eq!(cells.iter().filter_map(jobs_in).sum::<usize>(), 103);
    let not_green: Vec<_> = cells
        .iter()
        .filter(|cell| cell.contains(" of "))
        .map(|cell| cell.as_str())
        .collect();
    assert_eq!(
        not_green,
        ["1 of 1 failed", "1 of 2 cancelled", "1 of 2 failed"]
    );
    assert_eq!(rows(&app, "/runs/1?result=failed&csv=jobs").await.len(), 2);
    assert_eq!(rows(&app, "/runs/1?tag.os=(none)&csv=jobs").await.len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_push_is_held_against_the_last_results_before_it() {
    let app = TestApp::start(Mode::Token).await;
    let old = "old.c:1:1: error: on main";
    let ci = |run: Run, a: &str, b: &str| run.job("a", a).job("b", b).failing("c", old).finished();
    ci(Run::on_branch("ci", "main", "base"), "success", "success")
        .play(&app)
        .await;
    for (sha, a, b) in [
        ("first11", "failure", "success"),
        ("second2", "cancelled", "cancelled"),
        ("third33", "success", "failure"),
    ] {
        let pull = app.github.push(7, sha);
        ci(Run::of("ci", &pull), a, b).send_only_results(&app).await;
        for workflow in ["docs", "lint"] {
            Run::of(workflow, &pull)
                .job("check", "success")
                .finished()
                .send_only_results(&app)
                .await;
        }
        app.settle().await;
    }
    let page = app.text(&format!("{PAGES}/pulls/7")).await;
    let lists =
        regex::Regex::new(r#"(?s)<strong>([^<]+) \(1\)</strong>.*?/jobs/\w+">(\w+)<"#).unwrap();
    let told = |push: &str| {
        lists
            .captures_iter(push)
            .map(|list| format!("{}: {}", &list[1], &list[2]))
            .collect::<Vec<_>>()
            .join("; ")
    };
    assert_eq!(
        page.split("<section class=\"push ")
            .skip(1)
            .map(told)
            .collect::<Vec<_>>(),
        [
            "Broke: b; Fixed: a; Not from this change: c",
            "Not from this change: c; Failed before, with no result here: a",
            "Broke: a; Not from this change: c",
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_comparison_starts_from_a_whole_run_and_says_what_is_not_recorded() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let job = |status: &str, target: &str| json!([{"name": "a", "status": status, "targets": [{"name": target, "duration_s": 60}]}]);
    for (id, status, finished) in [
        (1, "passed", true),
        (2, "cancelled", true),
        (3, "passed", false),
    ] {
        app.upload(
            json!({"id": id, "branch": "main", "finished": finished, "jobs": job(status, "x.o")}),
        )
        .await;
    }
    app.upload(json!({"id": 4, "pr": 7, "finished": true, "jobs": job("passed", "y.o")}))
        .await;
    has(
        &app.text(&format!("{PAGES}/runs/4")).await,
        &["compare?base=1&"],
    );
    has(
        &app.text(&format!("{PAGES}/compare?head=4")).await,
        &["<option value=\"1\" selected>", "<option value=\"2\">"],
    );
    assert_eq!(
        rows(&app, "/compare?head=4&csv=targets").await,
        [
            ["x.o", "60", "not recorded", ""],
            ["y.o", "not recorded", "60", ""]
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_overview_says_since_when_each_job_is_red_and_pages_back() {
    let app = TestApp::start(Mode::Token).await;
    for n in 0..33 {
        let result = match n {
            0..=1 => "success",
            20 => "cancelled",
            _ => "failure",
        };
        Run::on_branch("nightly", "main", &format!("c{n}"))
            .job("gpu", result)
            .finished()
            .send_only_results(&app)
            .await;
    }
    let docs = (0..40).fold(Run::on_branch("docs", "main", "c32"), |run, n| {
        run.job(&format!("page {n}"), "success")
    });
    docs.finished().send_only_results(&app).await;
    app.settle().await;

    let red = &rows(&app, "?csv=red").await[0];
    assert_eq!(
        [&red[0], &red[1], &red[2], &red[4]],
        ["gpu", "nightly", "c2", "c1"]
    );
    let page = app.text(PAGES).await;
    has(&words_of(&page), &["1 of 41 jobs failed at c32"]);
    has(&app.text("/").await, &["main: 1 of 41 jobs failed"]);
    let job = link_after(&page, " at c31: 1 of 1 job failed\"");
    has(&app.text(&format!("{PAGES}{job}")).await, &["<h1>gpu</h1>"]);
    let older = link_after(
        page.split_once("id=\"health\"").unwrap().1,
        "<p class=\"pages\">",
    );
    assert_eq!(
        rows(&app, &format!("{older}&csv=health")).await[0].len(),
        1 + 3
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_worst_test_is_found_by_its_rate_and_leads_to_a_failure() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let failed = |name: &str, seconds: u32| {
        json!({
            "name": name, "status": "failed", "duration_s": seconds, "tests": {"failures": [{"name": format!("test_{name}"), "message": "it raced"}]},
        })
    };
    for id in 1..=4 {
        let mut jobs = vec![
            failed("often", 10),
            json!({"name": "often", "attempt": 2, "status": "passed"}),
        ];
        jobs.extend((id == 1).then(|| failed("costly", 900)));
        jobs.push(json!({"name": "costly", "attempt": 2, "status": "passed"}));
        app.upload(json!({"id": id, "finished": true, "jobs": jobs}))
            .await;
    }
    let rates = async |query: &str| -> Vec<String> {
        rows(&app, &format!("/flaky?csv=tests{query}"))
            .await
            .iter()
            .map(|row| format!("{} {}", row[0], row[1]))
            .collect()
    };
    assert_eq!(rates("").await, ["test_costly 25", "test_often 100"]);
    assert_eq!(
        rates("&sort=rate").await,
        ["test_often 100", "test_costly 25"]
    );
    let failure = link_after(&app.text(&format!("{PAGES}/flaky")).await, "<tbody>");
    has(
        &app.text(&format!("{PAGES}{failure}")).await,
        &["test_costly", "it raced"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_private_badge_has_an_address_that_shows_only_it_until_it_is_revoked() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload(json!({"id": 1, "branch": "main", "finished": true, "jobs": [{"name": "a", "status": "passed"}]})).await;
    let change = async |method: Method, token: &str| {
        app.anonymous(method, &format!("{R}/badge"))
            .bearer_auth(token)
            .send()
            .await
            .unwrap()
    };
    let reader = app.admin(&["token", "create", REPO, "--read-only"]);
    assert_eq!(change(Method::POST, reader.trim()).await.status(), 403);
    let made: Value = change(Method::POST, ADMIN).await.json().await.unwrap();
    let url = made["url"].as_str().unwrap();
    let key = url.split_once('?').unwrap().1;
    has(
        &app.text(&format!("{PAGES}/badge/")).await,
        &[&format!("[![CI]({url})](")],
    );
    for (page, status) in [
        (format!("/badge.svg?{key}"), 200),
        ("/badge.svg?key=0".into(), 404),
        (format!("/runs/1?{key}"), 404),
    ] {
        assert_eq!(
            app.status(&format!("{PAGES}{page}"), None).await,
            status,
            "{page}"
        );
    }
    change(Method::DELETE, ADMIN).await;
    assert_eq!(
        app.status(&format!("{PAGES}/badge.svg?{key}"), None).await,
        404
    );
    assert!(!app.server.log().contains(key));
}

#[tokio::test(flavor = "multi_thread")]
async fn any_page_takes_a_trailing_slash_and_is_not_stored() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload(json!({"id": 1, "pr": 7, "jobs": []})).await;
    for page in [
        "/status/",
        "/r/acme/widgets/",
        "/r/acme/widgets/runs/1/?q=a",
        "/r/acme/widgets/pulls/7/",
    ] {
        let reply = app
            .anonymous(Method::GET, page)
            .bearer_auth(ADMIN)
            .send()
            .await
            .unwrap();
        assert_eq!(reply.status(), 200, "{page}");
        has(
            reply.headers()["cache-control"].to_str().unwrap(),
            &["no-store"],
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_grid_calls_a_job_by_its_name_where_that_is_prose() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let names = ["ASan + LSan, no depends", "macOS 14 native, arm64, fuzz"];
    app.upload(json!({"id": 1, "branch": "main", "jobs": names.map(|name| json!({"name": name, "status": "passed"}))})).await;
    let grid = rows(&app, "?csv=health").await;
    assert_eq!([&grid[0][0], &grid[1][0]], names);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_point_of_a_filtered_trend_leads_to_the_runs_that_have_such_jobs() {
    let app = TestApp::start(Mode::NoGitHub).await;
    for (id, day, os) in [(1, 5, "linux"), (2, 5, "mac"), (3, 6, "mac")] {
        app.upload(json!({
            "id": id, "created_at": format!("2026-03-0{day}T10:00:00Z"), "finished": true,
            "jobs": [{"name": os, "status": "passed", "tags": {"os": os}}],
        }))
        .await;
    }
    let page = app
        .text(&format!(
            "{PAGES}/trends?tag.os=mac&from=2026-03-05&to=2026-03-05"
        ))
        .await;
    let point = link_after(&page, "<a class=\"band\"");
    let runs = rows(&app, &format!("{point}&csv=runs")).await;
    assert_eq!(
        Vec::from_iter(runs.iter().map(|row| &row[0])),
        ["2"],
        "{point}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_overview_and_the_home_page_open_with_the_week_against_the_one_before() {
    let app = TestApp::start(Mode::NoGitHub).await;
    for (id, day, status, minutes) in [(1, "02", "passed", 10), (2, "10", "failed", 15)] {
        let job = |name: &str, status: &str| {
            json!({
                "name": name, "status": status, "cache": {"hits": 3, "misses": 1},
                "started_at": format!("2026-03-{day}T10:00:00Z"), "completed_at": format!("2026-03-{day}T10:{minutes}:00Z"),
            })
        };
        app.upload(json!({
            "id": id, "branch": "main", "sha": format!("sha{id}"), "finished": true,
            "title": "Widen the lanes", "commit_author": "octocat",
            "jobs": [job("a", "passed"), job("b", status)],
        }))
        .await;
    }
    for page in [PAGES, "/"] {
        let words = words_of(&app.text(page).await);
        has(&words, &["50%", "▼ 50", "15m 00s", "▲ 50%", "75%", "0.5 h"]);
    }
    let overview = app.text(PAGES).await;
    has(&overview, &["class=\"verdict failed\""]);
    has(&words_of(&overview), &["Widen the lanes · octocat"]);
}
