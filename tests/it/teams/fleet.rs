//! Alerts on queues, caches and machines, with two replicas.

use super::*;
use chrono::{TimeDelta, Utc};

async fn start(config: &str) -> (Project, Server) {
    let project = Project::start().await;
    let app = &project.app;
    app.configure(config).await;
    app.admin(&["repo", "set", REPO, "--alert-url", &app.github.chat_url()]);
    let replica = Server::start(app.serve(&[]));
    (project, replica)
}

async fn alerts_after(project: &Project, pr: Option<i64>, jobs: &[Value]) -> Vec<String> {
    project.app.upload(project.document(pr, jobs)).await;
    project.app.hurry().await;
    alerts(&project.app)
}

fn waited(label: &str, minutes: i64) -> Value {
    let start = Utc::now() - TimeDelta::hours(1);
    with(
        passed(label),
        json!({"tags": {"runner": label}, "queued_at": start - TimeDelta::minutes(minutes), "started_at": start}),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_queue_is_told_once_it_is_asked_for_and_so_is_its_end() {
    let (project, _replica) = start("").await;
    let long = [waited("gpu", 150), waited("cpu", 1)];
    assert!(alerts_after(&project, Some(1), &long).await.is_empty());
    project.app.configure("[alerts]\nqueue_minutes = 120").await;
    alerts_after(&project, Some(2), &long).await;
    alerts_after(&project, Some(3), &long).await;
    assert_eq!(
        alerts_after(&project, Some(4), &[waited("cpu", 1)])
            .await
            .len(),
        1
    );
    alerts_after(&project, Some(5), &[waited("gpu", 2)]).await;
    let sent = alerts_after(&project, Some(6), &[waited("gpu", 2)]).await;
    assert_eq!(sent.len(), 2);
    has(&sent[0], &["the queue for `gpu` is long", "2h 30m"]);
    has(&sent[1], &["the queue for `gpu` has recovered"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_no_runner_takes_is_told_of_while_it_waits() {
    let (project, _replica) = start("[alerts]\nqueue_minutes = 1").await;
    let job = json!({"name": "a", "status": "queued", "tags": {"runner": "gpu"}, "queued_at": Utc::now() - TimeDelta::seconds(52)});
    project
        .app
        .upload(json!({"id": 1, "pr": 1, "jobs": [job]}))
        .await;
    until("the alert", async || alerts(&project.app).len() == 1).await;
    has(&alerts(&project.app)[0], &["the queue for `gpu` is long"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cache_that_stays_cold_on_the_default_branch_is_told_once() {
    let (project, _replica) = start("[alerts]\ncache_hits_below = 0.8").await;
    let job = |hits: i64| {
        [with(
            passed("a"),
            json!({"cache": {"hits": hits, "misses": 100 - hits}}),
        )]
    };
    for (pr, hits, count) in [
        (None, 10, 0),
        (None, 10, 0),
        (Some(1), 10, 0),
        (None, 10, 1),
        (None, 10, 1),
        (Some(2), 95, 1),
        (None, 95, 2),
        (None, 10, 2),
    ] {
        assert_eq!(alerts_after(&project, pr, &job(hits)).await.len(), count);
    }
    has(
        &alerts(&project.app).concat(),
        &["stay low, at 10%", "have recovered, to 95%"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_suspect_machine_is_told_once_even_if_the_chat_is_down_at_first() {
    let (project, _replica) = start("").await;
    let app = &project.app;
    let jobs = |pr: i64, is_bad: bool| -> Vec<Value> {
        let job = |n: i64| {
            let (name, machine) = (format!("job {n}"), (pr + n) % 4);
            let job = if is_bad && machine == 0 {
                with_error(&name, "error: the GPU has fallen off the bus")
            } else {
                passed(&name)
            };
            with(job, json!({"runner_name": format!("m{machine}")}))
        };
        (0..8).map(job).collect()
    };
    app.github.world().chat_refusals.push(503);
    for pr in 1..=8 {
        project.pull(pr, &jobs(pr, true)).await;
    }
    app.hurry().await;
    let sent = alerts_after(&project, Some(9), &jobs(9, true)).await;
    assert_eq!(sent.len(), 1);
    has(&sent[0], &["the machine `m0` is a suspect"]);
    for pr in 10..=13 {
        project.pull(pr, &jobs(pr, false)).await;
    }
    let sent = alerts_after(&project, Some(14), &jobs(14, false)).await;
    assert_eq!(sent.len(), 2, "{:?}", app.items("machines").await[0]);
    has(&sent[1], &["`m0` has recovered"]);
}
