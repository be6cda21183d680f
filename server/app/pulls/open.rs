//! Which pull requests are open.

use crate::database::Result;
use crate::repos::Repo;
use crate::{Service, runs};
use chrono::TimeDelta;
use matrixlens_core::model::{CommitSha, PullNumber, Time};
use matrixlens_core::report::incidents::Suspect;
use serde::Serialize;
use std::collections::HashSet;

/// If no forge says whether a pull request is open, it is taken to be so for this long after its
/// last run.
const ASSUMED_OPEN_FOR: TimeDelta = TimeDelta::days(30);
const MAX_LISTED: i64 = 5000;

#[derive(Clone, Serialize, utoipa::ToSchema)]
pub struct OpenPull {
    pub number: PullNumber,
    pub title: Option<String>,
    pub author: Option<String>,
    pub branch: Option<String>,
    /// The head, or else the commit of the latest run.
    pub sha: Option<CommitSha>,
    /// When its latest run began, or else when the forge last changed it.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub updated_at: Option<Time>,
    /// False if no forge has said that it is open, and its runs only suggest so.
    pub is_confirmed_open: bool,
}

impl Service {
    /// The one that ran last comes first.
    pub async fn open_pulls(&self, repo: &Repo) -> Result<Vec<OpenPull>> {
        let since = runs::latest_time(&self.pool, repo.id).await? - ASSUMED_OPEN_FOR;
        let query = sqlx::query_as!(
            OpenPull,
            r#"select candidates.number as "number!: _", coalesce(title, info->>'title') as title,
                   coalesce(author, info->>'author') as author, coalesce(nullif(head_branch, ''), info->>'branch') as branch,
                   coalesce(nullif(heads[cardinality(heads)], ''), sha) as "sha: _",
                   coalesce(created_at, updated_at) as updated_at, open_until is not null as "is_confirmed_open!"
               from (select number from pulls where repo_id = $1 and open_until > now()
                     union select pr from runs where repo_id = $1 and created_at > $2 and pr is not null and not ignored) candidates
               left join pulls on (repo_id, pulls.number) = ($1, candidates.number)
               left join lateral (select info, sha, created_at from runs where repo_id = $1 and pr = candidates.number
                                  order by created_at desc, id desc limit 1) latest on true
               where coalesce(open_until > now(), true)
               order by 6 desc nulls last, 1 desc limit $3"#,
            repo.id.0,
            since,
            MAX_LISTED,
        );
        let mut pulls = query.fetch_all(&self.pool).await?;
        if pulls.iter().any(|pull| !pull.is_confirmed_open) {
            let merged = self.merged_since(repo, since).await?;
            pulls.retain(|pull| pull.is_confirmed_open || !merged.includes(pull));
        }
        Ok(pulls)
    }

    async fn merged_since(&self, repo: &Repo, since: Time) -> Result<Merged> {
        let query = sqlx::query!(
            r#"select sha as "sha: CommitSha", info->>'title' as title from runs
               where repo_id = $1 and branch = $2 and is_baseline and created_at > $3"#,
            repo.id.0,
            repo.default_branch,
            since,
        );
        let mut merged = Merged::default();
        for run in query.fetch_all(&self.pool).await? {
            merged
                .numbers
                .extend(Suspect::titled(CommitSha::default(), run.title.as_deref()).pr);
            merged.commits.extend(run.sha);
        }
        Ok(merged)
    }
}

/// What the default branch's runs show to have been merged.
#[derive(Default)]
struct Merged {
    /// The pull requests that their titles name.
    numbers: HashSet<PullNumber>,
    commits: HashSet<CommitSha>,
}

impl Merged {
    fn includes(&self, pull: &OpenPull) -> bool {
        self.numbers.contains(&pull.number)
            || pull
                .sha
                .as_ref()
                .is_some_and(|sha| self.commits.contains(sha))
    }
}
