//! A bad hour at GitHub, or at a proxy before it, changes nothing that we store.

use crate::support::{
    fake_github::{FakeGitHub, Trouble, moods::BadHour},
    scenario::Run,
    *,
};
use serde_json::json;

fn failing(repo: &FakeGitHub, pr: i64) -> Run {
    Run::of("ci", &repo.push(pr, &format!("sha{pr}")))
        .failing("build", &format!("a.c:1:1: error: broken in {pr}"))
        .finished()
}

#[tokio::test(flavor = "multi_thread")]
async fn when_a_tenth_of_the_replies_fail_comments_configs_and_visibilities_end_up_true() {
    let app = TestApp::start(Mode::Token).await;
    let seed = std::env::var("SIMULATION_SEED").map_or(1, |seed| seed.parse().unwrap());
    app.github.world().bad_hour = Some(BadHour::new(seed));
    let [open, silent, private] = [1, 2, 3].map(|number| app.github.neighbour(number));
    silent.world().config = Some("[comment]\nmode = 'off'".into());
    private.world().repo["private"] = json!(true);
    for round in 0..2 {
        for repo in [&open, &silent, &private] {
            for pr in [1, 2] {
                failing(repo, 10 * round + pr).announce(&app, repo).await;
            }
        }
        app.hurry().await;
        assert_eq!(app.count("repos where github_public").await, 2);
    }
    app.github.world().troubles.clear();
    assert!(app.github.world().bad_hour.take().unwrap().failed >= 7);
    app.later().await;
    app.hurry().await;

    for pr in [1, 2, 11, 12] {
        for repo in [&open, &private] {
            has(&repo.only_comment(pr), &[&format!("broken in {pr}")]);
        }
        assert_eq!(silent.comments(pr).len(), 0);
    }
    assert_eq!(app.status("/r/acme/repo-3", None).await, 404);
    assert_eq!(app.count("jobs").await, 12);
    assert_eq!(app.get("/api/v1/status").await["troubles"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn one_401_or_one_page_from_a_proxy_is_no_answer_to_any_question() {
    let app = TestApp::start(Mode::Token).await;
    app.github.world().config = Some("[comment]\nstyle = 'brief'".into());
    failing(&app.github, 1).announce(&app, &app.github).await;
    app.hurry().await;
    // If one of these were believed for a moment, a later answer would hide it.
    app.sql(
        "alter table repos add check (github_public and github_config is not null);
         alter table runs add check (synced_attempt = 0 or next_job > 0)",
    )
    .await;
    for (pr, status, is_html) in [(2, 401, false), (3, 403, true), (4, 200, true)] {
        let requests = [
            "widgets?",
            "/contents/",
            "/jobs?",
            "/logs",
            "/pulls/",
            "POST /repos",
        ];
        app.github.world().troubles = Vec::from(requests.map(|matching| Trouble {
            matching,
            times: 1,
            status,
            is_html,
            ..Trouble::default()
        }));
        failing(&app.github, pr).announce(&app, &app.github).await;
        app.hurry().await;
        app.later().await;
        app.hurry().await;
        has(&app.github.only_comment(pr), &[&format!("broken in {pr}")]);
    }
    assert!(!app.server.log().contains("violates check"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_comment_behind_exactly_one_full_page_is_found() {
    let app = TestApp::start(Mode::Token).await;
    for id in 0..100 {
        let comment = json!({"id": id, "body": "+1", "user": {"login": "someone"}});
        app.github.world().comments.insert(id, (7, comment));
    }
    app.github.world().troubles.push(Trouble {
        matching: "POST /repos",
        times: 1,
        status: 502,
        after_effect: true,
        ..Trouble::default()
    });
    failing(&app.github, 7).announce(&app, &app.github).await;
    app.hurry().await;
    assert_eq!(app.github.comments(7).len(), 101);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repository_for_which_github_hangs_holds_up_no_other() {
    let app = TestApp::start(Mode::Token).await;
    let stuck = app.github.neighbour(1);
    app.github.world().hangs_on = Some("/repo-1");
    for pr in 1..=14 {
        failing(&stuck, pr).announce(&app, &stuck).await;
    }
    until("its runs", async || {
        app.count("runs where pr is not null").await == 14
    })
    .await;
    failing(&app.github, 7).announce(&app, &app.github).await;
    until("the other's comment", async || {
        app.github.comments(7).len() == 1
    })
    .await;
    // It did not have to wait for the others' requests to time out.
    let started = "graphile_worker.jobs where key like 'sync run%' and attempts > 0";
    assert!(app.count(started).await < 12);
}
