//! `matrixlens status`.

use crate::connection::Client;
use crate::output;

use anyhow::Result;
use clap::Args;
use matrixlens_core::wire::{Diagnosis, FailedTask, Trouble};
use reqwest::Method;

#[derive(Args)]
pub struct Status {
    /// First try all failed tasks, and all that a forge refused, again
    #[arg(long)]
    retry: bool,
}

pub async fn status(command: Status, client: Client) -> Result<()> {
    if command.retry {
        client
            .call::<()>(Method::POST, "/tasks/retry", None)
            .await?;
    }
    let found: Diagnosis = client.call(Method::GET, "/status", None).await?;
    let troubles = found
        .troubles
        .iter()
        .map(|Trouble { repo, pr, reason }| match pr {
            Some(pr) => format!("{repo} #{pr}: {reason}"),
            None => format!("{repo}: {reason}"),
        });
    section(
        "Problems",
        found.setup.iter().cloned().chain(troubles).collect(),
    )?;

    let tasks = found.failed_tasks.iter().map(|failed| {
        let FailedTask {
            task, tries, error, ..
        } = failed;
        let repo = failed.repo.as_deref().unwrap_or_default();
        format!("{repo} {task} ({tries} tries, {}): {error}", failed.state())
    });
    section("Failed tasks", tasks.collect())?;

    let deliveries = found.deliveries.iter().take(20).map(|delivery| {
        let time = delivery.received_at.format("%F %T");
        format!("{time} {}: {}", delivery.label, delivery.outcome)
    });
    section("Recent deliveries", deliveries.collect())
}

fn section(title: &str, lines: Vec<String>) -> Result<()> {
    let body = if lines.is_empty() {
        "none".to_owned()
    } else {
        lines.join("\n  ")
    };
    output::print(&format!("{title}:\n  {body}"))
}
