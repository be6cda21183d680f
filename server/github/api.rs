//! The REST calls that we make for a repository.

use super::{
    artifact,
    client::{Bearer, Error, GitHub, Result, read_up_to},
    payloads::{Artifact, Comment, Id, PullRequest, Repository, User, WorkflowJob, WorkflowRun},
};
use crate::model::{RepoName, Time, limits, text};
use base64::prelude::*;
use chrono::{SecondsFormat, SubsecRound, TimeDelta};
use reqwest::{Method, Response};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// GitHub lists no more for one filter, or for one pull request.
const MOST_RUNS_LISTED: usize = 1000;
const MOST_FILES_LISTED: usize = 3000;

pub struct RepoApi<'a> {
    github: &'a GitHub,
    bearer: Bearer,
    prefix: String,
}

pub struct CheckRun {
    pub name: String,
    pub head_sha: String,
    pub details_url: String,
    pub passed: bool,
    pub title: String,
    pub summary: String,
    pub annotations: Vec<Annotation>,
}

#[derive(Serialize)]
pub struct Annotation {
    pub path: String,
    pub start_line: u32,
    pub end_line: u32,
    pub annotation_level: &'static str,
    pub title: String,
    pub message: String,
}

impl GitHub {
    pub async fn installation_of(&self, repo: &RepoName) -> Result<i64> {
        Ok(self.get::<Id>(&self.own_bearer()?, &format!("/repos/{repo}/installation")).await?.id)
    }

    /// `installation` is for an App, and `None` for a token.
    pub async fn repo(&self, name: &RepoName, installation: Option<i64>) -> Result<RepoApi<'_>> {
        let bearer = match installation {
            Some(installation) => self.installation_bearer(installation).await?,
            None => self.own_bearer()?,
        };
        Ok(RepoApi { github: self, bearer, prefix: format!("/repos/{name}") })
    }

    async fn who_we_are(&self) -> Result<(String, Option<i64>)> {
        if self.is_app() {
            let app: Value = self.get(&self.own_bearer()?, "/app").await?;
            return Ok((format!("{}[bot]", app["slug"].as_str().unwrap_or_default()), app["id"].as_i64()));
        }
        Ok((self.get::<User>(&self.own_bearer()?, "/user").await?.login, None))
    }
}

