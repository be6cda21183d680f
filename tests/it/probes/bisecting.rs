//! The search for an incident's cause, and what is told of it.

use super::*;
use crate::support::{ADMIN, R, REPO, browser::Browser, has, scenario::stamp};
use reqwest::Method;

fn issue(app: &TestApp) -> String {
    app.github.world().issues[0]["body"]
        .as_str()
        .unwrap()
        .to_owned()
}

async fn with_a_chat(config: &str) -> TestApp {
    let app = project(config).await;
    nightly(&app, "c0", None).await;
    app.admin(&["repo", "set", REPO, "--alert-url", &app.github.chat_url()]);
    nightly(&app, "c8", Some(ERROR)).await;
    app
}

#[tokio::test(flavor = "multi_thread")]
async fn the_cause_is_told_once_and_can_be_taken_back() {
    let app = with_a_chat(PROBES_ON).await;
    assert_eq!(dispatched(&app, "job"), ["build (clang)"]);
    let tags: Value = serde_json::from_str(&dispatched(&app, "tags")[0]).unwrap();
    assert!(
        tags.as_object()
            .unwrap()
            .values()
            .any(|value| value == "clang"),
        "{tags}"
    );
    answer_all(&app, broken_from(3)).await;

    let found = incident(&app).await;
    assert_eq!(
        found["cause"],
        json!({"sha": "c3", "title": "Change 3 (#3)", "author": "ada", "pr": 3})
    );
    assert_eq!(found["bisection"]["state"], "found");
    has(
        &issue(&app),
        &[
            "Cause: c3",
            "failed alike at [`c3`]",
            "passed at the commit before it, [`c2`]",
        ],
    );
    assert!(!issue(&app).contains("Change 5"));
    nightly(&app, "c8", Some(ERROR)).await;
    let alerts = app.github.world().alerts.clone();
    assert_eq!(alerts.len(), 2, "{alerts:#?}");
    has(&alerts[1], &["found the cause", "`c3`", "`ada`"]);
    has(
        &app.github.only_comment(3),
        &["broke `main`", "'lane' undeclared", "incidents/1"],
    );
    assert_eq!(app.github.world().comments.len(), 1);

    let (status, refusal) = app.send(Method::POST, "incidents/1/probe", json!({})).await;
    assert_eq!(
        (status, &refusal["detail"]),
        (
            409,
            &json!("No probes: its cause is known. Take that back first.")
        )
    );
    let (_, taken_back) = app
        .send(Method::PATCH, "incidents/1", json!({"cause": null}))
        .await;
    assert_eq!(
        (&taken_back["cause"], &taken_back["bisection"]["state"]),
        (&json!(null), &json!("rejected"))
    );
    app.hurry().await;
    has(&app.github.only_comment(3), &["taken back"]);
    assert!(app.github.waiting_dispatches().is_empty());

    // A new search trusts none of the old probes.
    assert_eq!(
        app.send(Method::POST, "incidents/1/probe", json!({}))
            .await
            .0,
        202
    );
    app.hurry().await;
    answer_all(&app, broken_from(7)).await;
    assert_eq!(incident(&app).await["cause"]["sha"], "c7");
    has(&app.github.only_comment(7), &["broke `main`"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn nobody_is_blamed_if_the_last_good_commit_fails_too() {
    let app = with_a_chat(PROBES_ON).await;
    answer_all(&app, broken_from(0)).await;
    let found = incident(&app).await;
    assert_eq!(
        [
            &found["bisection"]["state"],
            &found["cause"],
            &found["suspects"]
        ],
        [&json!("outside"), &json!(null), &json!([])]
    );
    for text in [issue(&app), app.github.world().alerts[1].clone()] {
        has(&text, &["outside the repository"]);
        assert!(!text.contains("ada"), "{text}");
    }
    assert!(app.github.world().comments.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn another_error_an_outage_or_a_cancellation_tells_nothing() {
    let app = broken_project(PROBES_ON).await;
    answer(&app, |run, _| failing(run, OTHER_ERROR)).await;
    answer(&app, |run, _| {
        failing(run, "curl: (6) Could not resolve host: cache.example.com")
    })
    .await;
    answer(&app, |run, _| {
        run.job("probe", "cancelled")
            .finished()
            .with("conclusion", "cancelled")
    })
    .await;
    answer(&app, |run, _| run.job("probe", "failure").finished()).await;
    let searching = incident(&app).await;
    assert_eq!(
        results(&searching),
        [
            "failed_otherwise",
            "outage",
            "cancelled",
            "failed_otherwise",
            "waiting"
        ]
    );
    let chances = searching["bisection"]["commits"].as_array().unwrap();
    assert_eq!(chances[1]["probability"], chances[8]["probability"]);
    answer_all(&app, broken_from(8)).await;
    assert_eq!(incident(&app).await["cause"]["sha"], "c8");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flaky_failure_needs_more_proof_and_a_flake_in_a_probe_misleads_nobody() {
    const FAILED_TEST: &str = "[  FAILED  ] Lane.Merge (3 ms)";
    let app = project(PROBES_ON).await;
    for night in 0..10 {
        nightly(&app, "c0", (night % 3 == 1).then_some(FAILED_TEST)).await;
    }
    while app.items("incidents?state=open").await.is_empty() {
        nightly(&app, "c8", Some(FAILED_TEST)).await;
    }
    answer(&app, |run, _| failing(run, FAILED_TEST)).await;
    let end = |run, commit| {
        if commit >= 7 {
            failing(run, FAILED_TEST)
        } else {
            passing(run)
        }
    };
    answer_all(&app, end).await;
    let found = incident(&app).await;
    assert!(
        found["bisection"]["flakes"]["failures"].as_u64() >= Some(3),
        "{found:#}"
    );
    assert!(dispatched(&app, "sha")[0].as_str() < "c7" && results(&found).len() > 5);
    assert_eq!(found["cause"]["sha"], "c7");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_commits_inside_a_merged_branch_are_never_probed() {
    let app = project(PROBES_ON).await;
    // c2 to c6 are a branch from c0, which c7 merges.
    for (commit, parents) in [(1, &[0][..]), (2, &[0]), (7, &[1, 6]), (8, &[7])] {
        let parents = parents
            .iter()
            .map(|parent| json!({"sha": format!("c{parent}")}));
        app.github.world().commits[commit]["parents"] = parents.collect();
    }
    nightly(&app, "c0", None).await;
    nightly(&app, "c8", Some(ERROR)).await;
    answer_all(&app, broken_from(4)).await;
    assert_eq!(incident(&app).await["cause"]["sha"], "c7");
    assert!(
        dispatched(&app, "sha")
            .iter()
            .all(|sha| ["c0", "c1", "c7", "c8"].contains(&&**sha))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_probe_is_no_state_of_the_branch_and_no_trend_but_it_is_a_cost() {
    let app = broken_project(PROBES_ON).await;
    let pages = [
        format!("{R}/runs"),
        format!("{R}/failures"),
        format!("{R}/flaky"),
        format!("/r/{REPO}/trends"),
        format!("/r/{REPO}/badge.svg"),
    ];
    let read =
        async || futures_util::future::join_all(pages.iter().map(|page| app.text(page))).await;
    let (before, spent) = (
        read().await,
        app.get(&format!("{R}/costs")).await["total"]["spent"].clone(),
    );
    answer_all(&app, broken_from(5)).await;
    // Neither a run that someone starts by hand nor one without its title is the branch's.
    for title in ["matrixlens probe by-hand", "Probe"] {
        let run = Run::on_branch("Probe", "main", "c8").in_file("probe.yml");
        let run = run
            .with("event", "workflow_dispatch")
            .with("display_title", title);
        failing(run, OTHER_ERROR).play(&app).await;
    }
    assert_eq!(read().await, before);
    assert_eq!(app.items("incidents").await.len(), 1);

    let seconds = 60.0 * (dispatched(&app, "sha").len() + 2) as f64;
    let costs = app.get(&format!("{R}/costs")).await;
    assert_eq!(costs["probes"]["spent"]["seconds"], seconds);
    assert_eq!(costs["workflows"][1]["name"], "probes");
    assert_eq!(
        costs["total"]["spent"]["seconds"],
        spent["seconds"].as_f64().unwrap() + seconds
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_maintainer_starts_the_search_of_an_imported_incident_and_watches_it() {
    let app = project("").await;
    let run = |sha, hours_ago| {
        let began = stamp(chrono::Utc::now() - chrono::TimeDelta::hours(hours_ago));
        Run::on_branch("Nightly", "main", sha).with("created_at", began)
    };
    run("c0", 2)
        .job("build", "success")
        .finished()
        .store(&app.github);
    run("c8", 1)
        .failing("build", ERROR)
        .finished()
        .store(&app.github);
    app.admin(&["backfill", REPO, "--days", "1"]);
    app.hurry().await;
    let (status, refusal) = app.send(Method::POST, "incidents/1/probe", json!({})).await;
    assert_eq!(status, 409);
    has(&refusal.to_string(), &["[probes] workflow"]);
    app.configure(PROBES_ON).await;
    app.admin(&["repo", "set", REPO, "--public"]);
    app.hurry().await;
    assert!(dispatched(&app, "sha").is_empty());
    let ask = |id| app.anonymous(Method::POST, &format!("{R}/incidents/{id}/probe"));
    assert_eq!(ask(1).send().await.unwrap().status(), 401);
    assert_eq!(
        ask(2).bearer_auth(ADMIN).send().await.unwrap().status(),
        404
    );

    let (path, cookie) = (
        format!("/r/{REPO}/incidents/1"),
        app.sign_in_as_admin().await,
    );
    let page = app.visit(&path, &cookie).await.text().await.unwrap();
    has(&page, &["Look for its cause"]);
    let form = [("action", "probe")];
    for _ in 0..2 {
        assert_eq!(app.submit(&path, &path, &cookie, &form).await.status(), 303);
        app.hurry().await;
    }
    assert_eq!(dispatched(&app, "sha").len(), 1);

    let browser = Browser::start().await;
    browser.open(&format!("{}{path}", app.server.url)).await;
    browser.shows("running").await;
    answer(&app, broken_from(2)).await;
    browser.shows("failed alike").await;
    answer_all(&app, broken_from(2)).await;
    browser.shows("Its cause is c2").await;
    browser.assert_clean().await;
    assert!(app.github.world().comments.is_empty());
}
