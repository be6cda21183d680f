//! The calls about runs and jobs.

use super::api::GitHubApi;
use crate::forge::github::payloads::WorkflowRun;
use crate::forge::rest::calls::{self, ArtifactsPage};
use crate::forge::rest::payloads::Workflow;
use crate::forge::rest::{Rest, replies};
use crate::forge::{Error, Forge, ForgeRun, JobList, JobNotes, LatestRuns, Result, RunsApi};
use async_trait::async_trait;
use chrono::{SecondsFormat, SubsecRound, TimeDelta, Utc};
use matrixlens_core::forge::github::jobs::WorkflowJob;
use matrixlens_core::model::{ArtifactId, ForgeJobId, ForgeRunId, Time, TimeSpan};
use serde::Deserialize;
use serde_json::Value;
use std::collections::HashSet;

/// GitHub lists at most this many runs for one filter.
const MAX_RUNS_LISTED: usize = 1000;
/// A re-run keeps its old place in the list, so we look this far back for one.
const RERUN_WINDOW: TimeDelta = TimeDelta::days(1);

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

    async fn runs_begun_since(&self, since: Time) -> Result<Vec<ForgeRun>> {
        self.runs_created(since - RERUN_WINDOW, Utc::now() + TimeDelta::hours(1))
            .await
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
            Err(Error::Unavailable(..)) => self.pages(&path(20), &mut items).await?,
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

    async fn workflow_name(&self, run: &ForgeRun) -> Result<Option<String>> {
        let Some(id) = run.workflow_id else {
            return Ok(None);
        };
        let workflow: Workflow = self.get(&format!("/actions/workflows/{id}")).await?;
        Ok(workflow.name)
    }

    /// Each attempt of a job has an id of its own.
    async fn log(&self, job: ForgeJobId, _attempt: i32) -> Result<reqwest::Response> {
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
        let path = format!("/actions/runs/{run}/artifacts?per_page=100");
        let listed = self
            .pages(&path, |page: ArtifactsPage| Some(page.artifacts))
            .await?;
        Ok(calls::usable(&listed, prefix, most_bytes))
    }

    async fn artifact(&self, id: ArtifactId, most_bytes: usize) -> Result<Vec<u8>> {
        let response = self
            .github
            .download(
                &self.bearer,
                &format!("{}/actions/artifacts/{id}/zip", self.prefix),
            )
            .await?;
        replies::read_up_to(Forge::GitHub, response, most_bytes).await
    }

    async fn rerun_failed_jobs(&self, run: ForgeRunId) -> Result<()> {
        calls::rerun_failed_jobs(self, run).await
    }

    async fn dispatch(&self, file: &str, branch: &str, inputs: Value) -> Result<()> {
        calls::dispatch(self, file, branch, inputs).await
    }
}

/// Words a refused re-run, with what to do about it.
pub fn explain_rerun_refusal(refusal: &Error) -> String {
    let said = refusal.to_string();
    let why = if said.contains("already running") {
        " Ask again when it has ended."
    } else if said.contains("cannot be retried") || said.contains("over a month") {
        " It re-runs for 30 days and at most 50 times, and never a run that could not start. Push again for a new run."
    } else if matches!(refusal, Error::NotFound(Forge::GitHub)) {
        " The run may be deleted, or we may lack the permission \"Actions: write\"."
    } else {
        ""
    };
    format!("{}.{why}", said.trim_end_matches('.'))
        .trim_end_matches('.')
        .to_owned()
}
