//! GitLab CI.

use super::{CiEnvironment, OwnJob, event, first_of, pull_number, variable};
use matrixlens_core::forge::Trigger;
use matrixlens_core::model::Run;

pub(super) fn read() -> CiEnvironment {
    let pr = pull_number(first_of([
        "CI_MERGE_REQUEST_IID",
        "CI_EXTERNAL_PULL_REQUEST_IID",
    ]));
    let is = |name: &str, value: &str| variable(name).is_some_and(|given| given == value);
    let projects =
        variable("CI_MERGE_REQUEST_SOURCE_PROJECT_ID").zip(variable("CI_MERGE_REQUEST_PROJECT_ID"));
    let run = Run {
        id: variable("CI_PIPELINE_ID").unwrap_or_default().into(),
        retries_single_jobs: true,
        child: is("CI_PIPELINE_SOURCE", "parent_pipeline"),
        author: pr.and(variable("GITLAB_USER_LOGIN")),
        event: if is("CI_MERGE_REQUEST_EVENT_TYPE", "merge_train") {
            Trigger::MergeQueue.name().map(str::to_owned)
        } else {
            event(pr, is("CI_PIPELINE_SOURCE", "schedule"))
        },
        // The first variable is set only where the pipeline's own commit is a merge.
        sha: first_of(["CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", "CI_COMMIT_SHA"]).map(Into::into),
        base_sha: first_of([
            "CI_MERGE_REQUEST_TARGET_BRANCH_SHA",
            "CI_MERGE_REQUEST_DIFF_BASE_SHA",
        ])
        .map(Into::into),
        branch: first_of([
            "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
            "CI_EXTERNAL_PULL_REQUEST_SOURCE_BRANCH_NAME",
            "CI_COMMIT_BRANCH",
            "CI_COMMIT_REF_NAME",
        ]),
        base_branch: first_of([
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
            "CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME",
        ]),
        pr,
        fork: projects.map(|(source, target)| source != target),
        title: first_of(["CI_MERGE_REQUEST_TITLE", "CI_COMMIT_TITLE"]),
        url: variable("CI_PIPELINE_URL"),
        ..Run::default()
    };
    CiEnvironment {
        repo: first_of(["CI_MERGE_REQUEST_PROJECT_PATH", "CI_PROJECT_PATH"]),
        run,
        job: OwnJob {
            name: variable("CI_JOB_NAME"),
            id: variable("CI_JOB_ID"),
            url: variable("CI_JOB_URL"),
            machine: first_of(["CI_RUNNER_DESCRIPTION", "CI_RUNNER_ID"]),
            status: variable("CI_JOB_STATUS"),
            started_at: variable("CI_JOB_STARTED_AT").and_then(|time| time.parse().ok()),
            ..OwnJob::default()
        },
        has_forge: false,
    }
}
