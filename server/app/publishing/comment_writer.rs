//! Brings a pull request's one comment up to date, with as few writes as possible.

use super::comments::{self, CommentState};
use crate::forge::writer::{LEASE, Writer};
use crate::forge::{self};
use crate::{Error, Result};
use chrono::Utc;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{CommentId, PullNumber, RepoId};
use matrixlens_core::render::MARKER;
use std::time::Duration;

const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    /// Edit the known comment, unless its text is unchanged.
    InPlace,
    /// Like `InPlace`, but also check that the comment still exists.
    InPlaceChecked,
    /// Post a new one and delete the old.
    AtTheEnd,
}

pub struct CommentWriter<'a> {
    pub writer: &'a Writer<'a>,
    pub repo: RepoId,
    pub pr: PullNumber,
    pub state: &'a mut CommentState,
}

impl CommentWriter<'_> {
    pub async fn say(&mut self, body: &str, placement: Placement) -> Result<()> {
        let api = &self.writer.api;
        let hash = Some(fingerprint([body]));
        let is_unchanged = hash == self.state.comment_hash;
        let edited = match (self.state.comment_id, placement) {
            (Some(_), Placement::InPlace) if is_unchanged => return Ok(()),
            (Some(id), Placement::InPlace | Placement::InPlaceChecked) if !is_unchanged => {
                unless_gone(self.write(api.edit_comment(id, body)).await)?.map(|()| id)
            }
            _ => None,
        };
        self.state.comment_id = Some(match edited {
            Some(id) => id,
            None => self.find_or_create(body, placement).await?,
        });
        self.state.comment_hash = hash;
        self.state.written_at = Some(Utc::now());
        Ok(())
    }

    /// A reply may have been lost, so we always look before we create.
    async fn find_or_create(&mut self, body: &str, placement: Placement) -> Result<CommentId> {
        let api = &self.writer.api;
        let ours = api.own_comments(self.pr, MARKER).await?;
        let kept = ours.iter().find(|comment| {
            placement != Placement::AtTheEnd || Some(comment.id) > self.state.comment_id
        });
        let id = match kept {
            Some(comment) if comment.body.as_deref().map(str::trim) == Some(body.trim()) => {
                comment.id
            }
            Some(comment) => {
                self.write(api.edit_comment(comment.id, body)).await?;
                comment.id
            }
            None => self.write(api.create_comment(self.pr, body)).await?,
        };
        for surplus in ours.iter().filter(|comment| comment.id != id) {
            unless_gone(self.write(api.delete_comment(surplus.id)).await)?;
        }
        Ok(id)
    }

    /// The queue may have given our task to another replica while we were frozen. Then what we have
    /// read is out of date, so the request is sent only if nobody has written since.
    async fn write<T>(
        &mut self,
        request: impl Future<Output = Result<T, forge::Error>>,
    ) -> Result<T> {
        let pool = &self.writer.service.pool;
        self.writer.turn().await?;
        if !comments::begin_write(pool, self.repo, self.pr, self.state.writes, LEASE).await? {
            return Err(Error::NotOurTurn(LOOK_AGAIN_AFTER));
        }
        self.state.writes += 1;
        let reply = request.await;
        if !comments::end_write(pool, self.repo, self.pr, self.state.writes).await? {
            return Err(Error::NotOurTurn(LOOK_AGAIN_AFTER));
        }
        Ok(reply?)
    }
}

fn unless_gone(result: Result<()>) -> Result<Option<()>> {
    match result {
        Err(Error::Forge(forge::Error::NotFound(_))) => Ok(None),
        other => other.map(Some),
    }
}
