//! Whose report is wanted: what the flags say, else the CI job's, else the checkout's.

use super::Args;
use super::checkout::Checkout;
use crate::ci::CiEnvironment;
use crate::connection::Client;
use crate::run_flags;
use anyhow::{Context, Result, bail};
use matrixlens_core::model::{CommitSha, PullNumber, RepoName, Run, Standing, Totals};
use matrixlens_core::render::{briefing::Briefing, words};
use matrixlens_core::wire::{Paged, RepoSummary, encoded};
use reqwest::Method;
use serde::Deserialize;
use serde_json::value::RawValue;

pub struct Subject {
    pub repo: RepoName,
    /// For messages, such as "pull request 7".
    pub name: String,
    /// Below `/api/v1`.
    pub path: String,
    /// Only this commit's results will do.
    pub sha: Option<String>,
}

/// The report does not exist yet, but may still come.
#[derive(Debug, thiserror::Error)]
#[error(
    "the server has no results for {0}, or does not show them to us. A private repository needs MATRIXLENS_TOKEN"
)]
pub struct NotThere(pub String);

#[derive(Deserialize)]
struct OpenPull {
    number: PullNumber,
    sha: Option<CommitSha>,
}

#[derive(Deserialize)]
struct ListedRun {
    #[serde(skip)]
    run: Run,
    totals: Totals,
}

impl ListedRun {
    /// A run's fields stand beside `totals`, and can be read only from JSON text.
    fn read(json: &RawValue) -> Result<Self> {
        Ok(Self {
            run: serde_json::from_str(json.get())?,
            ..serde_json::from_str(json.get())?
        })
    }
}

impl Subject {
    fn pull(repo: &RepoName, number: PullNumber) -> Self {
        Self::new(
            repo,
            format!("pull request {number}"),
            &format!("pulls/{number}"),
        )
    }

    fn run(repo: &RepoName, id: &str) -> Self {
        Self::new(repo, format!("run {id}"), &format!("runs/{}", encoded(id)))
    }

    fn new(repo: &RepoName, name: String, below: &str) -> Self {
        Self {
            repo: repo.clone(),
            name,
            path: format!("/repos/{repo}/{below}/report"),
            sha: None,
        }
    }

    /// `checkout` is `None` in a CI job.
    pub async fn find(
        args: &Args,
        environment: &CiEnvironment,
        checkout: Option<&Checkout>,
        client: &Client,
    ) -> Result<Result<Self, NotThere>> {
        let named = match checkout {
            Some(checkout) if args.repo.is_none() && !checkout.repos.is_empty() => {
                checkout.repos.clone()
            }
            _ => vec![run_flags::repo(args.repo.as_ref(), environment)?],
        };
        let is_of_the_branch = args.pr.is_none() && args.run.is_none() && checkout.is_some();
        let repos = if is_of_the_branch || named.len() > 1 {
            known_repos(client, &named).await?
        } else {
            Vec::new()
        };
        let repo = repos.first().map_or(&named[0], |known| &known.name);
        let run = &environment.run;
        let (subject, own_commit) = match (args.pr, args.run.as_deref(), run.pr) {
            (Some(pr), _, _) => (Self::pull(repo, pr), None),
            (None, Some(id), _) => (Self::run(repo, id), None),
            (None, None, Some(pr)) if run.is_merge_queue() => (Self::pull(repo, pr), None),
            (None, None, Some(pr)) => (Self::pull(repo, pr), run.sha.as_deref()),
            (None, None, None) if !run.id.is_empty() => (Self::run(repo, &run.id), None),
            (None, None, None) => {
                let checkout = checkout.context("which report? Give --pr or --run")?;
                if repos.is_empty() {
                    return Ok(Err(NotThere(repo.to_string())));
                }
                let is_decisive = args.wait || args.fail_on.is_some();
                match Self::of_checkout(client, &repos, checkout).await? {
                    Ok(subject) => (subject, is_decisive.then_some(checkout.head.as_str())),
                    not_there => return Ok(not_there),
                }
            }
        };
        // An earlier push's green must not pass for this one's.
        let sha = args.sha.as_deref().or(own_commit).map(str::to_owned);
        Ok(Ok(Self { sha, ..subject }))
    }

