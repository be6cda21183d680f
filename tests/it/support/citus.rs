//! A Citus coordinator and two workers on loopback, for the tests that end or change a node.

use super::postgres::{Postgres, execute};
use super::{command, free_address, open_dir, signal, stdout, until};
use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};
use sqlx::ConnectOptions;
use std::os::unix::{fs::chown, process::CommandExt};
use std::process::{Child, Command};
use std::sync::Arc;
use tempfile::TempDir;

pub struct Citus {
    pub postgres: Arc<Postgres>,
    pub coordinator: Node,
    pub workers: [Node; 2],
}

impl Citus {
    pub async fn start() -> Self {
        let (coordinator, workers) = (Node::new().await, [Node::new().await, Node::new().await]);
        let options = matrixlens_app::options_for(&coordinator.url())
            .await
            .unwrap();
        execute(
            &options,
            &format!(
                "select citus_set_coordinator_host('127.0.0.1', {})",
                coordinator.port
            ),
        )
        .await;
        for worker in &workers {
            execute(
                &options,
                &format!("select citus_add_node('127.0.0.1', {})", worker.port),
            )
            .await;
        }
        Self {
            postgres: Postgres::at(&coordinator.url()).await,
            coordinator,
            workers,
        }
    }
}

pub struct Node {
    pub port: u16,
    pub data: TempDir,
    process: Option<Child>,
}

impl Node {
    /// Creating the extension also makes Citus turn TLS on, with a certificate of its own.
    pub async fn new() -> Self {
        let mut node = Self {
            port: free_address().port(),
            data: open_dir(),
            process: None,
        };
        if let Some(user) = postgres_user() {
            chown(node.data.path(), Some(user.uid.as_raw()), None).unwrap();
        }
        let mut initdb = node.program("initdb");
        initdb.args([
            "-U",
            "postgres",
            "-E",
            "UTF8",
            "--locale=C",
            "--auth=trust",
            "--no-sync",
        ]);
        stdout(initdb.output().unwrap());
        node.start().await;
        execute(&node.url().parse().unwrap(), "create extension citus").await;
        let with_tls = format!("{}?sslmode=require", node.url());
        until("Citus's certificate", async || {
            let refusal = matrixlens_app::options_for(&with_tls).await.err();
            refusal.is_some_and(|error| error.to_string().contains("X.509"))
        })
        .await;
        node
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    pub async fn start(&mut self) {
        let settings = [
            &format!("port={}", self.port),
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            "shared_preload_libraries=citus",
            "citus.enable_statistics_collection=off",
            "fsync=off",
            "log_min_messages=panic",
        ];
        let mut postgres = self.program("postgres");
        postgres.args(settings.iter().flat_map(|setting| ["-c", setting]));
        self.process = Some(postgres.spawn().unwrap());
        let options: sqlx::postgres::PgConnectOptions =
            format!("{}?sslmode=disable", self.url()).parse().unwrap();
        until("a node", async || options.connect().await.is_ok()).await;
    }

    /// Ends all its processes at once, with no commit and no checkpoint, as a crash would.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            signal(process.id(), Signal::SIGQUIT);
            process.wait().unwrap();
        }
    }

    pub fn program(&self, name: &str) -> Command {
        let program = matrixlens_app::cluster::programs(None).unwrap().join(name);
        let mut command = command(program.to_str().unwrap());
        command.env("PGDATA", self.data.path());
        if let Some(user) = postgres_user() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Postgres refuses to run as root.
fn postgres_user() -> Option<User> {
    User::from_name("postgres")
        .unwrap()
        .filter(|_| Uid::effective().is_root())
}
