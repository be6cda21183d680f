//! The text of each repository's config.

use crate::database::Result;
use matrixlens_core::model::RepoId;
use sqlx::{PgConnection, PgExecutor};

#[derive(Default)]
pub struct StoredConfig {
    pub source: String,
    /// The config was uploaded to this server, and is not the repository's file.
    pub is_put: bool,
    /// Why the version on the forge is not the one in force.
    pub error: Option<String>,
    pub one_off_tags: Vec<String>,
}

pub async fn in_force(db: impl PgExecutor<'_>, id: RepoId) -> Result<StoredConfig> {
    let query = sqlx::query_as!(
        StoredConfig,
        r#"select coalesce(put_config, github_config, '') as "source!", one_off_tags,
                  put_config is not null as "is_put!", case when put_config is null then github_config_error end as error from repos
                      where id = $1"#,
        id.0
    );
    Ok(query.fetch_optional(db).await?.unwrap_or_default())
}

pub async fn set_one_off_tags(db: impl PgExecutor<'_>, id: RepoId, tags: &[String]) -> Result<()> {
    sqlx::query!(
        "update repos set one_off_tags = $2 where id = $1",
        id.0,
        tags
    )
    .execute(db)
    .await?;
    Ok(())
}

pub enum ConfigChange<'a> {
    /// An uploaded config. `None` goes back to the repository's file.
    Put(Option<&'a str>),
    OnForge(Option<&'a str>),
    BrokenOnForge(&'a str),
}

pub async fn change(tx: &mut PgConnection, id: RepoId, change: ConfigChange<'_>) -> Result<()> {
    let query = match change {
        ConfigChange::Put(source) => sqlx::query!(
            "update repos set put_config = $2 where id = $1",
            id.0,
            source
        ),
        ConfigChange::OnForge(source) => {
            sqlx::query!(
                "update repos set github_config = $2, github_config_error = null where id = $1",
                id.0,
                source
            )
        }
        ConfigChange::BrokenOnForge(error) => {
            sqlx::query!(
                "update repos set github_config_error = $2 where id = $1",
                id.0,
                error
            )
        }
    };
    query.execute(&mut *tx).await?;

    Ok(())
}