    /// The branch's pull request, or else its latest run.
    async fn of_checkout(
        client: &Client,
        repos: &[RepoSummary],
        checkout: &Checkout,
    ) -> Result<Result<Self, NotThere>> {
        if let Some(pr) = checkout.pr {
            return Ok(Ok(Self::pull(&repos[0].name, pr)));
        }
        let branch = checkout
            .branch
            .as_deref()
            .context("HEAD is on no branch. Give --pr or --run")?;
        for repo in repos {
            if let Some(pr) = pull_of(client, repo, checkout, branch).await? {
                return Ok(Ok(Self::pull(&repo.name, pr)));
            }
        }
        for repo in repos {
            if let Some(subject) = Self::latest_run(client, &repo.name, branch).await? {
                return Ok(Ok(subject));
            }
        }
        Ok(Err(NotThere(format!(
            "the branch {branch} of {}",
            repos[0].name
        ))))
    }

    /// Of the workflows that ran for the branch's latest commit, the one that is doing worst.
    async fn latest_run(client: &Client, repo: &RepoName, branch: &str) -> Result<Option<Self>> {
        let path = format!("/repos/{repo}/runs?branch={}", encoded(branch));
        let page: Option<Paged<Box<RawValue>>> = client.get_if_there(&path).await?;
        let items = page.iter().flat_map(|page| &page.items);
        let mut runs = items
            .map(|json| ListedRun::read(json))
            .collect::<Result<Vec<_>>>()?;
        runs.retain(|listed| listed.run.fork != Some(true) && !listed.run.is_probe());
        let latest = runs.first().and_then(|listed| listed.run.sha.clone());
        let mut workflows = std::collections::HashSet::new();
        runs.retain(|listed| {
            listed.run.sha == latest && workflows.insert(listed.run.workflow().to_owned())
        });
        // Only a run's report tells an excused failure from a new one.
        let mut judged = Vec::new();
        for ListedRun { run, totals } in &runs {
            let subject = Self::run(repo, &run.id);
            let path = format!("{}?format=briefing", subject.path);
            let briefing: Briefing = client.call(Method::GET, &path, None).await?;
            judged.push(((briefing.clearance, Standing::of_run(run, totals)), subject));
        }
        let worst = judged.into_iter().min_by_key(|(state, _)| *state);
        Ok(worst.map(|(_, mut subject)| {
            if runs.len() > 1 {
                subject.name += &format!(", the worst of {} workflows,", runs.len());
            }
            subject
        }))
    }
}

/// Those of the repositories that the server shows us, in the same order.
async fn known_repos(client: &Client, wanted: &[RepoName]) -> Result<Vec<RepoSummary>> {
    let mut known: Vec<RepoSummary> = client.all("/repos").await?;
    let position = |repo: &RepoSummary| wanted.iter().position(|name| name.same_as(&repo.name));
    known.retain(|repo| position(repo).is_some());
    known.sort_by_key(position);
    Ok(known)
}

/// Forks may have branches of the same name, so the commits decide where the name does not.
async fn pull_of(
    client: &Client,
    repo: &RepoSummary,
    checkout: &Checkout,
    branch: &str,
) -> Result<Option<PullNumber>> {
    let other_name = checkout.followed.as_deref().filter(|name| *name != branch);
    for name in std::iter::once(branch).chain(other_name) {
        let path = format!("/repos/{}/pulls?branch={}", repo.name, encoded(name));
        let page: Option<Paged<OpenPull>> = client.get_if_there(&path).await?;
        let mut pulls = page.map(|page| page.items).unwrap_or_default();
        let is_ours = |pull: &OpenPull| pull.sha.as_ref().is_some_and(|sha| checkout.includes(sha));
        if name != branch {
            // This may be the branch's base, whose commits the checkout includes too.
            pulls.retain(|pull| {
                pull.sha
                    .as_ref()
                    .is_some_and(|sha| checkout.head.starts_with(sha.as_str()))
            });
        } else if name == repo.default_branch || pulls.iter().any(is_ours) {
            pulls.retain(is_ours);
        }
        match &pulls[..] {
            [] => {}
            [only] => return Ok(Some(only.number)),
            several => {
                let numbers = words::some_of(several.iter().map(|pull| pull.number.to_string()), 5);
                bail!("pull requests {numbers} have a branch named {name}. Give --pr");
            }
        }
    }
    Ok(None)
}
