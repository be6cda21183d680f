//! A head that is clear stays so for none of the ways in which it can be made worse. This takes the
//! heads from real history, and `busy_repository` takes them from its simulation.

use super::*;
use crate::verdicts::real_history::history;
use rand::{
    SeedableRng,
    rngs::ChaCha8Rng,
    seq::{IndexedRandom, SliceRandom},
};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// The head itself, which shows that a copy of it is clear.
    None,
    AnotherFailure,
    Crash,
    HigherCount,
    UnreadLog,
    MissingJob,
    SkippedJob,
    CancelledJob,
    AnotherBase,
    /// On a base that has moved, and with every job cancelled.
    RunThatTestedNothing,
}

pub const CHANGES: [Change; 10] = [
    Change::None,
    Change::AnotherFailure,
    Change::Crash,
    Change::HigherCount,
    Change::UnreadLog,
    Change::MissingJob,
    Change::SkippedJob,
    Change::CancelledJob,
    Change::AnotherBase,
    Change::RunThatTestedNothing,
];

/// How often each change was tried, and how often the head stayed clear.
#[derive(Default)]
pub struct Trials(BTreeMap<Change, [usize; 2]>);

impl Trials {
    pub fn add(&mut self, change: Change, is_clear: bool) {
        let [tried, clear] = self.0.entry(change).or_default();
        *tried += 1;
        *clear += usize::from(is_clear);
    }

    pub fn assert_that_none_stayed_clear(&self) {
        println!("tried, and still clear: {:?}", self.0);
        assert_eq!(self.0.len(), CHANGES.len(), "a change was never tried");
        for (change, [tried, clear]) in &self.0 {
            assert_eq!(
                *clear,
                if *change == Change::None { *tried } else { 0 },
                "{change:?}"
            );
        }
    }
}

const HEADS_OF_EACH_KIND: usize = 8;
/// A job is one that the workflow always has if this many runs before the head all ran it.
const RUNS_OF_ALWAYS: usize = 60;

fn jobs_of(run: &Value) -> &[Value] {
    run["jobs"].as_array().unwrap()
}

/// The runs of pull request `pr`: the head with this change. `None` if the change does not apply.
fn changed(
    head: &Value,
    before: &[Value],
    change: Change,
    pr: i64,
    random: &mut ChaCha8Rng,
) -> Option<Vec<Value>> {
    let mut run = head.clone();
    (run["id"], run["pr"], run["sha"]) = (
        json!(format!("copy-{pr}")),
        json!(pr),
        json!(format!("copy-{pr}")),
    );
    let mut other = run.clone();
    other["id"] = json!(format!("other-{pr}"));
    let always_runs = |job: &Value| {
        let earlier = before
            .iter()
            .rev()
            .filter(|run| run["workflow"] == head["workflow"]);
        let ran_it = |run: &Value| {
            jobs_of(run)
                .iter()
                .any(|one| one["name"] == job["name"] && one["status"] != "skipped")
        };
        earlier.take(RUNS_OF_ALWAYS).all(ran_it)
    };
    let is_fit = |job: &Value| match change {
        Change::Crash | Change::HigherCount | Change::UnreadLog => job["status"] == "failed",
        Change::MissingJob | Change::SkippedJob => job["status"] == "passed" && always_runs(job),
        _ => job["status"] == "passed",
    };
    let fit: Vec<usize> = (0..jobs_of(head).len())
        .filter(|&at| is_fit(&jobs_of(head)[at]))
        .collect();
    let position = *fit.choose(random)?;
    let job = &mut run["jobs"][position];
    match change {
        Change::None => {}
        Change::AnotherFailure => {
            (job["status"], job["error"]) = (
                json!("failed"),
                json!({"line": format!("a.c:1:1: error: no v{pr}")}),
            )
        }
        Change::Crash => {
            let mut errors = job["errors"].as_array().cloned().unwrap_or_default();
            errors.push(json!({"line": format!("Segmentation fault (core dumped) ./unit{pr}")}));
            job["errors"] = errors.into();
        }
        Change::HigherCount => {
            job["tests"]["failed"] = json!(job["tests"]["failed"].as_u64().unwrap_or_default() + 1)
        }
        Change::UnreadLog => job["partial"] = json!(true),
        Change::MissingJob => drop(run["jobs"].as_array_mut()?.remove(position)),
        Change::SkippedJob => job["status"] = json!("skipped"),
        Change::CancelledJob => job["status"] = json!("cancelled"),
        Change::AnotherBase => {
            (other["workflow"], other["base_branch"]) = (json!("title"), json!("release"));
            other["jobs"] = json!([passed("title")]);
            run["base_branch"] = head.get("base_branch").cloned().unwrap_or(json!("main"));
        }
        Change::RunThatTestedNothing => {
            other["base_sha"] = json!("moved");
            other["jobs"]
                .as_array_mut()?
                .iter_mut()
                .for_each(|job| job["status"] = json!("cancelled"));
        }
    }
    let began: chrono::DateTime<Utc> = head["created_at"].as_str()?.parse().ok()?;
    // Each copy begins before the last, so that none is another's history.
    run["created_at"] = json!(began - TimeDelta::microseconds(2 * pr));
    other["created_at"] = json!(began - TimeDelta::microseconds(2 * pr - 1));
    let has_two_runs = matches!(change, Change::AnotherBase | Change::RunThatTestedNothing);
    Some(
        [run]
            .into_iter()
            .chain(has_two_runs.then_some(other))
            .collect(),
    )
}

