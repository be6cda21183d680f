//! Probes of the commit that pull requests are built on.

use super::*;
use crate::support::{has, scenario::verdicts};

const JOB: &str = "cuda ($(touch x), 12)";

/// A project whose `main` never runs the workflow of pull requests.
async fn without_a_baseline() -> TestApp {
    let app = project(PROBES_ON).await;
    nightly(&app, "c8", None).await;
    app
}

fn on(app: &TestApp, base: &str, mut pull: Value) -> Run {
    pull["base"]["sha"] = json!(base);
    app.github
        .world()
        .pulls
        .insert(pull["number"].as_i64().unwrap(), pull.clone());
    Run::of("CI", &pull)
}

async fn play(app: &TestApp, run: Run) -> i64 {
    let id = run.finished().send(app).await.id;
    app.hurry().await;
    id
}

async fn failing_pull(app: &TestApp, number: i64, base: &str, error: &str) -> i64 {
    let pull = app.github.push(number, &format!("head-{number}"));
    play(app, on(app, base, pull).failing(JOB, error)).await
}

async fn verdict(app: &TestApp, run: i64) -> String {
    verdicts(&app.report(run).await)[0].replace(&format!("{JOB}: "), "")
}

#[tokio::test(flavor = "multi_thread")]
async fn one_probe_settles_every_pull_request_on_that_commit() {
    let app = without_a_baseline().await;
    let alike = failing_pull(&app, 11, "c8", ERROR).await;
    let different = failing_pull(&app, 12, "c8", OTHER_ERROR).await;
    assert_eq!(
        (dispatched(&app, "sha"), dispatched(&app, "job")),
        (vec!["c8".into()], vec![JOB.into()])
    );
    assert_eq!(verdict(&app, alike).await, "unknown, none");

    answer_all(&app, |run, _| failing(run, ERROR)).await;
    assert_eq!(verdict(&app, alike).await, "known, fails_on_base");
    has(
        &app.github.only_comment(11),
        &["not from this change", "fails on main too"],
    );
    // The workflow may not know the job, so another error blames nobody.
    assert_eq!(verdict(&app, different).await, "unknown, none");
    assert_eq!(dispatched(&app, "sha").len(), 1);
    assert!(app.items("incidents").await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pass_on_the_base_blames_the_change_and_says_nothing_of_another_base() {
    let app = without_a_baseline().await;
    let run = failing_pull(&app, 11, "c8", ERROR).await;
    answer_all(&app, |run, _| passing(run)).await;
    assert_eq!(verdict(&app, run).await, "new, passes_on_base");
    let probe = app.github.world().dispatches[0].0.id;
    has(
        &app.github.only_comment(11),
        &[
            "comes from this change",
            "passes on main at [`c8`]",
            &format!("runs/{probe}"),
        ],
    );

    let page = app.text(&format!("/r/acme/widgets/runs/{probe}")).await;
    has(&page, &["at c8, for pull request #11"]);

    app.github
        .commit("c9", "A later change", "ada", "src/lane.c");
    let later = failing_pull(&app, 12, "c9", ERROR).await;
    assert_eq!(
        (verdict(&app, later).await, dispatched(&app, "sha")),
        ("unknown, none".into(), vec!["c8".into(), "c9".into()])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_base_that_is_not_on_the_default_branch_is_never_probed() {
    let app = without_a_baseline().await;
    app.github
        .world()
        .merge_bases
        .insert("head-1".into(), json!({"sha": "c0"}));
    for (number, base) in [(11, "head-1"), (12, "unheard-of")] {
        let run = failing_pull(&app, number, base, ERROR).await;
        assert_eq!(verdict(&app, run).await, "unknown, none");
    }
    assert!(dispatched(&app, "sha").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fork_cannot_choose_what_a_probe_runs() {
    let app = without_a_baseline().await;
    let from_a_fork = |number, job| {
        let pull = app.github.push_from_fork(number, &format!("head-{number}"));
        on(&app, "c8", pull)
            .failing(job, ERROR)
            .job_with("labels", json!(["the-fork-s-choice"]))
    };
    play(
        &app,
        on(&app, "c8", app.github.push(11, "head-11")).job(JOB, "success"),
    )
    .await;
    play(&app, from_a_fork(12, "cuda (evil/image, 12)")).await;
    assert!(dispatched(&app, "job").is_empty());
    play(&app, from_a_fork(13, JOB)).await;
    assert_eq!(dispatched(&app, "job"), [JOB]);
    assert!(!dispatched(&app, "tags")[0].contains("choice"));
}

#[tokio::test(flavor = "multi_thread")]
async fn pull_requests_take_only_their_share_of_the_probes() {
    let app = project(&format!("{PROBES_ON}probes.per_day = 8")).await;
    nightly(&app, "c0", None).await;
    for (number, started) in [(11, 5), (12, 6)] {
        let run = on(
            &app,
            "c0",
            app.github.push(number, &format!("head-{number}")),
        );
        let jobs = (0..7).map(|job| format!("job {job} of {number}"));
        play(&app, jobs.fold(run, |run, job| run.failing(&job, ERROR))).await;
        assert_eq!(dispatched(&app, "sha").len(), started);
    }
    nightly(&app, "c8", Some(ERROR)).await;
    assert_eq!(dispatched(&app, "sha").len(), 7);
}
