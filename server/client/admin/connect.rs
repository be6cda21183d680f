//! How an administrator's command reaches a server.

use crate::connection::{Client, Connection};
use crate::io::given;
use anyhow::{Context, Result};
use clap::Args;
use std::time::Duration;

/// GitHub's rate limit starts again within the hour.
const TIMEOUT: Duration = Duration::from_secs(3700);

/// Lets an administrator's command work straight on the database, in a binary that has the service.
pub trait DirectAccess: Args {
    /// Starts a server of the command's own. `None` if the command should call the usual address.
    fn serve(self, has_admin_token: bool) -> impl Future<Output = Result<Option<LocalServer>>>;
}

/// A server on loopback that lives as long as one command.
pub struct LocalServer {
    pub connection: Connection,
    /// Keeps a private cluster running until it is dropped.
    pub cluster: Box<dyn std::any::Any>,
}

#[derive(Args)]
pub struct NoDirectAccess {}

impl DirectAccess for NoDirectAccess {
    async fn serve(self, _has_admin_token: bool) -> Result<Option<LocalServer>> {
        Ok(None)
    }
}

#[derive(Args)]
pub struct Admin<T: Args, D: DirectAccess> {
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
    #[command(
        flatten,
        next_help_heading = "With neither a server's address nor a token, straight on the database"
    )]
    direct: D,
}

impl<T: Args, D: DirectAccess> Admin<T, D> {
    pub async fn run(self, command: impl AsyncFnOnce(T, Client) -> Result<()>) -> Result<()> {
        let server = given(self.connection.server);
        let token = given(self.connection.token);
        let admin_token = given(self.admin_token);

        // `DATABASE_URL` is a common name, and may be another program's. So if a server is named,
        // we never open the database.
        if server.is_none()
            && token.is_none()
            && let Some(local) = self.direct.serve(admin_token.is_some()).await?
        {
            let client = Client::connect(local.connection.clone(), TIMEOUT).await?;
            return command(self.command, client).await;
        }
        let token = admin_token
            .or(token)
            .context("set MATRIXLENS_TOKEN to the administrator's token")?;
        let connection = Connection {
            server,
            token: Some(token),
        };
        command(self.command, Client::connect(connection, TIMEOUT).await?).await
    }
}
