//! Plans and slowdowns on Bitcoin Core's real history, and plans on CCCL's real matrix.
//! `--nocapture` prints the figures that the docs give.

use crate::{support::*, verdicts::real_history::history};
use matrixlens_core::{
    model::{Config, Configurations, Document, PastRun},
    report::{Cause, Matrix, regressions},
};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};
use reqwest::Method;
use serde_json::{Value, json};

/// How the plans of one budget would have done.
#[derive(Default)]
struct Tally {
    budget: f64,
    spent_s: f64,
    whole_s: f64,
    caught: usize,
    /// For each failing run, how many of its jobs failed.
    failing: Vec<usize>,
    plans: usize,
    over_budget: usize,
}

/// IREE's gate, which fails whenever a job is cancelled.
const GATE: &str = "pkgci_summary / summary";

impl Tally {
    fn for_budgets(budgets: &[f64]) -> Vec<Self> {
        let blank = |&budget: &f64| Self {
            budget,
            ..Self::default()
        };
        budgets.iter().map(blank).collect()
    }

    /// Returns the names of the chosen jobs.
    async fn plan(&mut self, app: &TestApp, run: &Value) -> Vec<String> {
        let jobs = run["jobs"].as_array().unwrap();
        let entries: Vec<Value> = jobs
            .iter()
            .map(|job| json!({"name": job["name"], "tags": job["tags"]}))
            .collect();
        let request = json!({"workflow": run["workflow"], "pr": run["pr"], "budget": self.budget, "jobs": entries});
        let (_, plan) = app.send(Method::POST, "plan", request).await;
        let chosen: Vec<usize> = serde_json::from_value(plan["run"].clone()).unwrap();
        let chosen = || chosen.iter().map(|&position| &jobs[position]);
        let has_failed = |job: &&Value| job["status"] == "failed" && job["name"] != GATE;
        self.spent_s += chosen().map(seconds).sum::<f64>();
        self.whole_s += jobs.iter().map(seconds).sum::<f64>();
        self.caught += usize::from(chosen().any(|job| has_failed(&job)));
        let failed = jobs.iter().filter(has_failed).count();
        self.failing.extend((failed > 0).then_some(failed));
        self.plans += 1;
        self.over_budget += usize::from(plan["over_budget"] == true);
        chosen()
            .map(|job| job["name"].as_str().unwrap().to_owned())
            .collect()
    }

    fn cost(&self) -> f64 {
        self.spent_s / self.whole_s
    }

    fn catch_rate(&self) -> f64 {
        self.caught as f64 / self.failing.len() as f64
    }

    fn random_catch_rate(&self) -> f64 {
        let by_lot = |&failed: &usize| 1.0 - (1.0 - self.cost()).powi(failed as i32);
        self.failing.iter().map(by_lot).sum::<f64>() / self.failing.len() as f64
    }

    fn print(&self) {
        println!(
            "| {} | {:.3} | {} of {} ({:.0}%) | {:.0}% | {} of {} |",
            self.budget,
            self.cost(),
            self.caught,
            self.failing.len(),
            100.0 * self.catch_rate(),
            100.0 * self.random_catch_rate(),
            self.over_budget,
            self.plans
        );
    }
}

