//! Tells a probe's run from the default branch's own runs, which it looks like.

use crate::database::Result;
use crate::forge::ForgeRun;
use crate::forge::troubles::{self, Subject};
use crate::probes;
use crate::repos::Repo;
use matrixlens_core::forge::Trigger;
use matrixlens_core::model::Run;
use sqlx::PgConnection;

/// Marks `run`, which was made from `listed`, if it is a probe's.
pub async fn mark(
    db: &mut PgConnection,
    repo: &Repo,
    listed: &ForgeRun,
    run: &mut Run,
) -> Result<()> {
    if !listed.is_dispatched() {
        return Ok(());
    }
    let id = listed.named_probe();
    // A workflow that lacks its `run-name:` still tests another commit than its run names.
    let file = listed.workflow_file_name().unwrap_or_default();
    if id.is_none() && !probes::use_workflow(&mut *db, repo.id, file).await? {
        return Ok(());
    }
    run.event = Trigger::Probe.name().map(str::to_owned);
    // On another branch, the workflow may be anything.
    let is_ours = run.fork != Some(true) && run.branch.as_ref() == Some(&repo.default_branch);
    if let (Some(id), true) = (id, is_ours)
        && probes::set_run(&mut *db, repo.id, &id, &run.id).await?
    {
        troubles::note(db, repo.id, Subject::Probes, None).await?;
    }
    Ok(())
}
