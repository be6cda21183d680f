//! Turns the tables of results into Citus's distributed tables.

use super::shards::{self, TABLES};
use anyhow::{Result, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

/// Fails, with the next step, unless this database is a coordinator's and all its workers answer.
pub async fn require_coordinator(db: &mut PgConnection) -> Result<()> {
    let is_loaded = "select current_setting('citus.version', true) is not null";
    ensure!(
        sqlx::query_scalar::<_, bool>(is_loaded)
            .fetch_one(&mut *db)
            .await?,
        "this Postgres does not run Citus. Install Citus, add it to shared_preload_libraries on the \
         coordinator and on every worker, and restart them"
    );
    ensure!(
        shards::has_citus(db).await?,
        "this database does not have the extension citus. Run `create extension citus` in it, on \
         the coordinator and on every worker"
    );
    let is_coordinator = "select groupid = 0 from pg_dist_local_group";
    ensure!(
        sqlx::query_scalar::<_, bool>(is_coordinator)
            .fetch_one(&mut *db)
            .await?,
        "DATABASE_URL names a Citus worker. It must name the coordinator"
    );
    let workers: Vec<(String, bool)> = sqlx::query_as(
        "select node_name || ':' || node_port, citus_check_connection_to_node(node_name, node_port::int)
         from citus_get_active_worker_nodes()",
    )
    .fetch_all(db)
    .await?;
    ensure!(
        !workers.is_empty(),
        "this Citus cluster has no workers. Add each with `select citus_add_node('HOST', PORT)`"
    );
    for (worker, answers) in workers {
        ensure!(answers, "the Citus worker {worker} does not answer");
    }
    Ok(())
}

/// Distributes the tables that are not distributed yet, all of them or none. Returns their number.
pub(super) async fn distribute_the_rest(db: &mut PgConnection) -> Result<usize> {
    let done = shards::distributed_tables(db).await?;
    let mut rest = TABLES.to_vec();
    rest.retain(|table| !done.iter().any(|name| name == table));
    if rest.is_empty() {
        return Ok(0);
    }
    let mut tx = db.begin().await?;
    let lock = format!("lock table {}", rest.join(", "));
    sqlx::raw_sql(AssertSqlSafe(lock)).execute(&mut *tx).await?;
    for table in &rest {
        distribute(&mut tx, table).await?;
    }
    // Citus leaves a copy of the rows on the coordinator, which nothing would ever update or delete.
    for table in rest.iter().rev() {
        sqlx::query("select truncate_local_data_after_distributing_table($1::regclass)")
            .bind(table)
            .execute(&mut *tx)
            .await?;
    }
    tx.commit().await?;
    Ok(rest.len())
}

async fn distribute(tx: &mut PgConnection, table: &str) -> Result<()> {
    let before = count_rows(tx, table).await?;
    let beside = if table == TABLES[0] {
        "none"
    } else {
        TABLES[0]
    };
    sqlx::query("select create_distributed_table($1::regclass, 'repo_id', colocate_with => $2)")
        .bind(table)
        .bind(beside)
        .execute(&mut *tx)
        .await?;
    let after = count_rows(tx, table).await?;
    ensure!(
        after == before,
        "the workers got {after} of the {before} rows of {table}, so nothing is distributed"
    );
    Ok(())
}

async fn count_rows(db: &mut PgConnection, table: &str) -> Result<i64> {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("select count(*) from {table}")));
    Ok(query.persistent(false).fetch_one(db).await?)
}

/// Each worker's host and port, with the number of repositories whose results it holds.
pub async fn repos_by_worker(db: &mut PgConnection) -> Result<Vec<(String, i64)>> {
    let query = sqlx::query_as(
        "select nodename || ':' || nodeport, count(id)
         from pg_dist_node left join pg_dist_placement using (groupid)
         left join repos on shardid = get_shard_id_for_distribution_column('repo_states', id)
         where noderole = 'primary' and shouldhaveshards group by 1 order by 1",
    );
    Ok(query.fetch_all(db).await?)
}
