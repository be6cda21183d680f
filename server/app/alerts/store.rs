//! The alert addresses, and the troubles of the fleet that have been told.

use crate::database::Result;
use crate::forge::troubles::{self, Subject};
use matrixlens_core::model::{RepoId, owner_key};
use sqlx::PgExecutor;
use std::collections::HashSet;

/// An address is a secret, so it is not a field of `Repo`, and is never printed.
pub struct Recipient {
    pub url: String,
    /// The owners whose address it is, as keys and in order. The repository itself is the empty text.
    pub owners: Vec<String>,
}

impl Recipient {
    /// The name under which its alerts are recorded.
    pub fn name(&self) -> &str {
        self.owners.first().map_or("", String::as_str)
    }

    /// The repository's own address gets every alert.
    pub fn gets_alerts_of(&self, owners: &[String]) -> bool {
        self.name().is_empty()
            || owners
                .iter()
                .any(|owner| self.owners.contains(&owner_key(owner)))
    }

    pub async fn note_trouble(
        &self,
        db: impl PgExecutor<'_>,
        repo: RepoId,
        trouble: Option<&str>,
    ) -> Result<()> {
        if self.name().is_empty() {
            return troubles::note(db, repo, Subject::Alerts, trouble).await;
        }
        sqlx::query!(
            "update owner_addresses set refusal = $3 where repo_id = $1 and owner = $2",
            repo.0,
            self.name(),
            trouble
        )
        .execute(db)
        .await?;
        Ok(())
    }
}

/// Each distinct address once, the repository's own first.
pub async fn recipients(db: impl PgExecutor<'_>, repo: RepoId) -> Result<Vec<Recipient>> {
    let query = sqlx::query_as!(
        Recipient,
        r#"select url as "url!", array_agg(owner order by owner) as "owners!"
           from (select '' as owner, alert_url as url from repos where id = $1 and alert_url is not null
                 union all select owner, url from owner_addresses where repo_id = $1) addresses
           group by url order by min(owner)"#,
        repo.0,
    );
    Ok(query.fetch_all(db).await?)
}

/// An empty address removes the owner's.
pub async fn set_owner_address(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    owner: &str,
    url: &str,
) -> Result<()> {
    let owner = owner_key(owner);
    let query = match url {
        "" => sqlx::query!(
            "delete from owner_addresses where repo_id = $1 and owner = $2",
            repo.0,
            owner
        ),
        _ => sqlx::query!(
            "insert into owner_addresses values ($1, $2, $3)
             on conflict (repo_id, owner) do update set url = $3, refusal = null",
            repo.0,
            owner,
            url,
        ),
    };
    query.execute(db).await?;
    Ok(())
}

/// The keys of the troubles that have been told and have not ended.
pub async fn told(db: impl PgExecutor<'_>, repo: RepoId) -> Result<HashSet<(String, String)>> {
    let query = sqlx::query!(
        "select kind, subject from fleet_alerts where repo_id = $1",
        repo.0
    );
    Ok(query
        .map(|row| (row.kind, row.subject))
        .fetch_all(db)
        .await?
        .into_iter()
        .collect())
}

/// Records that a trouble has begun or ended. Returns false if another replica has just done so.
pub async fn set_told(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    (kind, subject): (&str, String),
    is_bad: bool,
) -> Result<bool> {
    let query = if is_bad {
        sqlx::query!(
            "insert into fleet_alerts values ($1, $2, $3) on conflict do nothing",
            repo.0,
            kind,
            subject
        )
    } else {
        sqlx::query!(
            "delete from fleet_alerts where (repo_id, kind, subject) = ($1, $2, $3)",
            repo.0,
            kind,
            subject
        )
    };
    Ok(query.execute(db).await?.rows_affected() > 0)
}
