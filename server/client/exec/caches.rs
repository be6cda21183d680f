//! How often sccache and ccache hit and missed during a build.

use matrixlens_core::formats::cache;
use matrixlens_core::model::{Cache, text};
use std::process::Stdio;
use std::time::Duration;
use tokio::process::Command;

const TIMEOUT: Duration = Duration::from_secs(2);

/// The counts of each tool that is installed and answers.
pub struct Counts([Option<Cache>; 2]);

impl Counts {
    pub async fn now() -> Self {
        Self(
            tokio::join!(
                ask("sccache", "--show-stats"),
                ask("ccache", "--print-stats")
            )
            .into(),
        )
    }

    /// The hits and misses since these counts were taken. `None` if neither tool was used.
    pub async fn growth(self) -> Option<Cache> {
        let mut sum = Cache::default();
        for (before, after) in self.0.into_iter().zip(Self::now().await.0) {
            let Some((before, after)) = before.zip(after) else {
                continue;
            };
            let was_zeroed = after.hits < before.hits || after.misses < before.misses;
            let start = if was_zeroed { Cache::default() } else { before };
            sum.hits += after.hits - start.hits;
            sum.misses += after.misses - start.misses;
        }
        (sum != Cache::default()).then_some(sum)
    }
}

async fn ask(tool: &str, flag: &str) -> Option<Cache> {
    let mut command = Command::new(tool);
    command.arg(flag).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(TIMEOUT, command.output())
        .await
        .ok()?
        .ok()?;
    cache::read(&text::decode(&output.stdout)).ok()
}
