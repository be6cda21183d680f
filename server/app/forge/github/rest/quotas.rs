//! Keeps each request within what its purpose may spend.

use crate::forge::{Error, Purpose, Quota, Result};
use chrono::Utc;
use matrixlens_core::model::Account;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What one task knows of its account's quota: first what replicas have shared, then what GitHub
/// tells it.
#[derive(Clone)]
pub struct Meter {
    pub account: Account,
    purpose: Purpose,
    known: Arc<Mutex<Option<Quota>>>,
}

impl Meter {
    pub fn new(account: Account, purpose: Purpose, shared: Option<Quota>) -> Self {
        Self {
            account,
            purpose,
            known: Arc::new(Mutex::new(shared)),
        }
    }

    /// A meter on the same quota, for the less urgent of the two purposes.
    pub fn lowered_to(&self, purpose: Purpose) -> Self {
        Self {
            purpose: self.purpose.max(purpose),
            ..self.clone()
        }
    }

    pub fn admit(&self) -> Result<()> {
        let known = *lock(&self.known);
        match known.and_then(|quota| quota.wait_for(self.purpose, Utc::now())) {
            Some(wait) => Err(Error::Reserved(wait)),
            None => Ok(()),
        }
    }

    pub fn note(&self, quota: Quota) {
        let mut known = lock(&self.known);
        *known = Some(known.map_or(quota, |known| known.latest(quota)));
    }
}

/// The quotas of all accounts, as far as this process has seen them.
#[derive(Default)]
pub struct Quotas {
    latest: Mutex<HashMap<Account, Quota>>,
    unshared: Mutex<HashMap<Account, Quota>>,
}

impl Quotas {
    pub fn note(&self, account: Account, quota: Quota) {
        lock(&self.latest).insert(account, quota);
        // Other replicas need to know only once the least urgent requests must wait.
        if quota.wait_for(Purpose::History, Utc::now()).is_some() {
            lock(&self.unshared)
                .entry(account)
                .and_modify(|known| *known = known.latest(quota))
                .or_insert(quota);
        }
    }

    /// Takes the quotas that have yet to be shared with other replicas.
    pub fn take_unshared(&self) -> HashMap<Account, Quota> {
        std::mem::take(&mut lock(&self.unshared))
    }

    /// The least that any account has left.
    pub fn fewest_remaining(&self) -> Option<i64> {
        let latest = lock(&self.latest);
        latest.values().map(|quota| quota.remaining).min()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
