//! Reads request bodies within bounds of size, time and shared memory.

use super::{HttpError, Result};
use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

const BETWEEN_CHUNKS: Duration = Duration::from_secs(15);
const LINGER: Duration = Duration::from_secs(3);
const IN_ALL: Duration = Duration::from_secs(120);

/// The bytes that the bodies of all requests of one kind may hold at once.
pub struct Budget(Arc<Semaphore>);

/// A request body that returns its share of the budget when it is dropped.
pub struct BufferedBody {
    pub bytes: Vec<u8>,
    _share: OwnedSemaphorePermit,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Semaphore::new(bytes)))
    }

    pub async fn read(&self, body: Body, limit: usize) -> Result<BufferedBody> {
        let too_large = |rest: BodyDataStream| {
            // A client that is still sending would miss the answer if we hung up on it.
            tokio::spawn(tokio::time::timeout(
                LINGER,
                rest.take_while(|chunk| std::future::ready(chunk.is_ok()))
                    .count(),
            ));
            HttpError::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("The body takes at most {limit} bytes."),
            )
        };
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large(body.into_data_stream()));
        }
        let busy = |_| {
            HttpError::try_again(
                StatusCode::SERVICE_UNAVAILABLE,
                "Too many large bodies at once. Try again shortly.",
                2,
            )
        };
        let take = |bytes: usize| {
            self.0
                .clone()
                .try_acquire_many_owned(bytes as u32)
                .map_err(busy)
        };
        let (mut bytes, mut share, mut chunks) = (Vec::new(), take(0)?, body.into_data_stream());
        let deadline = Instant::now() + IN_ALL;
        loop {
            let chunk = match timeout_at(
                deadline.min(Instant::now() + BETWEEN_CHUNKS),
                chunks.next(),
            )
            .await
            {
                Ok(None) => {
                    return Ok(BufferedBody {
                        bytes,
                        _share: share,
                    });
                }
                Ok(Some(Ok(chunk))) => chunk,
                Ok(Some(Err(_))) => {
                    return Err(HttpError::new(
                        StatusCode::BAD_REQUEST,
                        "The body was cut off.",
                    ));
                }
                Err(_) => {
                    return Err(HttpError::new(
                        StatusCode::REQUEST_TIMEOUT,
                        "The body arrived too slowly.",
                    ));
                }
            };
            if bytes.len() + chunk.len() > limit {
                return Err(too_large(chunks));
            }
            // Reserve memory as the bytes arrive, so that a slow client holds only what it has
            // sent.
            share.merge(take(chunk.len())?);
            bytes.extend_from_slice(&chunk);
        }
    }
}
