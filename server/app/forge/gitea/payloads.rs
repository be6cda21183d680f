//! The fields that we read of Gitea's repositories, pull requests and runs, and their translation to
//! our own types.

use crate::forge::rest::payloads::{Id, User};
use crate::forge::{self, ForgePull, ForgeRepo, ForgeRun};
use chrono::Utc;
use matrixlens_core::forge::gitea::workflow_event;
use matrixlens_core::forge::github::fields::{or_default, storable, time};
use matrixlens_core::forge::github::jobs::{Conclusion, Progress, ended_as};
use matrixlens_core::model::text::without_nul;
use matrixlens_core::model::{
    CommitSha, ForgeRepoId, ForgeRunId, Origin, PullNumber, RepoName, Run, Time,
};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU64;

/// A repository's id as Gitea gives it. We store it negated, to keep it apart from GitHub's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RepoNumber(NonZeroU64);

impl From<RepoNumber> for ForgeRepoId {
    fn from(RepoNumber(number): RepoNumber) -> Self {
        Self(0_i64.saturating_sub_unsigned(number.get()))
    }
}

pub fn number_of(id: ForgeRepoId) -> u64 {
    id.0.unsigned_abs()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    pub id: RepoNumber,
    pub full_name: RepoName,
    pub private: Option<bool>,
    pub internal: Option<bool>,
    #[serde(default, deserialize_with = "or_default")]
    pub owner: Owner,
    #[serde(default, deserialize_with = "storable")]
    pub default_branch: Option<String>,
    #[serde(default, deserialize_with = "time", skip_serializing)]
    pub updated_at: Option<Time>,
    #[serde(default, deserialize_with = "or_default", skip_serializing)]
    pub permissions: Permissions,
    #[serde(skip_serializing)]
    pub has_actions: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Owner {
    #[serde(default, deserialize_with = "storable")]
    pub visibility: Option<String>,
}

/// What the user who asked may do with the repository's code.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Permissions {
    pub pull: bool,
    pub push: bool,
}

impl From<Repository> for ForgeRepo {
    /// No field shows a repository to be public, since the whole site may demand signing in.
    fn from(repo: Repository) -> Self {
        let owner_is_hidden = repo.owner.visibility.is_some_and(|level| level != "public");
        let is_hidden =
            repo.private == Some(true) || repo.internal == Some(true) || owner_is_hidden;
        Self {
            id: repo.id.into(),
            name: repo.full_name,
            private: is_hidden.then_some(true),
            default_branch: repo.default_branch,
            installation: None,
            pushed_at: repo.updated_at,
        }
    }
}

#[serde_with::apply(Option<Time> => #[serde(default, deserialize_with = "time")])]
#[derive(Debug, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: PullNumber,
    pub state: Option<String>,
    pub title: Option<String>,
    pub head: Tip,
    pub base: Tip,
    pub user: Option<User>,
    pub changed_files: Option<usize>,
    pub created_at: Option<Time>,
    pub updated_at: Option<Time>,
    pub closed_at: Option<Time>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tip {
    /// The branch's name, even after the branch is deleted.
    #[serde(default, deserialize_with = "storable")]
    pub label: Option<String>,
    #[serde(rename = "ref", default, deserialize_with = "storable")]
    pub git_ref: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub sha: Option<CommitSha>,
    pub repo: Option<Id<RepoNumber>>,
}

impl From<Tip> for forge::Tip {
    fn from(tip: Tip) -> Self {
        let branch = tip
            .git_ref
            .filter(|name| !name.starts_with("refs/"))
            .or(tip.label);
        Self {
            // Anyone who may read can push a pull request that has no branch. Gitea then names the
            // base repository as its head, but it deserves no more trust than a fork.
            repo: tip
                .repo
                .filter(|_| branch.is_some())
                .map(|repo| repo.id.into()),
            branch,
            sha: tip.sha,
        }
    }
}

impl From<PullRequest> for ForgePull {
    fn from(pull: PullRequest) -> Self {
        let is_closed = pull.state.as_deref() == Some("closed");
        Self {
            number: pull.number,
            head: pull.head.into(),
            base: pull.base.into(),
            title: pull.title,
            author: pull.user.map(|user| user.login),
            changed_files: pull.changed_files,
            created_at: pull.created_at,
            updated_at: pull.updated_at,
            closed_at: is_closed.then(|| pull.closed_at.unwrap_or_else(Utc::now)),
        }
    }
}

