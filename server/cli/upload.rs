use super::{
    client::{Client, Connection},
    identity::RunFlags,
    io,
};
use crate::{
    model::{Document, Run, limits},
    wire::encoded,
};
use anyhow::{Context, Result};
use reqwest::Method;
use std::{path::PathBuf, time::Duration};

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Args {
    /// `-` reads standard input
    #[arg(value_name = "RUN.json", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

/// A bad file does not keep the others from being sent.
pub async fn run(args: Args) -> Result<()> {
    let client = Client::connect(args.connection, PATIENCE).await?;
    let mut failed = 0;
    for file in &args.files {
        let send = async {
            client
                .upload(io::read(file, limits::DOCUMENT_BYTES)?)
                .await
                .with_context(|| file.display().to_string())
        };
        match send.await {
            Ok(url) => io::print(&url)?,
            Err(error) if args.files.len() == 1 || error.is::<reqwest::Error>() => {
                return Err(error);
            }
            Err(error) => {
                eprintln!("error: {error:#}");
                failed += 1;
            }
        }
    }
    anyhow::ensure!(
        failed == 0,
        "{failed} of {} files were not stored",
        args.files.len()
    );
    Ok(())
}

#[derive(clap::Args)]
pub struct FinishArgs {
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    connection: Connection,
}

pub async fn finish(args: FinishArgs) -> Result<()> {
    let mut run = Run {
        finished: true,
        ..args.run.resolve()?
    };
    let client = Client::connect(args.connection, PATIENCE).await?;
    if run.attempt.is_none() {
        // It is the current attempt that ends. A run that the server does not know yet is in its
        // first.
        let stored = client
            .call::<serde_json::Value>(
                Method::GET,
                &format!("/repos/{}/runs/{}", run.repo, encoded(&run.id)),
                None,
            )
            .await;
        run.attempt = stored
            .ok()
            .and_then(|stored| stored["attempt"].as_i64()?.try_into().ok());
    }
    io::print(
        &client
            .upload(serde_json::to_vec(&Document {
                run,
                jobs: Vec::new(),
            })?)
            .await?,
    )
}
