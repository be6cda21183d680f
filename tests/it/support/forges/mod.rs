//! What people do at a forge, for the stories that run against both the fake GitHub and a real Gitea.

pub mod checkout;
pub mod on_gitea;
pub mod on_github;

use super::{TestApp, until};
use serde_json::{Map, Value, json};

pub const AUTHOR: &str = "alice";
pub const OUTSIDER: &str = "outsider";

pub type Files<'a> = &'a [(&'a str, &'a str)];

/// A workflow `CI` with one job, `build`, for pull requests and for pushes to `main`.
#[derive(Clone)]
pub struct Workflow {
    pub matrix: Vec<(&'static str, Vec<String>)>,
    pub script: String,
}

impl Workflow {
    /// JSON is YAML too.
    pub fn file(&self) -> String {
        let axes = self
            .matrix
            .iter()
            .map(|(name, values)| ((*name).to_owned(), json!(values)));
        let build = json!({
            "runs-on": "linux",
            "strategy": {"fail-fast": false, "matrix": Map::from_iter(axes)},
            "steps": [{"name": "Build", "run": self.script}],
        });
        let on = json!({"push": {"branches": ["main"]}, "pull_request": {}});
        format!(
            "{:#}",
            json!({"name": "CI", "on": on, "jobs": {"build": build}})
        )
    }
}

/// The workflow that the manual gives for probes.
pub fn probe_recipe() -> &'static str {
    let manual = include_str!("../../../../docs/guides/probes.md");
    let (_, rest) = manual.split_once("```yaml\n").unwrap();
    rest.split_once("```").unwrap().0
}

#[derive(Clone, Copy)]
pub enum Visibility {
    Private,
    /// Everyone who is signed in may see it.
    Limited,
}

#[derive(Debug, PartialEq)]
pub struct Comment {
    pub id: i64,
    pub body: String,
}

/// A forge with the public repository `acme/widgets`, whose `main` requires our check, and a server
/// of ours that is set up for it.
pub trait Forge: Sized {
    const NAME: &str;

    /// The repository has no commit yet.
    async fn start(workflow: Workflow) -> Self;
    fn app(&self) -> &TestApp;
    fn stop_server(&mut self);
    async fn start_server(&mut self);

    /// Pushes the first commit, with the workflow, this config and these files.
    async fn push_first(&mut self, config: &str, files: Files<'_>);
    /// Commits to a branch, which starts from the last commit if it is new. A message with `[skip ci]`
    /// starts no run on `main`. Gives the commit.
    async fn push(&mut self, branch: &str, message: &str, files: Files<'_>) -> String;
    async fn open_pull(&mut self, branch: &str) -> i64;
    /// A newcomer's pull request, whose run waits for approval.
    async fn open_pull_from_fork(&mut self, files: Files<'_>) -> i64;
    async fn approve_run(&mut self);
    /// Runs the jobs of the run that was started last, until it has ended. Gives its id.
    async fn run_jobs(&mut self) -> i64;
    /// Puts the manual's workflow for probes on `main`, as `probe.yml`.
    async fn add_probe_workflow(&mut self);
    /// Lets the server do its work, and runs the probes that wait. Gives how many were ever started.
    async fn run_probes(&mut self) -> usize;
    /// From now on, the server is killed between each write and its reply, if the forge can do that.
    fn lose_replies(&self) {}
    /// Presses the forge's own button.
    async fn rerun_failed_jobs(&mut self);
    async fn hide(&mut self, visibility: Visibility);
    async fn add_comment(&self, pull: i64, body: &str);
    /// Returns whether branch protection has let it through.
    async fn merge(&mut self, pull: i64) -> bool;

    async fn our_comments(&self, pull: i64) -> Vec<Comment>;
    /// Of `matrixlens / CI` on the pull request's head: `pending`, `success`, `failure` or nothing.
    async fn check(&self, pull: i64) -> String;
    async fn issues(&self) -> Vec<Value>;

    /// Waits for a condition, and skips the server's own waits meanwhile.
    async fn until(&self, what: &str, holds: impl AsyncFn(&Self) -> bool) {
        until(what, async || {
            self.app().hurry().await;
            holds(self).await
        })
        .await;
    }

    /// Waits until the check has this state and our one comment has this text.
    async fn until_said(&self, pull: i64, state: &str, text: &str) -> Comment {
        self.until(&format!("the check is {state}"), async |forge| {
            forge.check(pull).await == state
        })
        .await;
        let is_said = async |forge: &Self| {
            forge
                .our_comments(pull)
                .await
                .iter()
                .any(|comment| comment.body.contains(text))
        };
        let waited = tokio::time::timeout(
            std::time::Duration::from_secs(60),
            self.until(text, is_said),
        )
        .await;
        let mut comments = self.our_comments(pull).await;
        assert!(
            waited.is_ok() && comments.len() == 1,
            "{text:?} is not in just one of {comments:#?}"
        );
        comments.remove(0)
    }

    /// Waits until the server has all of a run, and gives its report.
    async fn report(&self, run: i64) -> Value {
        let listed =
            format!("runs where external_id = '{run}' and finished and synced_attempt >= attempt");
        self.until("the run is listed", async |forge| {
            forge.app().count(&listed).await == 1
        })
        .await;
        self.app().hurry().await;
        self.app().report(run).await
    }
}
