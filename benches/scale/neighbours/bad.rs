//! What other repositories and their readers may do to a server.

use crate::{
    history, percentile,
    support::{scenario::Run, *},
};
use chrono::{TimeDelta, Utc};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};
use tokio::task::JoinSet;

const LOUD: &str = "acme/loud";

#[derive(Clone, Copy)]
pub enum Neighbour {
    Hanging,
    Importing,
    Visited,
    Watched,
    Downloaded,
    HostTags,
    CommitTags,
    Namesakes,
}

impl Neighbour {
    pub const ALL: [Self; 8] = [
        Self::Hanging,
        Self::Importing,
        Self::Visited,
        Self::Watched,
        Self::Downloaded,
        Self::HostTags,
        Self::CommitTags,
        Self::Namesakes,
    ];

    pub fn does(self) -> &'static str {
        match self {
            Self::Hanging => "GitHub hangs for another's 40 runs",
            Self::Importing => "another imports 800 runs",
            Self::Visited => "60 visitors open `/` and a run of 60,000 jobs arrives",
            Self::Watched => "40 readers reload a run of 60,000 jobs",
            Self::Downloaded => "40 clients download that run slowly",
            Self::HostTags => {
                "advice is asked over 30 runs of 5,000 jobs, each job with a host tag"
            }
            Self::CommitTags => "8 readers open trends over 600 runs, each with a commit tag",
            Self::Namesakes => "runs are compared in which 10,000 jobs have one name",
        }
    }

    pub async fn start(self, app: &TestApp) -> Nuisance<'_> {
        app.admin(&["repo", "set", LOUD, "--public", "--github", "none"]);
        let mut nuisance = Nuisance {
            app,
            clients: JoinSet::new(),
            seconds: Arc::default(),
        };
        match self {
            Self::Hanging => hang(app).await,
            Self::Importing => {
                let at = |number| Utc::now() - TimeDelta::hours(800 - number as i64);
                nuisance.upload((0..800).map(|number| history::run(LOUD, number, at(number))));
            }
            Self::Visited => {
                nuisance.upload((0..60).map(|part| large_run(1000 * part..1000 * (part + 1))));
                nuisance.read(60, "/");
            }
            Self::Watched => {
                store(app, [large_run(0..60_000)]).await;
                nuisance.read(40, "/r/acme/loud/runs/large");
            }
            Self::Downloaded => {
                store(app, [large_run(0..60_000)]).await;
                nuisance
                    .download_slowly(40, "/api/v1/repos/acme/loud/runs/large")
                    .await;
            }
            Self::HostTags => {
                let tag = |run, job| json!({"host": format!("host-{run}-{job}")});
                store(app, (0..30).map(|run| tagged_run(run, 5000, tag))).await;
                nuisance.read(1, "/api/v1/repos/acme/loud/advice");
            }
            Self::CommitTags => {
                let tag = |run, _| json!({"commit": format!("{run:040x}")});
                store(app, (0..600).map(|run| tagged_run(run, 372, tag))).await;
                nuisance.read(8, "/r/acme/loud/trends");
            }
            Self::Namesakes => {
                let job = |n| json!({"name": "test", "key": n, "status": "passed"});
                let jobs: Vec<Value> = (0..10_000).map(job).collect();
                store(
                    app,
                    [1, 2].map(|id| json!({"repo": LOUD, "id": id, "jobs": jobs})),
                )
                .await;
                nuisance.read(1, "/r/acme/loud/compare?base=1&head=2");
            }
        }
        nuisance
    }
}

async fn hang(app: &TestApp) {
    let stuck = app.github.neighbour(1);
    app.github.world().hangs_on = Some("/repo-1");
    for pr in 1..=40 {
        let run = Run::of("ci", &stuck.push(pr, &format!("sha{pr}")));
        run.job("a", "failure")
            .finished()
            .announce(app, &stuck)
            .await;
    }
}

/// It does not wait for what follows from them.
async fn store(app: &TestApp, runs: impl IntoIterator<Item = Value>) {
    for run in runs {
        app.upload(run).await;
    }
}

fn job(number: usize) -> Value {
    let tags = json!({"os": number % 5, "compiler": number / 5 % 20, "shard": number / 100});
    json!({"name": format!("build {number}"), "status": "passed", "duration_s": 60, "tags": tags})
}

fn large_run(jobs: std::ops::Range<usize>) -> Value {
    json!({"repo": LOUD, "id": "large", "branch": "main", "jobs": jobs.map(job).collect::<Vec<_>>()})
}

/// One job fails in each.
fn tagged_run(run: usize, jobs: usize, more_tags: fn(usize, usize) -> Value) -> Value {
    let tagged = |number| {
        let mut job = job(number);
        let Value::Object(more) = more_tags(run, number) else {
            unreachable!()
        };
        job["tags"].as_object_mut().unwrap().extend(more);
        if number == run % jobs {
            job["status"] = json!("failed");
        }
        job
    };
    json!({
        "repo": LOUD, "id": run, "sha": format!("{run:040x}"), "branch": "main", "finished": true,
        "created_at": Utc::now() - TimeDelta::hours(600 - run as i64),
        "jobs": (0..jobs).map(tagged).collect::<Vec<_>>(),
    })
}

/// A neighbour's clients, which go on until they are stopped.
pub struct Nuisance<'a> {
    app: &'a TestApp,
    clients: JoinSet<()>,
    /// How long each of its own pages took.
    seconds: Arc<Mutex<Vec<f64>>>,
}

impl Nuisance<'_> {
    fn upload(&mut self, runs: impl Iterator<Item = Value>) {
        let post = |run: Value| {
            let request = self.app.anonymous(Method::POST, "/api/v1/runs");
            request.bearer_auth(ADMIN).body(run.to_string())
        };
        let requests: Vec<RequestBuilder> = runs.map(post).collect();
        self.clients.spawn(async {
            for request in requests {
                assert_eq!(request.send().await.unwrap().status(), 200);
            }
        });
    }

    /// Each reader asks again as soon as they have the page.
    fn read(&mut self, readers: usize, path: &str) {
        for _ in 0..readers {
            let request = self.app.anonymous(Method::GET, path);
            let seconds = self.seconds.clone();
            self.clients.spawn(async move {
                loop {
                    let start = Instant::now();
                    let mut response = request.try_clone().unwrap().send().await.unwrap();
                    assert_eq!(response.status(), 200);
                    while response.chunk().await.unwrap().is_some() {}
                    seconds.lock().unwrap().push(start.elapsed().as_secs_f64());
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            });
        }
    }

    /// One after another, so that no two can share the making of their answer.
    async fn download_slowly(&mut self, clients: usize, path: &str) {
        for _ in 0..clients {
            let mut response = self.app.anonymous(Method::GET, path).send().await.unwrap();
            assert_eq!(response.status(), 200);
            self.clients.spawn(async move {
                while let Ok(Some(_)) = response.chunk().await {
                    tokio::time::sleep(Duration::from_secs(2)).await;
                }
            });
        }
    }

    /// Gives the seconds of its own slowest page, if it read any.
    pub async fn stop(mut self) -> Option<f64> {
        while let Some(ended) = self.clients.try_join_next() {
            ended.unwrap();
        }
        let seconds = || self.seconds.lock().unwrap().clone();
        if Arc::strong_count(&self.seconds) == 1 {
            return None;
        }
        until("its own page", async || !seconds().is_empty()).await;
        Some(percentile(seconds(), 1.0))
    }
}
