//! `matrixlens distribute`: spreads a database over the workers of a Citus cluster.

use crate::database::{self, Database, Layout, distribution};
use anyhow::{Context, Result};
use matrixlens_client::{given, print};
use matrixlens_core::render::words;

#[derive(clap::Args)]
pub struct Args {
    /// The database on the Citus coordinator
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
}

pub async fn run(args: Args) -> Result<()> {
    let url = given(args.database_url)
        .context("set DATABASE_URL to a database on the coordinator of a Citus cluster")?;
    let options = database::options_for(&url).await?;
    let pool = Database::watch(options.clone()).pool(2);
    distribution::require_coordinator(&mut *pool.acquire().await?).await?;
    let mut lines = vec![
        match database::migrate(&options, &pool, Layout::Distributed).await? {
            0 => "The database is already distributed.".to_owned(),
            tables => format!(
                "Distributed {} by repository.",
                words::count(tables, "table")
            ),
        },
    ];
    for (worker, repos) in distribution::repos_by_worker(&mut *pool.acquire().await?).await? {
        let noun = if repos == 1 {
            "repository"
        } else {
            "repositories"
        };
        lines.push(format!("{worker} holds the results of {repos} {noun}."));
    }
    print(&lines.join("\n"))
}