impl RepoApi<'_> {
    /// Whose budget its writes draw on.
    pub fn account(&self) -> i64 {
        self.bearer.account.unwrap_or_default()
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.github.get(&self.bearer, &format!("{}{path}", self.prefix)).await
    }

    async fn pages<P: DeserializeOwned, T>(
        &self,
        path: &str,
        items: impl FnMut(P) -> Option<Vec<T>>,
    ) -> Result<Vec<T>> {
        self.github.pages(&self.bearer, &format!("{}{path}", self.prefix), items).await
    }

    async fn write(&self, method: Method, path: &str, body: Option<&Value>) -> Result<super::client::Reply> {
        self.github.call(&self.bearer, method, self.github.url(&format!("{}{path}", self.prefix))?, body).await
    }

    pub async fn repository(&self) -> Result<Repository> {
        self.get("").await
    }

    /// The config on the default branch, or why it cannot be read.
    pub async fn config(&self) -> Result<Result<String, String>> {
        let file: Value = self.get("/contents/.github/matrixlens.toml").await?;
        if file["size"].as_u64().is_some_and(|size| size > limits::CONFIG_BYTES as u64) {
            return Ok(Err(format!("it is larger than {} bytes", limits::CONFIG_BYTES)));
        }
        let bytes =
            file["content"].as_str().and_then(|content| BASE64_STANDARD.decode(content.replace(['\n', '\r'], "")).ok());
        Ok(bytes.map(|bytes| text::decode(&bytes).into_owned()).ok_or_else(|| "it is not a file".to_owned()))
    }

    pub async fn run(&self, id: i64) -> Result<WorkflowRun> {
        self.get(&format!("/actions/runs/{id}")).await
    }

    /// Halves the period until each part is short enough for GitHub to list in full.
    pub async fn runs_created(&self, from: Time, to: Time) -> Result<Vec<WorkflowRun>> {
        #[derive(Deserialize)]
        struct Page {
            total_count: usize,
            workflow_runs: Vec<WorkflowRun>,
        }
        let (mut periods, mut runs) = (vec![(from.trunc_subsecs(0), to.trunc_subsecs(0))], Vec::new());
        while let Some((from, to)) = periods.pop() {
            let [first, last] = [from, to].map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
            let mut too_many = false;
            let items = |page: Page| {
                too_many = page.total_count > MOST_RUNS_LISTED && to - from > TimeDelta::minutes(1);
                (!too_many).then_some(page.workflow_runs)
            };
            runs.extend(self.pages(&format!("/actions/runs?per_page=100&created={first}..{last}"), items).await?);
            if too_many {
                let middle = (from + (to - from) / 2).trunc_subsecs(0);
                periods.extend([(from, middle), (middle + TimeDelta::seconds(1), to)]);
            }
        }
        runs.sort_by_key(|run| std::cmp::Reverse(run.id));
        runs.dedup_by_key(|run| run.id);
        Ok(runs)
    }

    /// Large pages of a large run make GitHub answer 502, so a failed listing starts again with smaller ones.
    pub async fn jobs(&self, run: i64, attempt: i32) -> Result<Vec<WorkflowJob>> {
        #[derive(Deserialize)]
        struct Page {
            jobs: Vec<WorkflowJob>,
        }
        let path = |size: u8| format!("/actions/runs/{run}/attempts/{attempt}/jobs?per_page={size}");
        let mut jobs = match self.pages(&path(50), |page: Page| Some(page.jobs)).await {
            Err(Error::Unavailable(_)) => self.pages(&path(20), |page: Page| Some(page.jobs)).await?,
            listed => listed?,
        };
        jobs.iter_mut().for_each(|job| job.run_attempt = job.run_attempt.or(Some(attempt)));
        Ok(jobs)
    }

    pub async fn log(&self, job: i64) -> Result<Response> {
        self.github.download(&self.bearer, &format!("{}/actions/jobs/{job}/logs", self.prefix)).await
    }

    /// The messages that GitHub attached to a job, which say why it was stopped.
    pub async fn notes(&self, job: i64) -> Result<Vec<String>> {
        let notes: Vec<Value> = self.get(&format!("/check-runs/{job}/annotations?per_page=100")).await?;
        Ok(notes.iter().filter_map(|note| Some(note["message"].as_str()?.to_owned())).collect())
    }

    pub async fn artifacts(&self, run: i64) -> Result<Vec<Artifact>> {
        #[derive(Deserialize)]
        struct Page {
            artifacts: Vec<Artifact>,
        }
        self.pages(&format!("/actions/runs/{run}/artifacts?per_page=100"), |page: Page| Some(page.artifacts)).await
    }

    pub async fn artifact(&self, id: i64) -> Result<Vec<u8>> {
        let response =
            self.github.download(&self.bearer, &format!("{}/actions/artifacts/{id}/zip", self.prefix)).await?;
        read_up_to(response, artifact::MOST_BYTES).await
    }

    pub async fn pull(&self, number: i32) -> Result<PullRequest> {
        self.get(&format!("/pulls/{number}")).await
    }

    pub async fn pulls_from(&self, owner: &str, branch: &str) -> Result<Vec<PullRequest>> {
        let head: String = url::form_urlencoded::byte_serialize(format!("{owner}:{branch}").as_bytes()).collect();
        self.pages(&format!("/pulls?state=all&per_page=100&head={head}"), Some).await
    }

    /// Both paths of a renamed file. `None` if there are more than GitHub lists.
    pub async fn changed_files(&self, pull: &PullRequest) -> Result<Option<Vec<String>>> {
        #[derive(Deserialize)]
        struct File {
            filename: String,
            previous_filename: Option<String>,
        }
        if pull.changed_files.is_some_and(|count| count > MOST_FILES_LISTED) {
            return Ok(None);
        }
        let files: Vec<File> = self.pages(&format!("/pulls/{}/files?per_page=100", pull.number), Some).await?;
        let paths = files.into_iter().flat_map(|file| [Some(file.filename), file.previous_filename]).flatten();
        Ok(Some(paths.map(text::without_nul).collect()))
    }

    /// Anyone can paste a marker, so the author must be us too.
    pub async fn own_comments(&self, pull: i32, marker: &str) -> Result<Vec<Comment>> {
        let (login, app) = self.github.identity.get_or_try_init(|| self.github.who_we_are()).await?;
        let is_ours = |comment: &Comment| {
            let by_login = comment.user.as_ref().is_some_and(|user| user.login.eq_ignore_ascii_case(login));
            // A person who comments through the App is not the App.
            let is_bot = comment.user.as_ref().is_none_or(|user| user.login.ends_with("[bot]"));
            let by_app = is_bot && app.is_some() && comment.performed_via_github_app.map(|via| via.id) == *app;
            (by_login || by_app) && comment.body.as_deref().is_some_and(|body| body.starts_with(marker))
        };
        let ours = |page: Vec<Comment>| Some(page.into_iter().filter(is_ours).collect());
        self.pages(&format!("/issues/{pull}/comments?per_page=100"), ours).await
    }

    pub async fn create_comment(&self, pull: i32, body: &str) -> Result<i64> {
        let reply = self.write(Method::POST, &format!("/issues/{pull}/comments"), Some(&json!({"body": body}))).await?;
        Ok(reply.json::<Id>()?.id)
    }

    pub async fn edit_comment(&self, id: i64, body: &str) -> Result<()> {
        self.write(Method::PATCH, &format!("/issues/comments/{id}"), Some(&json!({"body": body}))).await.map(drop)
    }

    pub async fn delete_comment(&self, id: i64) -> Result<()> {
        self.write(Method::DELETE, &format!("/issues/comments/{id}"), None).await.map(drop)
    }

    /// Never a failure, so that it cannot block a merge.
    pub async fn write_check_run(&self, existing: Option<i64>, check: &CheckRun) -> Result<i64> {
        let mut body = json!({
            "name": check.name,
            "details_url": check.details_url,
            "status": "completed",
            "conclusion": if check.passed { "success" } else { "neutral" },
            "output": {"title": check.title, "summary": check.summary, "annotations": check.annotations},
        });
        let reply = match existing {
            Some(id) => self.write(Method::PATCH, &format!("/check-runs/{id}"), Some(&body)).await?,
            None => {
                body["head_sha"] = json!(check.head_sha);
                self.write(Method::POST, "/check-runs", Some(&body)).await?
            }
        };
        Ok(reply.json::<Id>()?.id)
    }
}