/// Job by job, and with each run's end, in a random order.
async fn send_in_parts(app: &TestApp, runs: &[Value], random: &mut ChaCha8Rng) {
    let mut parts = Vec::new();
    for run in runs {
        let part = |finished: bool, jobs: Value| {
            let mut part = run.clone();
            (part["finished"], part["jobs"]) = (json!(finished), jobs);
            part
        };
        parts.extend(jobs_of(run).iter().map(|job| part(false, json!([job]))));
        parts.push(part(true, json!([])));
    }
    parts.shuffle(random);
    for part in parts {
        app.upload(part).await;
    }
}

async fn try_on(file: &str, trials: &mut Trials) {
    let app = TestApp::start(Mode::NoGitHub).await;
    let mut random = ChaCha8Rng::seed_from_u64(23);
    let runs = history(file);
    for run in &runs {
        app.upload(run.clone()).await;
    }
    app.hurry().await;
    let mut pr = 100_000;
    // Of heads with no failure, and of heads with an excused one.
    let mut heads = [0, 0];
    for (position, head) in runs
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, run)| run["pr"].is_number())
    {
        let kind = usize::from(jobs_of(head).iter().any(|job| job["status"] == "failed"));
        let id = head["id"].to_string();
        if heads[kind] == HEADS_OF_EACH_KIND
            || app.report(id.trim_matches('"')).await["clearance"] != "clear"
        {
            continue;
        }
        for change in CHANGES {
            pr += 1;
            let Some(copies) = changed(head, &runs[..position], change, pr, &mut random) else {
                continue;
            };
            send_in_parts(&app, &copies, &mut random).await;
            let is_clear = clearance(&app, pr).await == "clear";
            // Another run of its commit, or another pull request, may be what cleared the head.
            if change == Change::None && !is_clear {
                break;
            }
            heads[kind] += usize::from(change == Change::None);
            trials.add(change, is_clear);
            if is_clear && change != Change::None {
                println!("{change:?} leaves run {id} of {file} clear");
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ../shared"]
async fn no_real_head_stays_clear_when_it_is_made_worse() {
    let mut trials = Trials::default();
    for file in ["ozone", "bitcoin"] {
        try_on(file, &mut trials).await;
    }
    trials.assert_that_none_stayed_clear();
}
