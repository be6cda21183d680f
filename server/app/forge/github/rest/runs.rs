//! The calls about runs and jobs.

use super::api::GitHubApi;
use super::response::read_up_to;
use crate::forge::github::payloads::*;
use crate::forge::{Error, ForgeRun, JobList, JobNotes, LatestRuns, Result, RunsApi};
use async_trait::async_trait;
use chrono::{SecondsFormat, SubsecRound, TimeDelta};
use matrixlens_core::forge::github::jobs::WorkflowJob;
use matrixlens_core::model::{ArtifactId, ForgeJobId, ForgeRunId, Time, TimeSpan};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashSet;

/// GitHub lists at most this many runs for one filter.
const MAX_RUNS_LISTED: usize = 1000;

#[derive(Deserialize)]
struct RunsPage {
    total_count: usize,
    workflow_runs: Vec<WorkflowRun>,
}

#[async_trait]
impl RunsApi for GitHubApi<'_> {
    async fn run(&self, id: ForgeRunId) -> Result<ForgeRun> {
        let run: WorkflowRun = self.get(&format!("/actions/runs/{id}")).await?;
        Ok(run.into())
    }

    /// The address is constant, so this costs no quota while the runs are unchanged.
    async fn look_at_latest_runs(&self, known_etag: Option<&str>) -> Result<LatestRuns> {
        let path = format!("{}/actions/runs?per_page=100", self.prefix);
        self.github.look(&self.bearer, &path, known_etag).await
    }

    async fn latest_runs(
        &self,
        branch: Option<&str>,
        period: TimeSpan,
        most: usize,
    ) -> Result<Vec<ForgeRun>> {
        let [first, last] =
            [period.start, period.end].map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
        let of_branch =
            branch.map(|branch| format!("&branch={}", matrixlens_core::wire::encoded(branch)));
        let filter = format!("created={first}..{last}{}", of_branch.unwrap_or_default());
        let mut runs = Vec::new();
        for number in 1..=most.div_ceil(100) {
            let page: RunsPage = self
                .get(&format!(
                    "/actions/runs?per_page=100&page={number}&{filter}"
                ))
                .await?;
            runs.extend(page.workflow_runs.into_iter().map(ForgeRun::from));
            if runs.len() >= page.total_count {
                break;
            }
        }
        // A fork's branch may have the same name.
        runs.retain(|ForgeRun { run, .. }| {
            branch.is_none() || (run.branch.as_deref() == branch && !run.is_pull_request())
        });
        Ok(runs)
    }

    /// Halves the period until each part is short enough for GitHub to list in full.
    async fn runs_created(&self, from: Time, to: Time) -> Result<Vec<ForgeRun>> {
        let mut periods = vec![TimeSpan {
            start: from.trunc_subsecs(0),
            end: to.trunc_subsecs(0),
        }];
        let mut runs = Vec::new();
        while let Some(TimeSpan {
            start: from,
            end: to,
        }) = periods.pop()
        {
            let [first, last] =
                [from, to].map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
            let mut too_many = false;
            let items = |page: RunsPage| {
                too_many = page.total_count > MAX_RUNS_LISTED && to - from > TimeDelta::minutes(1);
                (!too_many).then_some(page.workflow_runs)
            };
            runs.extend(
                self.pages(
                    &format!("/actions/runs?per_page=100&created={first}..{last}"),
                    items,
                )
                .await?,
            );
            if too_many {
                let middle = (from + (to - from) / 2).trunc_subsecs(0);
                periods.push(TimeSpan {
                    start: from,
                    end: middle,
                });
                periods.push(TimeSpan {
                    start: middle + TimeDelta::seconds(1),
                    end: to,
                });
            }
        }
        runs.sort_by_key(|run| std::cmp::Reverse(run.id));
        runs.dedup_by_key(|run| run.id);
        Ok(runs.into_iter().map(Into::into).collect())
    }

    /// Large pages of a large run make GitHub answer 502, so a failed listing starts again with
    /// smaller ones.
    async fn jobs(&self, run: ForgeRunId, attempt: i32) -> Result<JobList> {
        #[derive(Deserialize)]
        struct Page {
            #[serde(default)]
            total_count: usize,
            jobs: Vec<WorkflowJob>,
        }
        let path =
            |size: u8| format!("/actions/runs/{run}/attempts/{attempt}/jobs?per_page={size}");
        let mut total = 0;
        let mut items = |page: Page| {
            total = page.total_count.max(total);
            Some(page.jobs)
        };
        let mut jobs = match self.pages(&path(50), &mut items).await {
            Err(Error::Unavailable(_)) => self.pages(&path(20), &mut items).await?,
            listed => listed?,
        };
        jobs.iter_mut()
            .for_each(|job| job.run_attempt = job.run_attempt.or(Some(attempt)));
        // When pages shift during the listing, one job comes twice and another is missed.
        let distinct: HashSet<ForgeJobId> = jobs.iter().map(|job| job.id).collect();
        Ok(JobList {
            is_short: distinct.len() < total,
            jobs: jobs.iter().map(|job| job.document(&self.name)).collect(),
        })
    }

    async fn workflow_name(&self, id: i64) -> Result<Option<String>> {
        let workflow: Workflow = self.get(&format!("/actions/workflows/{id}")).await?;
        Ok(workflow.name)
    }

    async fn log(&self, job: ForgeJobId) -> Result<reqwest::Response> {
        self.github
            .download(
                &self.bearer,
                &format!("{}/actions/jobs/{job}/logs", self.prefix),
            )
            .await
    }

    async fn notes(&self, job: ForgeJobId) -> Result<JobNotes> {
        let notes: Vec<Value> = self
            .get(&format!("/check-runs/{job}/annotations?per_page=100"))
            .await?;
        let messages = notes.iter().filter_map(|note| note["message"].as_str());
        let all: Vec<String> = messages.map(str::to_owned).collect();
        let is_timeout = |note: &&String| note.contains("exceeded the maximum execution time");
        let timeout = all.iter().find(is_timeout).cloned();
        Ok(JobNotes { timeout, all })
    }

    async fn artifacts(
        &self,
        run: ForgeRunId,
        prefix: &str,
        most_bytes: usize,
    ) -> Result<Vec<ArtifactId>> {
        #[derive(Deserialize)]
        struct Page {
            artifacts: Vec<Artifact>,
        }
        let path = format!("/actions/runs/{run}/artifacts?per_page=100");
        let mut listed = self.pages(&path, |page: Page| Some(page.artifacts)).await?;
        listed.retain(|item| {
            item.name.starts_with(prefix)
                && !item.expired
                && item.size_in_bytes <= most_bytes as u64
        });
        Ok(listed.iter().map(|item| item.id).collect())
    }

    async fn artifact(&self, id: ArtifactId, most_bytes: usize) -> Result<Vec<u8>> {
        let response = self
            .github
            .download(
                &self.bearer,
                &format!("{}/actions/artifacts/{id}/zip", self.prefix),
            )
            .await?;
        read_up_to(response, most_bytes).await
    }

    async fn rerun_failed_jobs(&self, run: ForgeRunId) -> Result<()> {
        let path = format!("/actions/runs/{run}/rerun-failed-jobs");
        self.write(Method::POST, &path, Some(&json!({})))
            .await
            .map(drop)
    }
}

/// Words a refused re-run, with what to do about it.
pub fn explain_rerun_refusal(refusal: &Error) -> String {
    let said = refusal.to_string();
    let why = if said.contains("already running") {
        " Ask again when it has ended."
    } else if said.contains("cannot be retried") || said.contains("over a month") {
        " It re-runs for 30 days and at most 50 times, and never a run that could not start. Push again for a new run."
    } else if matches!(refusal, Error::NotFound) {
        " The run may be deleted, or we may lack the permission \"Actions: write\"."
    } else {
        ""
    };
    format!("{}.{why}", said.trim_end_matches('.'))
        .trim_end_matches('.')
        .to_owned()
}
