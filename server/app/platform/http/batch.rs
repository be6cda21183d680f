//! Requests that would queue for one lock share a transaction. Each is answered once that has
//! committed.

use super::{HttpError, Result};
use crate::database::Database;
use futures_util::FutureExt;
use std::collections::HashMap;
use std::hash::Hash;
use std::iter;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::oneshot;
use tracing::Instrument;

const MAX_AT_ONCE: usize = 256;

type Reply = oneshot::Sender<Result<()>>;
type Waiting<K, T> = HashMap<K, Vec<(T, Reply)>>;

/// A key is in the map for as long as a task is committing its items.
pub struct Batcher<K, T> {
    waiting: Arc<Mutex<Waiting<K, T>>>,
    database: Database,
}

impl<K: Clone + Eq + Hash + Send + 'static, T: Send + 'static> Batcher<K, T> {
    pub fn new(database: &Database) -> Self {
        Self {
            waiting: Arc::default(),
            database: database.clone(),
        }
    }

    /// `commit` gives a result for each item, in order.
    pub async fn submit<F>(
        &self,
        key: K,
        item: T,
        commit: impl Fn(Vec<T>) -> F + Send + 'static,
    ) -> Result<()>
    where
        F: Future<Output = Vec<Result<()>>> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let is_first = {
            let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
            let is_first = !waiting.contains_key(&key);
            waiting.entry(key.clone()).or_default().push((item, reply));
            is_first
        };
        if is_first {
            let (waiting, database) = (self.waiting.clone(), self.database.clone());
            let drain = async move {
                while let Some((items, replies)) = next_batch(&waiting, &key) {
                    // Neither a panic nor an unresponsive database may leave the key stuck.
                    let results = match database
                        .unless_unresponsive(AssertUnwindSafe(commit(items)).catch_unwind())
                        .await
                    {
                        Ok(results) => results.unwrap_or_default(),
                        Err(silence) => iter::repeat_n(silence.into(), replies.len())
                            .map(Err)
                            .collect(),
                    };
                    replies
                        .into_iter()
                        .zip(results)
                        .for_each(|(reply, result)| drop(reply.send(result)));
                }
            };
            tokio::spawn(drain.in_current_span());
        }
        answer.await.map_err(HttpError::internal)?
    }
}

fn next_batch<K: Eq + Hash, T>(
    waiting: &Mutex<Waiting<K, T>>,
    key: &K,
) -> Option<(Vec<T>, Vec<Reply>)> {
    let mut waiting = waiting.lock().unwrap_or_else(PoisonError::into_inner);
    let queued = waiting.get_mut(key)?;
    if queued.is_empty() {
        waiting.remove(key);
        return None;
    }
    Some(queued.drain(..queued.len().min(MAX_AT_ONCE)).unzip())
}
