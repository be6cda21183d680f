//! Which of a run's failed jobs have a log that we have yet to read.

use crate::database::Result;
use crate::job_output::{self, Execution, FetchKind, State};
use crate::repos::Repo;
use crate::{Service, runs};
use chrono::TimeDelta;
use matrixlens_core::model::{JobId, Origin, RunKey};
use matrixlens_core::report::Matrix;
use std::collections::{HashMap, HashSet};

/// A log that has been missing for this long counts as unreadable, though we keep asking.
const MISSING_FOR: TimeDelta = TimeDelta::seconds(7);

impl Service {
    pub async fn unread_logs(
        &self,
        repo: &Repo,
        key: RunKey,
        matrix: &Matrix,
    ) -> Result<HashSet<JobId>> {
        let jobs = matrix.latest().zip(&matrix.digest.outcomes);
        let jobs: Vec<_> = jobs
            .filter(|(job, _)| job.broke() && job.is_red_in_ci() && job.origin == Origin::Forge)
            .collect();
        if jobs.is_empty() || !self.calls_forge_for(repo) {
            return Ok(HashSet::new());
        }
        let tried = job_output::all(&self.pool, key).await?;
        // If a log was read after we loaded the jobs, the jobs don't show its error yet.
        let is_overtaken = match matrix.version {
            Some(version) => version != runs::version(&self.pool, key).await?,
            None => false,
        };
        let logs = tried.iter().filter(|one| one.kind == FetchKind::Log);
        let logs: HashMap<_, _> = logs.map(|log| (log.execution(&matrix.run), log)).collect();
        let unread = jobs.into_iter().filter_map(|(job, outcome)| {
            let id = job.id.as_ref()?;
            let has_known_error =
                job.first_error().is_some() || outcome.failure.as_ref()?.symptom.is_known();
            let is_unread = match logs.get(&Execution::of(job, &matrix.run)?) {
                None => !has_known_error,
                Some(log) => match log.state {
                    State::Done => is_overtaken && !has_known_error,
                    State::Partial => true,
                    State::BrokeOff => !has_known_error,
                    State::Missing => {
                        let is_unreadable =
                            matrix.run.finished && log.tried_at - log.first_tried_at >= MISSING_FOR;
                        !has_known_error && !is_unreadable
                    }
                },
            };
            is_unread.then(|| id.clone())
        });
        Ok(unread.collect())
    }
}
