//! The other runs in which a run's failures are looked for.

use super::Gatherer;
use crate::database::Result;
use crate::flakiness::flakes;
use crate::runs::Filter;
use crate::tests::lists;
use crate::{failures, history, runs};
use chrono::Days;
use matrixlens_core::model::{Digest, FlakeIndex, PastFlake, PastRun, TestLists, Time, TimeSpan};
use matrixlens_core::report::History;
use matrixlens_core::report::failure_history::HISTORY_DAYS;
use std::collections::HashSet;

/// How many of the run's failures are looked up in the index of older ones.
const FAILURES_SOUGHT: usize = 100;
const OLDER_RUNS: usize = 20;
const RUNS_WITH_FLAKES: usize = 10;

impl Gatherer<'_> {
    pub fn start_of_history(&self) -> Time {
        self.began() - Days::new(HISTORY_DAYS)
    }

    /// The bases must have been read.
    pub async fn add_failure_history(&self, history: &mut History) -> Result<()> {
        let (pool, repo) = (&self.service.pool, self.repo.id);
        let lately = TimeSpan {
            start: self.start_of_history(),
            end: self.began(),
        };
        let flakes = flakes::of_own_code(pool, repo, lately, Some(&self.matrix.digest)).await?;
        history.flakes = FlakeIndex::of(&flakes);
        history.pulls = self.pulls().await?;
        history.older_runs = self.older_runs(history, &flakes).await?;
        history.runs_not_read = self.count_runs_not_read(history).await?;

        let ours = &self.matrix.digest;
        let others = history.other_runs().chain(&history.same_commit);
        let digests: Vec<&Digest> = others.map(|run| &*run.digest).chain([ours]).collect();
        let mut test_lists = TestLists::default();
        let mut db = pool.acquire().await?;
        lists::read_for_failures(&mut db, repo, &[ours], &digests, &mut test_lists).await?;
        history.test_lists = test_lists;
        Ok(())
    }

    /// In a busy repository, the runs that are read in full go back only a day or two, and a rare
    /// flake would be missed.
    async fn older_runs(&self, history: &History, flakes: &[PastFlake]) -> Result<Vec<PastRun>> {
        let (pool, repo) = (&self.service.pool, self.repo.id);
        let signatures = self.matrix.digest.signatures();
        let mut known: HashSet<_> = history.other_runs().map(|run| &run.id).collect();
        known.insert(&self.run.id);
        let mut numbers = Vec::new();
        let is_of_ours =
            |past: &&PastFlake| past.flake.signatures().any(|one| signatures.contains(&one));
        let (of_ours, others): (Vec<_>, Vec<_>) = flakes.iter().partition(is_of_ours);
        let unread = of_ours
            .into_iter()
            .chain(others)
            .filter(|past| known.insert(&past.run));
        for past in unread.take(RUNS_WITH_FLAKES).collect::<Vec<_>>() {
            numbers.extend(runs::find(pool, repo, &past.run).await?.map(|key| key.run));
        }
        if !signatures.is_empty() {
            let sought: Vec<i64> = signatures
                .iter()
                .take(FAILURES_SOUGHT)
                .map(|one| one.0)
                .collect();
            let on_base = history.bases.last().and_then(|base| base.built_on.last());
            let earliest_pull = history.pulls.iter().map(|run| run.created_at).min();
            let read_since = on_base.map(|run| run.created_at).max(earliest_pull);
            let older = TimeSpan {
                start: self.start_of_history(),
                end: read_since.unwrap_or(self.began()).min(self.began()),
            };
            let workflow = self.run.workflow();
            numbers.extend(
                failures::runs_around(pool, repo, workflow, &sought, older, OLDER_RUNS).await?,
            );
        }
        let read: HashSet<i64> = history.other_runs().map(|run| run.arrival).collect();
        numbers.retain(|number| !read.contains(&number.0) && *number != self.key.run);
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        history::numbered(pool, repo, &numbers).await
    }

    async fn count_runs_not_read(&self, history: &History) -> Result<usize> {
        let Some(oldest) = history.older_runs.last() else {
            return Ok(0);
        };
        let since_then = Filter {
            workflow: Some(self.run.workflow()),
            since: Some(oldest.created_at),
            before: Some(self.position),
            ..Filter::default()
        };
        let all = runs::count(&self.service.pool, self.repo.id, &since_then).await?;
        let is_among_them =
            |run: &&PastRun| (oldest.created_at..self.began()).contains(&run.created_at);
        Ok(all.saturating_sub(history.other_runs().filter(is_among_them).count()))
    }
}
