//! The deliveries that showed a webhook to be set up wrongly, and catching up on what they told.

use crate::database::Result;
use crate::forge::Forge;
use crate::forge::github::app::{self, redeliver::Redeliver};
use crate::sync::CatchUp;
use crate::{Service, queue};
use chrono::{TimeDelta, Utc};
use matrixlens_core::model::{RepoId, Time};
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Anyone can send such a delivery, so they are counted in memory and stored only this often.
const STORED_EVERY: TimeDelta = TimeDelta::seconds(1);
/// A refused delivery may have been about a run that began this long before.
const LONGEST_RUN: TimeDelta = TimeDelta::hours(6);

#[derive(Clone, Copy, PartialEq, Eq, Hash, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Cause {
    /// This server had no secret to check them with.
    NoSecret,
    Unsigned,
    BadlySigned,
    /// Sent to the other forge's target.
    Misdirected,
}

#[derive(Clone, Copy)]
pub struct Refused {
    pub cause: Cause,
    pub count: i64,
    pub first_at: Time,
    pub last_at: Time,
    /// A later delivery from the forge was accepted.
    pub has_ended: bool,
}

/// What this process has refused and not yet stored.
#[derive(Default)]
pub struct Unstored(Mutex<Tally>);

impl Unstored {
    fn lock(&self) -> MutexGuard<'_, Tally> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
struct Tally {
    refused: HashMap<(Forge, Cause), Refused>,
    stored_at: Time,
}

impl Service {
    pub(in crate::forge) async fn note_refused_delivery(
        &self,
        forge: Forge,
        cause: Cause,
    ) -> Result<()> {
        let now = Utc::now();
        let is_due = {
            let mut tally = self.forges.unstored.lock();
            let first = Refused {
                cause,
                count: 0,
                first_at: now,
                last_at: now,
                has_ended: false,
            };
            let refused = tally.refused.entry((forge, cause)).or_insert(first);
            refused.count += 1;
            refused.last_at = now;
            now - tally.stored_at >= STORED_EVERY
        };
        if is_due {
            self.store_refused_deliveries().await
        } else {
            Ok(())
        }
    }

    async fn store_refused_deliveries(&self) -> Result<()> {
        let unstored = {
            let mut tally = self.forges.unstored.lock();
            tally.stored_at = Utc::now();
            std::mem::take(&mut tally.refused)
        };
        for ((forge, cause), refused) in unstored {
            sqlx::query!(
                "insert into refused_deliveries as known values ($1, $2, $3, $4, $5)
                 on conflict (forge, cause) do update
                     set count = known.count + $3, first_at = least(known.first_at, $4), last_at = greatest(known.last_at, $5)",
                forge.slug(),
                cause as _,
                refused.count,
                refused.first_at,
                refused.last_at,
            )
            .execute(&self.pool)
            .await?;
        }
        Ok(())
    }

    pub(super) async fn refused_deliveries(&self, forge: Forge) -> Result<Vec<Refused>> {
        self.store_refused_deliveries().await?;
        let ids = forge.stored_ids();
        let query = sqlx::query_as!(
            Refused,
            r#"select cause as "cause: _", count, first_at, last_at, coalesce(last_at < (
                   select received_at from deliveries where github_repo_id between $2 and $3 order by id desc limit 1
               ), false) as "has_ended!"
               from refused_deliveries where forge = $1 order by cause"#,
            forge.slug(),
            ids.start(),
            ids.end(),
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Asks each forge for the runs that its refused deliveries may have been about, as far back as
    /// `not_before`, and forgets those deliveries.
    pub async fn catch_up_on_refused_deliveries(&self, not_before: Time) -> Result<()> {
        self.store_refused_deliveries().await?;
        for forge in Forge::ALL {
            let mut tx = self.pool.begin().await?;
            let forgotten = sqlx::query_scalar!(
                "delete from refused_deliveries where forge = $1 returning first_at",
                forge.slug()
            );
            let Some(first_at) = forgotten.fetch_all(&mut *tx).await?.into_iter().min() else {
                continue;
            };
            let (since, ids) = ((first_at - LONGEST_RUN).max(not_before), forge.stored_ids());
            // A repository that only uploads have named may be this forge's too.
            let repos = sqlx::query_scalar!(
                r#"update repos set missed_since = least(missed_since, $1)
                   where use_github and coalesce(github_id between $2 and $3, true) returning id as "id: RepoId""#,
                since,
                ids.start(),
                ids.end(),
            );
            for repo in repos.fetch_all(&mut *tx).await? {
                queue::add(&mut *tx, &CatchUp { repo }).await?;
            }
            // Only these deliveries can tell us of a repository that we have never heard of.
            if forge == Forge::GitHub && self.forges.github.is_app() {
                app::store::mark_deliveries_checked(&mut *tx, since).await?;
                queue::add(&mut *tx, &Redeliver {}).await?;
            }
            tx.commit().await?;
        }
        Ok(())
    }
}
