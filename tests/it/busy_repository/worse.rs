//! Takes the simulation's clear heads, and makes each worse in one way.

use crate::{
    merging::{
        clearance,
        worse::{CHANGES, Change, Trials},
    },
    support::{
        TestApp,
        scenario::{Run, stamp},
    },
};
use chrono::{DateTime, TimeDelta, Utc};
use rand::{
    SeedableRng,
    rngs::ChaCha8Rng,
    seq::{IndexedRandom, SliceRandom},
};
use serde_json::{Value, json};

/// By their run's conclusion. Not every copy of a head with a failure is clear.
const HEADS_TRIED: [(&str, usize); 2] = [("success", 2), ("failure", 10)];
/// Above the numbers of the simulation's own pull requests.
const FIRST_COPY: i64 = 1000;

/// A copy of a head as another pull request, with the events that tell of it.
struct HeadCopy<'a> {
    head: &'a Run,
    pull: Value,
    runs: Vec<Run>,
    events: Vec<(&'static str, Value)>,
}

impl HeadCopy<'_> {
    /// `seconds` is how long after the head it begins. `edit` may give a job another conclusion
    /// and log, or leave it out.
    fn add_run(
        &mut self,
        pull: &Value,
        seconds: i64,
        edit: impl Fn(usize, &str, &str) -> Option<(String, String)>,
    ) {
        let began: DateTime<Utc> = self.head.fields["created_at"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        let mut run =
            Run::of("ci", pull).with("created_at", stamp(began + TimeDelta::seconds(seconds)));
        for (position, job) in self.head.jobs.iter().enumerate() {
            let log = self
                .head
                .logs
                .get(&self.head.job_id(position))
                .map_or("", String::as_str);
            let log = log.split("##[error]Process").next().unwrap();
            let name = job["name"].as_str().unwrap();
            run = match edit(position, job["conclusion"].as_str().unwrap(), log) {
                Some((conclusion, log)) if conclusion == "failure" => run.failing(name, &log),
                Some((conclusion, _)) => run.job(name, &conclusion),
                None => continue,
            };
            for field in [
                "created_at",
                "started_at",
                "completed_at",
                "steps",
                "runner_name",
            ] {
                run = run.job_with(field, job[field].clone());
            }
        }
        self.runs.push(run.finished());
    }

    fn apply(&mut self, change: Change, position: usize) {
        let pull = self.pull.clone();
        let fresh = format!("a.c:1:1: error: no w{}", pull["number"]);
        let with_job = |edited: Option<(&'static str, String)>| {
            move |at: usize, conclusion: &str, log: &str| match &edited {
                _ if at != position => Some((conclusion.to_owned(), log.to_owned())),
                Some((conclusion, more)) => Some((conclusion.to_string(), format!("{log}{more}"))),
                None => None,
            }
        };
        let unchanged =
            |_: usize, conclusion: &str, log: &str| Some((conclusion.to_owned(), log.to_owned()));
        // GitHub's word that a run has passed vouches for what it left out, unless that failed before.
        let has_passed = self.head.fields["conclusion"] == "success";
        if change == Change::MissingJob || (change == Change::SkippedJob && has_passed) {
            let mut earlier = pull.clone();
            earlier["head"]["sha"] = json!(format!("before-{}", pull["number"]));
            self.add_run(&earlier, -2, with_job(Some(("failure", fresh.clone()))));
        }
        let edited = match change {
            Change::AnotherFailure => Some(("failure", fresh)),
            Change::Crash => Some((
                "failure",
                format!("Segmentation fault in unit{}", pull["number"]),
            )),
            Change::HigherCount => {
                let test = |n| format!("[  FAILED  ] More{}.Case{n}\n", pull["number"]);
                Some(("failure", (0..1200).map(test).collect()))
            }
            Change::MissingJob => None,
            Change::SkippedJob => Some(("skipped", String::new())),
            Change::CancelledJob => Some(("cancelled", String::new())),
            _ => return self.add_run(&pull, -1, unchanged),
        };
        self.add_run(&pull, -1, with_job(edited));
    }
}

