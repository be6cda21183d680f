//! `matrixlens backfill`.

use crate::connection::Client;
use crate::output;

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use matrixlens_core::model::RepoName;
use matrixlens_core::render::words;
use matrixlens_core::wire::{Missing, RepoSettings};
use reqwest::Method;

#[derive(Args)]
pub struct Backfill {
    #[arg(value_name = "OWNER/REPO", value_parser = RepoName::from_path)]
    repo: RepoName,
    /// How far back to go. Runs that are already here are passed over, so a second call resumes
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=3650))]
    days: u16,
}

pub async fn backfill(Backfill { repo, days }: Backfill, client: Client) -> Result<()> {
    super::repos::set(&client, &repo, &RepoSettings::default()).await?;
    let missing: Missing = client
        .call(
            Method::GET,
            &format!("/repos/{repo}/backfill?days={days}"),
            None,
        )
        .await?;
    let bar = ProgressBar::new(missing.runs.len() as u64).with_style(ProgressStyle::with_template(
        "{wide_bar} {pos}/{len} runs, {eta} left",
    )?);
    let mut failed = 0;
    let mut in_a_row = 0;
    for run in bar.wrap_iter(missing.runs.iter()) {
        match client
            .call(Method::PUT, &format!("/repos/{repo}/backfill/{run}"), None)
            .await
        {
            Ok(()) => in_a_row = 0,
            Err(error) if in_a_row == 2 => {
                return Err(error.context("stopped; the same command resumes"));
            }
            Err(error) => {
                bar.suspend(|| output::tell(format!("run {run}: {error:#}")));
                failed += 1;
                in_a_row += 1;
            }
        }
    }
    bar.finish_and_clear();
    output::print(&format!(
        "Imported {} of {repo}.",
        words::count(missing.runs.len() - failed, "run")
    ))?;
    anyhow::ensure!(
        failed == 0,
        "{failed} could not be imported; the same command tries them again"
    );
    Ok(())
}