fn seconds(job: &Value) -> f64 {
    let time = |field: &str| {
        job[field]
            .as_str()?
            .parse::<chrono::DateTime<chrono::Utc>>()
            .ok()
    };
    let span = time("completed_at").zip(time("started_at"));
    let between = span.map(|(end, start)| (end - start).as_seconds_f64());
    between.or(job["duration_s"].as_f64()).unwrap_or_default()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn on_bitcoin_a_fifth_of_the_time_catches_most_failures_and_few_runs_are_called_slower() {
    let app = TestApp::without_a_worker().await;
    let mut tallies = Tally::for_budgets(&[0.1, 0.2, 0.3, 0.5]);
    let (mut pulls, mut slower, mut faster) = (0, 0, 0);
    for (position, run) in history("bitcoin").into_iter().enumerate() {
        let is_for_a_pull = run["pr"].is_number();
        if is_for_a_pull && position >= 200 {
            for tally in &mut tallies {
                let chosen = tally.plan(&app, &run).await;
                assert!(has_the_cross_build_it_needs(&chosen), "{chosen:?}");
            }
        }
        app.upload(run.clone()).await;
        if is_for_a_pull {
            let report = app.report(run["id"].as_str().unwrap()).await;
            pulls += 1;
            slower += usize::from(report["slowdowns"] != json!([]));
            faster += usize::from(report["speedups"] != json!([]));
        }
    }
    tallies.iter().for_each(Tally::print);
    println!("of {pulls} runs, {slower} are called slower and {faster} faster");
    let advice = app.get(&format!("{R}/advice")).await;
    for field in [
        "budget",
        "configurations",
        "saved_share",
        "catch_rate",
        "random_catch_rate",
        "curve",
    ] {
        println!("advice, {field}: {}", advice[field]);
    }

    assert!(tallies[1].cost() <= 0.23 && tallies[1].catch_rate() >= 0.7);
    assert!(100 * slower <= 3 * pulls && 100 * faster <= 3 * pulls);
    let kept = advice["keep"].as_array().unwrap().iter();
    let kept: Vec<String> = kept
        .map(|job| job["name"].as_str().unwrap().to_owned())
        .collect();
    assert!(has_the_cross_build_it_needs(&kept), "{kept:?}");
    assert!(advice["saved_share"].as_f64() >= Some(0.2));
    assert!(advice["catch_rate"].as_f64() > advice["random_catch_rate"].as_f64());
}

fn has_the_cross_build_it_needs(jobs: &[String]) -> bool {
    let has = |start: &str| jobs.iter().any(|job| job.starts_with(start));
    !has("Windows, test cross-built") || has("Linux->Windows cross")
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn on_iree_no_plan_has_a_test_without_the_build() {
    let app = TestApp::without_a_worker().await;
    let mut tally = Tally {
        budget: 0.3,
        ..Tally::default()
    };
    let runs = history("iree")
        .into_iter()
        .filter(|run| run["workflow"] == "PkgCI");
    for (position, run) in runs.enumerate() {
        // Of a few runs, the history has only the jobs that were run again.
        let has_a_build = run["jobs"].to_string().contains("Build Packages");
        if run["pr"].is_number() && position >= 100 && has_a_build {
            let chosen = tally.plan(&app, &run).await;
            let has = |text: &str| chosen.iter().any(|job| job.contains(text));
            assert!(!has("Test") || has("Build Packages"), "{chosen:?}");
        }
        app.upload(run).await;
    }
    tally.print();
    assert!(tally.cost() <= 0.33 && tally.catch_rate() >= 0.7);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn on_ozone_plans_run_no_job_again_for_its_flakes_and_say_when_they_exceed_the_budget() {
    let app = TestApp::without_a_worker().await;
    let mut tally = Tally {
        budget: 0.2,
        ..Tally::default()
    };
    for (position, run) in history("ozone").into_iter().enumerate() {
        if run["pr"].is_number() && position >= 100 {
            tally.plan(&app, &run).await;
        }
        app.upload(run).await;
    }
    tally.print();
    assert!(tally.cost() <= 0.42 && tally.over_budget > 0);
}

/// A third of the runs have a fault, in the jobs that share one to three tags of a random job. Half
/// of the faults are one of eight that keep coming back.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "it takes a minute"]
async fn on_cccl_s_matrix_plans_catch_more_planted_failures_than_a_random_choice() {
    let app = TestApp::without_a_worker().await;
    let file = std::fs::read(crate::client::published::path("demo/cccl-2591-3.json")).unwrap();
    let jobs = serde_json::from_slice::<Value>(&file).unwrap()["jobs"].take();
    let jobs = jobs.as_array().unwrap();
    let random = &mut ChaCha8Rng::seed_from_u64(17);
    let fault = |random: &mut ChaCha8Rng| {
        let (victim, terms) = (jobs.choose(random).unwrap(), random.random_range(1..=3));
        let tags = ["project", "ctk", "cxx", "std", "cpu", "jobs"].sample(random, terms);
        tags.map(|&tag| (tag, &victim["tags"][tag]))
            .collect::<Vec<_>>()
    };
    let recurring: Vec<_> = (0..8).map(|_| fault(random)).collect();
    let mut tallies = Tally::for_budgets(&[0.02, 0.05, 0.1, 0.2]);
    for id in 1..=240 {
        let planted = match random.random_range(0..6) {
            0 => Some(fault(random)),
            1 => recurring.choose(random).cloned(),
            _ => None,
        };
        let job = |job: &Value| {
            let fails = planted
                .as_ref()
                .is_some_and(|terms| terms.iter().all(|(tag, value)| job["tags"][tag] == **value));
            let status = if fails { "failed" } else { "passed" };
            json!({"name": job["name"], "tags": job["tags"], "status": status, "duration_s": seconds(job)})
        };
        let run = json!({"id": id, "pr": id, "finished": true, "jobs": jobs.iter().map(job).collect::<Vec<_>>()});
        if id > 60 && planted.is_some() {
            for tally in &mut tallies {
                tally.plan(&app, &run).await;
            }
        }
        app.upload(run).await;
    }
    tallies.iter().for_each(Tally::print);
    assert!(
        tallies
            .iter()
            .all(|tally| tally.catch_rate() > tally.random_catch_rate())
    );
}

/// Bitcoin's `master`, in which the job `slowed` takes `factor` times as long from run `first` on.
fn master_with_a_step(
    master: &[Document],
    slowed: &str,
    first: usize,
    factor: f64,
) -> (Vec<PastRun>, Configurations) {
    let (config, mut known, mut runs) = (Config::default(), Configurations::new(), Vec::new());
    for (position, mut document) in master.iter().cloned().enumerate() {
        for job in document
            .jobs
            .iter_mut()
            .filter(|job| job.name == slowed && position >= first)
        {
            job.duration_s = job.duration().map(|seconds| seconds * factor);
            job.completed_at = None;
        }
        let matrix = Matrix::new(document, &config);
        for (job, outcome) in matrix.latest().zip(&matrix.digest.outcomes) {
            let mut configuration = outcome.describe(&matrix.run, job, &config);
            configuration.name = Some(job.name.clone());
            known.insert(outcome.configuration(), configuration);
        }
        runs.push(PastRun {
            id: position.to_string().into(),
            digest: matrix.digest.into(),
            ..PastRun::default()
        });
    }
    (runs, known)
}

#[test]
#[ignore = "needs ../shared"]
fn steps_that_are_planted_in_bitcoin_s_durations_are_found() {
    let on_master = history("bitcoin")
        .into_iter()
        .filter(|run| run["pr"].is_null());
    let parse = |run: Value| {
        Document::parse(run.to_string().as_bytes())
            .unwrap()
            .document
    };
    let master: Vec<Document> = on_master.map(parse).collect();
    let mut names: Vec<&str> = master[0].jobs.iter().map(|job| &*job.name).collect();
    // Those that take over a minute and passed in most of the runs.
    names.retain(|name| {
        let jobs = master.iter().flat_map(|run| &run.jobs);
        let timed =
            jobs.filter(|job| job.name == *name && job.passed() && job.duration() > Some(60.0));
        4 * timed.count() > 3 * master.len()
    });
    let (runs, known) = master_with_a_step(&master, "", 0, 1.0);
    let unplanted = regressions::find(&runs, &known);
    for one in &unplanted {
        println!(
            "{:?} {:?} {} from run {}, ended: {}",
            one.job,
            one.when,
            one.ratio,
            one.run,
            one.ended_at.is_some()
        );
    }
    println!(
        "{} findings in {} runs with nothing planted",
        unplanted.len(),
        runs.len()
    );
    for (factor, least_share) in [(1.15, 0.4), (1.3, 0.75), (2.0, 0.95)] {
        let (mut waits, mut trials) = (Vec::new(), 0);
        for (name, first) in names
            .iter()
            .flat_map(|name| [30, 50, 70].map(|first| (*name, first)))
        {
            let (runs, known) = master_with_a_step(&master, name, first, factor);
            let tags = &known
                .values()
                .find(|one| one.name.as_deref() == Some(name))
                .unwrap()
                .tags;
            let is_found = |seen: &usize| {
                regressions::find(&runs[..first + seen], &known)
                    .iter()
                    .any(|one| {
                        let is_its = one
                            .job
                            .as_ref()
                            .map_or(one.when.selects(tags), |job| job == name);
                        let is_near = one.run.parse::<usize>().unwrap().abs_diff(first) <= 3;
                        one.cause == Cause::Slower && is_its && is_near
                    })
            };
            trials += 1;
            waits.extend((1..=30).find(is_found));
        }
        waits.sort_unstable();
        println!(
            "| {factor} | {} of {trials} | {} |",
            waits.len(),
            waits[waits.len() / 2]
        );
        assert!(waits.len() as f64 >= least_share * f64::from(trials));
    }
}
