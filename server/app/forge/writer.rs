//! Spaces an account's writes to GitHub out, across all replicas.

use super::{Purpose, RepoApi, rate_limits};
use crate::repos::Repo;
use crate::{Error, Result, Service};
use std::time::Duration;

/// How long one replica holds the right to write. It outlasts any request to the forge.
pub const LEASE: Duration = Duration::from_secs(20);
/// GitHub asks for a second between writes.
const SPACING: Duration = Duration::from_secs(1);
/// A task that would wait longer for its turn makes room for others.
const MAX_WAIT: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Urgency {
    /// CI is still running.
    Progress,
    Result,
}

impl Urgency {
    /// GitHub allows 500 writes an hour. Progress updates leave the last of them to results.
    fn writes_an_hour(self) -> i32 {
        match self {
            Self::Progress => 300,
            Self::Result => 490,
        }
    }
}

pub struct Writer<'a> {
    pub service: &'a Service,
    pub api: Box<dyn RepoApi + 'a>,
    pub urgency: Urgency,
}

impl<'a> Writer<'a> {
    /// For writes that let comments go first when the hour's writes run low.
    pub async fn after_comments(service: &'a Service, repo: &Repo) -> Result<Self> {
        Ok(Self {
            service,
            api: service.api(repo, Purpose::Run).await?,
            urgency: Urgency::Progress,
        })
    }

    /// Waits until one more write may be made.
    pub async fn turn(&self) -> Result<()> {
        let pool = &self.service.pool;
        let Some(account) = self.api.account() else {
            return Ok(());
        };
        let allowance = self.urgency.writes_an_hour();
        let Some(wait) =
            rate_limits::book_write(pool, account, SPACING, MAX_WAIT, allowance).await?
        else {
            let until_next_hour =
                rate_limits::allowance_returns_in(pool, account, allowance).await?;
            return Err(Error::NotOurTurn(until_next_hour.unwrap_or(MAX_WAIT / 2)));
        };
        tokio::time::sleep(wait).await;
        Ok(())
    }
}
