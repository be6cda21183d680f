//! Jenkins, with its Git plug-in, and multibranch pipelines or the GitHub pull request builder.

use super::{
    CiEnvironment, LegNames, OwnJob, event, first_of, path_in_remote, pull_number, variable,
};
use matrixlens_core::model::Run;

pub(super) fn read() -> CiEnvironment {
    let pr = pull_number(first_of(["CHANGE_ID", "ghprbPullId"]));
    let job_name = variable("JOB_NAME").unwrap_or_default();
    // A leg of a matrix project is a job of its own, named like `project/os=linux`.
    let (axes, path): (Vec<&str>, Vec<&str>) =
        job_name.split('/').partition(|part| part.contains('='));
    let project = match &path[..] {
        [project @ .., _] if !project.is_empty() && variable("BRANCH_NAME").is_some() => project,
        whole => whole,
    };
    // Builds are numbered for each project, and in a multibranch one for each branch.
    let id =
        first_of(["BUILD_NUMBER", "BUILD_ID"]).map(|number| format!("{}:{number}", path.join(":")));
    let without_remote = |branch: String| {
        let branch = branch
            .trim_start_matches("refs/remotes/")
            .trim_start_matches("refs/heads/");
        branch.strip_prefix("origin/").unwrap_or(branch).to_owned()
    };
    let run = Run {
        id: id.unwrap_or_default().into(),
        event: event(pr, false),
        workflow: Some(project.join("/")).filter(|name| !name.is_empty()),
        sha: first_of(["ghprbActualCommit", "GIT_COMMIT"]).map(Into::into),
        branch: first_of(["CHANGE_BRANCH", "ghprbSourceBranch", "BRANCH_NAME"])
            .or_else(|| variable("GIT_BRANCH").map(without_remote)),
        base_branch: first_of(["CHANGE_TARGET", "ghprbTargetBranch"]),
        pr,
        fork: Some(variable("CHANGE_FORK").is_some()),
        author: first_of(["CHANGE_AUTHOR", "ghprbPullAuthorLogin"]),
        title: first_of(["CHANGE_TITLE", "ghprbPullTitle"]),
        url: variable("BUILD_URL"),
        ..Run::default()
    };
    let of_the_change = || {
        let path = path_in_remote(&variable("CHANGE_URL")?)?;
        let (repo, _) = path.split_once("/pull/").or(path.split_once("/-/"))?;
        Some(repo.to_owned())
    };
    let own_name = axes
        .last()
        .or(project.last())
        .filter(|name| !name.is_empty());
    CiEnvironment {
        repo: of_the_change().or_else(|| path_in_remote(&first_of(["GIT_URL", "GIT_URL_1"])?)),
        run,
        job: OwnJob {
            name: variable("STAGE_NAME").or(own_name.map(|name| name.to_string())),
            leg_names: Some(LegNames::AsWritten),
            url: variable("BUILD_URL"),
            machine: variable("NODE_NAME"),
            ..OwnJob::default()
        },
        has_forge: false,
    }
}
