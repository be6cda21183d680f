//! How readers share the server. Equal requests get one answer, no repository's readers take every
//! turn, and all readers together leave half of the connections to uploads.

use super::downloads::Downloads;
use super::reader_group::ReaderGroup;
use super::{HttpError, Result};
use crate::access::SecretHash;
use crate::access::viewer::Viewer;
use crate::platform::sharing::{FairTurns, SharedWork};
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::Request;
use axum::http::response::Parts;
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::Response;
use std::mem::{Discriminant, discriminant};

pub struct Readers {
    answers: SharedWork<RequestKey, (Parts, Bytes)>,
    turns: FairTurns<ReaderGroup>,
    downloads: Downloads,
}

/// All that an answer depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct RequestKey {
    method: Method,
    address: String,
    credentials: SecretHash,
    /// A session may have ended between two requests that both have its cookie.
    viewer: Discriminant<Viewer>,
}

impl Readers {
    pub fn new(connections: usize) -> Self {
        let turns = (connections / 2).max(1);
        Self {
            answers: SharedWork::default(),
            turns: FairTurns::new(turns, turns.div_ceil(3).max(2)),
            downloads: Downloads::default(),
        }
    }

    /// The turn lasts until the result is dropped.
    pub async fn take_turn(&self, group: ReaderGroup) -> impl Send {
        self.turns.take(group).await
    }

    pub async fn answer(
        &self,
        group: ReaderGroup,
        viewer: &Viewer,
        request: Request,
        next: Next,
    ) -> Result<Response> {
        let key = RequestKey::of(viewer, &request);
        let in_turn = async {
            let _turn = self.take_turn(group.clone()).await;
            let (parts, body) = next.run(request).await.into_parts();
            let bytes = to_bytes(body, usize::MAX)
                .await
                .map_err(HttpError::internal)?;
            Result::<_>::Ok((parts, bytes))
        };
        let (mut parts, bytes) = self.answers.run(key, in_turn).await?;
        if !Downloads::is_large(&bytes) {
            return Ok(Response::from_parts(parts, Body::from(bytes)));
        }
        parts
            .headers
            .insert(header::CONTENT_LENGTH, bytes.len().into());
        Ok(Response::from_parts(
            parts,
            self.downloads.start(group, bytes)?,
        ))
    }
}

impl RequestKey {
    fn of(viewer: &Viewer, request: &Request) -> Self {
        let credentials = [header::AUTHORIZATION, header::COOKIE].map(|name| {
            let lines = request.headers().get_all(name).iter();
            lines
                .map(|line| hex::encode(line.as_bytes()))
                .collect::<Vec<_>>()
                .join(",")
        });
        Self {
            method: request.method().clone(),
            address: request.uri().to_string(),
            viewer: discriminant(viewer),
            credentials: SecretHash::of(&credentials.join(" ")),
        }
    }
}
