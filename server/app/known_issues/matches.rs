//! What each known issue has matched, and what it has saved.

use super::Saved;
use crate::database::Result;
use crate::failures::search::{FailureQuery, JobMatches};
use crate::{Service, known_issues};
use chrono::Utc;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::{KnownIssue, KnownIssueMatcher, MarkKind, RepoId, Time};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct CountedIssue {
    #[serde(flatten)]
    pub known: KnownIssue,
    /// The name of the test, if the entry puts one in quarantine.
    pub test: Option<String>,
    pub has_ended: bool,
    /// The stored attempts of jobs that have such a failure.
    pub matches: i64,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_matched_at: Option<Time>,
    /// Present for a test.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved: Option<Saved>,
}

/// Finds a known issue's stored failures, in any job.
pub fn query_for(known: &KnownIssue) -> FailureQuery<'_> {
    let signature = known.signature();
    FailureQuery {
        signature,
        text: signature.is_none().then_some(&known.text),
        ..FailureQuery::default()
    }
}

impl Service {
    /// The known issues to show, newest first.
    pub async fn known_issues(&self, repo: RepoId) -> Result<Vec<KnownIssue>> {
        let mut all = known_issues::all(&self.pool, repo).await?;
        all.retain(|known| !known.was_removed());
        Ok(all)
    }

    pub async fn jobs_matched(&self, repo: RepoId, known: &KnownIssue) -> Result<Vec<JobMatches>> {
        let matcher = KnownIssueMatcher::new(known.clone())?;
        let mut jobs = query_for(known).by_job(&self.pool, repo).await?;
        jobs.retain(|one| matcher.is_for_job(&one.job));
        Ok(jobs)
    }

    pub async fn count_matches(
        &self,
        repo: RepoId,
        all: Vec<KnownIssue>,
    ) -> Result<Vec<CountedIssue>> {
        let signatures: Vec<i64> = all
            .iter()
            .filter_map(|known| Some(known.signature()?.0))
            .collect();
        let saved = known_issues::saved_by(&self.pool, repo, &signatures).await?;
        let mut counted = Vec::new();
        for known in all {
            let jobs = self.jobs_matched(repo, &known).await?;
            let test = (known.kind == MarkKind::Test).then(|| Signature::of(&known.text));
            counted.push(CountedIssue {
                test: test.is_some().then(|| known.text.clone()),
                has_ended: known.has_ended(Utc::now()),
                matches: jobs.iter().map(|one| one.attempts).sum(),
                last_matched_at: jobs.iter().map(|one| one.last_at).max(),
                saved: test.map(|test| saved.get(&test).copied().unwrap_or_default()),
                known,
            });
        }
        Ok(counted)
    }
}
