//! The Postgres, or the Citus cluster, on which each test gets a database of its own.

use super::{cli, stdout};
use matrixlens_app::cluster::Cluster;
use sqlx::{AssertSqlSafe, ConnectOptions, postgres::PgConnectOptions};
use std::sync::Arc;
use tokio::sync::OnceCell;

const TEMPLATE: &str = "matrixlens_test_template";
/// Citus's own 32 would make every test's database slow to copy.
const SHARDS: usize = 4;

pub struct Postgres {
    /// On Citus, the coordinator.
    pub options: PgConnectOptions,
    /// Empty on plain Postgres.
    pub workers: Vec<PgConnectOptions>,
    /// Making a distributed database takes seconds, so the tests copy one.
    template: OnceCell<()>,
}

impl Postgres {
    /// The server at `DATABASE_URL`, else a private cluster that ends with the tests.
    pub async fn shared() -> Arc<Self> {
        static SHARED: OnceCell<(Arc<Postgres>, Option<Cluster>)> = OnceCell::const_new();
        let start = async || match std::env::var("DATABASE_URL") {
            Ok(url) if !url.is_empty() => (Self::at(&url).await, None),
            _ => {
                let cluster = private_cluster().await;
                (Self::at(&url_of(&cluster.options)).await, Some(cluster))
            }
        };
        SHARED.get_or_init(start).await.0.clone()
    }

    pub async fn at(url: &str) -> Arc<Self> {
        let options = matrixlens_app::options_for(url).await.unwrap();
        let mut db = options.connect().await.unwrap();
        let citus = sqlx::query("select from pg_extension where extname = 'citus'");
        let mut workers: Vec<(String, i64)> = Vec::new();
        if citus.fetch_optional(&mut db).await.unwrap().is_some() {
            let query =
                sqlx::query_as("select * from citus_get_active_worker_nodes() order by 1, 2");
            workers = query.fetch_all(&mut db).await.unwrap();
        }
        let worker = |(host, port): &(String, i64)| options.clone().host(host).port(*port as u16);
        Arc::new(Self {
            workers: workers.iter().map(worker).collect(),
            options,
            template: OnceCell::new(),
        })
    }

    pub fn is_citus(&self) -> bool {
        !self.workers.is_empty()
    }

    /// The workers come last.
    pub fn nodes(&self) -> impl Iterator<Item = &PgConnectOptions> {
        [&self.options].into_iter().chain(&self.workers)
    }

    /// Without our tables. On Citus it has the extension and the workers.
    pub async fn create_empty(&self, database: &str) {
        self.on_every_node(&format!("create database {database}"))
            .await;
        if !self.is_citus() {
            return;
        }
        for node in self.nodes() {
            execute(
                &node.clone().database(database),
                "create extension if not exists citus",
            )
            .await;
        }
        let coordinator = self.options.clone().database(database);
        let address =
            |node: &PgConnectOptions| format!("'{}', {}", node.get_host(), node.get_port());
        execute(
            &coordinator,
            &format!(
                "select citus_set_coordinator_host({})",
                address(&coordinator)
            ),
        )
        .await;
        for worker in &self.workers {
            execute(
                &coordinator,
                &format!("select citus_add_node({})", address(worker)),
            )
            .await;
        }
        // The benchmark measures Citus as it comes.
        if !is_benchmark() {
            execute(
                &self.options,
                &format!("alter database {database} set citus.shard_count = {SHARDS}"),
            )
            .await;
        }
    }

    /// For a server to start on. On Citus it is already distributed.
    pub async fn create(&self, database: &str) {
        if !self.is_citus() {
            return self.create_empty(database).await;
        }
        self.template.get_or_init(|| self.create_template()).await;
        self.on_every_node(&format!("create database {database} template {TEMPLATE}"))
            .await;
    }

    async fn create_template(&self) {
        self.drop_database(TEMPLATE).await;
        self.create_empty(TEMPLATE).await;
        distribute(&url_of(&self.options.clone().database(TEMPLATE)));
        // A database with sessions cannot be copied, and Citus keeps some of its own.
        self.on_every_node(&format!(
            "alter database {TEMPLATE} allow_connections false"
        ))
        .await;
        self.on_every_node(&format!(
            "select pg_terminate_backend(pid, 10000) from pg_stat_activity where datname = '{TEMPLATE}'"
        ))
        .await;
    }

    /// It may fail, since a test may have ended a node.
    pub async fn drop_database(&self, database: &str) {
        for node in self.nodes() {
            let sql = AssertSqlSafe(format!("drop database if exists {database} with (force)"));
            if let Ok(mut admin) = node.connect().await {
                let _ = sqlx::query(sql).execute(&mut admin).await;
            }
        }
    }

    async fn on_every_node(&self, sql: &str) {
        for node in self.nodes() {
            execute(node, sql).await;
        }
    }
}

/// Runs `matrixlens distribute`, and gives what it printed.
pub fn distribute(url: &str) -> String {
    stdout(cli(&["distribute"], &[("DATABASE_URL", url)], b""))
}

/// Without options, so that the server uses its defaults.
pub fn url_of(options: &PgConnectOptions) -> String {
    let mut url = options.to_url_lossy();
    url.set_query(None);
    url.into()
}

pub async fn execute(options: &PgConnectOptions, sql: &str) {
    let mut db = options.connect().await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql))
        .execute(&mut db)
        .await
        .unwrap();
}

async fn private_cluster() -> Cluster {
    let all = std::env::temp_dir().join(format!(
        "matrixlens-tests-{}",
        nix::unistd::Uid::effective()
    ));
    for old in std::fs::read_dir(&all).into_iter().flatten().flatten() {
        if std::fs::File::open(old.path().join("lock")).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = std::fs::remove_dir_all(old.path());
        }
    }
    let cluster = Cluster::start(&all.join(std::process::id().to_string()))
        .await
        .unwrap();
    // No test cuts the power, but the benchmark measures a durable database.
    if !is_benchmark() {
        execute(&cluster.options, "alter system set fsync = off").await;
        execute(&cluster.options, "alter system set full_page_writes = off").await;
        execute(&cluster.options, "select pg_reload_conf()").await;
    }
    cluster
}

fn is_benchmark() -> bool {
    env!("CARGO_CRATE_NAME") == "scale"
}
