//! `matrixlens upload` and `matrixlens finish`.

use crate::ci::CiEnvironment;
use crate::connection::{Client, Connection};
use crate::io;
use crate::job_flags::ReportedStatus;
use crate::output;
use crate::run_flags::RunFlags;
use anyhow::{Context, Result};
use matrixlens_core::model::{Document, Run, limits};
use matrixlens_core::wire::encoded;
use reqwest::Method;
use std::path::PathBuf;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(120);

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
    let client = Client::connect(args.connection, TIMEOUT).await?;
    let mut failed = 0;
    for file in &args.files {
        let send = async {
            client
                .upload(io::read(file, limits::DOCUMENT_BYTES)?)
                .await
                .with_context(|| file.display().to_string())
        };
        match send.await {
            Ok(url) => output::print(&url)?,
            Err(error) if args.files.len() == 1 || error.is::<reqwest::Error>() => {
                return Err(error);
            }
            Err(error) => {
                output::tell(format!("error: {error:#}"));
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
    /// How the CI system says the run ended, which counts where no job shows it
    #[arg(long, allow_negative_numbers = true)]
    status: Option<ReportedStatus>,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    run: RunFlags,
}

pub async fn finish(args: FinishArgs) -> Result<()> {
    let conclusion = args
        .status
        .filter(|reported| reported.status.is_finished() && !reported.is_tolerated);
    let mut run = Run {
        finished: true,
        conclusion: conclusion.map(|reported| reported.status),
        ..args.run.resolve(&CiEnvironment::read())?
    };
    let client = Client::connect(args.connection, TIMEOUT).await?;
    // Where single jobs are retried, this one's own attempt is not the run's.
    if run.attempt.is_none() || run.retries_single_jobs {
        // End the current attempt. A run that the server does not know yet is in its first.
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
    output::print(
        &client
            .upload(serde_json::to_vec(&Document {
                run,
                jobs: Vec::new(),
            })?)
            .await?,
    )
}
