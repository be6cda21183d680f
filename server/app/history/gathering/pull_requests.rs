//! The runs of other pull requests, and a pull request's own earlier ones.

use super::{AROUND, Gatherer};
use crate::database::Result;
use crate::pulls;
use crate::runs::{Filter, Order, Position};
use matrixlens_core::model::PastRun;
use matrixlens_core::report::{self, History, clearance};
use std::ops::RangeInclusive;

/// We read other pull requests' runs up to about this many jobs.
const JOBS_OF_PEERS: usize = 12_000;
const PEER_RUNS: RangeInclusive<usize> = 10..=50;
const EARLIER_RUNS: RangeInclusive<usize> = 10..=200;
/// The larger limit is tried if the smaller finds no pass.
const LATER_RUNS: [usize; 2] = [3, 40];
const OWN_EARLIER_RUNS: usize = 3;
/// For how many of a pull request's runs an earlier failure is remembered.
const OWN_PUSHES_READ: usize = 10;

impl Gatherer<'_> {
    fn runs_within(&self, bounds: RangeInclusive<usize>) -> usize {
        (JOBS_OF_PEERS / self.matrix.jobs.len().max(1)).clamp(*bounds.start(), *bounds.end())
    }

    pub async fn peers(&self) -> Result<Vec<PastRun>> {
        if self.run.pr.is_none() {
            return Ok(Vec::new());
        }
        let earlier = Filter {
            workflow: Some(self.run.workflow()),
            only_pulls: true,
            other_than_pr: self.run.pr,
            before: Some(self.position),
            ..Filter::default()
        };
        let mut runs = self.read(earlier, self.runs_within(PEER_RUNS)).await?;
        // A release branch's pull requests build other code.
        let base = self.repo.base_branch_of(self.run);
        runs.retain(|run| {
            run.base_branch
                .as_deref()
                .unwrap_or(&self.repo.default_branch)
                == base
        });
        Ok(runs)
    }

    /// Usually the run has started every job that failed before, and only failed runs are read.
    pub async fn add_earlier_pushes(&self, history: &mut History) -> Result<()> {
        let Some(pr) = self.run.pr else { return Ok(()) };
        let own = Filter {
            workflow: Some(self.run.workflow()),
            pr: Some(pr),
            before: Some(self.position),
            ..Filter::default()
        };
        let failed = Filter {
            only_failed: true,
            ..own
        };
        let failed = self.read(failed, OWN_PUSHES_READ).await?;
        if clearance::may_owe_results(self.matrix, &failed) {
            history.earlier_pushes = self.read(own, OWN_PUSHES_READ).await?;
            if let Some(files) = &self.run.changed_files {
                let pool = &self.service.pool;
                let wider = pulls::runs_that_changed_more(pool, self.repo.id, pr, files).await?;
                history.narrowed_since = wider.into_iter().collect();
            }
        } else if !self.run.is_vouched_for() {
            history.earlier_pushes = self.read(own, OWN_EARLIER_RUNS).await?;
            history
                .earlier_pushes
                .retain(|run| run.sha.is_none() || run.sha != self.run.sha);
        }
        Ok(())
    }

    pub async fn pulls(&self) -> Result<Vec<PastRun>> {
        let in_pulls = Filter {
            workflow: Some(self.run.workflow()),
            only_pulls: true,
            ..Filter::default()
        };
        let before = Filter {
            since: Some(self.start_of_history()),
            before: Some(self.position),
            ..in_pulls
        };
        let after = Filter {
            after: Some(self.position),
            before: Some(Position::just_after(self.began() + AROUND)),
            order: Order::OldestFirst,
            ..in_pulls
        };
        let [few, many] = LATER_RUNS;
        let mut found = self.read(after, few).await?;
        if found.len() == few && report::without_pass(self.matrix, &found) > 0 {
            found = self.read(after, many).await?;
        }
        found.extend(self.read(before, self.runs_within(EARLIER_RUNS)).await?);
        let Some(pr) = self.run.pr else {
            return Ok(found);
        };
        let own = Filter {
            pr: Some(pr),
            ..before
        };
        let mut own = self.read(own, OWN_PUSHES_READ).await?;
        own.retain(|run| found.iter().all(|known| known.id != run.id));
        found.extend(own);
        Ok(found)
    }
}
