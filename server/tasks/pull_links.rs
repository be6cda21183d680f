//! Which pull request a run of GitHub's is for.

use super::workflow_names;
use crate::{
    github::{
        self, RepoApi,
        payloads::{PullRequest, WorkflowRun},
    },
    model::{Document, PullLink, Time},
    service::Result,
    store::{
        self, RepoId,
        pulls::{self, Head, SeenPull},
        repos::{Repo, Source},
    },
};
use sqlx::{PgConnection, PgExecutor};

/// The run's own fields, with its pull request if the run or our index of heads names it.
pub async fn run_document(
    db: &mut PgConnection,
    repo: &Repo,
    run: &WorkflowRun,
    workflow_name: Option<&str>,
) -> store::Result<Document> {
    let mut document = run.document(
        &repo.name,
        repo.github_id.unwrap_or_default(),
        &repo.default_branch,
    );
    workflow_names::identify(db, repo.id, run, workflow_name, &mut document.run).await?;
    if document.run.pr.is_none()
        && run.is_for_a_pull_request()
        && let Some(head) = head_of(run)
    {
        document
            .run
            .link_to(pulls::with_head(db, repo.id, head).await?);
    }
    Ok(document)
}

fn head_of(run: &WorkflowRun) -> Option<Head<'_>> {
    Some(Head {
        repo: Some(run.head_repository.as_ref()?.id),
        branch: run.head_branch.as_deref()?,
        sha: run.head_sha.as_ref()?,
    })
}

/// Adds the pull request's head to our index.
pub async fn note(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    pull: &PullRequest,
    source: Source,
    retargeted_at: Option<Time>,
) -> store::Result<()> {
    let seen = SeenPull {
        number: pull.number,
        head: Head {
            repo: pull.head.repo_id(),
            branch: pull.head.branch.as_deref().unwrap_or_default(),
            sha: &pull.head.sha.clone().unwrap_or_default(),
        },
        base_branch: pull.base.branch.as_deref().unwrap_or_default(),
        closed_at: pull.closed_at,
        retargeted_at,
    };
    pulls::note(db, repo, seen, source).await
}

/// Asks GitHub for a run whose pull request nothing has named.
pub async fn search(
    api: &RepoApi<'_>,
    repo: &Repo,
    run: &WorkflowRun,
) -> Result<Vec<PullLink>, github::Error> {
    let owner = run
        .head_repository
        .as_ref()
        .and_then(|head| head.owner.as_ref());
    let Some((owner, branch)) = owner.zip(run.head_branch.as_ref()) else {
        return Ok(Vec::new());
    };
    let pulls = api.pulls_from(&owner.login, branch).await?;
    let picked = run.pick(pulls.iter(), repo.github_id.unwrap_or_default());
    Ok(picked.into_iter().map(PullRequest::link).collect())
}
