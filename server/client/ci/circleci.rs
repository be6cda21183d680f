//! CircleCI. It has no variable for a workflow's name, a base branch or a machine. A rerun is a new
//! workflow, and so a later run of the same commit.

use super::{
    CiEnvironment, OwnJob, event, first_of, number, path_in_remote, pull_number, variable,
    with_part,
};
use matrixlens_core::model::Run;

pub(super) fn read() -> CiEnvironment {
    let in_address = || {
        Some(
            variable("CIRCLE_PULL_REQUEST")?
                .rsplit('/')
                .next()?
                .to_owned(),
        )
    };
    // Only a fork's pull request has this.
    let from_a_fork = variable("CIRCLE_PR_NUMBER");
    let pr = pull_number(from_a_fork.clone().or_else(in_address));
    let workflow_id = variable("CIRCLE_WORKFLOW_ID");
    let job_page = variable("CIRCLE_BUILD_URL");
    let is_the_cloud = job_page
        .as_ref()
        .is_some_and(|page| page.contains("circleci.com/"));
    let run = Run {
        author: pr.and(first_of(["CIRCLE_PR_USERNAME", "CIRCLE_USERNAME"])),
        url: match &workflow_id {
            Some(id) if is_the_cloud => {
                Some(format!("https://app.circleci.com/pipelines/workflows/{id}"))
            }
            _ => None,
        },
        id: workflow_id.unwrap_or_default().into(),
        event: event(pr, false),
        sha: variable("CIRCLE_SHA1").map(Into::into),
        branch: first_of(["CIRCLE_BRANCH", "CIRCLE_TAG"]),
        pr,
        fork: Some(from_a_fork.is_some()),
        ..Run::default()
    };
    let names = variable("CIRCLE_PROJECT_USERNAME").zip(variable("CIRCLE_PROJECT_REPONAME"));
    // A job's parallel copies have one id.
    let id = first_of(["CIRCLE_WORKFLOW_JOB_ID", "CIRCLE_BUILD_NUM"]).map(|id| {
        match number("CIRCLE_NODE_INDEX") {
            Some(index @ 1..) => format!("{id}-{index}"),
            _ => id,
        }
    });
    CiEnvironment {
        repo: names
            .map(|(owner, name)| format!("{owner}/{name}"))
            .or_else(|| path_in_remote(&variable("CIRCLE_REPOSITORY_URL")?)),
        run,
        job: OwnJob {
            name: with_part(
                variable("CIRCLE_JOB"),
                "CIRCLE_NODE_INDEX",
                "CIRCLE_NODE_TOTAL",
            ),
            id,
            url: job_page,
            ..OwnJob::default()
        },
        has_forge: false,
    }
}
