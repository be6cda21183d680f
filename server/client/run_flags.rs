//! Which run this is: from flags, else from the CI system's variables.

use crate::ci::CiEnvironment;
use crate::io::given;
use anyhow::{Context, Result, anyhow, ensure};
use matrixlens_core::model::{CommitSha, PullNumber, RepoName, Run, limits};

#[derive(clap::Args)]
#[command(next_help_heading = "Which run [default: what the CI system's variables say]")]
pub struct RunFlags {
    /// owner/name
    #[arg(long, value_parser = RepoName::from_path)]
    repo: Option<RepoName>,
    /// The run's id
    #[arg(long)]
    run: Option<String>,
    /// The run's attempt
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..=limits::ATTEMPT as i64))]
    attempt: Option<i32>,
    /// The workflow's or pipeline's name
    #[arg(long)]
    workflow: Option<String>,
    /// The commit under test: for a pull request, its head
    #[arg(long)]
    sha: Option<String>,
    /// The branch under test
    #[arg(long)]
    branch: Option<String>,
    /// The branch that the pull request is to be merged into
    #[arg(long)]
    base_branch: Option<String>,
    /// The commit of the base branch that the run was built on
    #[arg(long)]
    base_sha: Option<String>,
    /// The pull request's number. An empty value, or `false`, means none
    #[arg(long)]
    pr: Option<String>,
    /// Who opened the pull request
    #[arg(long)]
    author: Option<String>,
    /// The run's page in the CI system
    #[arg(long)]
    url: Option<String>,
}

pub fn repo(flag: Option<&RepoName>, environment: &CiEnvironment) -> Result<RepoName> {
    if let Some(repo) = flag {
        return Ok(repo.clone());
    }
    let path = environment
        .repo
        .as_deref()
        .context("which repository? Give --repo")?;
    RepoName::from_path(path)
        .map_err(|takes| anyhow!("{path:?} will not do. Give --repo, which {takes}"))
}

impl RunFlags {
    pub fn resolve(&self, environment: &CiEnvironment) -> Result<Run> {
        let run = self.resolve_without_id(environment)?;
        ensure!(!run.id.is_empty(), "which run? Give --run");
        Ok(run)
    }

    /// The id is empty if nothing gives it.
    pub fn resolve_without_id(&self, environment: &CiEnvironment) -> Result<Run> {
        let repo = repo(self.repo.as_ref(), environment)?;
        let flag = |value: &Option<String>| given(value.clone());
        let run = environment.run.clone();
        let id = flag(&self.run).map_or(run.id, Into::into);

        Ok(Run {
            repo,
            id,
            attempt: self.attempt.or(run.attempt),
            // A caller who numbers the attempts runs the whole pipeline again, not single jobs.
            retries_single_jobs: run.retries_single_jobs && self.attempt.is_none(),
            workflow: flag(&self.workflow).or(run.workflow),
            sha: flag(&self.sha).map(CommitSha::from).or(run.sha),
            branch: flag(&self.branch).or(run.branch),
            base_branch: flag(&self.base_branch).or(run.base_branch),
            base_sha: flag(&self.base_sha).map(CommitSha::from).or(run.base_sha),
            pr: pull_number(flag(&self.pr))?.or(run.pr),
            author: flag(&self.author).or(run.author),
            url: flag(&self.url).or(run.url),
            ..run
        })
    }
}

fn pull_number(flag: Option<String>) -> Result<Option<PullNumber>> {
    let Some(text) = flag.filter(|text| text != "false") else {
        return Ok(None);
    };
    let number = PullNumber::typed(&text).ok();
    Ok(Some(number.context("--pr takes a pull request's number")?))
}
