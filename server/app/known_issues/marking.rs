//! Marking failures as known, and what follows from that.

use super::RecheckKnownIssues;
use crate::database::{Result, locks};
use crate::{Service, failures, known_issues, queue};
use chrono::{Datelike, Days, NaiveDate, NaiveTime, Utc};
use matrixlens_core::model::{
    Automatic, InputError, KnownIssue, KnownIssueId, KnownIssueMatcher, KnownIssues, Left,
    MarkKind, RepoId, Time, limits,
};
use matrixlens_core::render::web_url;
use serde::Deserialize;
use utoipa::ToSchema;

/// With fewer distinct failures, one issue may well account for most of them.
const FAILURES_THAT_SHOW_BREADTH: usize = 20;

/// It takes one of `match`, `test` and `error`.
#[derive(Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKnownIssue {
    /// Text in the error's line or the test's name, in any letter case.
    #[serde(rename = "match")]
    pub text: Option<String>,
    /// A test's whole name, which puts it in quarantine.
    pub test: Option<String>,
    /// An error's whole line. It matches that error whatever its times, addresses and other noise.
    pub error: Option<String>,
    /// A name pattern, as in the config.
    pub jobs: Option<String>,
    /// The address at which the issue is tracked.
    pub issue: String,
    /// A time, or the last day in UTC.
    pub until: Option<String>,
}

fn given(text: &Option<String>) -> Option<String> {
    Some(text.as_deref()?.trim().to_owned()).filter(|text| !text.is_empty())
}

impl NewKnownIssue {
    /// The failures that it names, without what a maintainer says about them.
    pub fn failures(&self) -> Result<KnownIssue, InputError> {
        let fields = [
            (MarkKind::Text, &self.text),
            (MarkKind::Test, &self.test),
            (MarkKind::Error, &self.error),
        ];
        let mut marks = fields
            .into_iter()
            .filter_map(|(kind, text)| Some((kind, given(text)?)));
        let (Some((kind, text)), None) = (marks.next(), marks.next()) else {
            return Err(InputError::new(
                "match",
                "give one of match, test and error",
            ));
        };
        KnownIssueMatcher::check_text(kind, &text)?;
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
        Ok(KnownIssue {
            kind,
            text,
            jobs,
            ..KnownIssue::default()
        })
    }

    fn checked(&self, created_by: &str) -> Result<KnownIssue, InputError> {
        let failures = self.failures()?;
        let issue = web_url(self.issue.trim()).filter(|url| url.len() <= limits::ID_BYTES);
        if issue.is_none() {
            return Err(InputError::new(
                "issue",
                "takes the http or https address at which it is tracked",
            ));
        }
        let until = given(&self.until).as_deref().map(read_end).transpose()?;
        let created_at = Utc::now();
        if until.is_some_and(|until| until <= created_at) {
            return Err(InputError::new("until", "is in the past"));
        }
        Ok(KnownIssue {
            issue,
            until,
            created_by: created_by.to_owned(),
            created_at,
            ..failures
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

/// A maintainer's entry takes the place of an automatic one, so that is no duplicate.
fn check_against(others: &[KnownIssue], new: &KnownIssue) -> Result<(), InputError> {
    let marked = || others.iter().filter(|other| other.automatic.is_none());
    let covers_it = |other: &&KnownIssue| {
        !other.has_ended(new.created_at)
            && other.has_the_failures_of(new)
            && (other.jobs.is_none() || other.jobs == new.jobs)
    };
    if let Some(same) = marked().find(covers_it) {
        let reason = format!("is already known issue {}", same.id);
        return Err(InputError::new(new.kind.field(), reason));
    }
    if marked().count() >= limits::KNOWN_ISSUES {
        let reason = format!(
            "a repository takes at most {} known issues. Remove one first",
            limits::KNOWN_ISSUES
        );
        return Err(InputError::new(new.kind.field(), reason));
    }
    Ok(())
}

impl Service {
    /// Stores all of them or none.
    pub async fn mark_known(
        &self,
        repo: RepoId,
        new: &[NewKnownIssue],
        by: &str,
    ) -> Result<Vec<KnownIssue>> {
        let mut marked = Vec::new();
        for one in new {
            let matcher = KnownIssueMatcher::new(one.checked(by)?)?;
            self.check_breadth(repo, &matcher).await?;
            marked.push(matcher.known);
        }
        let mut tx = self.pool.begin().await?;
        locks::known_issues(&mut tx, repo).await?;
        let mut others = known_issues::all(&mut *tx, repo).await?;
        for known in &mut marked {
            check_against(&others, known)?;
            known.id = known_issues::add(&mut tx, repo, known).await?;
            others.push(known.clone());
            if let Some(wait) = known
                .until
                .and_then(|until| (until - Utc::now()).to_std().ok())
            {
                let ending = Some(known.id);
                queue::add_after(&mut *tx, &RecheckKnownIssues { repo, ending }, wait).await?;
            }
        }
        queue::add(&mut *tx, &RecheckKnownIssues { repo, ending: None }).await?;
        tx.commit().await?;
        Ok(marked)
    }

    async fn check_breadth(&self, repo: RepoId, matcher: &KnownIssueMatcher) -> Result<()> {
        if matcher.known.kind != MarkKind::Text {
            return Ok(());
        }
        let distinct = failures::latest_texts(&self.pool, repo).await?;
        let matched = distinct.iter().filter(|text| matcher.is_in(text)).count();
        if distinct.len() >= FAILURES_THAT_SHOW_BREADTH && 10 * matched >= 9 * distinct.len() {
            let reason = format!(
                "matches {matched} of the latest {} distinct failures, which is nearly any",
                distinct.len()
            );
            return Err(InputError::new("match", reason).into());
        }
        Ok(())
    }

    /// Removes a known issue, and returns whether it existed.
    pub async fn forget_known(&self, repo: RepoId, id: KnownIssueId) -> Result<bool> {
        let mut tx = self.pool.begin().await?;
        locks::known_issues(&mut tx, repo).await?;
        let all = known_issues::all(&mut *tx, repo).await?;
        let Some(known) = all
            .into_iter()
            .find(|known| known.id == id && !known.was_removed())
        else {
            return Ok(false);
        };
        match known.automatic {
            Some(record) => {
                let record = Automatic {
                    left: Some(Left::Removed),
                    returns_after: Some(Utc::now()),
                    ..record
                };
                known_issues::end_automatic(&mut *tx, repo, &known.text, &record).await?;
            }
            None => known_issues::delete(&mut *tx, repo, id).await?,
        }
        queue::add(&mut *tx, &RecheckKnownIssues { repo, ending: None }).await?;
        tx.commit().await?;
        Ok(true)
    }

    pub async fn known_issues_in_force(&self, repo: RepoId) -> Result<KnownIssues> {
        let oldest_first = known_issues::all(&self.pool, repo).await?.into_iter().rev();
        Ok(KnownIssues::new(
            oldest_first.filter(|known| !known.has_ended(Utc::now())),
        )?)
    }
}
