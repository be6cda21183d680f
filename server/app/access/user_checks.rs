//! Asks the forge what a signed-in user may see, in the background, so that a slow forge holds
//! up no reader for long.

use super::viewer::{Viewer, Visible};
use super::{SecretHash, SessionKind};
use crate::forge::{self, VisibleRepo};
use crate::{Error, Result, Service, access};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

const MAX_WAIT: Duration = Duration::from_secs(2);
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// The checks that are under way or have just failed, by session.
#[derive(Clone, Default)]
pub struct AccessChecks(Arc<Mutex<HashMap<SecretHash, Check>>>);

#[derive(Clone)]
pub struct Check {
    answer: Shared<BoxFuture<'static, Viewer>>,
    awaited_until: Instant,
}

impl Check {
    pub async fn viewer(self) -> Viewer {
        let answer = timeout_at(self.awaited_until, self.answer).await;
        answer.unwrap_or(Viewer::Unconfirmed)
    }
}

impl AccessChecks {
    /// Starts a check, or joins the one that this session already has.
    pub fn start(&self, service: &Arc<Service>, secret: String, token: String) -> Check {
        let session = SecretHash::of(&secret);
        let mut checks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(check) = checks.get(&session) {
            return check.clone();
        }
        let service = service.clone();
        let asking = async move {
            let answer = ask(&service, &secret, &token).await;
            answer.unwrap_or_else(|error| {
                tracing::warn!("cannot tell what a user may see: {error}");
                Viewer::Unconfirmed
            })
        };
        let check = Check {
            answer: asking.boxed().shared(),
            awaited_until: Instant::now() + MAX_WAIT,
        };
        checks.insert(session.clone(), check.clone());
        tokio::spawn(self.clone().finish(session, check.clone()));
        check
    }

    async fn finish(self, session: SecretHash, check: Check) {
        if check.answer.await.is_unconfirmed() {
            tokio::time::sleep(ASK_AGAIN_AFTER).await;
        }
        let mut checks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        checks.remove(&session);
    }
}

async fn ask(service: &Service, secret: &str, token: &str) -> Result<Viewer> {
    let mut answer = service.repos_of_user(token).await;
    if matches!(answer, Err(Error::Forge(forge::Error::Unauthorized(..)))) {
        // A new token can be refused once. Only a second refusal shows that it was revoked.
        answer = service.repos_of_user(token).await;
    }
    if matches!(answer, Err(Error::Forge(forge::Error::Unauthorized(..)))) {
        access::take_session(&service.pool, secret, SessionKind::Cookie).await?;
        return Ok(Viewer::Anonymous);
    }
    let repos = answer?;
    let allowed_name = |repo: &VisibleRepo| {
        let name = repo.full_name.as_ref()?.parse().ok()?;
        service
            .allows_owner(&name)
            .then(|| name.as_str().to_lowercase())
    };
    let visible = Visible {
        ids: repos.iter().map(|repo| repo.id).collect(),
        names: repos.iter().filter_map(allowed_name).collect(),
    };
    access::set_visible_repos(&service.pool, secret, &visible.ids, &visible.names).await?;
    Ok(Viewer::User(Arc::new(visible)))
}
