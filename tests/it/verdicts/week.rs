//! A week of a repository, with the server killed between each write and its record of it.

use crate::support::{
    Mode, REPO, Setup, TestApp,
    fake_github::Swallowed,
    has,
    scenario::{Run, stamp},
};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

const JOBS: [&str; 4] = ["cub (gcc)", "cub (clang)", "thrust (gcc)", "thrust (clang)"];
const LANE: &str = "cub/scan.h:3:1: error: 'lane' was not declared in this scope";
const PING: &str = "thrust/sort.h:9:2: error: ask <!channel> & @everyone about #1";
const OUTAGE: &str = "curl: (6) Could not resolve host: cache.example.com";

struct Week {
    app: TestApp,
    hours: i64,
}

impl Week {
    /// `failing` holds part of a job's name, and the error of such jobs.
    fn run(&mut self, run: Run, failing: &[(&str, &str)]) -> Run {
        self.hours += 12;
        let began = Utc::now() - TimeDelta::days(7) + TimeDelta::hours(self.hours);
        let add = |run: Run, job: &str| match failing.iter().find(|(part, _)| job.contains(part)) {
            Some((_, error)) => run.failing(job, error),
            None => run.job(job, "success"),
        };
        JOBS.into_iter()
            .fold(run.with("created_at", stamp(began)), add)
            .finished()
    }

    async fn play(&mut self, run: &Run) {
        run.announce(&self.app, &self.app.github).await;
        self.app.hurry_through_kills().await;
    }

    async fn push(&mut self, sha: &str, title: &str, file: &str, failing: &[(&str, &str)]) -> Run {
        self.app.github.commit(sha, title, "ada", file);
        let run = self.run(Run::on_branch("ci", "main", sha), failing);
        self.play(&run).await;
        run
    }

    /// The issues, the alerts and the re-runs so far.
    fn counts(&self) -> [usize; 3] {
        let world = self.app.github.world();
        [world.issues.len(), world.alerts.len(), world.reruns.len()]
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn it_ends_with_exactly_the_right_issues_alerts_and_re_runs() {
    let mut setup = Setup::new(Mode::Token).await;
    // Each start has another port, which would change every link.
    setup.set(&[("PUBLIC_URL", "https://lens.example.com")]);
    let app = setup.start();
    app.github.world().config = Some("[alerts]\nissues = true\n[retry]\nattempts = 1".into());
    app.github.world().swallowed = Some(Swallowed::default());
    app.admin(&["repo", "set", REPO, "--alert-url", &app.github.chat_url()]);
    let mut week = Week { app, hours: 0 };
    week.push("c0", "Start", "a.md", &[]).await;

    // An outage. It is re-run once, and no more.
    let outage = week.push("c1", "Docs", "a.md", &[("", OUTAGE)]).await;
    week.play(&outage.rerun_failed("failure")).await;
    week.push("c2", "More docs", "a.md", &[]).await;

    assert_eq!(week.counts(), [0, 0, 1]);

    // A flake shows itself in a pull request, and then on main.
    let flake = [("thrust (gcc)", "[  FAILED  ] Sort.Streams (5 ms)")];
    let pull = week.run(Run::of("ci", &week.app.github.push(7, "p1")), &flake);
    week.play(&pull).await;
    week.play(&pull.rerun_failed("success")).await;
    let flaky = week.push("c3", "Tidy up", "a.md", &flake).await;
    week.play(&flaky.rerun_failed("success")).await;
    assert_eq!(week.counts(), [0, 0, 2]);

    // One breakage, from a commit that never ran, and a second before the first is reverted.
    week.app
        .github
        .commit("c4", "Scan by lanes (#4)", "grace", "cub/scan.h");
    week.push("c5", "Yet more docs", "a.md", &[("cub", LANE)])
        .await;
    let both = [("cub", LANE), ("thrust (clang)", PING)];
    week.push("c6", "Sort faster", "thrust/sort.h", &both).await;
    let known = week.run(Run::of("ci", &week.app.github.push(8, "p2")), &both);
    week.play(&known).await;
    has(
        &week.app.github.only_comment(8),
        &["/incidents/1)", "/incidents/2)"],
    );
    week.push("c7", "Revert the lanes", "cub/scan.h", &both[1..])
        .await;
    assert_eq!(
        week.app.items("incidents?state=open").await[0]["jobs"],
        json!(["thrust (clang)"])
    );
    week.push("c8", "Mend the sort", "thrust/sort.h", &[]).await;

    assert_eq!(week.counts(), [2, 4, 2]);
    assert_eq!(week.app.github.world().reruns, [outage.id, flaky.id]);
    both_incidents_were_told(&week).await;
}

async fn both_incidents_were_told(week: &Week) {
    let [_, first] = &week.app.items("incidents?state=closed").await[..] else {
        panic!("not two")
    };
    assert_eq!(
        [
            &first["last_good"],
            &first["first_bad"],
            &first["closed_by"]["sha"]
        ],
        ["c3", "c5", "c7"]
    );
    let [likeliest, _] = &first["suspects"].as_array().unwrap()[..] else {
        panic!("{first}")
    };
    assert_eq!(
        json!([
            likeliest["sha"],
            likeliest["title"],
            likeliest["author"],
            likeliest["pr"]
        ]),
        json!(["c4", "Scan by lanes (#4)", "grace", 4])
    );
    let world = week.app.github.world();
    assert_eq!(first["issue"], world.issues[0]["html_url"]);

    for (issue, parts) in world
        .issues
        .iter()
        .zip([[LANE, "`grace`", "`c7`"], [PING, "`Sort faster`", "`c8`"]])
    {
        assert_eq!(
            [&issue["state"], &issue["state_reason"]],
            ["closed", "completed"]
        );
        has(text(&issue["body"]), &parts);
    }
    let news = [
        "1 incident> opened",
        "1 incident> opened",
        "Repaired at `c7`",
        "Repaired at `c8`",
    ];
    world
        .alerts
        .iter()
        .zip(news)
        .for_each(|(alert, news)| has(alert, &[news]));
    for told in [&world.alerts[1], text(&world.issues[1]["title"])] {
        assert!(
            told.contains("everyone") && !told.contains("@everyone"),
            "{told}"
        );
    }
    has(&world.alerts[1], &["<\u{200b}!channel> &"]);
    assert!(world.swallowed.as_ref().unwrap().writes.len() >= 10);
}
