//! Buildkite.

use super::{
    CiEnvironment, OwnJob, event, first_of, number, path_in_remote, pull_number, variable,
    with_part,
};
use matrixlens_core::model::Run;

pub(super) fn read() -> CiEnvironment {
    let pr = pull_number(variable("BUILDKITE_PULL_REQUEST"));
    let [repo, source] = ["BUILDKITE_REPO", "BUILDKITE_PULL_REQUEST_REPO"]
        .map(|name| path_in_remote(&variable(name)?));
    let (pipeline, page, job) = (
        variable("BUILDKITE_PIPELINE_SLUG"),
        variable("BUILDKITE_BUILD_URL"),
        variable("BUILDKITE_JOB_ID"),
    );
    let run = Run {
        id: variable("BUILDKITE_BUILD_ID").unwrap_or_default().into(),
        attempt: number("BUILDKITE_RETRY_COUNT").map(|retries| retries.saturating_add(1)),
        retries_single_jobs: true,
        event: event(
            pr,
            variable("BUILDKITE_SOURCE").as_deref() == Some("schedule"),
        ),
        workflow: pipeline.clone(),
        // A build that is started by hand has no commit until it is checked out.
        sha: variable("BUILDKITE_COMMIT")
            .filter(|sha| sha != "HEAD")
            .map(Into::into),
        branch: variable("BUILDKITE_BRANCH"),
        base_branch: variable("BUILDKITE_PULL_REQUEST_BASE_BRANCH"),
        pr,
        fork: source
            .zip(repo.as_ref())
            .map(|(source, repo)| !source.eq_ignore_ascii_case(repo)),
        title: variable("BUILDKITE_MESSAGE").and_then(|text| Some(text.lines().next()?.to_owned())),
        author: pr.and(first_of([
            "BUILDKITE_BUILD_AUTHOR",
            "BUILDKITE_BUILD_CREATOR",
        ])),
        url: page.clone(),
        ..Run::default()
    };
    let by_slugs = || {
        Some(format!(
            "{}/{}",
            variable("BUILDKITE_ORGANIZATION_SLUG")?,
            pipeline?
        ))
    };
    let name = first_of(["BUILDKITE_LABEL", "BUILDKITE_STEP_KEY"]);
    CiEnvironment {
        repo: repo.or_else(by_slugs),
        run,
        job: OwnJob {
            name: with_part(
                name,
                "BUILDKITE_PARALLEL_JOB",
                "BUILDKITE_PARALLEL_JOB_COUNT",
            ),
            url: page
                .zip(job.as_ref())
                .map(|(page, job)| format!("{page}#{job}")),
            id: job,
            machine: variable("BUILDKITE_AGENT_NAME"),
            status: variable("BUILDKITE_COMMAND_EXIT_STATUS"),
            ..OwnJob::default()
        },
        has_forge: false,
    }
}
