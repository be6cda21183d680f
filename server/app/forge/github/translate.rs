//! From GitHub's payloads to our own types.

use super::delivery::{self, Action, Delivery};
use super::payloads;
use crate::forge::rest::payloads::{Id, User};
use crate::forge::{
    Event, ForgePull, ForgeRepo, ForgeRun, InstallationChange, InstallationEvent, PullChange,
    PullEvent, RepoEvent, RerunButton, Tip,
};
use chrono::Utc;
use matrixlens_core::forge::Trigger;
use matrixlens_core::forge::github::jobs::{Conclusion, Progress, attempt, ended_as};
use matrixlens_core::forge::github::pull_in_branch;
use matrixlens_core::model::{CheckRunId, InstallationId, PullNumber, Run};

impl From<Delivery> for Event {
    fn from(delivery: Delivery) -> Self {
        match delivery {
            Delivery::WorkflowJob(sent) => {
                let job = sent.workflow_job.document(&sent.repository.full_name);
                let event = RepoEvent::Job(sent.workflow_job.run_id, job.into());
                Self::Repo(repo(sent.repository, sent.installation), event)
            }
            Delivery::WorkflowRun(sent) => {
                let name = sent.workflow.and_then(|workflow| workflow.name);
                let event = RepoEvent::Run(Box::new(sent.workflow_run.into()), name);
                Self::Repo(repo(sent.repository, sent.installation), event)
            }
            Delivery::PullRequest(sent) => pull_event(sent),
            Delivery::IssueComment(sent) => {
                let event = sent
                    .comment
                    .event(&sent.action, sent.issue.number, sent.sender);
                Self::Repo(repo(sent.repository, sent.installation), event)
            }
            Delivery::CheckRun(sent) => button(Some(sent.check_run.id), sent),
            Delivery::CheckSuite(sent) => button(None, sent),
            Delivery::Repository(mut sent) => {
                if matches!(sent.action, Action::Privatized | Action::Deleted) {
                    sent.repository.private = Some(true);
                }
                Self::Repo(repo(sent.repository, sent.installation), RepoEvent::Changed)
            }
            Delivery::Installation(sent) | Delivery::InstallationRepositories(sent) => {
                let change = match sent.action {
                    Action::Deleted | Action::Suspend => InstallationChange::Withdrawn,
                    Action::Unsuspend => InstallationChange::Restored,
                    Action::NewPermissionsAccepted => InstallationChange::PermissionsGranted,
                    _ => InstallationChange::Other,
                };
                installation_event(change, sent)
            }
            Delivery::InstallationTarget(sent) => {
                installation_event(InstallationChange::OwnerRenamed, sent)
            }
        }
    }
}

impl delivery::Comment {
    pub fn event(self, action: &Action, pr: PullNumber, sender: Option<User>) -> RepoEvent {
        let login = self.user.or(sender).map(|user| user.login);
        match action {
            Action::Created => RepoEvent::RerunCommand(pr, login),
            _ => RepoEvent::CommentDeleted(pr, self.id),
        }
    }
}

fn pull_event(mut sent: delivery::PullEvent) -> Event {
    if sent.action == Action::Closed {
        sent.pull_request.closed_at.get_or_insert_with(Utc::now);
    }
    let change = match sent.action {
        Action::Synchronize => PullChange::Pushed,
        Action::Closed => PullChange::Closed,
        Action::Reopened => PullChange::Reopened,
        Action::Unlocked => PullChange::Unlocked,
        _ => PullChange::Other,
    };
    let event = RepoEvent::Pull(Box::new(PullEvent {
        pull: sent.pull_request.into(),
        change,
        is_retargeted: sent.changes.base.is_some(),
    }));
    Event::Repo(repo(sent.repository, sent.installation), event)
}

fn button(check: Option<CheckRunId>, sent: delivery::CheckEvent) -> Event {
    let event = RepoEvent::RerunButton(RerunButton {
        login: sent.sender.login,
        sha: sent.check_run.head_sha.unwrap_or_default(),
        check,
        run: sent.check_run.external_id,
        resets_check: sent.action == Action::Rerequested,
    });
    Event::Repo(repo(sent.repository, sent.installation), event)
}

fn installation_event(change: InstallationChange, sent: delivery::InstallationEvent) -> Event {
    let added = sent.repositories.into_iter();
    Event::Installation(InstallationEvent {
        id: sent.installation.id,
        change,
        added: added
            .map(|added| repo(added, Some(sent.installation)))
            .collect(),
        removed: sent
            .repositories_removed
            .iter()
            .map(|repo| repo.id)
            .collect(),
    })
}

pub fn repo(repo: payloads::Repository, installation: Option<Id<InstallationId>>) -> ForgeRepo {
    ForgeRepo {
        id: repo.id,
        name: repo.full_name,
        private: repo.private,
        default_branch: repo.default_branch,
        installation: installation.map(|installation| installation.id),
        pushed_at: repo.pushed_at,
    }
}

impl From<payloads::WorkflowRun> for ForgeRun {
    fn from(listed: payloads::WorkflowRun) -> Self {
        let is_completed = listed.status == Some(Progress::Completed);
        // A fork's run that waits for a maintainer is "completed", but starts again in the same attempt.
        let awaits_approval = listed.conclusion == Some(Conclusion::ActionRequired);
        let finished = is_completed && !awaits_approval;
        let named = listed.event.as_deref().zip(listed.head_branch.as_deref());
        // GitHub may add a ref to the path.
        let file = listed
            .path
            .as_deref()
            .and_then(|path| path.split('@').next());
        let head = listed.head_repository;
        let pulls = listed.pull_requests.into_iter().flatten();
        Self {
            id: listed.id,
            is_completed,
            began_at: listed.created_at,
            workflow_id: listed.workflow_id,
            workflow_file: file.map(str::to_owned),
            head_repo: head.as_ref().map(|head| head.id),
            head_owner: head.and_then(|head| Some(head.owner?.login)),
            actor: listed.actor.map(|user| user.login),
            stated_pull: None,
            pulls: pulls.map(ForgePull::from).collect(),
            pull_in_branch: named
                .and_then(|(event, branch)| pull_in_branch(Trigger::of(event), branch)),
            run: Run {
                id: listed.id.into(),
                attempt: attempt(listed.run_attempt),
                finished,
                conclusion: finished.then(|| ended_as(listed.conclusion)),
                awaits_approval,
                event: listed.event,
                created_at: listed.created_at,
                workflow: listed.name,
                sha: listed.head_sha,
                branch: listed.head_branch,
                title: listed.display_title,
                commit_author: listed.head_commit.and_then(|commit| commit.author?.name),
                url: listed.html_url,
                ..Run::default()
            },
        }
    }
}

impl From<payloads::PullRequest> for ForgePull {
    fn from(pull: payloads::PullRequest) -> Self {
        let tip = |tip: payloads::Tip| Tip {
            repo: tip.repo.map(|repo| repo.id),
            branch: tip.branch,
            sha: tip.sha,
        };
        Self {
            number: pull.number,
            head: tip(pull.head),
            base: tip(pull.base),
            title: pull.title,
            author: pull.user.map(|user| user.login),
            changed_files: pull.changed_files,
            created_at: pull.created_at,
            updated_at: pull.updated_at,
            closed_at: pull.closed_at,
        }
    }
}
