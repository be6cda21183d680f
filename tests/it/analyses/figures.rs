//! Every figure of the trends and the costs, against plain sums over random jobs.

use crate::support::{pages::rows, *};
use chrono::{DateTime, TimeDelta, Utc};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const DAYS: i64 = 4;
const PRICES: &str = "[prices]\ncpu = 0.5\ngpu = 2";

/// One try of a job. Its times are seconds since the run was created.
struct Attempt {
    status: &'static str,
    queued: i64,
    start: i64,
    end: i64,
    hits: u32,
    misses: u32,
}

struct Job {
    tags: BTreeMap<&'static str, &'static str>,
    attempts: Vec<Attempt>,
}

struct Run {
    created_at: DateTime<Utc>,
    workflow: &'static str,
    /// Without one, the run is on a branch.
    pr: Option<usize>,
    is_replaced: bool,
    jobs: Vec<Job>,
}

impl Attempt {
    fn random(random: &mut ChaCha8Rng, not_before: i64) -> Self {
        let queued = not_before + random.random_range(0..100);
        let start = queued + random.random_range(1..200);
        Self {
            status: ["passed", "passed", "failed", "cancelled"]
                .choose(random)
                .unwrap(),
            queued,
            start,
            end: start + random.random_range(100..1000),
            hits: random.random_range(95..=100),
            misses: random.random_range(0..5),
        }
    }
}

impl Job {
    fn random(random: &mut ChaCha8Rng, number: usize) -> Self {
        let tags = [
            ("os", ["linux", "mac", ""][number % 3]),
            ("project", ["core", ""][number / 3]),
            ("runner", ["cpu", "gpu", "arm", ""].choose(random).unwrap()),
        ];
        let mut attempts = vec![Attempt::random(random, 0)];
        if attempts[0].status != "passed" && random.random_bool(0.6) {
            attempts.push(Attempt::random(random, 2000));
        }
        Self {
            tags: tags
                .into_iter()
                .filter(|(_, value)| !value.is_empty())
                .collect(),
            attempts,
        }
    }

    fn last(&self) -> &Attempt {
        self.attempts.last().unwrap()
    }

    fn price_of_a_minute(&self) -> Option<f64> {
        match *self.tags.get("runner")? {
            "cpu" => Some(0.5),
            "gpu" => Some(2.0),
            _ => None,
        }
    }
}

fn seconds(attempts: &[Attempt]) -> f64 {
    attempts
        .iter()
        .map(|one| (one.end - one.start) as f64)
        .sum()
}

impl Run {
    /// The first start and the last end of this attempt.
    fn span(&self, attempt: usize) -> (i64, i64) {
        let tries = self.jobs.iter().filter_map(|job| job.attempts.get(attempt));
        tries.fold((i64::MAX, 0), |(start, end), one| {
            (start.min(one.start), end.max(one.end))
        })
    }

    /// The wall time until the job has ended, without the wait between the attempts.
    fn wall_until(&self, job: &Job) -> i64 {
        let (start, end) = self.span(0);
        match job.attempts.len() {
            1 => job.last().end - start,
            _ => end - start + job.last().end - self.span(1).0,
        }
    }

    fn document(&self, id: usize) -> Value {
        let at = |seconds| self.created_at + TimeDelta::seconds(seconds);
        let mut jobs = Vec::new();
        for (number, job) in self.jobs.iter().enumerate() {
            jobs.extend(job.attempts.iter().zip(1..).map(|(one, attempt)| json!({
                "name": format!("job {number}"), "tags": job.tags, "attempt": attempt, "status": one.status,
                "queued_at": at(one.queued), "started_at": at(one.start), "completed_at": at(one.end),
                "cache": {"hits": one.hits, "misses": one.misses},
            })));
        }
        json!({
            "id": id, "workflow": self.workflow, "pr": self.pr, "sha": format!("sha{id}"),
            "branch": self.pr.map_or("main".into(), |pr| format!("change-{pr}")),
            "created_at": self.created_at, "finished": true, "jobs": jobs,
        })
    }
}

