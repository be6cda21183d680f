//! Failures that a maintainer marks as known.

use crate::support::{
    Mode, REPO, TestApp, has,
    scenario::{Run, verdicts},
    until,
};
use chrono::{TimeDelta, Utc};
use reqwest::Method;
use serde_json::json;

const LINK: &str = "https://example.com/issues/1";
const LANES: &str = "a.h:1:1: error: 100% of the lanes are gone";

#[tokio::test(flavor = "multi_thread")]
async fn it_excuses_what_matches_in_open_comments_too_until_it_ends_or_is_removed() {
    let app = TestApp::start(Mode::Token).await;
    let run = Run::of("ci", &app.github.push(7, "aaa"))
        .failing("linux", LANES)
        .failing(
            "linux too",
            &format!("{LANES}\nb.h:2:2: error: and this is real"),
        )
        .failing("windows", LANES)
        .finished();
    run.announce(&app, &app.github).await;
    app.hurry().await;
    let is_excused = || app.github.only_comment(7).contains(LINK);

    let new = json!({"match": "100% OF THE LANES", "jobs": "linux*", "issue": LINK});
    let (_, known) = app.send(Method::POST, "known", new.clone()).await;
    assert_eq!(
        verdicts(&app.report(run.id).await),
        [
            "linux too: unknown, none",
            "linux: known, known_issue",
            "windows: unknown, none"
        ]
    );
    let listed = app.items("known").await;
    assert_eq!(
        json!([listed[0]["matches"], listed[0]["created_by"]]),
        json!([2, "the administrator"])
    );
    assert_eq!(listed[0]["last_matched_at"], run.fields["created_at"]);
    app.hurry().await;
    assert!(is_excused());

    for status in [204, 404] {
        assert_eq!(
            app.send(Method::DELETE, &format!("known/{}", known["id"]), json!({}))
                .await
                .0,
            status
        );
    }
    app.hurry().await;
    assert!(!is_excused());

    let end = Utc::now() + TimeDelta::hours(1);
    app.send(
        Method::POST,
        "known",
        json!({"match": "of the lanes", "issue": LINK, "until": end}),
    )
    .await;
    app.hurry().await;
    assert!(is_excused());
    app.sql("update known_issues set until = now()").await;
    app.later().await;
    until("the end of the excuse", async || !is_excused()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_ones_are_refused_by_the_route_and_by_the_form() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let job = |n| json!({"name": n, "status": "failed", "error": {"line": format!("widgets.h:1: error: no x{n}")}});
    app.upload(json!({"id": 1, "jobs": (0..25).map(job).collect::<Vec<_>>()}))
        .await;
    for (field, value) in [
        ("match", "error:"),
        ("match", "widgets.h"),
        ("match", "lanes\u{0}"),
        ("issue", "javascript:alert(1)"),
        ("jobs", "^("),
        ("until", "soon"),
    ] {
        let mut new = json!({"match": "no lanes", "issue": LINK});
        new[field] = json!(value);
        let (status, refusal) = app.send(Method::POST, "known", new).await;
        assert_eq!((status, &refusal["field"]), (422, &json!(field)), "{value}");
    }

    let (session, list) = (app.sign_in_as_admin().await, format!("/r/{REPO}/known"));
    let page = format!("/r/{REPO}/failures?q=no+x17");
    let fields = |text| {
        [
            ("match", text),
            ("issue", LINK),
            ("jobs", ""),
            ("until", "2099-01-31"),
        ]
    };
    let refused = app.submit(&page, &list, &session, &fields("error")).await;
    has(
        &refused.text().await.unwrap(),
        &["nearly any failure", LINK],
    );
    let forged = app
        .anonymous(Method::POST, &list)
        .header("cookie", &session)
        .form(&fields("<b>lanes"));
    assert_eq!(forged.send().await.unwrap().status(), 403);
    assert_eq!(
        app.submit(&page, &list, &session, &fields("<b>lanes"))
            .await
            .status(),
        303
    );
    let shown = app.text(&list).await;
    assert!(shown.contains("2099-02-01 00:00") && !shown.contains("<b>"));
    has(
        &app.text(&format!("{list}?csv=known")).await,
        &["<b>lanes,", LINK],
    );
    let remove = format!("{list}/{}/remove", app.items("known").await[0]["id"]);
    app.submit(&list, &remove, &session, &[]).await;
    assert!(app.items("known").await.is_empty());
}
