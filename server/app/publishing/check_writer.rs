//! Makes a workflow's check show a result, and creates no duplicate if a reply is lost.

use super::check_runs::{self, CheckHash, WrittenCheck};
use crate::forge::writer::{LEASE, Writer};
use crate::forge::{Annotation, CheckResult, CheckRun, unless_refused};
use crate::pulls::reports::RunReport;
use crate::{Error, Result};
use matrixlens_core::model::CheckRunId;
use matrixlens_core::model::text::fingerprint;
use std::time::Duration;

const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);

pub struct CheckWriter<'a> {
    pub writer: &'a Writer<'a>,
    /// The newest of the runs that the check covers.
    pub newest: &'a RunReport,
}

impl CheckWriter<'_> {
    pub async fn write(&self, mut check: CheckRun) -> Result<()> {
        let (pool, repo) = (&self.writer.service.pool, self.newest.key.repo);
        let run = &self.newest.report.run;
        let stored = check_runs::of_commit(pool, repo, &check.head_sha).await?;
        let last = stored
            .into_iter()
            .find(|one| one.workflow == run.workflow());
        let mut last = last.unwrap_or_default();
        let wanted = WrittenCheck {
            workflow: run.workflow().to_owned(),
            run: self.newest.key.run,
            attempt: run.attempt(),
            hash: hash_of(&check),
            is_completed: check.result != CheckResult::Running,
            ..last.clone()
        };
        let is_same_try = (last.run, last.attempt) == (wanted.run, wanted.attempt);
        if last.hash == wanted.hash && (is_same_try || !wanted.is_completed) {
            return Ok(());
        }
        if last.is_creating {
            self.look_for_lost_creation(&check, &mut last).await?;
        }
        let has_these_annotations = last.hash.annotations == wanted.hash.annotations;
        // GitHub only ever appends annotations, and takes no completed check run back to "in progress".
        let annotations_fit =
            has_these_annotations || last.hash.annotations == hash_of_annotations(&[]);
        let can_be_updated = !last.is_completed || (wanted.is_completed && is_same_try);
        let existing = if annotations_fit && can_be_updated && !last.is_creating {
            last.id
        } else {
            None
        };
        if existing.is_some() && has_these_annotations {
            check.annotations.clear();
        }
        self.send(
            &check,
            existing,
            WrittenCheck {
                id: last.id,
                ..wanted
            },
        )
        .await
    }

    /// The request may have reached the forge, and only its reply been lost.
    async fn look_for_lost_creation(
        &self,
        check: &CheckRun,
        last: &mut WrittenCheck,
    ) -> Result<()> {
        let listed = unless_refused(self.writer.api.find_check_run(check).await)?.flatten();
        if let Some(found) = listed.filter(|found| Some(found.id) > last.id) {
            last.id = Some(found.id);
            last.is_completed = found.is_completed;
            last.is_creating = false;
        }
        Ok(())
    }

    async fn send(
        &self,
        check: &CheckRun,
        existing: Option<CheckRunId>,
        wanted: WrittenCheck,
    ) -> Result<()> {
        let (pool, repo, sha) = (
            &self.writer.service.pool,
            self.newest.key.repo,
            &check.head_sha,
        );
        let unanswered = WrittenCheck {
            hash: CheckHash {
                summary: 0,
                ..wanted.hash
            },
            is_creating: existing.is_none(),
            ..wanted.clone()
        };
        self.writer.turn().await?;
        if !check_runs::begin_write(pool, repo, sha, &unanswered, LEASE).await? {
            return Err(Error::NotOurTurn(LOOK_AGAIN_AFTER));
        }
        let reply = self.writer.api.write_check_run(existing, check).await;
        let answered = |id| WrittenCheck {
            id,
            is_creating: false,
            ..wanted.clone()
        };
        let (written, outcome) = match reply {
            Ok(id) => (answered(Some(id)), Ok(None)),
            // The old result must not stand, so the next try makes a new one.
            Err(refusal) if refusal.is_final() && existing.is_some() => (
                WrittenCheck {
                    id: None,
                    ..unanswered
                },
                Err(Error::NotOurTurn(LOOK_AGAIN_AFTER)),
            ),
            Err(refusal) if refusal.is_final() => (answered(None), Ok(Some(refusal.to_string()))),
            Err(error) => (unanswered, Err(error.into())),
        };
        check_runs::end_write(pool, repo, sha, &written).await?;
        Ok(check_runs::note_refusal(pool, repo, outcome?.as_deref()).await?)
    }
}

fn hash_of(check: &CheckRun) -> CheckHash {
    let conclusion = check.result.conclusion().unwrap_or_default();
    CheckHash {
        annotations: hash_of_annotations(&check.annotations),
        summary: fingerprint([&check.summary, conclusion]) as u32 | 1,
    }
}

fn hash_of_annotations(annotations: &[Annotation]) -> i32 {
    let messages = annotations.iter().map(|one| one.message.as_str());
    (fingerprint(messages) >> 32) as i32
}
