//! Bounds the memory of large answers that clients have yet to read.

use super::reader_group::ReaderGroup;
use super::{HttpError, Result};
use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use futures_util::stream;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// A smaller answer fits in a connection's own buffers.
const LARGE_BYTES: usize = 256 << 10;
const CHUNK_BYTES: usize = 32 << 10;
const BYTES_FOR_A_GROUP: usize = 64 << 20;
const BYTES_FOR_ALL: usize = 256 << 20;

/// The answers that clients are still reading.
#[derive(Default)]
pub struct Downloads(Mutex<Vec<Weak<Download>>>);

struct Download {
    group: ReaderGroup,
    bytes: Bytes,
}

impl Downloads {
    pub fn is_large(bytes: &Bytes) -> bool {
        bytes.len() > LARGE_BYTES
    }

    pub fn start(&self, group: ReaderGroup, bytes: Bytes) -> Result<Body> {
        let download = self.hold(Download { group, bytes }).ok_or_else(|| {
            let detail = "Too many large answers are being downloaded. Try again shortly.";
            HttpError::try_again(StatusCode::SERVICE_UNAVAILABLE, detail, 5)
        })?;
        // Copy each chunk, so that a connection's buffer doesn't keep the whole answer alive.
        let starts = (0..download.bytes.len()).step_by(CHUNK_BYTES);
        let chunks = starts.map(move |start| {
            let end = download.bytes.len().min(start + CHUNK_BYTES);
            Ok::<_, Infallible>(download.bytes[start..end].to_vec())
        });
        Ok(Body::from_stream(stream::iter(chunks)))
    }

    /// Clients that download the same bytes share them. The answer that crosses a limit is still
    /// held, so that none is too large to be sent at all.
    fn hold(&self, new: Download) -> Option<Arc<Download>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|download| download.strong_count() > 0);
        let mut of_all = 0;
        let mut of_group = 0;
        for held in all.iter().filter_map(Weak::upgrade) {
            of_all += held.bytes.len();
            if held.group == new.group {
                if held.bytes == new.bytes {
                    return Some(held);
                }
                of_group += held.bytes.len();
            }
        }
        if of_all >= BYTES_FOR_ALL || of_group >= BYTES_FOR_A_GROUP {
            return None;
        }
        let new = Arc::new(new);
        all.push(Arc::downgrade(&new));
        Some(new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_bytes_are_held_once_and_a_party_that_has_its_share_leaves_the_rest() {
        let downloads = Downloads::default();
        let zeros = Bytes::from(vec![0; BYTES_FOR_A_GROUP]);
        let hold = |repo: &str, length| {
            downloads.hold(Download {
                group: ReaderGroup::Repo(repo.into()),
                bytes: zeros.slice(..length),
            })
        };
        let first = hold("a", BYTES_FOR_A_GROUP).unwrap();
        assert!(Arc::ptr_eq(&first, &hold("a", BYTES_FOR_A_GROUP).unwrap()));
        assert!(hold("a", 1).is_none());
        let others = ["b", "c", "d"].map(|repo| hold(repo, BYTES_FOR_A_GROUP));
        assert!(others.iter().all(Option::is_some) && hold("e", 1).is_none());
        drop(first);
        assert!(hold("a", 1).is_some());
    }
}
