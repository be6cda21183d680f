//! How an administrator's command reaches a server.

use crate::cli::{
    client::{Client, Connection},
    io::given,
};
use anyhow::{Context, Result};
use clap::Args;
use std::time::Duration;

/// GitHub's rate limit starts again within the hour.
const PATIENCE: Duration = Duration::from_secs(3700);

#[derive(Args)]
pub struct Admin<T: Args> {
    #[command(flatten)]
    command: T,
    #[command(flatten)]
    connection: Connection,
    /// Stands in for MATRIXLENS_TOKEN
    #[arg(
        long,
        env = "MATRIXLENS_ADMIN_TOKEN",
        hide_env_values = true,
        global = true
    )]
    admin_token: Option<String>,
    #[cfg(feature = "server")]
    #[command(
        flatten,
        next_help_heading = "With neither a server's address nor a token, straight on the database"
    )]
    backend: crate::cli::backend::Backend,
}

impl<T: Args> Admin<T> {
    pub async fn run(self, command: impl AsyncFnOnce(T, Client) -> Result<()>) -> Result<()> {
        let server = given(self.connection.server);
        let token = given(self.connection.token);
        let admin_token = given(self.admin_token);

        // `DATABASE_URL` is a common name, and may be another program's. So a server that is named
        // is the only place that we go to.
        #[cfg(feature = "server")]
        if server.is_none() && token.is_none() {
            let wants_database = admin_token.is_none() || self.backend.has_database();
            if wants_database {
                let own_server = self.backend.serve_on_loopback().await?;
                let client = Client::connect(own_server.connection.clone(), PATIENCE).await?;
                return command(self.command, client).await;
            }
        }
        let token = admin_token
            .or(token)
            .context("set MATRIXLENS_TOKEN to the administrator's token")?;
        let connection = Connection {
            server,
            token: Some(token),
        };
        command(self.command, Client::connect(connection, PATIENCE).await?).await
    }
}
