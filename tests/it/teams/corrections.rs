//! People correct incidents.

use super::*;

async fn with_two_incidents() -> Project {
    let project = Project::on(Mode::Token).await;
    project.app.configure("[alerts]\nissues = true").await;
    project.main(&jobs(false, false)).await;
    project.main(&jobs(true, false)).await;
    project.main(&jobs(true, true)).await;
    project.app.hurry().await;
    project
}

fn jobs(a_fails: bool, b_fails: bool) -> [Value; 2] {
    [("a", a_fails), ("b", b_fails)].map(|(name, fails)| match fails {
        true => with_error(
            name,
            &format!("{name}.cpp:1:1: error: no member named in_{name}"),
        ),
        false => passed(name),
    })
}

async fn states(app: &TestApp) -> Vec<String> {
    let all = app.items("incidents").await.into_iter();
    all.map(|one| {
        format!(
            "{} {} {}",
            one["id"],
            one["state"].as_str().unwrap(),
            one["jobs"]
        )
        .replace('"', "")
    })
    .collect()
}

/// A new config has every run analysed again.
async fn derive_again(app: &TestApp) {
    app.configure("[alerts]\nissues = true\n[[tags]]\nmatch = '(?<letter>.)'")
        .await;
    app.hurry().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_closing_a_cause_and_a_note_are_recorded_and_outlast_later_runs() {
    let project = with_two_incidents().await;
    let app = &project.app;
    let patch = json!({"state": "closed", "cause": "c2", "note": "Known, ask @mallory"});
    assert_eq!(app.send(Method::PATCH, "incidents/1", patch).await.0, 200);
    project.main(&jobs(true, true)).await;
    derive_again(app).await;
    assert_eq!(states(app).await, ["2 open [b]", "1 closed [a]"]);
    let closed = app.items("incidents?state=closed").await.remove(0);
    assert_eq!(
        json!([
            closed["cause"]["sha"],
            closed["note"],
            closed["corrections"][2]["by"]
        ]),
        json!(["c2", "Known, ask @mallory", "the administrator"])
    );
    let issue = app.github.world().issues[0].clone();
    assert_eq!(issue["state"], "closed");
    has(
        issue["body"].as_str().unwrap(),
        &[
            "the administrator closed it",
            "Cause: c2",
            "```\nKnown, ask @mallory",
        ],
    );

    let (_, reopened) = app
        .send(
            Method::PATCH,
            "incidents/1",
            json!({"state": "open", "cause": null}),
        )
        .await;
    assert_eq!(
        json!([reopened["state"], reopened["cause"]]),
        json!(["open", null])
    );
    project.main(&jobs(false, true)).await;
    assert_eq!(states(app).await, ["2 open [b]", "1 closed [a]"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_incident_that_another_was_merged_into_lasts_until_both_are_repaired() {
    let project = with_two_incidents().await;
    let app = &project.app;
    let (session, page) = (
        app.sign_in_as_admin().await,
        format!("/r/{REPO}/incidents/2"),
    );
    let refused = app
        .submit(
            &page,
            &page,
            &session,
            &[("merge_into", "9"), ("note", "One <b>cause")],
        )
        .await;
    has(
        &refused.text().await.unwrap(),
        &["there is no incident 9", "One &#60;b&#62;cause"],
    );
    assert_eq!(
        app.submit(&page, &page, &session, &[("merge_into", "1")])
            .await
            .status(),
        303
    );
    assert_eq!(states(app).await, ["1 open [a,b]"]);

    project.main(&jobs(false, true)).await;
    derive_again(app).await;
    assert_eq!(states(app).await, ["1 open [a,b]"]);
    project.pull(7, &jobs(false, true)).await;
    assert_eq!(
        project.last_report().await["failures"][0]["evidence"]["incident"],
        1
    );
    project.main(&jobs(false, false)).await;
    assert_eq!(states(app).await, ["1 closed [a,b]"]);
    assert_eq!(
        app.items("incidents?state=withdrawn").await[0]["merged_into"],
        1
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_corrections_and_those_of_a_reader_change_nothing() {
    let project = with_two_incidents().await;
    let app = &project.app;
    project.main(&jobs(false, true)).await;
    app.send(Method::PATCH, "incidents/2", json!({"merge_into": 1}))
        .await;
    app.send(Method::PATCH, "incidents/2", json!({"state": "open"}))
        .await;
    for (patch, field) in [
        (json!({}), "state"),
        (json!({"state": "open", "note": "lost"}), "state"),
        (json!({"merge_into": 1}), "merge_into"),
        (json!({"cause": "last week"}), "cause"),
        (json!({"note": "x".repeat(4001)}), "note"),
    ] {
        let (status, refusal) = app.send(Method::PATCH, "incidents/1", patch).await;
        assert_eq!((status, &refusal["field"]), (422, &json!(field)));
    }
    assert_eq!(
        app.send(Method::PATCH, "incidents/9", json!({"note": "a"}))
            .await
            .0,
        404
    );
    let token = app.admin(&["token", "create", "--repo", REPO, "--read-only"]);
    let request = app
        .anonymous(Method::PATCH, &format!("{R}/incidents/1"))
        .bearer_auth(token.trim());
    assert_eq!(
        request
            .json(&json!({"note": "a"}))
            .send()
            .await
            .unwrap()
            .status(),
        403
    );
    assert_eq!(
        app.items("incidents?state=closed").await[0]["corrections"],
        json!([])
    );
}
