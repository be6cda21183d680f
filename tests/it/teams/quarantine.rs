//! Quarantine's verdicts, and marking a problem's failures.

use super::*;
use crate::support::scenario::{Run, verdicts};

const LINK: &str = "https://example.com/issues/1";

fn let_pass(job: &str, test: &str) -> Value {
    with(
        with_tests(job, &[test]),
        json!({"status": "passed", "quarantined": true}),
    )
}

async fn quarantined(project: &Project) -> Vec<String> {
    let tests = project.app.items("tests").await.into_iter();
    let tests = tests.filter(|test| test["quarantined"] == true);
    tests
        .map(|test| test["name"].as_str().unwrap().to_owned())
        .collect()
}

async fn with_a_flaky_and_a_broken_test() -> Project {
    let project = Project::start().await;
    for run in 0..20 {
        let flaky: &[&str] = if run % 6 == 4 { &["race"] } else { &[] };
        let broken: &[&str] = if run > 15 { &["sum"] } else { &[] };
        project
            .main(&[
                with_tests("linux", flaky),
                with_tests("mac", &[]),
                with_tests("math", broken),
            ])
            .await;
    }
    project
}

#[tokio::test(flavor = "multi_thread")]
async fn only_flaky_tests_enter_and_only_while_the_config_asks() {
    let project = with_a_flaky_and_a_broken_test().await;
    let app = &project.app;
    assert!(quarantined(&project).await.is_empty());
    app.configure("[quarantine]\nflaky = true").await;
    assert_eq!(quarantined(&project).await, ["race"]);
    app.configure("").await;
    assert!(quarantined(&project).await.is_empty());

    app.configure("[quarantine]\nflaky = true").await;
    project.pull(1, &[with_tests("linux", &["race"])]).await;
    let entry = app.items("known").await.remove(0);
    app.send(Method::DELETE, &format!("known/{}", entry["id"]), json!({}))
        .await;
    assert!(quarantined(&project).await.is_empty() && app.items("known").await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_quarantined_test_that_breaks_on_the_default_branch_leaves_and_is_an_incident() {
    let project = with_a_flaky_and_a_broken_test().await;
    project.app.configure("[quarantine]\nflaky = true").await;
    assert_eq!(quarantined(&project).await, ["race"]);
    for _ in 0..6 {
        project.main(&[let_pass("linux", "race")]).await;
    }
    assert_eq!(
        project.app.items("known").await[0]["automatic"]["left"],
        "broken"
    );
    assert_eq!(
        project.app.items("incidents").await[0]["tests"][0]["name"],
        "race"
    );
    // The badge agrees with CI, where only `math` is red.
    has(
        &project.app.text(&format!("/r/{REPO}/badge.svg")).await,
        &["1 of 3 failing"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_that_makes_a_quarantined_test_fail_every_time_is_told_and_held() {
    let project = with_a_flaky_and_a_broken_test().await;
    project.app.configure("[quarantine]\nflaky = true").await;
    assert_eq!(quarantined(&project).await, ["race"]);
    let jobs = [passed("linux"), let_pass("mac", "race"), passed("math")];
    for _ in 0..2 {
        project.pull(1, &jobs).await;
        assert_eq!(project.last_verdicts().await, ["mac: flaky, quarantined"]);
        assert_eq!(project.last_report().await["clearance"], "clear");
    }
    project.pull(1, &jobs).await;
    assert_eq!(project.last_report().await["clearance"], "blocked");
    has(
        &project.last_markdown().await,
        &["`race` is in quarantine, but here it fails every time"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_is_marked_by_its_whole_name_and_only_once() {
    let project = with_a_flaky_and_a_broken_test().await;
    let app = &project.app;
    app.configure("[quarantine]\nflaky = true").await;
    assert_eq!(app.items("known").await.len(), 1);
    for (new, field) in [
        (json!({"test": "race"}), None),
        (json!({"test": "race", "jobs": "mac"}), Some("test")),
        (json!({"match": "of the lanes"}), None),
        (json!({"match": "Of the Lanes"}), Some("match")),
        (json!({"test": "sum", "until": "2020-01-01"}), Some("until")),
        (json!({"test": "sum", "match": "lanes"}), Some("match")),
        (
            json!({"error": "Process completed with exit code 1."}),
            Some("error"),
        ),
    ] {
        let (_, answer) = app
            .send(Method::POST, "known", with(new, json!({"issue": LINK})))
            .await;
        assert_eq!(answer["field"].as_str(), field, "{answer}");
    }
    assert_eq!(app.items("known").await.len(), 2);
    project
        .pull(
            1,
            &[
                with_tests("linux", &["race"]),
                with_tests("mac", &["race_two"]),
            ],
        )
        .await;
    assert_eq!(
        project.last_verdicts().await,
        ["linux: known, known_issue", "mac: new, passes_on_base"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn at_github_a_job_that_was_let_pass_is_not_run_again_and_excuses_no_later_step() {
    let app = TestApp::start(Mode::App).await;
    app.github.world().config = Some("[retry]\nattempts = 1\n[quarantine]\nflaky = true".into());
    let play = async |run: Run, test: Option<&str>| {
        run.announce(&app, &app.github).await;
        if let Some(test) = test {
            let job = with(let_pass("unit", test), json!({"id": run.job_id(0)}));
            app.upload(json!({"id": run.id, "jobs": [job]})).await;
        }
        app.hurry().await;
        app.report(run.id).await
    };
    for commit in 0..5 {
        let run = Run::on_branch("ci", "main", &format!("c{commit}")).job("unit", "success");
        play(run.finished(), (commit % 2 == 1).then_some("race")).await;
    }
    let run = |pr, conclusion| {
        Run::of("ci", &app.github.push(pr, &format!("p{pr}")))
            .job("unit", conclusion)
            .finished()
    };
    let report = play(run(7, "success"), Some("race")).await;
    assert_eq!(verdicts(&report), ["unit: flaky, intermittent"]);
    assert_eq!(
        json!([report["clearance"], report["totals"]["quarantined"]]),
        json!(["clear", 1])
    );
    has(&app.github.only_comment(7), &["Quarantine let 1 job pass"]);
    assert_eq!(app.github.requests("rerun"), 0);

    let report = play(run(8, "failure"), Some("race")).await;
    assert_eq!(report["clearance"], "blocked");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_problem_is_marked_from_its_run_after_a_preview_and_all_its_jobs_are_excused() {
    let project = Project::start().await;
    let app = &project.app;
    let job = |name, noise: &str| {
        with_error(
            name,
            &format!("error: lock at 0x7ffe{noise}0 not released after {noise}ms"),
        )
    };
    project
        .pull(1, &[job("linux", "1234"), job("mac", "5678")])
        .await;
    let session = app.sign_in_as_admin().await;
    let page = async |path: &str| app.visit(path, &session).await.text().await.unwrap();
    let key = project.last_report().await["problems"][0]["key"].take();
    let preview = format!(
        "/r/{REPO}/known/new?run=1&problem={}",
        key.as_str().unwrap()
    );
    has(
        &page(&format!("/r/{REPO}/runs/1")).await,
        &[&preview.replace('&', "&#38;")],
    );
    let line = "error: lock at 0x7ffe12340 not released after 1234ms";
    has(
        &page(&preview).await,
        &[
            "2 stored failures in 2 jobs",
            "after 5678ms",
            &format!(r#"name="error" value="{line}""#),
        ],
    );
    assert!(app.items("known").await.is_empty());

    app.submit(
        &preview,
        &format!("/r/{REPO}/known"),
        &session,
        &[("error", line), ("issue", LINK)],
    )
    .await;
    assert_eq!(
        project.last_verdicts().await,
        ["linux: known, known_issue", "mac: known, known_issue"]
    );
}
