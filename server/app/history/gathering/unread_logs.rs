//! Which of a run's failed jobs have a log that we have yet to read.

use super::Gatherer;
use crate::{
    job_output::{self, Fetched, State},
    platform::database::Result,
    runs,
};
use chrono::TimeDelta;
use matrixlens_core::model::{JobId, Origin};
use std::collections::{HashMap, HashSet};

/// A log that GitHub has not had for this long counts as unreadable, though we go on asking.
const MISSING_FOR: TimeDelta = TimeDelta::seconds(7);

impl Gatherer<'_> {
    pub async fn unread_logs(&self) -> Result<HashSet<JobId>> {
        let jobs = self.matrix.latest().zip(&self.matrix.digest.outcomes);
        let jobs: Vec<_> = jobs
            .filter(|(job, _)| job.broke() && job.origin == Origin::Forge)
            .collect();
        if jobs.is_empty() || !self.service.calls_forge_for(self.repo) {
            return Ok(HashSet::new());
        }
        let tried = job_output::all(&self.service.pool, self.key).await?;
        // A log that was read after the jobs were has an error that they don't show yet.
        let is_overtaken = match self.matrix.version {
            Some(version) => version != runs::version(&self.service.pool, self.key).await?,
            None => false,
        };
        let logs = tried.iter().filter(|one| one.kind == Fetched::Log);
        let logs: HashMap<String, _> = logs.map(|log| (log.forge_id.to_string(), log)).collect();
        let unread = jobs.into_iter().filter_map(|(job, outcome)| {
            let id = job.id.as_ref()?;
            let is_told =
                job.first_error().is_some() || outcome.failure.as_ref()?.symptom.is_known();
            let is_unread = match logs.get(id.as_str()) {
                None => !is_told,
                Some(log) => match log.state {
                    State::Done => is_overtaken && !is_told,
                    State::Partial => true,
                    State::BrokeOff => !is_told,
                    State::Missing => {
                        let is_unreadable =
                            self.run.finished && log.tried_at - log.first_tried_at >= MISSING_FOR;
                        !is_told && !is_unreadable
                    }
                },
            };
            is_unread.then(|| id.clone())
        });
        Ok(unread.collect())
    }
}
