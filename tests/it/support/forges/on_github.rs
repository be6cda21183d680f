//! The stories' forge as the fake GitHub. It runs the same jobs, and sends its events in the orders
//! that a real Gitea has shown.

use super::checkout::{Checkout, StepResult};
use super::{AUTHOR, Comment, Files, Forge, Visibility, Workflow, probe_recipe};
use crate::support::scenario::Run;
use crate::support::{Mode, TestApp};
use rand::{SeedableRng, rngs::ChaCha8Rng, seq::SliceRandom};
use serde_json::{Value, json};
use std::collections::HashMap;

pub struct OnGitHub {
    app: TestApp,
    workflow: Workflow,
    checkout: Checkout,
    runner: Checkout,
    /// The numbers of the pull requests, by their branches.
    pulls: HashMap<String, i64>,
    /// The run that was started last. It has only the jobs that have ended.
    run: Option<Run>,
    is_server_down: bool,
    order: ChaCha8Rng,
}

impl OnGitHub {
    async fn deliver(&self, event: &str, payload: Value) {
        if !self.is_server_down {
            self.app.deliver(event, payload).await;
        }
    }

    async fn begin(&mut self, run: Run) {
        run.store(&self.app.github);
        let (event, payload) = run.events().pop().unwrap();
        self.deliver(event, payload).await;
        self.run = Some(run);
    }

    async fn announce_pull(&self, action: &str, pull: &Value) {
        let head = pull["head"]["sha"].as_str().unwrap();
        let files = self
            .checkout
            .git(&["diff", "--name-only", &format!("main...{head}")]);
        self.app.github.world().files = files.lines().map(str::to_owned).collect();
        self.deliver(
            "pull_request",
            json!({"action": action, "pull_request": pull}),
        )
        .await;
    }

    fn legs(&self) -> Vec<Vec<(String, String)>> {
        let mut legs = vec![Vec::new()];
        for (name, values) in &self.workflow.matrix {
            let longer = |leg: Vec<_>| {
                values
                    .iter()
                    .map(move |value| [&leg[..], &[((*name).to_owned(), value.clone())]].concat())
            };
            legs = legs.into_iter().flat_map(longer).collect();
        }
        legs
    }
}

impl Forge for OnGitHub {
    const NAME: &str = "GitHub";

    async fn start(workflow: Workflow) -> Self {
        Self {
            app: TestApp::start(Mode::App).await,
            workflow,
            checkout: Checkout::new(),
            runner: Checkout::new(),
            pulls: HashMap::new(),
            run: None,
            is_server_down: false,
            order: ChaCha8Rng::seed_from_u64(27),
        }
    }

    fn app(&self) -> &TestApp {
        &self.app
    }

    fn stop_server(&mut self) {
        self.app.server.kill();
        self.is_server_down = true;
    }

    async fn start_server(&mut self) {
        self.app.restart();
        self.is_server_down = false;
    }

    async fn push_first(&mut self, config: &str, files: Files<'_>) {
        let code_owners = files.iter().find(|(path, _)| path.ends_with("CODEOWNERS"));
        self.app.github.world().code_owners = code_owners.map(|(_, text)| (*text).to_owned());
        self.app.github.world().config = Some(format!("check.blocking = true\n{config}"));
        self.push("main", "Start the project", files).await;
    }

    async fn push(&mut self, branch: &str, message: &str, files: Files<'_>) -> String {
        let sha = self.checkout.commit(branch, message, files);
        if branch == "main" {
            self.app.github.commit(&sha, message, AUTHOR, files[0].0);
            if !message.contains("[skip ci]") {
                self.begin(Run::on_branch("CI", branch, &sha)).await;
            }
        } else if let Some(&number) = self.pulls.get(branch) {
            let pull = self.app.github.push(number, &sha);
            self.announce_pull("synchronize", &pull).await;
            self.begin(Run::of("CI", &pull)).await;
        }
        sha
    }

    async fn open_pull(&mut self, branch: &str) -> i64 {
        let number = self.pulls.len() as i64 + 1;
        self.pulls.insert(branch.to_owned(), number);
        let pull = self
            .app
            .github
            .push(number, &self.checkout.git(&["rev-parse", branch]));
        self.announce_pull("opened", &pull).await;
        self.begin(Run::of("CI", &pull)).await;
        number
    }

    async fn open_pull_from_fork(&mut self, files: Files<'_>) -> i64 {
        let sha = self
            .checkout
            .commit("of-the-fork", "Help from outside", files);
        let pull = self.app.github.push_from_fork(99, &sha);
        self.announce_pull("opened", &pull).await;
        self.begin(
            Run::of("CI", &pull)
                .with("status", "completed")
                .with("conclusion", "action_required"),
        )
        .await;
        99
    }

