//! Tokens and sessions. Only hashes of their secrets are stored.

use crate::database::Result;
use matrixlens_core::model::{ForgeRepoId, RepoId, RepoName, Time};
use matrixlens_core::wire::{CreatedToken, Role, Token, TokenId};
use sha2::{Digest, Sha256};
use sqlx::PgExecutor;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SecretHash(pub Vec<u8>);

impl SecretHash {
    pub fn of(secret: &str) -> Self {
        Self(Sha256::digest(secret).to_vec())
    }
}

/// The prefix lets secret scanners, and our own redaction, recognise the secret.
pub fn new_secret() -> String {
    format!("mxl_{}", hex::encode(rand::random::<[u8; 24]>()))
}

/// What a token allows.
#[derive(Clone, Debug)]
pub struct Grant {
    /// `None` for the token in the settings.
    pub id: Option<TokenId>,
    pub role: Role,
    /// `None`: every repository.
    pub repo_id: Option<RepoId>,
    pub repo_name: Option<RepoName>,
}

pub async fn create_token(
    db: impl PgExecutor<'_>,
    repo: Option<RepoId>,
    role: Role,
    name: &str,
) -> Result<CreatedToken> {
    let token = new_secret();
    let query = sqlx::query_scalar!(
        "insert into tokens (hash, repo_id, role, name) values ($1, $2, $3, $4) returning id",
        SecretHash::of(&token).0,
        repo.map(|repo| repo.0),
        role as Role,
        name,
    );
    Ok(CreatedToken {
        repo_is_new: false,
        id: query.fetch_one(db).await?.to_string(),
        token,
    })
}

/// Like `create_token`. `None` if the form with this id has made a token already.
pub async fn create_token_once(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    role: Role,
    name: &str,
    form_id: Option<&str>,
) -> Result<Option<String>> {
    let token = new_secret();
    let query = sqlx::query!(
        "insert into tokens (hash, repo_id, role, name, form_id) values ($1, $2, $3, $4, $5)
         on conflict (form_id) do nothing",
        SecretHash::of(&token).0,
        repo.0,
        role as Role,
        name,
        form_id,
    );
    Ok((query.execute(db).await?.rows_affected() > 0).then_some(token))
}

pub async fn grant(db: impl PgExecutor<'_>, hash: &SecretHash) -> Result<Option<Grant>> {
    let query = sqlx::query_as!(
        Grant,
        r#"select tokens.id as "id?: TokenId", role as "role: Role", repo_id as "repo_id: RepoId", repos.name
           as "repo_name?: RepoName"
           from tokens left join repos on repos.id = repo_id where hash = $1
               and revoked_at is null"#,
        hash.0,
    );
    Ok(query.fetch_optional(db).await?)
}

pub async fn tokens(db: impl PgExecutor<'_>) -> Result<Vec<Token>> {
    let query = sqlx::query_as!(
        Token,
        r#"select tokens.id::text as "id!", repos.name as "repo?", role as "role: Role",
           tokens.name, tokens.created_at,
                  revoked_at is not null as "revoked!"
           from tokens left join repos on repos.id = repo_id order by tokens.id"#,
    );
    Ok(query.fetch_all(db).await?)
}

pub async fn revoke_token(db: impl PgExecutor<'_>, id: TokenId) -> Result<bool> {
    let query = sqlx::query!(
        "update tokens set revoked_at = coalesce(revoked_at, now()) where id = $1",
        id.0
    );
    Ok(query.execute(db).await?.rows_affected() > 0)
}

pub async fn has_admin_token(db: impl PgExecutor<'_>) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from tokens where role = 'admin' and revoked_at is null)
           as "found!""#
    );
    Ok(query.fetch_one(db).await?)
}

/// True for exactly one start of one replica.
pub async fn claim_first_start(db: impl PgExecutor<'_>) -> Result<bool> {
    Ok(
        sqlx::query!("insert into installation default values on conflict do nothing")
            .execute(db)
            .await?
            .rows_affected()
            > 0,
    )
}

#[derive(Default)]
pub struct Session {
    pub token_hash: Option<Vec<u8>>,
    pub sealed_user_token: Option<Vec<u8>>,
    /// The private repositories that the forge last said the user may see.
    pub repo_ids: Vec<ForgeRepoId>,
    /// The names of those repositories, in lower case.
    pub repo_names: Vec<String>,
    pub checked_at: Option<Time>,
}

/// A sign-in link is a session that can only be exchanged, once, for a real one.
#[derive(Clone, Copy, PartialEq)]
pub enum SessionKind {
    Cookie,
    Link,
}

pub async fn open_session(
    db: impl PgExecutor<'_>,
    secret: &str,
    session: &Session,
    kind: SessionKind,
    hours: i32,
) -> Result<()> {
    sqlx::query!(
        "insert into sessions (hash, token_hash, sealed_github_token, is_link, expires_at)
         values ($1, $2, $3, $4, now() + make_interval(hours => $5))",
        SecretHash::of(secret).0,
        session.token_hash,
        session.sealed_user_token,
        kind == SessionKind::Link,
        hours,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn session(db: impl PgExecutor<'_>, secret: &str) -> Result<Option<Session>> {
    let query = sqlx::query_as!(
        Session,
        r#"select token_hash, sealed_github_token as sealed_user_token, github_repo_ids as "repo_ids: _",
               github_repo_names as repo_names, checked_at
           from sessions where hash = $1 and not is_link and expires_at > now()"#,
        SecretHash::of(secret).0,
    );
    Ok(query.fetch_optional(db).await?)
}

/// Ends a session or uses up a sign-in link. Returns the session if it was still valid.
pub async fn take_session(
    db: impl PgExecutor<'_>,
    secret: &str,
    kind: SessionKind,
) -> Result<Option<Session>> {
    let query = sqlx::query_as!(
        Session,
        r#"delete from sessions where hash = $1 and is_link = $2 and expires_at > now()
           returning token_hash, sealed_github_token as sealed_user_token, github_repo_ids as "repo_ids: _",
               github_repo_names as repo_names, checked_at"#,
        SecretHash::of(secret).0,
        kind == SessionKind::Link,
    );
    Ok(query.fetch_optional(db).await?)
}

pub async fn set_visible_repos(
    db: impl PgExecutor<'_>,
    secret: &str,
    forge_ids: &[ForgeRepoId],
    names: &[String],
) -> Result<()> {
    sqlx::query!(
        "update sessions set github_repo_ids = $2, github_repo_names = $3, checked_at = now()
         where hash = $1",
        SecretHash::of(secret).0,
        forge_ids as _,
        names,
    )
    .execute(db)
    .await?;
    Ok(())
}
