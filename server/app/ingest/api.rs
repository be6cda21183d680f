//! Taking in run documents.

use super::merging::{self, Announce};
use crate::access::Grant;
use crate::access::viewer::{Viewer, needs_token};
use crate::forge::JobIdentity;
use crate::http::{HttpError, Result};
use crate::platform::logging;
use crate::repos::{self, changes};
use crate::{App, State, compute, database, ingest};
use axum::Json;
use axum::body::Body;
use matrixlens_core::model::{Document, Origin, Parsed, RepoId, RepoName, limits};
use matrixlens_core::wire::{Role, Stored};
use merging::Merged;
use sqlx::PgPool;

/// Parsing a smaller document takes less time than handing the thread over.
const READ_IN_PLACE_BYTES: usize = 256 << 10;

/// The repository that an upload goes to.
struct Target {
    id: RepoId,
    name: RepoName,
}

/// Store a run document, all of it or none.
#[utoipa::path(post, path = "/api/v1/runs", tag = "runs", security(("bearer" = [])),
    request_body = Document, responses((status = 200, description = "Committed", body = Stored)))]
pub async fn upload(app: State, viewer: Viewer, body: Body) -> Result<Json<Stored>> {
    match &viewer {
        Viewer::Anonymous | Viewer::User(_) | Viewer::Unconfirmed => return Err(needs_token()),
        Viewer::Token(grant) if grant.role == Role::Read => {
            return Err(HttpError::forbidden("This token may only read."));
        }
        _ => {}
    }
    let body = app.upload_memory.read(body, limits::DOCUMENT_BYTES).await?;
    let parse = || Document::parse(&body.bytes);
    let Parsed {
        mut document,
        warnings,
    } = if body.bytes.len() < READ_IN_PLACE_BYTES {
        parse()
    } else {
        compute(parse)
    }?;
    let Target {
        id: repo_id,
        name: repo,
    } = match viewer {
        Viewer::Token(grant) => by_token(&app, grant, &document.run.repo).await?,
        Viewer::Job(job) => {
            document = document.sent_by(Origin::Untrusted);
            by_job(&app, &job, &mut document).await?
        }
        _ => return Err(needs_token()),
    };

    logging::name_repo(&repo);
    let id = document.run.id.clone();
    let pool = app.pool.clone();
    app.uploads
        .submit((repo_id, id.clone()), document, move |parts| {
            commit(pool.clone(), repo_id, parts)
        })
        .await?;
    Ok(Json(Stored {
        url: app.service.run_url(&repo, &id),
        repo,
        id,
        warnings,
    }))
}

async fn by_token(app: &App, grant: Grant, name: &RepoName) -> Result<Target> {
    if grant.role == Role::Admin {
        let repo = repos::find_or_create(&mut *app.pool.acquire().await?, name).await?;
        return Ok(Target {
            id: repo.id,
            name: repo.name,
        });
    }
    match (grant.repo_id, grant.repo_name) {
        (Some(id), Some(granted)) if granted.same_as(name) => Ok(Target { id, name: granted }),
        _ => Err(HttpError::not_found()),
    }
}

/// Any repository on the forge can get a token for our audience, so a token counts only for a
/// repository that we know by id.
async fn by_job(app: &App, job: &JobIdentity, document: &mut Document) -> Result<Target> {
    let repo = repos::by_forge_id(&app.pool, job.repository_id).await?;
    let repo = repo
        .filter(|repo| repo.name.same_as(&document.run.repo))
        .ok_or_else(HttpError::not_found)?;
    if document.run.id != job.run_id {
        return Err(HttpError::forbidden(
            "A job's OIDC token counts only for its own run.",
        ));
    }
    let only_job = if document.jobs.len() == 1 {
        job.job_id.clone()
    } else {
        None
    };
    for part in &mut document.jobs {
        part.attempt = job.attempt.or(part.attempt);
        part.id = part.id.take().or(only_job.clone());
    }
    Ok(Target {
        id: repo.id,
        name: repo.name,
    })
}

async fn commit(pool: PgPool, repo: RepoId, parts: Vec<Document>) -> Vec<Result<()>> {
    let merge = async |parts: Vec<Document>| {
        let mut tx = merging::begin(&pool).await?;
        let Merged { before, run, .. } = ingest::merge(&mut tx, repo, parts, Announce::Yes).await?;
        tx.commit().await?;
        if before.is_none_or(|before| before.branch != run.branch)
            && let Err(error) = changes::guess_default_branch(&pool, repo).await
        {
            // The upload is stored, and the next roll-up guesses again.
            tracing::warn!("cannot work out the default branch: {error}");
        }
        database::Result::Ok(())
    };
    if parts.len() == 1 {
        return vec![merge(parts).await.map_err(HttpError::from)];
    }
    match merge(parts.clone()).await {
        // One document was refused, so merge them one by one to keep the others.
        Err(database::Error::Input(_)) => {
            let mut results = Vec::new();
            for part in parts {
                results.push(merge(vec![part]).await.map_err(HttpError::from));
            }
            results
        }
        result => vec![result.map_err(HttpError::from); parts.len()],
    }
}
