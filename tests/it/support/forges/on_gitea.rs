//! The stories' forge as a real Gitea.

use super::checkout::Checkout;
use super::{AUTHOR, Comment, Files, Forge, OUTSIDER, Visibility, Workflow, probe_recipe};
use crate::support::gitea::{BOSS, Gitea, PASSWORD, runner::Runner};
use crate::support::{Mode, REPO, SECRET, Setup, TestApp, until};
use serde_json::{Value, json};

/// Our user. It may write to the repository, and so may not list its runs.
pub const BOT: &str = "matrixlens";
pub const WIDGETS: &str = "/repos/acme/widgets";

pub struct OnGitea {
    pub app: TestApp,
    pub gitea: Gitea,
    pub workflow: Workflow,
    pub checkout: Checkout,
    runner: Runner,
    hook: Option<i64>,
    /// The newest run that had ended when its jobs were last run.
    last_ended: i64,
}

impl OnGitea {
    /// Starts the server with Gitea's settings added, and makes no webhook.
    pub async fn without_a_webhook(mut setup: Setup, gitea: Gitea, workflow: Workflow) -> Self {
        gitea.call("POST /orgs", json!({"username": "acme"})).await;
        gitea
            .call(
                "POST /orgs/acme/repos",
                json!({"name": "widgets", "default_branch": "main"}),
            )
            .await;
        for user in [BOT, AUTHOR] {
            gitea.add_user(user).await;
            gitea
                .call(
                    &format!("PUT {WIDGETS}/collaborators/{user}"),
                    json!({"permission": "write"}),
                )
                .await;
        }
        let rule = json!({"rule_name": "main", "enable_push": true, "enable_status_check": true, "status_check_contexts": ["matrixlens*"]});
        gitea
            .call(&format!("POST {WIDGETS}/branch_protections"), rule)
            .await;
        let token = gitea.token_of(BOT).await;
        setup.set(&[
            ("GITEA_URL", &gitea.url),
            ("GITEA_TOKEN", &token),
            ("GITEA_WEBHOOK_SECRET", SECRET),
        ]);
        Self {
            app: setup.start(),
            runner: Runner::register(&gitea).await,
            gitea,
            workflow,
            checkout: Checkout::new(),
            hook: None,
            last_ended: 0,
        }
    }

    /// A server with no setting for GitHub but the fake's address.
    pub async fn setup() -> Setup {
        let mut setup = Setup::new(Mode::NoGitHub).await;
        setup
            .variables
            .retain(|(name, _)| !name.ends_with("GITHUB_WEBHOOK_SECRET"));
        setup
    }

    /// Points the organisation's webhook at the server, whose port changes with each start.
    pub async fn send_events(&mut self) {
        let url = format!("{}/webhooks/gitea", self.app.server.url);
        let events = [
            "push",
            "repository",
            "pull_request",
            "issue_comment",
            "workflow_run",
            "workflow_job",
        ];
        let hook = json!({"type": "gitea", "active": true, "events": events, "config": {"url": url, "content_type": "json", "secret": SECRET}});
        let request = self.hook.map_or("POST /orgs/acme/hooks".to_owned(), |id| {
            format!("PATCH /orgs/acme/hooks/{id}")
        });
        self.hook = self.gitea.call(&request, hook).await["id"].as_i64();
    }

    /// Newest first.
    pub async fn runs(&self) -> Vec<Value> {
        let mut page = self.gitea.get("/admin/actions/runs?page=1&limit=50").await;
        serde_json::from_value(page["workflow_runs"].take()).unwrap_or_default()
    }

    async fn until_a_new_run(&self) {
        let is_new = |run: &Value| {
            run["id"].as_i64() > Some(self.last_ended) || run["status"] != "completed"
        };
        until("a new run", async || self.runs().await.iter().any(is_new)).await;
    }

    /// Presses a button on a run's page.
    pub async fn press(&self, run: &Value, button: &str) {
        let page = run["html_url"]
            .as_str()
            .unwrap()
            .strip_prefix(&self.gitea.url)
            .unwrap();
        self.gitea
            .sign_in(BOSS)
            .await
            .post(&format!("{page}/{button}"), &[])
            .await;
    }

    /// Gitea 1.25 runs one job again or all of them, so this is for a run with one failed job.
    pub async fn rerun_failed_jobs_of(&self, run: &Value) {
        let listed = self
            .gitea
            .get(&format!("{WIDGETS}/actions/runs/{}/jobs", run["id"]))
            .await;
        let jobs = listed["jobs"].as_array().unwrap();
        let position = jobs
            .iter()
            .position(|job| job["conclusion"] == "failure")
            .unwrap();
        self.press(run, &format!("jobs/{position}/rerun")).await;
    }

    async fn pull_from(&self, user: &str, head: &str) -> i64 {
        let title = self.checkout.git(&["log", "-1", "--format=%s"]);
        let pull = json!({"title": title, "head": head, "base": "main"});
        let request = format!("POST {WIDGETS}/pulls");
        let mut number = None;
        // Gitea learns of a pushed branch a moment after the push has ended.
        until("the pull request opens", async || {
            number = self.gitea.try_as(user, &request, pull.clone()).await.1["number"].as_i64();
            number.is_some()
        })
        .await;
        number.unwrap()
    }
}

impl Forge for OnGitea {
    const NAME: &str = "Gitea";

    async fn start(workflow: Workflow) -> Self {
        let mut forge =
            Self::without_a_webhook(Self::setup().await, Gitea::start("").await, workflow).await;
        forge.send_events().await;
        forge
    }

    fn app(&self) -> &TestApp {
        &self.app
    }

    fn stop_server(&mut self) {
        self.app.server.kill();
    }

    async fn start_server(&mut self) {
        self.app.restart();
        self.send_events().await;
    }

