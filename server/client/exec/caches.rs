//! How often sccache and ccache hit and missed during a build.

use matrixlens_core::{
    formats::cache,
    model::{Cache, text},
};
use std::{process::Stdio, time::Duration};
use tokio::process::Command;

const PATIENCE: Duration = Duration::from_secs(2);

/// For each tool, if it is there and answers.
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

    /// `None` if neither was used since.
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
    let output = tokio::time::timeout(PATIENCE, command.output())
        .await
        .ok()?
        .ok()?;
    cache::read(&text::decode(&output.stdout)).ok()
}
