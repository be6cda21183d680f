//! The calls about runs and jobs.

use super::api::GiteaApi;
use super::client::{self, Page};
use super::jobs::GiteaJob;
use super::payloads::{RunIndex, WorkflowRun};
use crate::forge::rest::calls::{self, ArtifactsPage, DOWNLOAD_TIMEOUT};
use crate::forge::rest::payloads::{Artifact, Workflow};
use crate::forge::rest::{Rest, in_path, replies};
use crate::forge::{
    CodeApi, Error, Forge, ForgeRun, JobList, JobNotes, LatestRuns, Result, RunsApi,
    unless_missing, unless_refused,
};
use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use matrixlens_core::forge::gitea::workflow_name_in;
use matrixlens_core::forge::github::fields::or_default;
use matrixlens_core::forge::github::jobs::Progress;
use matrixlens_core::model::{ArtifactId, Document, ForgeJobId, ForgeRunId, Time, TimeSpan};
use matrixlens_core::wire::encoded;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio::sync::OnceCell;

/// Allows for a difference between Gitea's clock and ours.
const CLOCK_MARGIN: TimeDelta = TimeDelta::minutes(5);
const MAX_WORKFLOW_BYTES: usize = 1 << 20;

/// A run's jobs, each in its latest attempt.
pub struct ListedJobs {
    run: ForgeRunId,
    run_number: RunIndex,
    jobs: Vec<GiteaJob>,
    is_short: bool,
    earlier_attempts: OnceCell<Vec<Document>>,
}

impl ListedJobs {
    /// A run has no attempt of its own, so we give it the highest of its jobs'.
    fn attempt(&self) -> i32 {
        self.jobs.iter().map(GiteaJob::attempt).max().unwrap_or(1)
    }

    fn all_are(&self, progress: Progress) -> bool {
        self.jobs.iter().all(|job| job.0.status == Some(progress))
    }
}

#[derive(Deserialize)]
struct JobsPage {
    #[serde(default)]
    total_count: usize,
    #[serde(default, deserialize_with = "or_default")]
    jobs: Vec<GiteaJob>,
}

impl Page for JobsPage {
    type Item = GiteaJob;

    fn into_items(self) -> Vec<GiteaJob> {
        self.jobs
    }
}

impl Page for ArtifactsPage {
    type Item = Artifact;

    fn into_items(self) -> Vec<Artifact> {
        self.artifacts
    }
}