fn copy<'a>(
    app: &TestApp,
    head: &'a Run,
    pr: i64,
    change: Change,
    random: &mut ChaCha8Rng,
) -> Option<HeadCopy<'a>> {
    let is_of_a_failure = matches!(
        change,
        Change::Crash | Change::HigherCount | Change::UnreadLog
    );
    let wanted = if is_of_a_failure {
        "failure"
    } else {
        "success"
    };
    // The last job is the gate.
    let fit: Vec<usize> = (0..head.jobs.len() - 1)
        .filter(|&at| head.jobs[at]["conclusion"] == wanted)
        .collect();
    let position = *fit.choose(random)?;
    let mut pull = app.github.push(pr, &format!("copy-{pr}"));
    pull["base"] = head.fields["pull_requests"][0]["base"].clone();
    let mut copy = HeadCopy {
        head,
        pull: pull.clone(),
        runs: Vec::new(),
        events: Vec::new(),
    };
    copy.apply(change, position);
    match change {
        Change::UnreadLog => {
            let job = copy.runs[0].job_id(position);
            app.github
                .world()
                .downloads_break_off
                .insert(job, usize::MAX);
        }
        Change::AnotherBase => {
            pull["base"]["ref"] = json!("release");
            pull["updated_at"] = json!(stamp(Utc::now()));
            let edited = json!({"action": "edited", "pull_request": pull, "changes": {"base": {}}});
            copy.events.push(("pull_request", edited));
        }
        Change::RunThatTestedNothing => {
            pull["base"]["sha"] = json!("moved");
            copy.add_run(&pull, 0, |_, _, _| {
                Some(("cancelled".to_owned(), String::new()))
            });
        }
        _ => {}
    }
    app.github.world().pulls.insert(pr, pull);
    Some(copy)
}

/// Gives for each change that applies whether the head stayed clear.
async fn play(
    app: &TestApp,
    cases: &[(&Run, Change)],
    random: &mut ChaCha8Rng,
) -> Vec<Option<bool>> {
    let mut events = Vec::new();
    let mut pulls = Vec::new();
    for (pr, (head, change)) in (FIRST_COPY..).zip(cases) {
        let copy = copy(app, head, pr, *change, random);
        pulls.push(copy.is_some().then_some(pr));
        if let Some(HeadCopy {
            runs, events: own, ..
        }) = copy
        {
            events.extend(own);
            for run in runs {
                run.store(&app.github);
                let is_a_result = |(_, event): &(_, Value)| event["action"] == "completed";
                events.extend(run.events().into_iter().filter(is_a_result));
            }
        }
    }
    events.shuffle(random);
    for (event, payload) in events {
        app.deliver(event, payload).await;
    }
    app.settle().await;
    let mut outcomes = Vec::new();
    for pr in pulls {
        outcomes.push(match pr {
            Some(pr) => Some(clearance(app, pr).await == "clear"),
            None => None,
        });
    }
    outcomes
}

/// `clear` are the runs that left their heads clear.
pub async fn try_on(app: &TestApp, clear: &[Run], seed: u64) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let is_plain = |run: &&Run| {
        run.fields["event"] == "pull_request"
            && run.fields["pull_requests"][0]["base"]["ref"] == "main"
    };
    let mut heads = Vec::new();
    for (conclusion, count) in HEADS_TRIED {
        let of_kind: Vec<&Run> = clear
            .iter()
            .filter(is_plain)
            .filter(|run| run.fields["conclusion"] == conclusion)
            .collect();
        heads.extend(of_kind.sample(&mut random, count).copied());
    }
    let cases: Vec<_> = heads
        .iter()
        .flat_map(|head| CHANGES.map(|change| (*head, change)))
        .collect();
    let outcomes = play(app, &cases, &mut random).await;

    // The copies are each other's history, and the base has moved on, so an unchanged copy may be
    // held too. That its worse copies are held then shows nothing.
    let is_clear_unchanged =
        |outcomes: &&[Option<bool>]| outcomes[Change::None as usize] == Some(true);
    let clear_heads: Vec<_> = outcomes
        .chunks(CHANGES.len())
        .filter(is_clear_unchanged)
        .collect();
    assert!(2 * clear_heads.len() >= heads.len(), "{outcomes:?}");
    let mut trials = Trials::default();
    for (change, is_clear) in clear_heads
        .iter()
        .flat_map(|head| CHANGES.iter().zip(*head))
    {
        if let Some(is_clear) = is_clear {
            trials.add(*change, *is_clear);
        }
    }
    trials.assert_that_none_stayed_clear();
}
