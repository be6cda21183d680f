//! What a run's page shows of its jobs, and which actions it offers.

use crate::support::{browser::Browser, pages::*, scenario::Run, *};
use reqwest::Method;
use serde_json::{Value, json};

#[tokio::test(flavor = "multi_thread")]
async fn the_cell_of_the_further_values_leads_to_just_their_jobs() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let job = |n: usize| json!({"name": format!("j{n}"), "status": "passed", "tags": {"shard": n, "os": "a"}});
    app.upload(json!({"id": 1, "jobs": Vec::from_iter((0..100).map(job))}))
        .await;
    let axes = "/runs/1?rows=shard&cols=os&all=pivot";
    let grid = rows(&app, &format!("{axes}&csv=pivot")).await;
    let (others, own_rows) = grid.split_last().unwrap();
    let page = app.text(&format!("{PAGES}{axes}")).await;
    let cell = link_after(&page, &format!(">{}<", others[0]));
    let jobs = rows(&app, &format!("/runs/1{cell}&csv=jobs")).await;
    assert_eq!(format!("{} others", jobs.len()), others[0]);
    assert!(
        own_rows
            .iter()
            .all(|row| jobs.iter().all(|job| job[0] != format!("j{}", row[0])))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_default_pivot_is_narrow_and_sets_the_first_problem_apart() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let job = |n: usize| {
        json!({
            "name": format!("j{n}"), "status": if n % 4 == 3 { "failed" } else { "passed" },
            "tags": {"project": format!("p{}", n / 4 % 5), "suite": format!("s{}", n / 4), "vmm": format!("v{}", n % 4)},
        })
    };
    app.upload(json!({"id": 1, "jobs": Vec::from_iter((0..160).map(job))}))
        .await;
    let grid = rows(&app, "/runs/1?csv=pivot").await;
    assert!(grid[0].len() <= 8, "{grid:?}");
    let failed: Vec<&String> = grid
        .iter()
        .flatten()
        .filter(|cell| cell.contains("failed"))
        .collect();
    assert_eq!(failed, ["40 of 40 failed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_timeline_keeps_every_job_after_a_rerun_and_its_bars_are_links() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let job = |n: usize, attempt: u32| {
        json!({
            "name": format!("j{n}"), "attempt": attempt, "status": if (n, attempt) == (0, 1) { "failed" } else { "passed" },
            "started_at": format!("2026-01-0{attempt}T10:00:00Z"), "completed_at": format!("2026-01-0{attempt}T10:30:00Z"),
        })
    };
    let jobs: Vec<Value> = (0..24).map(|n| job(n, 1)).chain([job(0, 2)]).collect();
    app.upload(json!({"id": 1, "finished": true, "jobs": jobs}))
        .await;
    let page = app.text(&format!("{PAGES}/runs/1")).await;
    has(&page, &["Timeline of 24 jobs"]);
    let first_bar = link_after(&page, "class=\"lanes\"");
    has(&app.text(&format!("{PAGES}{first_bar}")).await, &["<h1>j"]);
    assert_eq!(app.report(1).await["wall_s"], 3600.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_error_is_clipped_and_a_shared_prefix_is_folded() {
    let (app, browser) = (TestApp::start(Mode::NoGitHub).await, Browser::start().await);
    app.admin(&["repo", "set", REPO, "--public"]);
    let line = format!("a.c:1:1: error: {}", "std::vector<int> ".repeat(180));
    let job = |name: &str| {
        json!({
            "name": format!("a-long-name-of-the-calling-workflow / {name}"), "status": "failed", "error": {"line": line},
        })
    };
    app.upload(json!({"id": 1, "finished": true, "jobs": [job("gcc"), job("clang")]}))
        .await;
    browser
        .open(&format!("{}{PAGES}/runs/1", app.server.url))
        .await;
    for (selector, side, most) in [
        (".problem", "height", 200.0),
        ("#jobs tbody tr", "height", 100.0),
        ("#jobs .prefix", "width", 80.0),
    ] {
        let measure =
            format!("return document.querySelector('{selector}').getBoundingClientRect().{side}");
        let pixels = browser.run(&measure).await.as_f64().unwrap();
        assert!(pixels < most, "{selector}: {pixels}");
    }
    let row = browser
        .run("return document.querySelector('#jobs tbody tr').innerText")
        .await;
    has(row.as_str().unwrap(), &["a.c:1:1: error"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rerun_is_offered_only_to_a_maintainer_and_for_a_run_of_the_forge() {
    let app = TestApp::start(Mode::Token).await;
    let run = Run::of("ci", &app.github.push(7, "the-head")).failing("a", "a.c:1:1: error: x");
    let at_github = run.finished().play(&app).await.id.to_string();
    app.upload(json!({
        "id": "jenkins-1", "workflow": "jenkins", "pr": 7, "sha": "the-head", "finished": true,
        "jobs": [{"name": "b", "status": "failed"}],
    }))
    .await;
    let admin = app.sign_in_as_admin().await;
    for (run, cookie, is_offered) in [
        (&*at_github, &*admin, true),
        (&at_github, "", false),
        ("jenkins-1", &admin, false),
    ] {
        let page = app.visit(&format!("{PAGES}/runs/{run}"), cookie).await;
        assert_eq!(page.status(), 200);
        let page = page.text().await.unwrap();
        assert_eq!(page.contains("Re-run failed jobs"), is_offered, "{run}");
        assert_eq!(
            page.contains("Mark as known"),
            !cookie.is_empty() && run == at_github,
            "{run}"
        );
    }
    assert_eq!(
        app.send(Method::POST, "runs/jenkins-1/rerun", json!({}))
            .await
            .0,
        409
    );
    assert_eq!(app.count("reruns").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_error_page_knows_who_is_signed_in_and_leads_back() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload(json!({"id": 1, "jobs": []})).await;
    let missing = format!("{PAGES}/runs/2");
    let page = app.visit(&missing, &app.sign_in_as_admin().await).await;
    assert_eq!(page.status(), 404);
    has(
        &page.text().await.unwrap(),
        &["Sign out", "The overview of acme/widgets"],
    );
    // A stranger does not learn that the repository exists.
    let page = app.visit(&missing, "").await.text().await.unwrap();
    assert!(page.contains("Sign in") && !page.contains("The overview of"));
}
