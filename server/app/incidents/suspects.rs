//! The suspects of an incident or a regression, as far as the stored runs tell.

use crate::branches::{self, TestedCommit};
use crate::database::Result;
use crate::repos::Repo;
use crate::{Service, failures, pulls};
use chrono::TimeDelta;
use matrixlens_core::model::{CommitSha, Config, PullNumber, TimeSpan};
use matrixlens_core::report::incidents::{Clues, Description, StreakGroup, Suspect};

/// As many as the forge lists at once.
pub const MAX_SUSPECTS: usize = 250;
const PULLS_REMEMBERED: TimeDelta = TimeDelta::days(60);

impl Service {
    pub async fn clues<'a>(
        &self,
        repo: &Repo,
        incident: &'a Description,
        group: &StreakGroup,
        config: &'a Config,
    ) -> Result<Clues<'a>> {
        let signatures: Vec<i64> = group
            .signatures()
            .iter()
            .map(|signature| signature.0)
            .collect();
        let before = TimeSpan {
            start: incident.began_at - PULLS_REMEMBERED,
            end: incident.began_at,
        };
        let pulls = failures::pulls_with(&self.pool, repo.id, &signatures, before).await?;
        Ok(Clues::of(incident, &config.projects, pulls))
    }

    /// The files that a pull request changed. Empty if we don't know them.
    pub async fn files_of_pull(&self, repo: &Repo, pr: Option<PullNumber>) -> Result<Vec<String>> {
        let Some(pr) = pr else { return Ok(Vec::new()) };
        Ok(pulls::changed_files(&self.pool, repo.id, pr)
            .await?
            .unwrap_or_default())
    }

    /// The suspects among the commits that a workflow has run. Only the forge knows the others.
    pub async fn tested_suspects(
        &self,
        repo: &Repo,
        incident: &Description,
        group: &StreakGroup,
        config: &Config,
    ) -> Result<Vec<Suspect>> {
        let start = group
            .last_good()
            .map_or(incident.began_at, |good| good.at.created_at);
        let period = TimeSpan {
            start,
            end: incident.began_at,
        };
        let commits =
            branches::commits(&self.pool, repo.id, &incident.branch, period, MAX_SUSPECTS).await?;
        let clues = self.clues(repo, incident, group, config).await?;
        let mut suspects = self
            .suspects_among(repo, commits, incident.last_good.as_ref(), &clues)
            .await?;
        Suspect::rank(&mut suspects);
        Ok(suspects)
    }

    /// The commits with their clues, in the given order.
    pub async fn suspects_among(
        &self,
        repo: &Repo,
        commits: Vec<TestedCommit>,
        last_good: Option<&CommitSha>,
        clues: &Clues<'_>,
    ) -> Result<Vec<Suspect>> {
        let mut suspects = Vec::new();
        for commit in commits
            .into_iter()
            .filter(|commit| Some(&commit.sha) != last_good)
        {
            let mut suspect = Suspect::titled(commit.sha, commit.title.as_deref());
            let files = match commit.changed_files {
                Some(files) => files,
                None => self.files_of_pull(repo, suspect.pr).await?,
            };
            suspect.author = commit.author;
            suspect.clues = clues.about(suspect.pr, &files);
            suspects.push(suspect);
        }
        Ok(suspects)
    }
}
