//! The comment is short, and every surface tells the same problems.

use crate::support::{scenario::Run, *};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use serde_json::{Value, json};

const ERROR: &str = "scan.h:88:1: error: 'lane' was not declared in this scope";

/// Twelve jobs. `error_of` gives those that fail their error.
fn matrix(mut run: Run, error_of: impl Fn(&str) -> Option<&'static str>) -> Run {
    for compiler in ["gcc-9", "gcc-13", "clang-18"] {
        for (os, standard) in [
            ("ubuntu-22.04", 17),
            ("ubuntu-22.04", 20),
            ("macos-14", 17),
            ("macos-14", 20),
        ] {
            let name = format!("build ({os}, {compiler}, {standard})");
            run = match error_of(&name) {
                Some(error) => run.failing(
                    &name,
                    &format!("In file included from a.cc\n{error}\n   88 | lane + 1"),
                ),
                None => run.job(&name, "success"),
            };
        }
    }
    run.finished()
}

fn lines_above_the_fold(comment: &str) -> usize {
    comment.split("<details").next().unwrap().lines().count()
}

#[tokio::test(flavor = "multi_thread")]
async fn twelve_workflows_give_one_short_list_with_the_error_once() {
    let app = TestApp::start(Mode::Token).await;
    let pull = app.github.push(7, "aaaaaaa1");
    for number in 0..3 {
        matrix(
            Run::on_branch(&format!("w{number}"), "main", "bbbbbbb2"),
            |_| None,
        )
        .send_only_results(&app)
        .await;
    }
    for number in 0..12 {
        let error_of = |name: &str| (number < 3 && name.contains("gcc-9")).then_some(ERROR);
        matrix(Run::of(&format!("w{number}"), &pull), error_of)
            .send_only_results(&app)
            .await;
    }
    app.settle().await;
    app.later().await;

    let comment = app.github.only_comment(7);
    has(
        &comment,
        &[
            "1 problem comes from this change · 12 of 144 jobs failed",
            "**`compiler=gcc-9`**, all 12 jobs, in [`w",
            "They pass on main at [`bbbbbbb`](",
            "88 | lane + 1",
            "🚨 compiler: gcc-9 🚨",
        ],
    );
    assert_eq!(comment.matches("was not declared").count(), 1, "{comment}");
    assert_eq!(
        comment
            .lines()
            .filter(|line| line.starts_with("🟩 Passed: "))
            .count(),
        1
    );
    assert!(
        comment.lines().count() < 200 && lines_above_the_fold(&comment) <= 20,
        "{comment}"
    );
    assert_eq!(
        app.text(&format!("{R}/pulls/7/report?format=md")).await,
        comment
    );
    assert_eq!(
        app.status(&format!("{R}/pulls/8/report"), Some(ADMIN))
            .await,
        404
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_post_waits_for_a_failure_with_its_error_or_for_the_end() {
    let app = TestApp::start(Mode::Token).await;
    let pull = app.github.push(7, "aaa");
    let ci = Run::of("ci", &pull)
        .job("slow", "in_progress")
        .send(&app)
        .await;
    Run::of("labeler", &pull)
        .job("label", "success")
        .finished()
        .play(&app)
        .await;
    app.later().await;
    assert_eq!(app.github.writes(), 0);

    app.github.fail("/logs", 1, 500, "Oops");
    ci.failing("build", ERROR).send(&app).await;
    app.quiet().await;
    app.later().await;
    app.later().await;
    let world = app.github.world();
    let is_post =
        |path: &str, body: &Value| path.ends_with("/comments") && body["body"].is_string();
    let first = world
        .exchanges
        .iter()
        .find(|one| is_post(&one.path, &one.body))
        .unwrap();
    has(first.body["body"].as_str().unwrap(), &[ERROR]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wait_is_told_only_when_the_run_is_unusually_long() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let mut told = Vec::new();
    for (id, minutes) in (1..).zip([50, 52, 49, 51, 53, 50, 59]) {
        let job = |name: &str, end: String| json!({"name": name, "status": "passed", "started_at": "2026-01-01T00:00:00Z", "completed_at": end});
        let hours = u8::from(id == 7);
        let mut jobs: Vec<Value> = ["a", "b", "c"]
            .map(|name| job(name, "2026-01-01T00:10:00Z".into()))
            .into();
        jobs.push(job(
            "straggler",
            format!("2026-01-01T0{hours}:{minutes}:00Z"),
        ));
        app.upload(json!({"id": id, "pr": id, "finished": true, "jobs": jobs}))
            .await;
        let text = app.text(&format!("{R}/pulls/{id}/report?format=md")).await;
        told.extend(text.contains("CI waited for").then_some(id));
    }
    assert_eq!(told, [1, 7]);
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_that_fail_fast_left_untested_are_told_and_many_problems_are_all_reachable() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let failed = |n: usize| json!({"name": format!("j{n}"), "status": "failed", "error": {"line": format!("a.c:1:1: error: bad_{n}_x")}});
    let mut jobs: Vec<Value> = (0..60).map(failed).collect();
    jobs.push(json!({"name": "cut short", "status": "cancelled"}));
    app.upload(json!({"id": 1, "pr": 7, "finished": true, "jobs": jobs}))
        .await;
    for style in ["full", "brief"] {
        let text = app
            .text(&format!("{R}/pulls/7/report?format=md&style={style}"))
            .await;
        has(
            &text,
            &[
                "60 problems",
                "1 job was cancelled and left untested",
                "more problems",
            ],
        );
        assert!(lines_above_the_fold(&text) <= 20, "{text}");
    }
    has(&app.text("/r/acme/widgets/runs/1").await, &["?problems=50"]);
    has(
        &app.text("/r/acme/widgets/runs/1?problems=50").await,
        &["bad_59_x", "Problems 51 to 60 of 60"],
    );
}

/// The heading of a page, and the verdict of each of its cards.
fn told_by_page(html: &str) -> (String, Vec<&str>) {
    let heading = html
        .split_once("id=\"verdict\"")
        .unwrap()
        .1
        .split_once("<strong>")
        .unwrap()
        .1;
    let verdicts = html
        .split("data-verdict=\"")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap());
    (
        heading.split('<').next().unwrap().to_owned(),
        verdicts.collect(),
    )
}

fn problems(report: &Value) -> &[Value] {
    report["problems"].as_array().unwrap()
}

/// Holds a page and a text to the JSON.
fn assert_same_story(report: &Value, page: &str, text: &str) {
    let (heading, verdicts) = told_by_page(page);
    let in_json: Vec<&str> = problems(report)
        .iter()
        .map(|problem| problem["verdict"].as_str().unwrap())
        .collect();
    assert_eq!(verdicts, in_json);
    has(text, &[&heading]);
    let jobs: usize = problems(report)
        .iter()
        .map(|problem| problem["jobs"].as_array().unwrap().len())
        .sum();
    assert_eq!(report["totals"]["failed"], jobs);
    if jobs > 0 {
        has(
            &heading,
            &[&format!(
                "{jobs} of {} jobs failed",
                report["totals"]["jobs"]
            )],
        );
    }
    assert_eq!(
        text.lines()
            .filter(|line| line.starts_with(char::is_numeric) && line.contains("**"))
            .count(),
        in_json.len(),
        "{text}"
    );
    for line in problems(report)
        .iter()
        .filter_map(|problem| problem["error"]["line"].as_str())
    {
        assert_eq!(text.matches(line).count(), 1, "{line}: {text}");
        has(page, &[line]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_comment_the_check_the_json_and_the_pages_agree_on_any_head() {
    const ERRORS: [&str; 4] = [
        "a.c:1:1: error: on main",
        "b.c:2:1: error: other",
        "curl: (6) Could not resolve host: x",
        "",
    ];
    let app = TestApp::start(Mode::App).await;
    let mut random = ChaCha8Rng::seed_from_u64(14);
    let on_main = |name: &str| name.contains("macos-14, gcc-9").then_some(ERRORS[0]);
    matrix(Run::on_branch("ci", "main", "base"), on_main)
        .send_only_results(&app)
        .await;
    let mut heads = Vec::new();
    for number in 1..=6 {
        let pull = app.github.push(number, &format!("head{number}"));
        let mut runs = Vec::new();
        for workflow in &["ci", "extra"][..random.random_range(1..=2)] {
            let mut run = matrix(Run::of(workflow, &pull), |_| None);
            let names: Vec<String> = run
                .jobs
                .drain(..)
                .map(|job| job["name"].as_str().unwrap().to_owned())
                .collect();
            for name in names {
                run = match random.random_range(0..3 * number as usize + 4) {
                    kind @ 0..4 => run.failing(&name, ERRORS[kind]),
                    4 => run.job(&name, "cancelled"),
                    _ => run.job(&name, "success"),
                };
            }
            let run = run.finished();
            run.send_only_results(&app).await;
            runs.push(run);
        }
        heads.push((number, runs));
    }
    app.settle().await;
    app.later().await;

    for (number, runs) in heads {
        let report = app.get(&format!("{R}/pulls/{number}/report")).await;
        let page = app.text(&format!("/r/{REPO}/pulls/{number}")).await;
        assert_same_story(&report, &page, &app.github.only_comment(number));
        for run in runs {
            let page = app.text(&format!("/r/{REPO}/runs/{}", run.id)).await;
            let is_its = |check: &&Value| {
                check["details_url"]
                    .as_str()
                    .is_some_and(|url| url.ends_with(&run.id.to_string()))
            };
            let check = app.github.world().checks.iter().rfind(is_its).unwrap()["output"].clone();
            assert_same_story(
                &app.report(run.id).await,
                &page,
                check["summary"].as_str().unwrap(),
            );
            assert_eq!(check["title"], told_by_page(&page).0);
        }
    }
}