#[serde_with::apply(
    Option<String> => #[serde(default, deserialize_with = "storable")],
    Option<CommitSha> => #[serde(default, deserialize_with = "storable")],
    Option<Time> => #[serde(default, deserialize_with = "time")],
)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkflowRun {
    pub id: ForgeRunId,
    /// Counts the repository's runs, while the id counts those of the whole site.
    #[serde(default)]
    pub run_number: RunIndex,
    /// The workflow's file and the ref, as in `ci.yml@refs/pull/1/head`.
    pub path: Option<String>,
    pub display_title: Option<String>,
    pub event: Option<String>,
    pub head_sha: Option<CommitSha>,
    pub head_branch: Option<String>,
    pub html_url: Option<String>,
    pub status: Option<Progress>,
    pub conclusion: Option<Conclusion>,
    /// A re-run resets it.
    pub started_at: Option<Time>,
    pub completed_at: Option<Time>,
    pub trigger_actor: Option<User>,
}

pub type RunIndex = u64;

/// What is true of every run at Gitea.
pub fn blank_run(id: ForgeRunId) -> Run {
    Run {
        id: id.into(),
        origin: Origin::Forge,
        retries_single_jobs: true,
        tests_head: true,
        ..Run::default()
    }
}

impl WorkflowRun {
    /// When the run last started. One that has yet to start counts as new.
    pub fn began_at(&self) -> Time {
        self.started_at
            .or(self.completed_at)
            .unwrap_or_else(Utc::now)
    }
}

impl From<WorkflowRun> for ForgeRun {
    fn from(listed: WorkflowRun) -> Self {
        let began_at = Some(listed.began_at());
        let finished = listed.status == Some(Progress::Completed);
        let mut run = Run {
            finished,
            conclusion: finished.then(|| ended_as(listed.conclusion)),
            event: listed
                .event
                .as_deref()
                .map(|event| workflow_event(event).to_owned()),
            sha: listed.head_sha,
            branch: listed.head_branch,
            title: listed.display_title,
            url: listed.html_url,
            ..blank_run(listed.id)
        };
        // Gitea does not name the commit's author, and whoever pushed it comes closest.
        if run.is_push() {
            run.commit_author = listed
                .trigger_actor
                .as_ref()
                .map(|user| without_nul(user.login.clone()));
        }
        let path = listed.path.unwrap_or_default();
        // A run that a comment starts has the pull request's ref too, but does not test it.
        let of_a_pull = path
            .rsplit_once("@refs/pull/")
            .filter(|_| run.is_pull_request());
        let file = of_a_pull
            .or(path.split_once("@refs/"))
            .or(path.rsplit_once('@'));
        let file = file.map_or(path.as_str(), |(file, _)| file);
        Self {
            id: listed.id,
            is_completed: finished,
            began_at,
            workflow_id: None,
            workflow_file: (!file.is_empty()).then(|| file.to_owned()),
            head_repo: None,
            head_owner: None,
            actor: listed.trigger_actor.map(|user| user.login),
            stated_pull: of_a_pull.and_then(|(_, rest)| rest.strip_suffix("/head")?.parse().ok()),
            pulls: Vec::new(),
            pull_in_branch: None,
            run,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{from_value, json};

    #[test]
    fn a_run_is_for_the_pull_request_in_its_path_only_if_that_started_it() {
        let read = |event: &str, path: &str| {
            let listed: WorkflowRun =
                from_value(json!({"id": 1, "event": event, "path": path})).unwrap();
            let run = ForgeRun::from(listed);
            (
                run.workflow_file.unwrap(),
                run.stated_pull.map(|pull| pull.0),
            )
        };
        let file = || "ci@2.yml".to_owned();
        assert_eq!(
            read("pull_request_sync", "ci@2.yml@refs/pull/7/head"),
            (file(), Some(7))
        );
        assert_eq!(
            read("pull_request_comment", "ci@2.yml@refs/pull/7/head"),
            (file(), None)
        );
        assert_eq!(
            read("push", "ci@2.yml@refs/heads/a@refs/pull/7/head"),
            (file(), None)
        );
    }

    #[test]
    fn a_head_without_a_branch_is_nobodys_and_a_deleted_branch_keeps_its_name() {
        let read = |label: &str| {
            let tip = json!({"label": label, "ref": "refs/pull/7/head", "repo": {"id": 3}});
            let tip = forge::Tip::from(from_value::<Tip>(tip).unwrap());
            (tip.repo, tip.branch)
        };
        assert_eq!(read(""), (None, None));
        assert_eq!(read("fix"), (Some(ForgeRepoId(-3)), Some("fix".to_owned())));
    }
}