#[async_trait]
impl RunsApi for GiteaApi<'_> {
    /// Gitea's record of a run lacks much that its jobs and its pull request tell.
    async fn run(&self, id: ForgeRunId) -> Result<ForgeRun> {
        let (record, listed) = self.run_and_jobs(id).await?;
        let mut found = ForgeRun::from(record);
        if let Some(number) = found.stated_pull
            && let Some(pull) = unless_refused(self.pull(number).await)?
        {
            found.head_repo = pull.head.repo;
            found.run.branch = pull.head.branch.clone();
            found.pulls.push(pull);
        }
        let run = &mut found.run;
        run.attempt = Some(listed.attempt());
        run.created_at = listed.jobs.iter().filter_map(|job| job.0.created_at).min();
        // A re-run may have begun between the two requests.
        run.finished &= listed.all_are(Progress::Completed);
        run.conclusion.take_if(|_| !run.finished);
        // In a run that may start, some job needs no other.
        run.awaits_approval =
            run.is_pull_request() && !listed.jobs.is_empty() && listed.all_are(Progress::Waiting);
        found.is_completed = run.finished;
        Ok(found)
    }

    /// A new run or a re-run raises one of two counts.
    async fn look_at_latest_runs(&self, known_etag: Option<&str>) -> Result<LatestRuns> {
        if self.record().await?.has_actions == Some(false) {
            return Ok(LatestRuns::Unchanged);
        }
        let tasks = self.page_of_tasks(1).await?.total_count;
        let etag = format!("{tasks} {}", self.count_runs().await?.unwrap_or_default());
        Ok(if known_etag == Some(&etag) {
            LatestRuns::Unchanged
        } else {
            LatestRuns::Changed { etag: Some(etag) }
        })
    }

    async fn latest_runs(
        &self,
        branch: Option<&str>,
        period: TimeSpan,
        most: usize,
    ) -> Result<Vec<ForgeRun>> {
        let is_wanted =
            |run: &WorkflowRun| branch.is_none() || run.head_branch.as_deref() == branch;
        let runs = self.runs_of(period, most, is_wanted).await?;
        Ok(runs.into_iter().map(Into::into).collect())
    }

    async fn runs_created(&self, start: Time, end: Time) -> Result<Vec<ForgeRun>> {
        self.latest_runs(None, TimeSpan { start, end }, usize::MAX)
            .await
    }

    async fn runs_begun_since(&self, since: Time) -> Result<Vec<ForgeRun>> {
        let period = TimeSpan {
            start: since - CLOCK_MARGIN,
            end: Utc::now() + TimeDelta::days(1),
        };
        let mut runs = self.runs_of(period, usize::MAX, |_| true).await?;
        self.add_runs_resumed_since(period.start, &mut runs).await?;
        Ok(runs.into_iter().map(Into::into).collect())
    }

    /// The run's latest attempt has every job, whichever attempt the job is in.
    async fn jobs(&self, run: ForgeRunId, attempt: i32) -> Result<JobList> {
        let known = self.latest_jobs.lock().await.clone();
        let listed = match known.filter(|listed| listed.run == run) {
            Some(listed) => listed,
            None => self.run_and_jobs(run).await?.1,
        };
        if attempt >= listed.attempt() {
            let jobs = listed.jobs.iter().map(|job| job.document(&self.name, None));
            return Ok(JobList {
                jobs: jobs.collect(),
                is_short: listed.is_short,
            });
        }
        let ask = || async {
            let found = self.earlier_attempts(listed.run_number, &listed.jobs).await;
            unless_refused(found).map(Option::unwrap_or_default)
        };
        let earlier = listed.earlier_attempts.get_or_try_init(ask).await?.iter();
        let jobs = earlier
            .filter(|part| part.run.attempt() == attempt)
            .cloned()
            .collect();
        Ok(JobList {
            jobs,
            is_short: false,
        })
    }

    async fn workflow_name(&self, run: &ForgeRun) -> Result<Option<String>> {
        let Some((file, sha)) = run.workflow_file.as_ref().zip(run.run.sha.as_ref()) else {
            return Ok(None);
        };
        let known = self
            .get::<Workflow>(&format!("/actions/workflows/{}", encoded(file)))
            .await;
        if let Some(workflow) = unless_missing(known)? {
            return Ok(workflow.name);
        }
        // Gitea knows only the workflows of the default branch.
        for folder in [".gitea", ".github"] {
            let path = format!("{folder}/workflows/{}?ref={}", in_path(file), encoded(sha));
            if let Some(Ok(source)) =
                unless_missing(calls::file(self, &path, MAX_WORKFLOW_BYTES).await)?
            {
                return Ok(workflow_name_in(&source));
            }
        }
        Ok(None)
    }

    async fn log(&self, job: ForgeJobId, attempt: i32) -> Result<reqwest::Response> {
        let request = self
            .request(Method::GET, &format!("/actions/jobs/{job}/logs"))
            .await?;
        let response = client::send(request.timeout(DOWNLOAD_TIMEOUT)).await?;
        // A re-run replaces the log, so we ask afterwards whose log it was.
        let now: GiteaJob = self.get(&format!("/actions/jobs/{job}")).await?;
        if now.attempt() != attempt {
            return Err(Error::Refused(
                Forge::Gitea,
                "a re-run has replaced the log".into(),
            ));
        }
        // This is Gitea's answer if the runner has sent no log.
        if response.status() == StatusCode::INTERNAL_SERVER_ERROR {
            return Err(Error::NotFound(Forge::Gitea));
        }
        client::accept(response).await
    }

    /// Gitea attaches no messages to a job.
    async fn notes(&self, _: ForgeJobId) -> Result<JobNotes> {
        Ok(JobNotes::default())
    }

    async fn artifacts(
        &self,
        run: ForgeRunId,
        prefix: &str,
        most_bytes: usize,
    ) -> Result<Vec<ArtifactId>> {
        let listed = self
            .all::<ArtifactsPage>(&format!("/actions/runs/{run}/artifacts"))
            .await?;
        Ok(calls::usable(&listed, prefix, most_bytes))
    }

    async fn artifact(&self, id: ArtifactId, most_bytes: usize) -> Result<Vec<u8>> {
        let request = self
            .request(Method::GET, &format!("/actions/artifacts/{id}/zip"))
            .await?;
        let mut response = client::send(request.timeout(DOWNLOAD_TIMEOUT)).await?;
        if let Some(signed) = replies::location(&response) {
            response = calls::download_signed(Forge::Gitea, &self.gitea.http, signed).await?;
        }
        replies::read_up_to(Forge::Gitea, client::accept(response).await?, most_bytes).await
    }

    async fn rerun_failed_jobs(&self, run: ForgeRunId) -> Result<()> {
        calls::rerun_failed_jobs(self, run).await
    }

    async fn dispatch(&self, file: &str, branch: &str, inputs: Value) -> Result<()> {
        calls::dispatch(self, file, branch, inputs).await
    }
}

impl GiteaApi<'_> {
    async fn run_and_jobs(&self, id: ForgeRunId) -> Result<(WorkflowRun, Arc<ListedJobs>)> {
        let record: WorkflowRun = self.get(&format!("/actions/runs/{id}")).await?;
        let path = format!("/actions/runs/{id}/jobs");
        // Without a page number, Gitea 1.25 gives all the jobs as they are at one moment.
        let JobsPage { total_count, jobs } = self.get(&path).await?;
        let mut jobs: BTreeMap<ForgeJobId, GiteaJob> =
            jobs.into_iter().map(|job| (job.0.id, job)).collect();
        if jobs.len() < total_count {
            let paged = self.all::<JobsPage>(&path).await?;
            jobs.extend(paged.into_iter().map(|job| (job.0.id, job)));
        }
        let listed = Arc::new(ListedJobs {
            run: id,
            run_number: record.run_number,
            is_short: jobs.len() < total_count,
            jobs: jobs.into_values().collect(),
            earlier_attempts: OnceCell::new(),
        });
        *self.latest_jobs.lock().await = Some(listed.clone());
        Ok((record, listed))
    }
}