fn random_runs(seed: u64) -> Vec<Run> {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let first: DateTime<Utc> = "2026-03-01T00:00:00Z".parse().unwrap();
    let mut runs = Vec::new();
    for slot in 0..DAYS * 12 {
        let pr = random.random_bool(0.6).then_some(slot as usize + 1);
        let workflow = *["ci", "nightly"].choose(random).unwrap();
        // A second push comes while the first one's jobs are running.
        let pushes = 1 + i64::from(pr.is_some() && random.random_bool(0.3));
        runs.extend((0..pushes).map(|push| Run {
            created_at: first + TimeDelta::hours(2 * slot) + TimeDelta::minutes(push),
            workflow,
            pr,
            is_replaced: push + 1 < pushes,
            jobs: (0..6).map(|number| Job::random(random, number)).collect(),
        }));
    }
    runs
}

type Selected<'a> = Vec<(&'a Run, &'a Job)>;

fn grouped<'a>(
    runs: &'a [Run],
    key: impl Fn(&Run, &Job) -> Option<String>,
) -> BTreeMap<String, Selected<'a>> {
    let mut groups: BTreeMap<String, Selected> = BTreeMap::new();
    for run in runs {
        for job in &run.jobs {
            if let Some(key) = key(run, job) {
                groups.entry(key).or_default().push((run, job));
            }
        }
    }
    groups
}

fn tag(run: &Run, job: &Job, name: &str) -> String {
    match name {
        "" => "",
        "workflow" => run.workflow,
        _ => job.tags.get(name).unwrap_or(&"(none)"),
    }
    .to_owned()
}

/// The seconds and the money of the part of each job's time that `part` gives.
fn amount(jobs: &Selected, part: impl Fn(&Run, &Job) -> f64) -> (f64, Option<f64>) {
    let money = |(run, job): &(&Run, &Job)| Some(job.price_of_a_minute()? * part(run, job) / 60.0);
    (
        jobs.iter().map(|(run, job)| part(run, job)).sum(),
        jobs.iter().filter_map(money).reduce(|a, b| a + b),
    )
}

/// The columns of the trends' table.
fn plain_figures(jobs: &Selected) -> [Option<f64>; 7] {
    let sum =
        |of: &dyn Fn(&Attempt) -> f64| jobs.iter().map(|(_, job)| of(job.last())).sum::<f64>();
    let count = |status| sum(&|one| f64::from(one.status == status));
    let percent = |part: f64, rest: f64| (part + rest > 0.0).then(|| 100.0 * part / (part + rest));
    let mut walls = BTreeMap::new();
    for (run, job) in jobs {
        let wall = walls.entry(run.created_at).or_insert(0);
        *wall = run.wall_until(job).max(*wall);
    }
    let mut walls: Vec<i64> = walls.into_values().collect();
    walls.sort();
    let quantile = |share: f64| {
        let place = share * (walls.len() - 1) as f64;
        let [below, above] = [place.floor(), place.ceil()].map(|at| walls[at as usize] as f64);
        below + (above - below) * place.fract()
    };
    let results = count("passed") + count("failed");
    let wait_of_a_result =
        |one: &Attempt| f64::from(one.status != "cancelled") * (one.start - one.queued) as f64;
    let (spent_s, money) = amount(jobs, |_, job| seconds(&job.attempts));
    [
        percent(count("passed"), count("failed")),
        percent(sum(&|one| one.hits.into()), sum(&|one| one.misses.into())),
        Some(quantile(0.5)),
        Some(quantile(0.9)),
        Some(spent_s / 3600.0),
        (results > 0.0).then(|| sum(&wait_of_a_result) / results),
        money,
    ]
}

/// A CSV has three decimals.
#[track_caller]
fn assert_close(found: Option<f64>, plain: Option<f64>, what: &str) {
    let difference = (found.unwrap_or(-1.0) - plain.unwrap_or(-1.0)).abs();
    assert!(difference < 0.001, "{what}: {found:?}, and not {plain:?}");
}

