//! Finds the pull request that a forge's run is for.

use super::workflow_names;
use crate::forge::{self, ForgePull, ForgeRun, RepoApi};
use crate::pulls::{self, Head};
use crate::repos::Repo;
use crate::{Result, database, probes};
use matrixlens_core::model::{Document, PullLink};
use sqlx::PgConnection;

/// The run's document, linked to its pull request if the run or our stored heads name one.
pub async fn run_document(
    db: &mut PgConnection,
    repo: &Repo,
    run: &ForgeRun,
    workflow_name: Option<&str>,
) -> database::Result<Document> {
    let mut document = run.document(repo);
    workflow_names::identify(db, repo.id, run, workflow_name, &mut document.run).await?;
    probes::recognising::mark(db, repo, run, &mut document.run).await?;
    if let Some(number) = run.stated_pull.filter(|_| run.pulls.is_empty()) {
        let pull = pulls::get(&mut *db, repo.id, number).await?;
        document.run.fork = Some(pull.head_repo.is_none() || pull.head_repo != repo.forge_id);
        document.run.branch = pull.head_branch;
        document.run.base_branch = pull.base_branch;
    }
    if document.run.pr.is_none()
        && run.run.is_pull_request()
        && let Some(head) = head_of(run)
    {
        document
            .run
            .link_to(pulls::with_head(db, repo.id, head).await?);
    }
    Ok(document)
}

fn head_of(run: &ForgeRun) -> Option<Head<'_>> {
    Some(Head {
        repo: Some(run.head_repo?),
        branch: run.run.branch.as_deref()?,
        sha: run.run.sha.as_ref()?,
    })
}

/// Asks the forge for the pull requests of the run's branch.
pub async fn search(
    api: &dyn RepoApi,
    repo: &Repo,
    run: &ForgeRun,
) -> Result<Vec<PullLink>, forge::Error> {
    let pulls = api.pulls_near(run).await?;
    let picked = run.pick(&pulls, repo.forge_id.unwrap_or_default());
    Ok(picked.into_iter().map(ForgePull::link).collect())
}
