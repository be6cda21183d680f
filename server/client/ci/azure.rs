//! Azure Pipelines.

use super::{CiEnvironment, OwnJob, event, first_of, number, pull_number, variable};
use matrixlens_core::model::Run;
use matrixlens_core::wire::encoded;

pub(super) fn read() -> CiEnvironment {
    // For a repository on GitHub, the id is not the number that people see.
    let pr = pull_number(first_of([
        "SYSTEM_PULLREQUEST_PULLREQUESTNUMBER",
        "SYSTEM_PULLREQUEST_PULLREQUESTID",
    ]));
    let (build, project, job) = (
        variable("BUILD_BUILDID").unwrap_or_default(),
        variable("SYSTEM_TEAMPROJECT").unwrap_or_default(),
        variable("SYSTEM_JOBID"),
    );
    let page = first_of(["SYSTEM_COLLECTIONURI", "SYSTEM_TEAMFOUNDATIONCOLLECTIONURI"]).map(
        |collection| {
            let collection = collection.trim_end_matches('/');
            format!(
                "{collection}/{}/_build/results?buildId={build}",
                encoded(&project)
            )
        },
    );
    let branch = |reference: String| reference.trim_start_matches("refs/heads/").to_owned();
    let run = Run {
        id: build.into(),
        attempt: number("SYSTEM_JOBATTEMPT"),
        retries_single_jobs: true,
        event: event(pr, variable("BUILD_REASON").as_deref() == Some("Schedule")),
        workflow: variable("BUILD_DEFINITIONNAME"),
        // On a pull request, the second variable holds the merge commit.
        sha: first_of(["SYSTEM_PULLREQUEST_SOURCECOMMITID", "BUILD_SOURCEVERSION"]).map(Into::into),
        branch: first_of(["SYSTEM_PULLREQUEST_SOURCEBRANCH", "BUILD_SOURCEBRANCH"]).map(branch),
        base_branch: variable("SYSTEM_PULLREQUEST_TARGETBRANCH").map(branch),
        pr,
        fork: variable("SYSTEM_PULLREQUEST_ISFORK").map(|flag| flag.eq_ignore_ascii_case("true")),
        author: pr.and(variable("BUILD_REQUESTEDFOR")),
        url: page.clone(),
        ..Run::default()
    };
    // In Azure Repos, a repository belongs to a project.
    let with_owner = |name: String| match name.contains('/') {
        true => name,
        false => format!("{project}/{name}").replace(' ', "-"),
    };
    let stage = first_of(["SYSTEM_STAGEDISPLAYNAME", "SYSTEM_STAGENAME"])
        .filter(|stage| stage != "__default");
    let name = first_of(["SYSTEM_JOBDISPLAYNAME", "AGENT_JOBNAME"]).map(|name| match stage {
        Some(stage) => format!("{stage} / {name}"),
        None => name,
    });
    CiEnvironment {
        repo: variable("BUILD_REPOSITORY_NAME").map(with_owner),
        run,
        job: OwnJob {
            name,
            url: page
                .zip(job.as_ref())
                .map(|(page, job)| format!("{page}&view=logs&j={job}")),
            id: job,
            machine: first_of(["AGENT_MACHINENAME", "AGENT_NAME"]),
            status: variable("AGENT_JOBSTATUS"),
            ..OwnJob::default()
        },
        has_forge: false,
    }
}
