//! From the rows of digested runs to `PastRun`s.

use super::packed;
use super::unpacked::{self, Checksum};
use crate::database::Result;
use futures_util::TryStreamExt;
use matrixlens_core::model::{
    CommitSha, Digest, PastRun, PullNumber, RepoId, RunId, RunNumber, Time,
};
use sqlx::{PgConnection, Postgres, QueryBuilder};
use std::sync::Arc;

/// A report reads up to about this many jobs at once. The rest of a longer history is not
/// remembered, since it would push out what the next report needs.
const REMEMBERED_OUTCOMES: usize = 60_000;
/// Postgres sends all that was asked for, even if reading stops sooner.
const FETCHED_AT_ONCE: usize = 200;

/// The repository must be the first parameter.
macro_rules! select {
    ($of_digest:literal, $condition:literal) => {
        concat!(
            "select id, external_id, workflow, sha, created_at, is_baseline, finished, wall_s, branch, pr,
                info->>'base_branch' as base_branch, event, info->>'author' as author, info ? 'child' as child,
                (select ", $of_digest, " from digests where repo_id = $1 and run_id = id)
            from runs where digested_version > 0 and ",
            $condition
        )
    };
}
/// Begins a query for `read`.
pub const SELECT: &str = select!("checksum", "not ignored");
/// A probe's run is ignored like that of an ignored workflow, but for its cost and its own result.
pub const SELECT_WITH_PROBES: &str = select!("checksum", "(not ignored or event = 'probe')");
/// Begins a query for `WholeRow`s, which include those of probes.
pub const SELECT_WHOLE: &str = select!("body", "(not ignored or event = 'probe')");

#[derive(sqlx::FromRow)]
struct Row {
    id: RunNumber,
    external_id: RunId,
    workflow: String,
    sha: Option<CommitSha>,
    created_at: Time,
    is_baseline: bool,
    finished: bool,
    wall_s: Option<f64>,
    branch: Option<String>,
    pr: Option<PullNumber>,
    base_branch: Option<String>,
    event: Option<String>,
    author: Option<String>,
    child: bool,
}

impl Row {
    fn into_run(self, digest: Arc<Digest>) -> PastRun {
        PastRun {
            id: self.external_id,
            workflow: Some(self.workflow).filter(|workflow| !workflow.is_empty()),
            sha: self.sha,
            created_at: self.created_at,
            arrival: self.id.0,
            is_baseline: self.is_baseline,
            branch: self.branch,
            pr: self.pr,
            base_branch: self.base_branch,
            event: self.event,
            author: self.author,
            child: self.child,
            finished: self.finished,
            wall_s: if self.finished { self.wall_s } else { None },
            digest,
        }
    }
}

/// For reading many runs once, one at a time.
#[derive(sqlx::FromRow)]
pub struct WholeRow {
    #[sqlx(flatten)]
    row: Row,
    body: Vec<u8>,
}

impl WholeRow {
    pub fn into_run(self) -> Result<PastRun> {
        Ok(self.row.into_run(packed::digest(&self.body)?.into()))
    }
}

#[derive(sqlx::FromRow)]
struct ListedRow {
    #[sqlx(flatten)]
    row: Row,
    checksum: Checksum,
}

/// Reads the query's runs until they have `max_outcomes` jobs. It fetches only the digests that are
/// not in memory.
pub async fn read(
    db: &mut PgConnection,
    repo: RepoId,
    mut query: QueryBuilder<Postgres>,
    max_outcomes: usize,
) -> Result<Vec<PastRun>> {
    let listed: Vec<ListedRow> = query.build_query_as().fetch_all(&mut *db).await?;
    let mut listed = listed.into_iter().peekable();
    let (mut runs, mut outcomes) = (Vec::new(), 0);
    while listed.peek().is_some() {
        let part = listed.by_ref().take(FETCHED_AT_ONCE);
        let part: Vec<_> = part
            .map(|listed| (listed.row, unpacked::get(&listed.checksum)))
            .collect();
        let missing = part.iter().filter(|(_, known)| known.is_none());
        let missing: Vec<i64> = missing.map(|(row, _)| row.id.0).collect();
        // The stream has a row for each of `missing`, and runs its query only when one is wanted.
        let mut fetched = sqlx::query!(
            r#"select checksum as "checksum?: Checksum", body as "body?"
               from unnest($2::bigint[]) with ordinality wanted (id, place) left join lateral
                   (select * from digests where repo_id = $1 and run_id = id offset 0) found on true
               order by place"#,
            repo.0,
            &missing,
        )
        .fetch(&mut *db);
        for (row, known) in part {
            let digest = if let Some(digest) = known {
                digest
            } else if let Some(found) = fetched.try_next().await?
                && let Some((checksum, body)) = found.checksum.zip(found.body)
            {
                let digest = Arc::new(packed::digest(&body)?);
                if outcomes < REMEMBERED_OUTCOMES {
                    unpacked::remember(checksum, digest.clone(), body.len());
                }
                digest
            } else {
                // The run has been deleted meanwhile.
                continue;
            };
            outcomes += digest.outcomes.len();
            runs.push(row.into_run(digest));
            if outcomes >= max_outcomes {
                return Ok(runs);
            }
        }
    }
    Ok(runs)
}
