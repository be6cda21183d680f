//! Marking failures as known, and what follows from that.

use super::RecheckKnownIssues;
use crate::database::Result;
use crate::failures::search::FailureQuery;
use crate::failures::{self};
use crate::{Service, known_issues, queue};
use chrono::{Datelike, Days, NaiveDate, NaiveTime, Utc};
use matrixlens_core::model::{
    InputError, KnownIssue, KnownIssueId, KnownIssueMatcher, RepoId, Time, limits,
};
use matrixlens_core::render::web_url;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// With fewer distinct failures, one issue may well account for most of them.
const FAILURES_THAT_SHOW_BREADTH: usize = 20;

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKnownIssue {
    /// Text in the error's line or the test's name, in any letter case.
    #[serde(rename = "match")]
    pub text: String,
    /// A name pattern, as in the config.
    pub jobs: Option<String>,
    /// The address at which the issue is tracked.
    pub issue: String,
    /// A time, or the last day in UTC.
    pub until: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct CountedIssue {
    #[serde(flatten)]
    pub known: KnownIssue,
    pub has_ended: bool,
    /// The stored attempts of jobs that have such a failure.
    pub matches: i64,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_matched_at: Option<Time>,
}

impl NewKnownIssue {
    fn checked(&self, created_by: String) -> Result<KnownIssue, InputError> {
        let given = |text: &Option<String>| {
            text.as_deref()
                .map(str::trim)
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        let text = self.text.trim();
        KnownIssueMatcher::check_text(text)?;
        let jobs = given(&self.jobs);
        if jobs
            .as_ref()
            .is_some_and(|jobs| jobs.len() > limits::ID_BYTES || jobs.contains(char::is_control))
        {
            return Err(InputError::new(
                "jobs",
                format!("takes one line of up to {} bytes", limits::ID_BYTES),
            ));
        }
        let issue = web_url(self.issue.trim()).filter(|url| url.len() <= limits::ID_BYTES);
        Ok(KnownIssue {
            id: KnownIssueId::default(),
            text: text.to_owned(),
            jobs,
            issue: issue.ok_or_else(|| {
                InputError::new(
                    "issue",
                    "takes the http or https address at which it is tracked",
                )
            })?,
            until: given(&self.until).as_deref().map(read_end).transpose()?,
            created_by,
            created_at: Utc::now(),
        })
    }
}

fn read_end(text: &str) -> Result<Time, InputError> {
    let end_of_day = || {
        Some(
            text.parse::<NaiveDate>()
                .ok()?
                .checked_add_days(Days::new(1))?
                .and_time(NaiveTime::MIN)
                .and_utc(),
        )
    };
    let end = text.parse::<Time>().ok().or_else(end_of_day);
    let end = end.filter(|end| (1970..=9999).contains(&end.year()));
    end.ok_or_else(|| {
        InputError::new(
            "until",
            "takes a day such as 2031-05-31, or a time such as 2031-05-31T12:00:00Z",
        )
    })
}

impl Service {
    pub async fn mark_known(
        &self,
        repo: RepoId,
        new: &NewKnownIssue,
        by: String,
    ) -> Result<CountedIssue> {
        let known = new.checked(by)?;
        let matcher = KnownIssueMatcher::new(&known.text, known.jobs.as_deref())?;
        let distinct = failures::latest_texts(&self.pool, repo).await?;
        let matched = distinct.iter().filter(|text| matcher.is_in(text)).count();
        if distinct.len() >= FAILURES_THAT_SHOW_BREADTH && 10 * matched >= 9 * distinct.len() {
            let reason = format!(
                "matches {matched} of the latest {} distinct failures, which is nearly any",
                distinct.len()
            );
            return Err(InputError::new("match", reason).into());
        }
        if known_issues::all(&self.pool, repo).await?.len() >= limits::KNOWN_ISSUES {
            let reason = format!(
                "a repository takes at most {} known issues. Remove one first",
                limits::KNOWN_ISSUES
            );
            return Err(InputError::new("match", reason).into());
        }
        let mut tx = self.pool.begin().await?;
        let known = known_issues::add(&mut *tx, repo, &known).await?;
        queue::add(&mut *tx, &RecheckKnownIssues { repo, ending: None }).await?;
        if let Some(wait) = known
            .until
            .and_then(|until| (until - Utc::now()).to_std().ok())
        {
            queue::add_after(
                &mut *tx,
                &RecheckKnownIssues {
                    repo,
                    ending: Some(known.id),
                },
                wait,
            )
            .await?;
        }
        tx.commit().await?;
        self.count_matches(repo, known).await
    }

    /// Removes a known issue, and returns whether it existed.
    pub async fn forget_known(&self, repo: RepoId, id: KnownIssueId) -> Result<bool> {
        let mut tx = self.pool.begin().await?;
        let found = known_issues::delete(&mut *tx, repo, id).await?;
        if found {
            queue::add(&mut *tx, &RecheckKnownIssues { repo, ending: None }).await?;
        }
        tx.commit().await?;
        Ok(found)
    }

    /// The known issues with their counts, newest first.
    pub async fn known_issues(&self, repo: RepoId) -> Result<Vec<CountedIssue>> {
        let mut counted = Vec::new();
        for known in known_issues::all(&self.pool, repo).await? {
            counted.push(self.count_matches(repo, known).await?);
        }
        Ok(counted)
    }

    async fn count_matches(&self, repo: RepoId, known: KnownIssue) -> Result<CountedIssue> {
        let matcher = KnownIssueMatcher::new(&known.text, known.jobs.as_deref())?;
        let wanted = FailureQuery {
            text: Some(&known.text),
            ..FailureQuery::default()
        };
        let mut jobs = wanted.by_job(&self.pool, repo).await?;
        jobs.retain(|one| matcher.is_for_job(&one.job));
        Ok(CountedIssue {
            has_ended: known.has_ended(Utc::now()),
            matches: jobs.iter().map(|one| one.attempts).sum(),
            last_matched_at: jobs.iter().map(|one| one.last_at).max(),
            known,
        })
    }

    /// The known issues that have not ended, oldest first.
    pub async fn matchers(&self, repo: RepoId) -> Result<Vec<(KnownIssue, KnownIssueMatcher)>> {
        let mut all = Vec::new();
        for known in known_issues::all(&self.pool, repo).await?.into_iter().rev() {
            if !known.has_ended(Utc::now()) {
                let matcher = KnownIssueMatcher::new(&known.text, known.jobs.as_deref())?;
                all.push((known, matcher));
            }
        }
        Ok(all)
    }
}
