//! An installation of many repositories, hour by hour, against a GitHub that counts. Time passes by
//! moving what is stored back, so the server decides by its own rules what is due.

use super::{
    Mode, TestApp,
    fake_github::{Exchange, FakeGitHub, moods::Quota},
    scenario::Run,
};
use serde_json::json;

/// For each busy repository.
const RUNS_AN_HOUR: usize = 2;
/// Of so many runs, one has all its events lost.
const ONE_LOST_IN: usize = 7;

pub struct Day {
    pub repos: i64,
    pub busy: usize,
    pub hours: usize,
    pub steps_an_hour: usize,
    pub requests_an_hour: i64,
}

#[derive(Debug, Default)]
pub struct Spent {
    /// For each hour: in all, and on the idle repositories.
    pub in_all: Vec<i64>,
    pub on_idle: Vec<i64>,
    /// Requests that came when none was left.
    pub refused: usize,
    pub runs: usize,
    /// Pull requests that ended with exactly one comment, which shows their failure.
    pub true_comments: usize,
}

impl Day {
    /// It begins with the installation, which is its most costly hour.
    pub async fn play(&self) -> Spent {
        let app = TestApp::start(Mode::App).await;
        app.github.world().quota = Some(Quota::of(self.requests_an_hour));
        let repos: Vec<FakeGitHub> = (0..self.repos).map(|n| app.github.neighbour(n)).collect();
        let listed: Vec<_> = repos.iter().map(|repo| repo.world().repo.clone()).collect();
        app.deliver(
            "installation",
            json!({"action": "created", "repositories": listed}),
        )
        .await;
        app.hurry().await;

        let mut spent = Spent::default();
        let mut pulls = Vec::new();
        for _ in 0..self.hours {
            for step in 0..self.steps_an_hour {
                for (number, repo) in repos[..self.busy].iter().enumerate() {
                    if (step + number) % (self.steps_an_hour / RUNS_AN_HOUR) == 0 {
                        pulls.push((repo, pulls.len() as i64 + 1));
                        push(&app, repo, pulls.len()).await;
                    }
                }
                app.hurry().await;
                if step + 1 == self.steps_an_hour {
                    self.end_hour(&app, &mut spent);
                }
                pass(&app, 60 / self.steps_an_hour).await;
            }
        }
        let is_true = |(repo, pr): &&(&FakeGitHub, i64)| matches!(&repo.comments(*pr)[..], [only] if only.contains(&format!("broken in {pr}")));
        spent.true_comments = pulls.iter().filter(is_true).count();
        spent.runs = pulls.len();
        spent
    }

    fn end_hour(&self, app: &TestApp, spent: &mut Spent) {
        let mut world = app.github.world();
        let is_on_idle = |seen: &&Exchange| {
            let below = seen.path.strip_prefix("/repos/acme/repo-");
            let number = below.and_then(|below| below.split('/').next()?.parse::<usize>().ok());
            seen.status != 304 && number.is_some_and(|number| number >= self.busy)
        };
        let exchanges = std::mem::take(&mut world.exchanges);
        spent
            .on_idle
            .push(exchanges.iter().filter(is_on_idle).count() as i64);
        let quota = world.quota.as_mut().unwrap();
        spent.in_all.push(quota.used);
        spent.refused = quota.refused;
        quota.start_next_hour();
    }
}

async fn push(app: &TestApp, repo: &FakeGitHub, pr: usize) {
    let run = Run::of("ci", &repo.push(pr as i64, &format!("sha{pr}")))
        .job("lint", "success")
        .failing("build", &format!("a.c:1:1: error: broken in {pr}"))
        .finished();
    if pr.is_multiple_of(ONE_LOST_IN) {
        run.store(repo);
    } else {
        run.announce(app, repo).await;
    }
}

async fn pass(app: &TestApp, minutes: usize) {
    let span = format!("interval '{minutes} minutes'");
    if let Some(quota) = &mut app.github.world().quota {
        let is_new_hour = quota.used == 0;
        quota.resets_at -= if is_new_hour { 0 } else { 60 * minutes as i64 };
    }
    for statement in [
        format!(
            "update repos set created_at = created_at - {span}, caught_up_to = caught_up_to - {span},
                 github_checked_at = github_checked_at - {span}"
        ),
        format!("update github_quotas set resets_at = resets_at - {span}"),
        format!("update github_budgets set hour_started_at = hour_started_at - {span}"),
        format!("update delivery_checks set checked_to = checked_to - {span}"),
        format!("update graphile_worker._private_jobs set run_at = run_at - {span} where locked_at is null"),
        r#"select graphile_worker.add_job('matrixlens', '{"task": "sweep"}', 'sweep')"#.to_owned(),
    ] {
        app.sql(&statement).await;
    }
    app.hurry().await;
}
