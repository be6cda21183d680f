//! Shares a process among its callers: duplicate work is done once, and turns are fair.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Does work once for all who wait for it. Each caller gets a result that was started after the
/// caller asked, so no result is out of date.
pub struct SharedWork<K, V>(InUse<K, tokio::sync::Mutex<Option<Done<V>>>>);

struct Done<V> {
    began_at: Instant,
    value: V,
}

impl<K, V> Default for SharedWork<K, V> {
    fn default() -> Self {
        Self(InUse(Mutex::default()))
    }
}

impl<K: Clone + Eq + Hash, V: Clone> SharedWork<K, V> {
    /// If `work` fails or is cancelled, the next waiting caller runs its own.
    pub async fn run<E>(&self, key: K, work: impl Future<Output = Result<V, E>>) -> Result<V, E> {
        let asked_at = Instant::now();
        let slot = self.0.join(key, Default::default);
        let mut last = slot.value.lock().await;
        if let Some(done) = last.as_ref().filter(|done| done.began_at > asked_at) {
            return Ok(done.value.clone());
        }
        *last = None;
        let began_at = Instant::now();
        let value = work.await?;
        *last = Some(Done {
            began_at,
            value: value.clone(),
        });
        Ok(value)
    }
}

/// A number of turns, of which no one key can hold more than its share, or queue for more.
pub struct FairTurns<K> {
    all: Arc<Semaphore>,
    share: usize,
    shares: InUse<K, Semaphore>,
}

/// The turn ends when this is dropped.
pub struct Turn<'a, K: Eq + Hash> {
    _of_all: Option<OwnedSemaphorePermit>,
    _of_share: Option<OwnedSemaphorePermit>,
    _share: Use<'a, K, Semaphore>,
}

impl<K: Clone + Eq + Hash> FairTurns<K> {
    pub fn new(all: usize, share: usize) -> Self {
        Self {
            all: Arc::new(Semaphore::new(all)),
            share,
            shares: InUse(Mutex::default()),
        }
    }

    pub async fn take(&self, key: K) -> Turn<'_, K> {
        let share = self.shares.join(key, || Semaphore::new(self.share));
        // The semaphores are never closed.
        let of_share = share.value.clone().acquire_owned().await.ok();
        Turn {
            _of_all: self.all.clone().acquire_owned().await.ok(),
            _of_share: of_share,
            _share: share,
        }
    }
}

/// A value for each key, kept for as long as someone uses it.
struct InUse<K, T>(Mutex<HashMap<K, Used<T>>>);

struct Used<T> {
    value: Arc<T>,
    users: usize,
}

struct Use<'a, K: Eq + Hash, T> {
    value: Arc<T>,
    key: K,
    of: &'a InUse<K, T>,
}

impl<K: Eq + Hash, T> InUse<K, T> {
    fn lock(&self) -> MutexGuard<'_, HashMap<K, Used<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn join(&self, key: K, make: impl FnOnce() -> T) -> Use<'_, K, T>
    where
        K: Clone,
    {
        let mut all = self.lock();
        let used = all.entry(key.clone()).or_insert_with(|| Used {
            value: Arc::new(make()),
            users: 0,
        });
        used.users += 1;
        Use {
            value: used.value.clone(),
            key,
            of: self,
        }
    }
}

impl<K: Eq + Hash, T> Drop for Use<'_, K, T> {
    fn drop(&mut self) {
        let mut all = self.of.lock();
        if let Some(used) = all.get_mut(&self.key) {
            used.users -= 1;
            if used.users == 0 {
                all.remove(&self.key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::future::join_all;
    use futures_util::{FutureExt, poll};
    use std::cell::Cell;
    use std::pin::pin;

    #[tokio::test]
    async fn those_who_ask_during_one_piece_of_work_share_the_next() {
        let shared = SharedWork::default();
        let begun = Cell::new(0);
        let work = async || {
            begun.set(begun.get() + 1);
            let number = begun.get();
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            Ok::<_, ()>(number)
        };
        let results = join_all((0..4).map(|_| shared.run("key", work()))).await;
        assert_eq!(results, [Ok(1), Ok(2), Ok(2), Ok(2)]);
        assert!(shared.0.lock().is_empty());
    }

    #[tokio::test]
    async fn a_key_that_has_its_share_waits_and_keeps_no_other_waiting() {
        let turns = FairTurns::new(2, 1);
        let first = turns.take("busy").await;
        let mut second = pin!(turns.take("busy"));
        assert!(poll!(&mut second).is_pending());
        let other = turns.take("quiet").now_or_never();
        assert!(other.is_some() && turns.take("third").now_or_never().is_none());
        drop(first);
        assert!(poll!(&mut second).is_ready());
    }
}
