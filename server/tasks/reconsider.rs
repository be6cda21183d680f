//! Lets the verdicts of open pull requests follow what other runs show later.

use super::{
    perform::{GitHubTask, Outcome},
    publish::{self, Cause},
};
use crate::{
    service::{
        Result, Service,
        task_kinds::{FollowEvidence, FollowKnownIssues, Reconsider},
    },
    store::{RepoId, comments, pulls, queue, repos::Repo},
};
use std::time::Duration;

/// A pull request that has not run for this long is left alone.
const FOLLOWED_FOR_DAYS: i32 = 14;
/// What a maintainer says reaches further back.
const FOLLOWED_FOR_KNOWN_ISSUES_DAYS: i32 = 365;
const MOST_FOLLOWED: i64 = 200;
/// Each costs a report, so they are spread out.
const SPACING: Duration = Duration::from_millis(250);

impl GitHubTask for FollowEvidence {
    fn repo(&self) -> RepoId {
        self.repo
    }

    async fn run(&self, service: &Service, _: Repo) -> Result<Outcome> {
        follow(service, self.repo, FOLLOWED_FOR_DAYS).await
    }
}

impl GitHubTask for FollowKnownIssues {
    fn repo(&self) -> RepoId {
        self.repo
    }

    async fn run(&self, service: &Service, _: Repo) -> Result<Outcome> {
        follow(service, self.repo, FOLLOWED_FOR_KNOWN_ISSUES_DAYS).await
    }
}

async fn follow(service: &Service, repo: RepoId, days: i32) -> Result<Outcome> {
    let followed = pulls::with_verdicts(&service.pool, repo, days, MOST_FOLLOWED).await?;
    for (position, pr) in (0..).zip(followed) {
        queue::add_after(&service.pool, &Reconsider { repo, pr }, SPACING * position).await?;
    }
    Ok(Outcome::Done)
}

impl GitHubTask for Reconsider {
    fn repo(&self) -> RepoId {
        self.repo
    }

    /// GitHub hears nothing of it unless a verdict has changed.
    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let published = comments::state(&service.pool, self.repo, self.pr)
            .await?
            .verdicts_hash;
        let config = service.config(self.repo).await?;
        let now = service.commit_reports(&repo, self.pr, &config).await?;
        if publish::hash_of_verdicts(&now, &config) == published {
            return Ok(Outcome::Done);
        }
        publish::publish(service, repo, self.pr, Cause::NewEvidence).await
    }
}
