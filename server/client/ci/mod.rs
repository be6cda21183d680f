//! What each CI system's variables tell a job about itself and its run.

mod azure;
mod buildkite;
mod circleci;
mod gitea;
mod github;
mod gitlab;
mod jenkins;
mod leg_names;

use crate::io::variable;
use matrixlens_core::forge::Trigger;
use matrixlens_core::forge::github::pull_in_branch;
use matrixlens_core::model::{PullNumber, Run, Time};

pub use leg_names::{JobName, LegNames};

#[derive(Default)]
pub struct CiEnvironment {
    /// The repository's path at its host, which may have more than two parts.
    pub repo: Option<String>,
    /// The run, without its repository. Its id is empty if the variables give none.
    pub run: Run,
    pub job: OwnJob,
    /// The CI system's forge tells the server of each job too.
    pub has_forge: bool,
}

#[derive(Default)]
pub struct OwnJob {
    pub name: Option<String>,
    /// Set if all legs of a matrix share `name`.
    pub leg_names: Option<LegNames>,
    pub id: Option<String>,
    pub url: Option<String>,
    pub machine: Option<String>,
    /// The job's status so far, in the CI system's own word.
    pub status: Option<String>,
    pub started_at: Option<Time>,
}

impl CiEnvironment {
    /// Outside any CI system, the result is empty.
    pub fn read() -> Self {
        let is_set = |name| variable(name).is_some();
        let mut environment = if is_set("GITEA_ACTIONS") {
            return gitea::read();
        } else if is_set("GITHUB_ACTIONS") {
            return github::read();
        } else if is_set("GITLAB_CI") {
            gitlab::read()
        } else if is_set("BUILDKITE") {
            buildkite::read()
        } else if is_set("CIRCLECI") {
            circleci::read()
        } else if is_set("TF_BUILD") {
            azure::read()
        } else if is_set("JENKINS_URL") || is_set("JENKINS_HOME") {
            jenkins::read()
        } else {
            return github::read();
        };
        // To these systems, GitHub's merge queue is only a branch.
        let run = &mut environment.run;
        let branch = run.branch.as_deref().unwrap_or_default();
        if let Some(queued) = pull_in_branch(Trigger::MergeQueue, branch) {
            run.event = Trigger::MergeQueue.name().map(str::to_owned);
            run.pr = Some(queued.number);
            run.base_branch = queued.base_branch;
        }
        environment
    }
}

/// The first of these variables that is set.
fn first_of<const N: usize>(names: [&str; N]) -> Option<String> {
    names.into_iter().find_map(variable)
}

fn number(name: &str) -> Option<i32> {
    variable(name)?.parse().ok()
}

fn pull_number(text: Option<String>) -> Option<PullNumber> {
    text?.parse::<PullNumber>().ok()?.valid()
}

/// A rebuild by hand must replace the run that a push started, so it counts as a push.
fn event(pr: Option<PullNumber>, is_scheduled: bool) -> Option<String> {
    let trigger = match pr {
        Some(_) => Trigger::PullRequest,
        None if is_scheduled => Trigger::Schedule,
        None => Trigger::Push,
    };
    trigger.name().map(str::to_owned)
}

/// `acme/widgets` of `git@github.com:acme/widgets.git` or `https://user@host/acme/widgets`.
pub fn path_in_remote(address: &str) -> Option<String> {
    let path = match address.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?.1,
        None => address.split_once(':')?.1,
    };
    let path = path.trim_matches('/').trim_end_matches(".git");
    // Bitbucket Server and Azure Repos put these into the paths of all repositories.
    let path = path
        .strip_prefix("scm/")
        .unwrap_or(path)
        .replace("/_git/", "/");
    path.contains('/').then_some(path)
}

/// The name of one of a job's parallel copies, which are counted from zero.
fn with_part(name: Option<String>, index: &str, total: &str) -> Option<String> {
    match number(index).zip(number(total)) {
        Some((index, total @ 2..)) => Some(format!("{} {}/{total}", name?, i64::from(index) + 1)),
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_gives_its_path_and_never_its_password() {
        for address in [
            "git@github.com:acme/widgets.git",
            "https://user:secret@github.com/acme/widgets/",
            "ssh://git@host:7999/acme/widgets.git",
            "https://host/scm/acme/widgets.git",
        ] {
            assert_eq!(path_in_remote(address).as_deref(), Some("acme/widgets"));
        }
        assert_eq!(path_in_remote("/srv/git/widgets"), None);
    }
}
