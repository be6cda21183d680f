//! The five runs of NVIDIA/cccl give the reports that were published for them.

use crate::support::{scenario::Run, *};
use futures_util::{StreamExt, stream};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::SliceRandom};
use serde_json::{Value, json};

const RUNS: [(&str, &str, &str); 5] = [
    ("2591-1", "2024-10", "classic"),
    ("2591-2", "2024-10", "classic"),
    ("2591-3", "2024-10", "classic"),
    ("1745-1", "2024-05", "counts"),
    ("1745-2", "2024-05", "classic"),
];

pub fn path(below: &str) -> String {
    format!("{}/{below}", env!("CARGO_MANIFEST_DIR"))
}

pub fn read(below: &str) -> String {
    std::fs::read_to_string(path(below)).unwrap()
}

fn lines(text: &str) -> Vec<&str> {
    text.lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty())
        .collect()
}

#[test]
fn summarize_gives_each_published_report() {
    for (run, config, style) in RUNS {
        let (file, config) = (
            path(&format!("demo/cccl-{run}.json")),
            path(&format!("demo/cccl-{config}.toml")),
        );
        let ours = stdout(cli(
            &["summarize", &file, "--config", &config, "--style", style],
            &[],
            b"",
        ));
        assert_eq!(
            lines(&ours),
            lines(&read(&format!("tests/published/cccl-{run}.{style}.md"))),
            "{run}"
        );
    }
}

#[test]
fn the_three_causes_in_cub_come_out() {
    insta::assert_snapshot!(stdout(cli(
        &["summarize", "-", "--style", "brief"],
        &[],
        read("demo/cccl-2591-1.json").as_bytes()
    )));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_server_gives_them_after_jobs_arrive_one_by_one_shuffled_and_twice() {
    let app = TestApp::start(Mode::NoGitHub).await;
    for (run, config, style) in RUNS {
        let mut document: Value =
            serde_json::from_str(&read(&format!("demo/cccl-{run}.json"))).unwrap();
        let part = |job: &Value| json!({"repo": "nvidia/CCCL", "id": run, "jobs": [job]});
        let mut parts: Vec<Value> = document["jobs"]
            .take()
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|job| [part(job), part(job)])
            .collect();
        parts.push(document);
        parts.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
        stream::iter(parts)
            .map(|part| app.upload(part))
            .buffer_unordered(100)
            .count()
            .await;
        assert_eq!(
            app.put_config("NVIDIA/cccl", &read(&format!("demo/cccl-{config}.toml")))
                .await
                .status(),
            204
        );
        let ours = app
            .text(&format!(
                "/api/v1/repos/NVIDIA/cccl/runs/{run}/report?format=md&style={style}"
            ))
            .await;
        assert_eq!(
            lines(&ours),
            lines(&read(&format!("tests/published/cccl-{run}.{style}.md"))),
            "{run}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fork_s_webhooks_alone_give_the_published_tables_in_one_comment() {
    let app = TestApp::start(Mode::App).await;
    let document: Value = serde_json::from_str(&read("demo/cccl-2591-3.json")).unwrap();
    app.github.world().config = Some(read("demo/cccl-2024-10.toml"));
    app.github.world().files = serde_json::from_value(document["changed_files"].clone()).unwrap();
    let mut run = Run::of("pull_request", &app.github.push_from_fork(2591, "abc"));
    for job in document["jobs"].as_array().unwrap() {
        run = run.job(job["name"].as_str().unwrap(), "success");
        let sent = run.jobs.last_mut().unwrap();
        (sent["started_at"], sent["completed_at"]) =
            (job["started_at"].clone(), job["completed_at"].clone());
        (sent["created_at"], sent["labels"]) =
            (job["started_at"].clone(), json!([job["tags"]["runner"]]));
    }
    let run = run.finished();
    run.store(&app.github);

    let mut random = ChaCha8Rng::seed_from_u64(2);
    let mut events = run.events();
    let end = events.pop().unwrap();
    events.retain(|_| !random.random_bool(0.05));
    events.extend(events.clone().into_iter().step_by(10).chain([end]));
    events.shuffle(&mut random);
    stream::iter(events)
        .for_each_concurrent(16, |(event, payload)| app.deliver(event, payload))
        .await;
    app.settle().await;

    let without_hits = regex::Regex::new(r" *\| Hits: +\d+%/\d+ *| +(</h3>)").unwrap();
    let [ours, theirs] = [
        app.github.only_comment(2591),
        read("tests/published/cccl-2591-3.classic.md"),
    ];
    let [ours, theirs] =
        [ours, theirs].map(|text| lines(&without_hits.replace_all(&text, "$1")).join("\n"));
    has(&ours, &[&theirs]);
    assert!(app.github.writes() <= 6, "{} writes", app.github.writes());
}
