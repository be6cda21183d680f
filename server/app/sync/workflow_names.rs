//! Finds the workflow that a forge's run belongs to. The run's name is not enough, since
//! `run-name:` replaces it and two files may have the same name.

use super::workflows;
use crate::forge::{ForgeRun, RepoApi, unless_refused};
use crate::{Result, Service, database};
use matrixlens_core::model::text::clip;
use matrixlens_core::model::{RepoId, Run};
use sqlx::PgConnection;

/// Leaves room for the file's name in a key.
const NAME_BYTES: usize = 700;

/// Sets the workflow of `run`, which was made from `listed`. `stated` is the name that the forge
/// gives for the workflow itself, if we have it.
pub async fn identify(
    db: &mut PgConnection,
    repo: RepoId,
    listed: &ForgeRun,
    stated: Option<&str>,
    run: &mut Run,
) -> database::Result<()> {
    run.workflow = stated.map(str::to_owned).or(run.workflow.take());
    let Some(source) = listed.workflow_source() else {
        return Ok(());
    };
    let known = match workflows::find(&mut *db, repo, &source).await? {
        Some(known) => Some(known),
        None => {
            let name = run
                .workflow
                .as_deref()
                .or(listed.workflow_file.as_deref())
                .unwrap_or(&source);
            let file = listed.workflow_file_name().unwrap_or(&source);
            let with = |more: &str| format!("{} ({})", clip(name, NAME_BYTES), clip(more, 300));
            // The first workflow with a name keeps it as its key, and so keeps the runs stored by
            // name.
            workflows::add(
                db,
                repo,
                &source,
                name,
                &[name.to_owned(), with(file), with(&source)],
            )
            .await?
        }
    };
    let Some(mut known) = known else {
        return Ok(());
    };
    if let Some(name) = stated.filter(|name| *name != known.name) {
        workflows::rename(db, repo, &source, name).await?;
        known.name = name.to_owned();
    }
    run.workflow_id = (known.key != known.name).then_some(known.key);
    run.workflow = Some(known.name);
    Ok(())
}

/// Asks the forge for the name of a workflow that is new to us.
pub async fn ask_if_new(
    service: &Service,
    api: &dyn RepoApi,
    repo: RepoId,
    listed: &ForgeRun,
) -> Result<Option<String>> {
    let Some(source) = listed.workflow_source() else {
        return Ok(None);
    };
    if workflows::find(&service.pool, repo, &source)
        .await?
        .is_some()
    {
        return Ok(None);
    }
    Ok(unless_refused(api.workflow_name(listed).await)?.flatten())
}
