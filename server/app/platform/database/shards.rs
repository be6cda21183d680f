//! The tables that Citus spreads over its workers, and which repositories can be reached there.
//!
//! On Citus a statement must either name only these tables, each with its `repo_id`, or none of them.

use super::Result;
use matrixlens_core::model::RepoId;
use sqlx::{PgConnection, PgPool};

/// The tables that are distributed by `repo_id`. Each comes after the tables that it refers to.
pub const TABLES: &[&str] = &[
    "repo_states",
    "runs",
    "jobs",
    "tag_sets",
    "configurations",
    "digests",
    "remains",
    "flakes",
    "failures",
    "examinations",
    "rollups",
    "stale_days",
    "findings",
    "pulls",
    "check_runs",
    "deleted_runs",
    "reruns",
    "workflows",
    "incidents",
    "incident_marks",
    "notices",
    "probes",
    "commit_ranges",
    "fleet_alerts",
    "known_issues",
    "plans",
    "code_owners",
    "tests",
    "test_lists",
    "test_timings",
    "test_durations",
];

/// The tables that Citus has distributed. Empty on plain Postgres.
pub(super) async fn distributed_tables(db: &mut PgConnection) -> Result<Vec<String>> {
    if !has_citus(db).await? {
        return Ok(Vec::new());
    }
    let query = sqlx::query_scalar(
        "select name from unnest($1::text[]) name
         join pg_dist_partition on logicalrelid = to_regclass(name) where partmethod = 'h'",
    );
    Ok(query.bind(TABLES).fetch_all(db).await?)
}

pub(super) async fn has_citus(db: &mut PgConnection) -> Result<bool> {
    let query = "select exists (select from pg_extension where extname = 'citus')";
    Ok(sqlx::query_scalar(query).fetch_one(db).await?)
}

/// A repository whose results are on a worker that does not answer.
#[derive(sqlx::FromRow)]
pub struct Unreachable {
    pub repo: RepoId,
    pub name: String,
    /// Its host and port.
    pub worker: String,
}

/// Ordered by worker, and then by name.
pub async fn unreachable_repos(pool: &PgPool) -> Result<Vec<Unreachable>> {
    let mut db = pool.acquire().await?;
    if distributed_tables(&mut db).await?.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as(
        "with silent as materialized (
             select groupid, nodename || ':' || nodeport as worker from pg_dist_node
             where noderole = 'primary' and groupid <> 0
                 and not citus_check_connection_to_node(nodename, nodeport))
         select id as repo, name, worker from silent join pg_dist_placement using (groupid)
         join repos on shardid = get_shard_id_for_distribution_column('repo_states', id)
         order by worker, name",
    );
    Ok(query.fetch_all(&mut *db).await?)
}

/// A query over several repositories names these in each of its subqueries, so that a worker which
/// is down does not fail it. Given an empty list, Citus would ask every worker.
pub async fn reachable_repos(pool: &PgPool) -> Result<Vec<RepoId>> {
    let unreachable = unreachable_repos(pool).await?;
    let left_out: Vec<RepoId> = unreachable.iter().map(|one| one.repo).collect();
    let query = sqlx::query_scalar!(
        r#"select id as "id: RepoId" from repos where id <> all($1)"#,
        &left_out as _
    );
    Ok(query.fetch_all(pool).await?)
}
