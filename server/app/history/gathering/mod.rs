//! Gathers the history that a run is judged by. It reads no more than the run's failures call for.

mod base_branches;
mod failure_history;
mod pull_requests;
mod unread_logs;

use crate::database::Result;
use crate::pulls::reports::Depth;
use crate::pulls::{self};
use crate::repos::Repo;
use crate::runs::{self, Filter, Order, Position};
use crate::{Service, branches, history};
use chrono::TimeDelta;
use matrixlens_core::model::{PastRun, Run, RunKey, Time, TimeSpan};
use matrixlens_core::report::flakiness::bad_machines::doubtful_machines;
use matrixlens_core::report::{History, Matrix, Usual};

const RUNS_TIMED: usize = 30;
/// How long before and after the run we look at other pull requests and at machines.
const AROUND: TimeDelta = TimeDelta::days(7);
/// A machine that failed in fewer runs is never blamed.
const RUNS_FAILED_ON_A_MACHINE: usize = 4;
const RUNS_READ_FOR_MACHINES: usize = 60;

impl Service {
    pub async fn history(
        &self,
        repo: &Repo,
        key: RunKey,
        matrix: &Matrix,
        depth: Depth,
    ) -> Result<History> {
        self.digest_stale(repo, Some(key)).await?;
        let created_at = matrix.run.created_at.unwrap_or_default();
        let position = Position {
            created_at,
            run: key.run,
        };
        Gatherer {
            service: self,
            repo,
            key,
            matrix,
            run: &matrix.run,
            position,
        }
        .gather(depth)
        .await
    }
}

struct Gatherer<'a> {
    service: &'a Service,
    repo: &'a Repo,
    key: RunKey,
    matrix: &'a Matrix,
    run: &'a Run,
    position: Position,
}

impl Gatherer<'_> {
    async fn gather(&self, depth: Depth) -> Result<History> {
        let pool = &self.service.pool;
        let layers = self.layers().await?;
        let mut history = History {
            began: self.position.moment(),
            is_of_a_base_branch: layers.iter().any(|layer| self.is_on(layer)),
            ..History::default()
        };
        if depth == Depth::Whole {
            history.baseline = self.baseline(&layers).await?;
            history.peers = self.peers().await?;
            history.usual = self.usual().await?;
            self.add_earlier_pushes(&mut history).await?;
        }
        if !self.matrix.latest().any(|job| job.broke()) {
            return Ok(history);
        }
        history.bases.extend(self.entry_ahead().await?);
        for (branches_between, layer) in layers.iter().enumerate() {
            let base = self
                .base(layer, branches_between, &history.baseline)
                .await?;
            history.bases.push(base);
        }
        history.same_commit = self.same_code().await?;
        self.add_failure_history(&mut history).await?;
        if let Some(pr) = self.run.pr {
            history.open_until = pulls::get(pool, self.repo.id, pr).await?.open_until;
        }
        history.known_issues = self.service.known_issues_in_force(self.repo.id).await?;
        history.on_machines = self.on_machines().await?;
        history.unread_logs = self
            .service
            .unread_logs(self.repo, self.key, self.matrix)
            .await?;
        if let Some(base) = history.bases.last_mut() {
            let probed = self
                .service
                .probed_base(self.repo, self.key, self.matrix)
                .await?;
            base.built_on.splice(..0, probed);
        }
        history.default_branch_is_unknown = self.run.base_branch.is_none()
            && self.repo.default_branch_is_assumed
            && branches::guess(pool, self.repo.id)
                .await?
                .is_some_and(|guess| !guess.has_main);
        Ok(history)
    }

    /// The other runs of this head on this base.
    async fn same_code(&self) -> Result<Vec<PastRun>> {
        let pool = &self.service.pool;
        let mut others = history::same_head(&mut *pool.acquire().await?, self.key).await?;
        let all: Vec<_> = others
            .keys()
            .chain([&self.key])
            .map(|key| key.run)
            .collect();
        let codes = history::tested_code(pool, self.repo, &all).await?;
        let own = codes.get(&self.key.run);
        others.retain(|other, _| own.is_some() && codes.get(&other.run) == own);
        Ok(others.into_values().collect())
    }

    async fn usual(&self) -> Result<Option<Usual>> {
        let earlier = Filter {
            workflow: Some(self.run.workflow()),
            only_finished: true,
            before: Some(self.position),
            ..Filter::default()
        };
        let listed = runs::list(&self.service.pool, self.repo, &earlier, RUNS_TIMED).await?;
        let whole = listed
            .iter()
            .filter(|run| run.totals.cancelled == 0 && run.totals.passed > 0);
        let walls_s = whole
            .clone()
            .filter_map(|run| run.wall_s.or(run.totals.max_s));
        Ok(Usual::of(
            walls_s.collect(),
            whole.filter_map(|run| run.totals.total_s).collect(),
        ))
    }

    fn began(&self) -> Time {
        self.position.created_at
    }

    async fn read(&self, filter: Filter<'_>, limit: usize) -> Result<Vec<PastRun>> {
        history::runs(&self.service.pool, self.repo.id, &filter, limit).await
    }

    /// The runs from a machine's earlier failures to its later ones, including the passes between.
    /// A machine that mostly passed in this run is only looked for in the runs of its failed jobs.
    async fn on_machines(&self) -> Result<Vec<PastRun>> {
        let doubtful = doubtful_machines(&self.matrix.digest);
        if doubtful.is_empty() {
            return Ok(Vec::new());
        }
        let around = TimeSpan {
            start: self.began() - AROUND,
            end: self.began() + AROUND,
        };
        let times = history::failures_on_machines(
            &self.service.pool,
            self.key,
            &doubtful,
            around,
            RUNS_FAILED_ON_A_MACHINE,
        )
        .await?;
        let (Some(&first), Some(&last)) = (times.first(), times.last()) else {
            return Ok(Vec::new());
        };
        let after = Filter {
            after: Some(self.position),
            before: Some(Position::just_after(last)),
            order: Order::OldestFirst,
            ..Filter::default()
        };
        let before = Filter {
            since: Some(first),
            before: Some(self.position),
            ..Filter::default()
        };
        let mut runs = self.read(after, RUNS_READ_FOR_MACHINES).await?;
        runs.extend(self.read(before, RUNS_READ_FOR_MACHINES).await?);
        Ok(runs)
    }
}
