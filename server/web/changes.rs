//! Tells those who listen to a run's events that it has changed, through Postgres, so that it works across replicas.

use super::error::{HttpError, Result};
use crate::store::{Database, RunNumber, digests::CHANGES_CHANNEL};
use axum::{
    http::StatusCode,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{StreamExt, stream};
use sqlx::{PgPool, postgres::PgListener};
use std::{convert::Infallible, sync::Arc, time::Duration};
use tokio::sync::{Semaphore, broadcast};
use tokio_util::sync::CancellationToken;

/// The browser then connects again, and so its access is checked again.
const STREAM_LASTS: Duration = Duration::from_secs(180);

pub struct Changes {
    /// `None` when changes may have been missed.
    sender: broadcast::Sender<Option<RunNumber>>,
    streams: Arc<Semaphore>,
    stop: CancellationToken,
}

impl Changes {
    pub fn listen(database: Database, most_streams: usize, stop: CancellationToken) -> Self {
        let sender = broadcast::Sender::new(1024);
        let changes = Self {
            sender: sender.clone(),
            streams: Arc::new(Semaphore::new(most_streams)),
            stop: stop.clone(),
        };
        tokio::spawn(stop.run_until_cancelled_owned(async move {
            loop {
                if let Err(error) = database
                    .unless_silent(relay(&database.pool(1), &sender))
                    .await
                    .flatten()
                {
                    tracing::debug!("not listening for changes: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }));
        changes
    }

    /// An event for each change to the run.
    pub fn of_run(&self, run: RunNumber) -> Result<impl IntoResponse + use<>> {
        let full = |_| {
            HttpError::try_again(
                StatusCode::SERVICE_UNAVAILABLE,
                "Too many pages are being updated live.",
                30,
            )
        };
        let seat = self.streams.clone().try_acquire_owned().map_err(full)?;
        let changes = stream::unfold(
            (self.sender.subscribe(), seat),
            move |(mut changes, seat)| async move {
                while let Ok(Some(other)) = changes.recv().await
                    && other != run
                {}
                Some((Event::default().data("changed"), (changes, seat)))
            },
        );
        let hello = stream::iter([Event::default().retry(Duration::from_secs(2))]);
        let end = tokio::time::timeout(STREAM_LASTS, self.stop.clone().cancelled_owned());
        let events = hello
            .chain(changes)
            .take_until(end)
            .map(Ok::<_, Infallible>);
        Ok((
            [("x-accel-buffering", "no")],
            Sse::new(events).keep_alive(KeepAlive::default()),
        ))
    }
}

async fn relay(pool: &PgPool, sender: &broadcast::Sender<Option<RunNumber>>) -> sqlx::Result<()> {
    let mut listener = PgListener::connect_with(pool).await?;
    listener.listen(CHANGES_CHANNEL).await?;
    let _ = sender.send(None);
    while let Some(notification) = listener.try_recv().await? {
        let _ = sender.send(notification.payload().parse().ok());
    }
    Ok(())
}
