//! Asks the forge for the commits between a last good and a first bad one, and finds their clues.

use super::suspects::MAX_SUSPECTS;
use crate::forge::{ForgeCommit, RepoApi, unless_refused};
use crate::repos::Repo;
use crate::{Result, Service};
use matrixlens_core::model::CommitSha;
use matrixlens_core::report::incidents::{Clues, Suspect};

/// How many of the newest commits are examined, at up to two requests each.
const MAX_LOOKED_INTO: usize = 50;

pub struct SuspectFinder<'a> {
    pub service: &'a Service,
    pub repo: &'a Repo,
    pub api: &'a dyn RepoApi,
    pub clues: &'a Clues<'a>,
}

impl SuspectFinder<'_> {
    /// Returns the newest commit first, and nothing if the forge refuses.
    pub async fn suspects(
        &self,
        last_good: Option<&CommitSha>,
        first_bad: Option<&CommitSha>,
    ) -> Result<Vec<Suspect>> {
        let oldest_first = match (last_good, first_bad) {
            (Some(good), Some(bad)) if good != bad => self.api.commits_between(good, bad).await,
            (None, Some(bad)) => self.api.commit(bad).await.map(|commit| vec![commit]),
            _ => Ok(Vec::new()),
        };
        let oldest_first = unless_refused(oldest_first)?.unwrap_or_default();
        let mut suspects = Vec::new();
        for commit in oldest_first.into_iter().rev().take(MAX_SUSPECTS) {
            suspects.extend(self.suspect(commit, suspects.len()).await?);
        }
        Ok(suspects)
    }

    async fn suspect(&self, commit: ForgeCommit, position: usize) -> Result<Option<Suspect>> {
        let Some(mut suspect) = commit.as_suspect() else {
            return Ok(None);
        };
        let mut files = commit.files;
        if position < MAX_LOOKED_INTO {
            if files.is_empty() {
                files = unless_refused(self.api.commit(&suspect.sha).await)?
                    .map(|commit| commit.files)
                    .unwrap_or_default();
            }
            if suspect.pr.is_none() {
                suspect.pr = unless_refused(self.api.pull_of_commit(&suspect.sha).await)?.flatten();
            }
        }
        if files.is_empty() {
            files = self.service.files_of_pull(self.repo, suspect.pr).await?;
        }
        suspect.clues = self.clues.about(suspect.pr, &files);
        Ok(Some(suspect))
    }
}