async fn check_trends(
    app: &TestApp,
    runs: &[Run],
    split: &str,
    filter: Option<(&str, &str)>,
    only_main: bool,
) {
    let plain = grouped(runs, |run, job| {
        let is_selected = filter.is_none_or(|(name, value)| tag(run, job, name) == value)
            && (!only_main || run.pr.is_none());
        let line = format!("{} {}", run.created_at.date_naive(), tag(run, job, split));
        is_selected.then(|| line.trim_end().to_owned())
    });
    let mut address = format!("/trends?csv=data&split={split}");
    address.extend(filter.map(|(name, value)| format!("&tag.{name}={value}")));
    address.extend(only_main.then_some("&runs=default"));
    let found = rows(app, &address).await;
    let lines: BTreeSet<&String> = found.iter().map(|row| &row[0]).collect();
    assert_eq!(lines, plain.keys().collect(), "{address}");
    for row in found {
        for (column, figure) in plain_figures(&plain[&row[0]]).into_iter().enumerate() {
            let what = format!("{address}, {}, measure {column}", row[0]);
            assert_close(row[column + 1].parse().ok(), figure, &what);
        }
    }
}

/// The bill is of the second half of the days.
fn check_item(item: &Value, jobs: &Selected) {
    let is_billed = |run: &Run| run.created_at.to_string().as_str() >= "2026-03-03";
    let check = |field: &str, part: &dyn Fn(&Run, &Job) -> f64| {
        let (seconds, money) = amount(jobs, |run, job| {
            part(run, job) * f64::from(is_billed(run) != (field == "previous"))
        });
        let what = format!("{field} of {}", item["name"]);
        assert_close(item[field]["seconds"].as_f64(), Some(seconds), &what);
        let found = item[field]["money"].as_f64().or(Some(0.0));
        assert_close(found, money.or(Some(0.0)), &what);
    };
    let replaced = |run: &Run, job: &Job| f64::from(run.is_replaced) * seconds(&job.attempts);
    let reruns = |run: &Run, job: &Job| {
        f64::from(!run.is_replaced) * seconds(job.attempts.split_last().unwrap().1)
    };
    check("spent", &|_, job| seconds(&job.attempts));
    check("replaced", &replaced);
    check("reruns", &reruns);
    check("wasted", &|run, job| replaced(run, job) + reruns(run, job));
    check("previous", &|_, job| seconds(&job.attempts));
}

async fn check_costs(app: &TestApp, runs: &[Run]) {
    let bill = app
        .get(&format!("{R}/costs?from=2026-03-03&to=2026-03-04"))
        .await;
    check_item(
        &bill["total"],
        &grouped(runs, |_, _| Some(String::new()))[""],
    );
    let name_of = |item: &Value| item["name"].as_str().unwrap_or("(none)").to_owned();
    for (list, name) in [
        ("workflows", "workflow"),
        ("projects", "project"),
        ("runners", "runner"),
    ] {
        let plain = grouped(runs, |run, job| Some(tag(run, job, name)));
        let items = bill[list].as_array().unwrap();
        assert_eq!(items.len(), plain.len(), "{list}");
        items
            .iter()
            .for_each(|item| check_item(item, &plain[&name_of(item)]));
    }
    let of_pulls = grouped(runs, |run, _| Some(run.pr?.to_string()));
    let pulls = bill["pulls"].as_array().unwrap();
    assert!(pulls.len() > 5);
    pulls
        .iter()
        .for_each(|item| check_item(item, &of_pulls[&name_of(item)]));
}

#[tokio::test(flavor = "multi_thread")]
async fn each_figure_is_a_plain_sum_over_the_uploaded_jobs() {
    for seed in 1..=2 {
        let app = TestApp::without_a_worker().await;
        app.configure(PRICES).await;
        let runs = random_runs(seed);
        for (id, run) in runs.iter().enumerate() {
            app.upload(run.document(id)).await;
        }
        // A reader analyses the waiting runs for a few seconds at most.
        until("the analysis", async || {
            app.text("/r/acme/widgets/trends").await;
            app.count("runs where stale").await == 0
        })
        .await;
        for split in ["", "os", "runner", "workflow"] {
            for filter in [None, Some(("project", "core")), Some(("os", "(none)"))] {
                check_trends(&app, &runs, split, filter, false).await;
            }
            check_trends(&app, &runs, split, None, true).await;
        }
        check_costs(&app, &runs).await;
    }
}
