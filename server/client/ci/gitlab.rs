//! GitLab CI.

use super::{CiEnvironment, OwnJob, event, first_of, pull_number, variable};
use matrixlens_core::forge::Trigger;
use matrixlens_core::model::{PullNumber, Run};

pub(super) fn read() -> CiEnvironment {
    let own_request = pull_number(first_of([
        "CI_MERGE_REQUEST_IID",
        "CI_EXTERNAL_PULL_REQUEST_IID",
    ]));
    let requests = own_request.map_or_else(requests_of_branch, |request| vec![request]);
    let pr = requests.first().copied();
    let differ = |source, target| Some(variable(source)? != variable(target)?);
    let run = Run {
        id: variable("CI_PIPELINE_ID").unwrap_or_default().into(),
        retries_single_jobs: true,
        child: is("CI_PIPELINE_SOURCE", "parent_pipeline"),
        author: pr.and(variable("GITLAB_USER_LOGIN")),
        event: if is("CI_MERGE_REQUEST_EVENT_TYPE", "merge_train") {
            Trigger::MergeQueue.name().map(str::to_owned)
        } else {
            event(own_request, is("CI_PIPELINE_SOURCE", "schedule"))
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
        other_prs: requests.into_iter().skip(1).collect(),
        tests_head: is("CI_MERGE_REQUEST_EVENT_TYPE", "detached")
            || variable("CI_EXTERNAL_PULL_REQUEST_IID").is_some(),
        fork: differ(
            "CI_MERGE_REQUEST_SOURCE_PROJECT_ID",
            "CI_MERGE_REQUEST_PROJECT_ID",
        )
        .or(differ(
            "CI_EXTERNAL_PULL_REQUEST_SOURCE_REPOSITORY",
            "CI_EXTERNAL_PULL_REQUEST_TARGET_REPOSITORY",
        )),
        title: first_of(["CI_MERGE_REQUEST_TITLE", "CI_COMMIT_TITLE"]),
        url: variable("CI_PIPELINE_URL"),
        ..Run::default()
    };
    CiEnvironment {
        repo: first_of([
            "CI_EXTERNAL_PULL_REQUEST_TARGET_REPOSITORY",
            "CI_MERGE_REQUEST_PROJECT_PATH",
            "CI_PROJECT_PATH",
        ]),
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

fn is(name: &str, value: &str) -> bool {
    variable(name).is_some_and(|given| given == value)
}

/// The project's own merge requests from a branch pipeline's branch, out of a list such as
/// `acme/widgets!7,upstream/widgets!3`.
fn requests_of_branch() -> Vec<PullNumber> {
    // The pipelines of such a branch stay its baseline while it is being merged into another.
    let is_long_lived = is("CI_COMMIT_REF_PROTECTED", "true")
        || variable("CI_COMMIT_BRANCH") == variable("CI_DEFAULT_BRANCH");
    if is_long_lived {
        return Vec::new();
    }
    let listed = variable("CI_OPEN_MERGE_REQUESTS").unwrap_or_default();
    let references = listed
        .split(',')
        .filter_map(|one| one.trim().rsplit_once('!'));
    references
        .filter(|(project, _)| is("CI_PROJECT_PATH", project))
        .filter_map(|(_, number)| pull_number(Some(number.to_owned())))
        .collect()
}
