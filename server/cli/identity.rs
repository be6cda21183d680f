//! Which run and which job this is: from flags, else from the environment of GitHub Actions.

use super::given;
use crate::model::{RepoName, Run, limits, text};
use anyhow::{Context, Result};
use serde_json::Value;

/// GitHub cuts the name of a matrix job to this many characters.
const LONGEST_JOB_NAME: usize = 100;

#[derive(clap::Args)]
pub struct RunFlags {
    /// owner/name
    #[arg(long)]
    repo: Option<RepoName>,
    /// The run's id
    #[arg(long)]
    run: Option<String>,
    /// The run's attempt
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..=limits::ATTEMPT as i64))]
    attempt: Option<i32>,
    #[arg(long)]
    workflow: Option<String>,
    /// The commit under test: for a pull request, its head
    #[arg(long)]
    sha: Option<String>,
    #[arg(long)]
    branch: Option<String>,
    #[arg(long)]
    base_branch: Option<String>,
    /// The pull request's number. An empty value, or `false`, means none
    #[arg(long)]
    pr: Option<String>,
    /// The run's page in the CI system
    #[arg(long)]
    url: Option<String>,
}

pub fn actions(name: &str) -> Option<String> {
    given(std::env::var(name).ok())
}

impl RunFlags {
    pub fn resolve(self) -> Result<Run> {
        let event = actions("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
        let event: Value = event.and_then(|json| serde_json::from_str(&text::decode(&json)).ok()).unwrap_or_default();
        let in_event = |pointer: &str| event.pointer(pointer)?.as_str().map(str::to_owned);
        let event_name = actions("GITHUB_EVENT_NAME");
        let is_for_pull = event_name.as_ref().is_some_and(|name| name.starts_with("pull_request"))
            || event["pull_request"].is_object();

        let repo = self
            .repo
            .or_else(|| actions("GITHUB_REPOSITORY")?.parse().ok())
            .context("which repository? Give --repo")?;
        let id = given(self.run).or_else(|| actions("GITHUB_RUN_ID")).context("which run? Give --run")?;
        let reference = actions("GITHUB_REF").unwrap_or_default();
        let branch = actions("GITHUB_HEAD_REF").or_else(|| in_event("/pull_request/head/ref"));
        let branch = branch
            .or_else(|| actions("GITHUB_REF_NAME"))
            .or_else(|| reference.strip_prefix("refs/heads/").map(str::to_owned));
        let named =
            Run::pull_in_branch(event_name.as_deref().unwrap_or_default(), branch.as_deref().unwrap_or_default());
        let pr = match given(self.pr).filter(|pr| pr != "false") {
            Some(pr) => Some(
                pr.trim_start_matches('#')
                    .parse()
                    .ok()
                    .filter(|pr| *pr > 0)
                    .context("--pr takes a pull request's number")?,
            ),
            None => (event["pull_request"]["number"].as_i64().and_then(|number| number.try_into().ok()))
                .or_else(|| reference.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok())
                .or(named.as_ref().map(|(number, _)| *number)),
        };
        let repo_of = |side: &str| {
            event.pointer(&format!("/pull_request/{side}/repo")).map(|repo| (&repo["id"], &repo["full_name"]))
        };
        Ok(Run {
            attempt: self.attempt.or_else(|| actions("GITHUB_RUN_ATTEMPT")?.parse().ok()),
            workflow: given(self.workflow).or_else(|| actions("GITHUB_WORKFLOW")),
            // On a pull request GITHUB_SHA is the merge commit, which is not the run's.
            sha: given(self.sha)
                .or_else(|| if is_for_pull { in_event("/pull_request/head/sha") } else { actions("GITHUB_SHA") }),
            branch: given(self.branch).or(branch),
            base_branch: (given(self.base_branch).or_else(|| actions("GITHUB_BASE_REF")))
                .or_else(|| in_event("/pull_request/base/ref"))
                .or(named.and_then(|(_, base)| base)),
            fork: repo_of("head").zip(repo_of("base")).map(|(head, base)| head != base),
            title: in_event("/pull_request/title"),
            url: given(self.url)
                .or_else(|| Some(format!("{}/{repo}/actions/runs/{id}", actions("GITHUB_SERVER_URL")?))),
            event: event_name,
            pr,
            repo,
            id,
            ..Run::default()
        })
    }
}

/// The name that GitHub gives a matrix leg by default, and, if it had to be cut, the whole of it as a key.
/// `GITHUB_JOB` alone is the same for every leg.
pub fn default_name(values: &[&str]) -> Option<(String, Option<String>)> {
    let job = actions("GITHUB_JOB")?;
    let whole = if values.is_empty() { job } else { format!("{job} ({})", values.join(", ")) };
    if whole.chars().count() <= LONGEST_JOB_NAME {
        return Some((whole, None));
    }
    let cut: String = whole.chars().take(LONGEST_JOB_NAME - 3).chain("...".chars()).collect();
    Some((cut, Some(text::clip(&whole, limits::TEXT_BYTES))))
}