    async fn approve_run(&mut self) {
        let run = self.run.take().unwrap();
        self.begin(run.with("status", "queued").with("conclusion", Value::Null))
            .await;
    }

    async fn run_jobs(&mut self) -> i64 {
        let mut run = self.run.take().unwrap();
        let requested = run.events().pop().unwrap();
        let sha = run.fields["head_sha"].as_str().unwrap();
        self.runner
            .switch_to(self.checkout.folder().to_str().unwrap(), sha, sha);
        let variables = [(
            "GITHUB_RUN_ATTEMPT".to_owned(),
            run.fields["run_attempt"].to_string(),
        )];
        for leg in self.legs() {
            let values: Vec<&str> = leg.iter().map(|(_, value)| value.as_str()).collect();
            let name = format!("build ({})", values.join(", "));
            if run
                .jobs
                .iter()
                .all(|carried_over| carried_over["name"] != name)
            {
                let StepResult { passed, log } =
                    self.runner.run(&self.workflow.script, &leg, &variables);
                run = if passed {
                    run.job(&name, "success")
                } else {
                    run.failing(&name, &log)
                };
            }
        }
        let run = run.finished();
        run.store(&self.app.github);
        // A job's end may come before its start, and the run's end comes twice.
        let mut events = run.events();
        events.extend([requested, events.last().unwrap().clone()]);
        events.shuffle(&mut self.order);
        for (event, payload) in events {
            self.deliver(event, payload).await;
        }
        self.run.insert(run).id
    }

    async fn add_probe_workflow(&mut self) {
        self.app.github.world().dispatchable = vec!["probe.yml"];
    }

    async fn run_probes(&mut self) -> usize {
        self.app.hurry_through_kills().await;
        let recipe: Value = serde_yaml_ng::from_str(probe_recipe()).unwrap();
        for (run, inputs) in self.app.github.waiting_dispatches() {
            let tip = run.fields["head_sha"].as_str().unwrap();
            self.runner
                .switch_to(self.checkout.folder().to_str().unwrap(), tip, tip);
            let steps = recipe["jobs"]["probe"]["steps"].as_array().unwrap().iter();
            let mut results = steps.map(|step| self.runner.run_step(step, &inputs, &[], &[]));
            let run = match results.find(|result| !result.passed) {
                Some(failed) => run.failing("probe", &failed.log),
                None => run.job("probe", "success"),
            };
            run.finished().send(&self.app).await;
        }
        self.app.github.world().dispatches.len()
    }

    fn lose_replies(&self) {
        self.app.github.world().swallowed = Some(Default::default());
    }

    async fn rerun_failed_jobs(&mut self) {
        let mut rerun = self.run.take().unwrap().rerun_failed("failure");
        rerun.jobs.retain(|job| job["conclusion"] == "success");
        self.begin(
            rerun
                .with("status", "queued")
                .with("conclusion", Value::Null),
        )
        .await;
    }

    async fn hide(&mut self, visibility: Visibility) {
        let mut world = self.app.github.world();
        world.repo["private"] = json!(true);
        world.repo["visibility"] = json!(match visibility {
            Visibility::Private => "private",
            Visibility::Limited => "internal",
        });
    }

    async fn add_comment(&self, pull: i64, body: &str) {
        let mut world = self.app.github.world();
        let id = world.comments.len() as i64 + 1;
        world.comments.insert(
            id,
            (
                pull,
                json!({"id": id, "body": body, "user": {"login": AUTHOR}}),
            ),
        );
    }

    async fn merge(&mut self, pull: i64) -> bool {
        matches!(&*self.check(pull).await, "success" | "neutral")
    }

    async fn our_comments(&self, pull: i64) -> Vec<Comment> {
        let world = self.app.github.world();
        let ours = world
            .comments
            .iter()
            .filter(|(_, (on, comment))| *on == pull && comment["user"]["login"] != AUTHOR);
        ours.map(|(id, (_, comment))| Comment {
            id: *id,
            body: comment["body"].as_str().unwrap().to_owned(),
        })
        .collect()
    }

    async fn check(&self, pull: i64) -> String {
        let world = self.app.github.world();
        let is_it = |check: &&Value| {
            check["head_sha"] == world.pulls[&pull]["head"]["sha"]
                && check["name"] == "matrixlens / CI"
        };
        let latest = world.checks.iter().rfind(is_it);
        latest
            .map_or("", |check| {
                check["conclusion"].as_str().unwrap_or("pending")
            })
            .to_owned()
    }

    async fn issues(&self) -> Vec<Value> {
        self.app.github.world().issues.clone()
    }
}
