//! `--quarantine`: asks the server whether a command failed only through quarantined tests.

use crate::connection::{Client, Connection};
use crate::output;
use anyhow::{Context, Result, anyhow, bail, ensure};
use matrixlens_core::model::text::without_controls;
use matrixlens_core::model::{Job, RepoName, Status};
use matrixlens_core::render::words::count;
use matrixlens_core::wire::QuarantineAnswer;
use reqwest::Method;
use std::ops::RangeInclusive;
use std::time::Duration;

/// Only a build that has failed waits for this.
const TIMEOUT: Duration = Duration::from_secs(15);
/// With these, a shell or `timeout` says that a command hung, could not start or was killed.
const CODES_OF_AN_ABNORMAL_END: RangeInclusive<i64> = 124..=192;

/// What the command's own machine knows about whether the job's failures are whole.
#[derive(Default)]
pub struct Reports {
    /// A report that is missing, cannot be read, or is left over from an earlier command.
    pub doubtful: Option<String>,
}

pub struct Question<'a> {
    pub connection: &'a Connection,
    pub repo: &'a RepoName,
    /// The run document with the failed job.
    pub document: String,
    pub reports: &'a Reports,
    pub exit_code: Option<i64>,
}

impl Question<'_> {
    /// Prints the answer. If the job may pass, it becomes a job that did.
    pub async fn settle(self, job: &mut Job) {
        match self.ask(job).await {
            Ok(tests) => {
                output::tell(format!(
                    "matrixlens: quarantine lets {} pass:",
                    count(tests.len(), "failed test")
                ));
                for test in tests {
                    output::tell(format!("  - {}", without_controls(&test)));
                }
                job.status = Some(Status::Passed);
                job.quarantined = true;
            }
            Err(why) => output::tell(format!(
                "matrixlens: quarantine does not let this pass: {}",
                without_controls(&format!("{why:#}"))
            )),
        }
    }

    async fn ask(self, job: &Job) -> Result<Vec<String>> {
        if let Some(code) = self.exit_code {
            let is_ordinary =
                (0..=255).contains(&code) && !CODES_OF_AN_ABNORMAL_END.contains(&code);
            ensure!(
                is_ordinary,
                "exit code {code} stands for a crash or a time-out"
            );
        }
        if let Some(report) = &self.reports.doubtful {
            bail!("{report}");
        }
        ensure!(
            job.tests.is_some(),
            "it takes the test reports, which --tests names"
        );
        let asking = async {
            let client = Client::connect_if_able(self.connection.clone(), TIMEOUT).await?;
            let path = format!("/repos/{}/quarantine", self.repo);
            client
                .call(Method::POST, &path, Some(self.document.into_bytes()))
                .await
        };
        let answer = tokio::time::timeout(TIMEOUT, asking).await;
        let answer: QuarantineAnswer = answer.context("the server did not answer in time")??;
        match answer.passes {
            true => Ok(answer.tests),
            false => Err(anyhow!(answer.reason.unwrap_or_default())),
        }
    }
}
