//! Taking in run documents.

use crate::{
    github::oidc::JobIdentity,
    model::{Document, Origin, RepoName, limits},
    service::compute,
    store::{
        self, RepoId,
        access::{Grant, Role},
        repos,
        runs::{self, Announce},
    },
    web::{
        App, State,
        auth::{Viewer, needs_token},
        error::{Problem, Result},
    },
};
use axum::{Json, body::Body};
use serde::Serialize;
use sqlx::PgPool;

/// A smaller document is read sooner than a thread can be handed over.
const READ_IN_PLACE_BYTES: usize = 256 << 10;

#[derive(Serialize, utoipa::ToSchema)]
pub struct Stored {
    repo: RepoName,
    id: String,
    /// The run's page.
    url: String,
    /// Fields that were ignored.
    warnings: Vec<String>,
}

/// Store a run document, all of it or none.
#[utoipa::path(post, path = "/api/v1/runs", tag = "runs", security(("bearer" = [])), request_body = Document,
    responses((status = 200, description = "Committed", body = Stored)))]
pub async fn upload(app: State, viewer: Viewer, body: Body) -> Result<Json<Stored>> {
    match &viewer {
        Viewer::Anonymous | Viewer::User(_) => return Err(needs_token()),
        Viewer::Token(grant) if grant.role == Role::Read => {
            return Err(Problem::forbidden("This token may only read."));
        }
        _ => {}
    }
    let body = app.upload_memory.read(body, limits::DOCUMENT_BYTES).await?;
    let parse = || Document::parse(&body.bytes);
    let (mut document, warnings) = if body.bytes.len() < READ_IN_PLACE_BYTES { parse() } else { compute(parse) }?;
    let (repo_id, repo) = match viewer {
        Viewer::Token(grant) => by_token(&app, grant, &document.run.repo).await?,
        Viewer::Job(job) => {
            document = document.sent_by(Origin::Untrusted);
            by_job(&app, &job, &mut document).await?
        }
        _ => return Err(needs_token()),
    };

    let (id, pool) = (document.run.id.clone(), app.service.pool.clone());
    app.uploads.submit((repo_id, id.clone()), document, move |parts| commit(pool.clone(), repo_id, parts)).await?;
    Ok(Json(Stored { url: app.service.run_url(&repo, &id), repo, id, warnings }))
}

async fn by_token(app: &App, grant: Grant, name: &RepoName) -> Result<(RepoId, RepoName)> {
    if grant.role == Role::Admin {
        let repo = repos::find_or_create(&mut *app.service.pool.acquire().await?, name).await?;
        return Ok((repo.id, repo.name));
    }
    grant.repo_id.zip(grant.repo_name).filter(|(_, own)| own.same_as(name)).ok_or_else(Problem::not_found)
}

/// Any repository on GitHub can get a token for our audience, so it counts only for one that we know by id.
async fn by_job(app: &App, job: &JobIdentity, document: &mut Document) -> Result<(RepoId, RepoName)> {
    let repo = repos::by_github_id(&app.service.pool, job.repository_id).await?;
    let repo = repo.filter(|repo| repo.name.same_as(&document.run.repo)).ok_or_else(Problem::not_found)?;
    if document.run.id != job.run_id {
        return Err(Problem::forbidden("A job's OIDC token counts only for its own run."));
    }
    let only_job = job.job_id.clone().filter(|_| document.jobs.len() == 1);
    for part in &mut document.jobs {
        part.attempt = job.attempt.or(part.attempt);
        part.id = part.id.take().or(only_job.clone());
    }
    Ok((repo.id, repo.name))
}

async fn commit(pool: PgPool, repo: RepoId, parts: Vec<Document>) -> Vec<Result<()>> {
    let merge = async |parts: Vec<Document>| {
        let mut tx = runs::begin_merging(&pool).await?;
        runs::merge(&mut tx, repo, parts, Announce::Yes).await?;
        store::Result::Ok(tx.commit().await?)
    };
    if parts.len() == 1 {
        return vec![merge(parts).await.map_err(Problem::from)];
    }
    match merge(parts.clone()).await {
        // One document is refused, which must not cost the others.
        Err(store::Error::Input(_)) => {
            let mut results = Vec::new();
            for part in parts {
                results.push(merge(vec![part]).await.map_err(Problem::from));
            }
            results
        }
        result => vec![result.map_err(Problem::from); parts.len()],
    }
}
