//! A seeded simulation of a busy repository that knows whose fault each failure is. It goes through
//! webhooks and the fake GitHub. `--nocapture` prints the table that the docs give.

mod world;
mod worse;

use crate::{
    merging::clearance,
    support::{Mode, R, TestApp, scenario::Run},
};
use serde_json::json;
use std::collections::BTreeMap;
use world::{Played, Truth, World};

/// Runs of the default branch before the first pull request, as a repository has them.
const WARM_UP: usize = 30;
const ROUNDS: usize = 50;
/// These run side by side.
const EVENTS_IN_A_ROUND: usize = 5;
const VERDICTS: [&str; 5] = ["new", "unknown", "known", "flaky", "infrastructure"];

#[derive(Default)]
struct Tally {
    /// For each truth, by verdict.
    table: BTreeMap<Truth, [usize; 5]>,
    red_heads: usize,
    /// The runs that left their heads clear.
    clear: Vec<Run>,
    /// Heads that were untested, or had a defect of their own.
    held: usize,
}

impl Tally {
    fn sum(&self, is_meant: fn(Truth) -> bool, verdicts: std::ops::Range<usize>) -> usize {
        let rows = self.table.iter().filter(|(truth, _)| is_meant(**truth));
        rows.flat_map(|(_, row)| &row[verdicts.clone()]).sum()
    }

    fn check(&self) {
        let excused = self
            .clear
            .iter()
            .filter(|run| run.fields["conclusion"] == "failure");
        println!(
            "{} red heads, none green. {} heads had to be held, and were. {} were clear, {} of them with an excused failure\n| | {} |",
            self.red_heads,
            self.held,
            self.clear.len(),
            excused.clone().count(),
            VERDICTS.join(" | ")
        );
        for (truth, row) in &self.table {
            println!(
                "| {truth:?} | {} |",
                row.map(|count| count.to_string()).join(" | ")
            );
        }
        assert!(excused.count() > 10 && self.held > 50);
        let is_fair_game = |truth: Truth| !truth.is_the_author_s() && truth != Truth::FirstToMeet;
        assert_eq!(
            self.sum(
                |truth| matches!(truth, Truth::Real | Truth::RealWithoutError),
                2..5
            ),
            0
        );
        assert!(self.sum(is_fair_game, 0..1) * 50 < self.sum(is_fair_game, 0..5));
        assert!(
            self.sum(Truth::is_the_author_s, 1..2) * 10 < self.sum(Truth::is_the_author_s, 0..5)
        );
        assert!(self.table.len() >= 9 && self.red_heads > 80);
    }

    async fn judge(&mut self, app: &TestApp, played: &Played) {
        let Some(pr) = played.pr else { return };
        let is_clear = clearance(app, pr).await == "clear";
        let objection = played.objection();
        assert!(
            !is_clear || objection.is_none(),
            "pull request {pr} is clear, though {objection:?}"
        );
        assert!(
            is_clear || objection.is_some() || !played.truths.is_empty(),
            "pull request {pr} is held for nothing"
        );
        self.held += usize::from(objection.is_some());
        if !played.is_of_current_code {
            return;
        }
        self.clear.extend(is_clear.then(|| played.runs[0].clone()));
        let text = app
            .text(&format!("{R}/pulls/{pr}/report?format=md&style=brief"))
            .await;
        let is_red = text.contains("### 🟨") || text.contains("### 🟥");
        assert_eq!(is_red, !played.truths.is_empty(), "{text}");
        self.red_heads += usize::from(!played.truths.is_empty());

        let report = app.report(played.runs[0].id).await;
        let failures = report["failures"].as_array().unwrap();
        assert_eq!(failures.len(), played.truths.len(), "{failures:#?}");
        for failure in failures {
            let truth = played.truths[failure["job"].as_str().unwrap()];
            let verdict = VERDICTS
                .iter()
                .position(|verdict| failure["verdict"] == *verdict)
                .unwrap();

            self.table.entry(truth).or_default()[verdict] += 1;
        }
    }
}

async fn send(app: &TestApp, world: &mut World, played: &Played) {
    for event in &played.pull_events {
        app.deliver("pull_request", event.clone()).await;
    }
    for run in &played.runs {
        run.store(&app.github);
        for job in &run.jobs {
            if world.loses_an_event() {
                continue;
            }
            app.deliver(
                "workflow_job",
                json!({"action": "completed", "workflow_job": job}),
            )
            .await;
        }
        app.deliver("workflow_run", run.events().pop().unwrap().1)
            .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_red_head_is_green_no_real_failure_is_excused_and_few_authors_are_blamed_wrongly() {
    let app = TestApp::start(Mode::Token).await;
    app.github.world().config = Some("[comment]\nmode = 'off'".into());
    let seed = std::env::var("SIMULATION_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut world = World::new(seed);
    for _ in 0..WARM_UP {
        let played = world.on_main();
        send(&app, &mut world, &played).await;
    }
    // No verdict rests on roll-ups or findings, and renewing them in every round takes minutes.
    let put_off = "select graphile_worker.reschedule_jobs(
        array(select id from graphile_worker.jobs where key like 'roll up%'), now() + interval '1 day')";
    let mut tally = Tally::default();
    let mut last_round = Vec::new();
    for round in 0..ROUNDS {
        app.sql(put_off).await;
        world.begin_round(round);
        app.github.world().short_job_lists = usize::from(round % 17 == 5);
        let follow_up = |pr| world.follow_up(pr, &app.github);
        let follow_ups: Vec<Played> = last_round.drain(..).filter_map(follow_up).collect();
        let new = (0..EVENTS_IN_A_ROUND).map(|_| world.next(&app.github));
        let mut events: Vec<Played> = new.collect();
        last_round.extend(events.iter().filter_map(|played| played.pr));
        events.splice(0..0, follow_ups);
        for played in &events {
            send(&app, &mut world, played).await;
        }
        app.settle().await;
        for played in &events {
            tally.judge(&app, played).await;
        }
        for pull in world.closing() {
            app.deliver(
                "pull_request",
                json!({"action": "closed", "pull_request": pull}),
            )
            .await;
        }
    }

    tally.check();
    worse::try_on(&app, &tally.clear, seed).await;
}
