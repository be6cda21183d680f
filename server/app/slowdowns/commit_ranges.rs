//! The suspects of regressions, as the forge has listed them.

use crate::database::Result;
use matrixlens_core::model::RepoId;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::report::incidents::Suspect;
use matrixlens_core::report::regressions::Regression;
use sqlx::PgExecutor;
use sqlx::types::Json;

/// A hash of everything that the suspects and their order depend on.
fn id_of(regression: &Regression) -> i64 {
    let commits = [&regression.last_good, &regression.first_bad];
    let commits = commits.map(|sha| sha.as_deref().unwrap_or_default());
    fingerprint(
        commits
            .into_iter()
            .chain(regression.projects.iter().map(String::as_str)),
    )
}

/// The suspects of each regression, or `None` where the forge has not been asked.
pub async fn read(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    regressions: &[Regression],
) -> Result<Vec<Option<Vec<Suspect>>>> {
    let query = sqlx::query_scalar!(
        r#"select suspects as "suspects?: Json<Vec<Suspect>>"
           from unnest($2::bigint[]) with ordinality wanted (id, position)
           left join commit_ranges on (repo_id, commit_ranges.id) = ($1, wanted.id) order by position"#,
        repo.0,
        &regressions.iter().map(id_of).collect::<Vec<_>>(),
    );
    let rows = query.fetch_all(db).await?;
    Ok(rows.into_iter().map(|row| row.map(|json| json.0)).collect())
}

pub async fn save(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    regression: &Regression,
    suspects: &[Suspect],
) -> Result<()> {
    sqlx::query!(
        "insert into commit_ranges values ($1, $2, $3) on conflict do nothing",
        repo.0,
        id_of(regression),
        Json(suspects) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