    async fn push_first(&mut self, config: &str, files: Files<'_>) {
        let workflow = self.workflow.file();
        let ours = [
            (".gitea/workflows/ci.yml", &*workflow),
            (".gitea/matrixlens.toml", config),
        ];
        self.push("main", "Start the project", &[&ours, files].concat())
            .await;
    }

    async fn push(&mut self, branch: &str, message: &str, files: Files<'_>) -> String {
        let sha = self.checkout.commit(branch, message, files);
        self.checkout.git(&[
            "push",
            "--quiet",
            &self.gitea.git_url(AUTHOR, PASSWORD, REPO),
            branch,
        ]);
        sha
    }

    async fn open_pull(&mut self, branch: &str) -> i64 {
        self.pull_from(AUTHOR, branch).await
    }

    async fn open_pull_from_fork(&mut self, files: Files<'_>) -> i64 {
        self.gitea.add_user(OUTSIDER).await;
        self.gitea
            .call_as(OUTSIDER, &format!("POST {WIDGETS}/forks"), json!({}))
            .await;
        self.checkout
            .commit("of-the-fork", "Help from outside", files);
        let fork = self.gitea.git_url(OUTSIDER, PASSWORD, "outsider/widgets");
        self.checkout
            .git(&["push", "--quiet", &fork, "of-the-fork:main"]);
        let number = self.pull_from(OUTSIDER, "outsider:main").await;
        self.until_a_new_run().await;
        number
    }

    async fn approve_run(&mut self) {
        let is_waiting =
            |run: &&Value| run["status"] != "completed" && run["repository"]["full_name"] == REPO;
        for run in self.runs().await.iter().filter(is_waiting) {
            self.press(run, "approve").await;
        }
    }

    async fn run_jobs(&mut self) -> i64 {
        self.until_a_new_run().await;
        let mut runs = Vec::new();
        until("the runs end", async || {
            while self.runner.run_one(&self.gitea).await {}
            runs = self.runs().await;
            runs.iter().all(|run| run["status"] == "completed")
        })
        .await;
        self.last_ended = runs[0]["id"].as_i64().unwrap();
        self.last_ended
    }

    async fn add_probe_workflow(&mut self) {
        let file = (".gitea/workflows/probe.yml", probe_recipe());
        self.push("main", "Add probes [skip ci]", &[file]).await;
    }

    async fn run_probes(&mut self) -> usize {
        self.app.hurry().await;
        while self.runner.run_one(&self.gitea).await {}
        let runs = self.runs().await;
        runs.iter()
            .filter(|run| run["event"] == "workflow_dispatch")
            .count()
    }

    async fn rerun_failed_jobs(&mut self) {
        self.rerun_failed_jobs_of(&self.runs().await[0]).await;
    }

    async fn hide(&mut self, visibility: Visibility) {
        match visibility {
            Visibility::Private => {
                self.gitea
                    .call(&format!("PATCH {WIDGETS}"), json!({"private": true}))
                    .await
            }
            Visibility::Limited => {
                self.gitea
                    .call("PATCH /orgs/acme", json!({"visibility": "limited"}))
                    .await
            }
        };
    }

    async fn add_comment(&self, pull: i64, body: &str) {
        self.gitea
            .call_as(
                AUTHOR,
                &format!("POST {WIDGETS}/issues/{pull}/comments"),
                json!({"body": body}),
            )
            .await;
    }

    async fn merge(&mut self, pull: i64) -> bool {
        let request = format!("POST {WIDGETS}/pulls/{pull}/merge");
        let mut answer = (0, Value::Null);
        until("Gitea has checked for conflicts", async || {
            // Gitea can lose a check, and begins it again when somebody looks at the pull request.
            self.gitea.get(&format!("{WIDGETS}/pulls/{pull}")).await;
            answer = self
                .gitea
                .try_as(AUTHOR, &request, json!({"Do": "merge"}))
                .await;
            answer.1["message"] != "Please try again later"
        })
        .await;
        let (status, reply) = answer;
        assert!(
            status == 200 || reply.to_string().contains("status checks"),
            "{status} {reply}"
        );
        status == 200
    }

    async fn our_comments(&self, pull: i64) -> Vec<Comment> {
        let all = self
            .gitea
            .get(&format!("{WIDGETS}/issues/{pull}/comments"))
            .await;
        let ours = all
            .as_array()
            .unwrap()
            .iter()
            .filter(|comment| comment["user"]["login"] == BOT);
        ours.map(|comment| Comment {
            id: comment["id"].as_i64().unwrap(),
            body: comment["body"].as_str().unwrap().to_owned(),
        })
        .collect()
    }

    async fn check(&self, pull: i64) -> String {
        let head = self.gitea.get(&format!("{WIDGETS}/pulls/{pull}")).await["head"]["sha"].take();
        let path = format!(
            "{WIDGETS}/commits/{}/statuses?sort=highestindex&limit=50",
            head.as_str().unwrap()
        );
        let mut ours = Vec::new();
        for page in 1.. {
            let statuses: Vec<Value> =
                serde_json::from_value(self.gitea.get(&format!("{path}&page={page}")).await)
                    .unwrap_or_default();
            if statuses.is_empty() {
                break;
            }
            ours.extend(
                statuses
                    .into_iter()
                    .filter(|status| status["context"] == "matrixlens / CI"),
            );
        }
        let latest = ours.iter().max_by_key(|status| status["id"].as_i64());
        latest
            .and_then(|status| status["status"].as_str())
            .unwrap_or_default()
            .to_owned()
    }

    async fn issues(&self) -> Vec<Value> {
        serde_json::from_value(
            self.gitea
                .get(&format!("{WIDGETS}/issues?state=all&type=issues"))
                .await,
        )
        .unwrap()
    }
}
