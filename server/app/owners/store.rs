//! The text of each repository's CODEOWNERS file.

use crate::database::Result;
use crate::repos::configs;
use matrixlens_core::formats::code_owners::CodeOwnersFile;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{CommitSha, RepoId, RunKey};
use sqlx::{PgExecutor, PgPool};

/// Empty if the repository has none.
pub async fn code_owners(db: impl PgExecutor<'_>, repo: RepoId) -> Result<CodeOwnersFile> {
    let query = sqlx::query_as!(
        CodeOwnersFile,
        r#"select source, syntax as "syntax: _" from code_owners where repo_id = $1"#,
        repo.0
    );
    Ok(query.fetch_optional(db).await?.unwrap_or_default())
}

/// Changes whenever the config or CODEOWNERS does.
pub async fn hash_of_rules(pool: &PgPool, repo: RepoId) -> Result<i64> {
    let config = configs::in_force(pool, repo).await?.source;
    let query = sqlx::query_scalar!("select hash from code_owners where repo_id = $1", repo.0);
    let file = query.fetch_optional(pool).await?.unwrap_or_default();
    Ok(fingerprint([config.as_str(), &file.to_string()]))
}

/// Returns whether the file has changed.
pub async fn save_code_owners(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    file: &CodeOwnersFile,
) -> Result<bool> {
    let hash = if file.source.is_empty() {
        0
    } else {
        fingerprint([file.source.as_str(), &format!("{:?}", file.syntax)])
    };
    let query = sqlx::query!(
        "update code_owners set source = $2, syntax = $4, hash = $3 where repo_id = $1 and hash <> $3",
        repo.0,
        file.source,
        hash,
        file.syntax as _,
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}

/// Returns true once for each repository, so that its file is read at least once.
pub async fn note_repo(db: impl PgExecutor<'_>, repo: RepoId) -> Result<bool> {
    let query = sqlx::query!(
        "insert into code_owners (repo_id) values ($1) on conflict do nothing",
        repo.0
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}

/// Returns whether this run is the first of a new commit of the default branch.
pub async fn note_commit(
    db: impl PgExecutor<'_>,
    run: RunKey,
    sha: Option<&CommitSha>,
) -> Result<bool> {
    let query = sqlx::query!(
        "insert into code_owners as known (repo_id, run_id, sha) values ($1, $2, $3)
         on conflict (repo_id) do update set run_id = $2, sha = $3
         where known.run_id < $2 and known.sha is distinct from $3",
        run.repo.0,
        run.run.0,
        sha.map(CommitSha::as_str),
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}
