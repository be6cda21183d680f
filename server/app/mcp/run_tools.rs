//! The tools about one pull request, run or job.

use super::tool::{Caller, Id, Tool};
use crate::access::maintainer::Maintainer;
use crate::http::{HttpError, Result};
use crate::pages::JobLinks;
use crate::repos::Repo;
use crate::runs;
use axum::http::HeaderMap;
use matrixlens_core::model::{Cache, Job, PullNumber, RunKey, Status, Style, Tags, Via};
use matrixlens_core::render::briefing::LogText;
use matrixlens_core::render::web_url;
use matrixlens_core::report::{SourceLine, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const ERRORS_SHOWN: usize = 5;
const TESTS_SHOWN: usize = 10;

async fn find_run(caller: &Caller, repo: &Repo, id: Id) -> Result<RunKey> {
    let found = runs::find(&caller.app.pool, repo.id, &id.into_text().into()).await?;
    found.ok_or_else(HttpError::not_found)
}

#[derive(Deserialize, JsonSchema)]
pub struct PullRequestReport {
    /// The pull request's number.
    pr: Id,
}

impl Tool for PullRequestReport {
    const NAME: &str = "pull_request_report";
    const DESCRIPTION: &str = "Why CI is red on a pull request's latest commit, over all workflows. `to_fix` has the \
        problems that come from the change (verdict `new`) or may (`unknown`), each with its error, its condition and the \
        command that reproduces it. `leave_alone` has those of the base branch, of flaky tests and of the infrastructure. \
        Only a `clearance` of `clear` means that nothing is left to do.";

    async fn call(self, caller: &Caller, repo: Repo) -> Result<impl Serialize> {
        let service = &caller.app.service;
        let pr = PullNumber::typed(&self.pr.into_text())?;
        let config = service.config(repo.id).await?;
        let results = service
            .pull_reports(&repo, pr, &config)
            .await?
            .ok_or_else(HttpError::not_found)?;
        Ok(service
            .pull_briefing(&repo, pr, &results, Style::Brief)
            .await?)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct RunReport {
    /// The run's id in its CI system.
    run: Id,
}

impl Tool for RunReport {
    const NAME: &str = "run_report";
    const DESCRIPTION: &str =
        "The same as pull_request_report, for one run of one workflow on any branch.";

    async fn call(self, caller: &Caller, repo: Repo) -> Result<impl Serialize> {
        let key = find_run(caller, &repo, self.run).await?;
        Ok(caller
            .app
            .service
            .run_briefing(&repo, key, Style::Brief)
            .await?)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct JobDetails {
    /// The run's id, as a report gives it.
    run: Id,
    /// The job's name as a report gives it, or its id.
    #[serde(alias = "name")]
    job: Id,
}

#[derive(Serialize)]
struct Details {
    job: String,
    status: Status,
    verdict: Option<Verdict>,
    reason: Option<String>,
    tags: Tags,
    duration_s: Option<f64>,
    cache: Option<Cache>,
    failed_step: Option<String>,
    earlier_attempts: Vec<Status>,
    reproduce: Option<String>,
    failures: Vec<JobFailure>,
    more_failures: usize,
    log_url: Option<String>,
    url: String,
}

/// One error or one failed test.
#[derive(Serialize)]
struct JobFailure {
    /// Present for a test whose verdict may differ from the job's.
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
    untrusted_log_text: LogText,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<SourceLine>,
}

impl Tool for JobDetails {
    const NAME: &str = "job_details";
    const DESCRIPTION: &str = "One job of a run: its tags, its verdict, its errors with their excerpts, its failed \
        tests with their messages, and the command that runs it.";

    async fn call(self, caller: &Caller, repo: Repo) -> Result<impl Serialize> {
        let service = &caller.app.service;
        let key = find_run(caller, &repo, self.run).await?;
        let config = service.config(repo.id).await?;
        let matrix = service.matrix(key, &config).await?;
        let wanted = self.job.into_text();
        let is_wanted = |job: &Job| job.name == wanted || job.id.as_deref() == Some(&wanted);
        let namesakes = matrix
            .latest()
            .enumerate()
            .filter(|(_, job)| is_wanted(job));
        let (index, job) = namesakes
            .min_by_key(|(_, job)| !job.broke())
            .ok_or_else(|| HttpError::invalid("job", "is the name of no job of this run"))?;
        let judged = service.judge_job(&repo, key, &matrix, index).await?;

        let site = service.source_site(&repo, &matrix.run);
        let errors = job.all_errors().take(ERRORS_SHOWN).map(|error| JobFailure {
            verdict: None,
            untrusted_log_text: LogText::of(Some(error), &[], true),
            source: SourceLine::of_error(error, site.as_ref(), &matrix.run),
        });
        let verdict_of = |name: &str| Some(judged.as_ref()?.verdict_of(name)?.0);
        let mut tests = Vec::from_iter(job.failed_tests());
        tests.sort_by_cached_key(|test| verdict_of(&test.name));
        let tests = tests.into_iter().take(TESTS_SHOWN).map(|test| JobFailure {
            verdict: verdict_of(&test.name),
            untrusted_log_text: LogText::of(None, std::slice::from_ref(test), true),
            source: None,
        });
        let failures = Vec::from_iter(errors.chain(tests));
        let (verdict, reason) = judged
            .as_ref()
            .map(|one| one.verdict(&one.failed.evidence))
            .unzip();
        Ok(Details {
            job: job.name.clone(),
            status: job.status(),
            verdict,
            reason,
            tags: job.tags.clone(),
            duration_s: job.duration(),
            cache: job.cache,
            failed_step: job.failed_step.clone(),
            earlier_attempts: matrix.jobs[index].earlier.iter().map(Job::status).collect(),
            reproduce: config.command_for(job),
            more_failures: job.all_errors().count() + job.failed_tests().len() - failures.len(),
            failures,
            log_url: job.url.as_deref().and_then(web_url),
            url: service.url(&JobLinks::of(&matrix).job(index)),
        })
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Rerun {
    /// The run's id, as a report gives it.
    run: Id,
}

impl Tool for Rerun {
    const NAME: &str = "rerun";
    const DESCRIPTION: &str = "Runs a run's failed jobs again. This helps only with flaky and infrastructure failures, \
        and needs a token that may write. Asking twice for one attempt starts one re-run.";
    const WRITES: bool = true;

    async fn call(self, caller: &Caller, repo: Repo) -> Result<impl Serialize> {
        let Caller { app, viewer } = caller;
        let maintainer = Maintainer::require(app, viewer, &HeaderMap::new(), &repo).await?;
        let key = find_run(caller, &repo, self.run).await?;
        maintainer.rerun(app, &repo, key, Via::Api).await
    }
}
