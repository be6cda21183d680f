//! Gathers the history that a run is judged by. It reads no more than the run's failures call for.

use super::{Depth, Service};
use crate::{
    model::{Origin, PastRun, Run, Time, TimeSpan},
    report::{self, Base, Certainty, History, Matrix, Usual, clearance},
    store::{
        Result, RunKey, branches,
        examinations::{self, Fetched, State},
        flakes, history, pulls,
        repos::Repo,
        runs::{self, Filter, Order, Position},
    },
};
use chrono::TimeDelta;
use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

const BASELINE_RUNS: usize = 50;
/// As many other pull requests' runs are read as have this many jobs, within the range below.
const JOBS_OF_PEERS: usize = 12_000;
const PEER_RUNS: RangeInclusive<usize> = 10..=50;
const RUNS_TIMED: usize = 30;
/// Of a base's runs since, the latest tell whether it is fixed, and the first how it went on.
const LATEST_RUNS_SINCE: usize = 20;
const FIRST_RUNS_SINCE: usize = 3;
/// Enough to see whether another workflow has our jobs.
const RUNS_SAMPLED: usize = 3;
const DEEPEST_STACK: usize = 6;
const FLAKES_REMEMBERED: TimeDelta = TimeDelta::days(30);
/// How far other pull requests, and a machine's other jobs, may lie from the run.
const AROUND: TimeDelta = TimeDelta::days(7);
/// On each side of the run. The second number is for when no pass was among the first.
const PULL_RUNS: [usize; 2] = [3, 40];
const OWN_EARLIER_RUNS: usize = 3;
/// How far back a job that failed is remembered, in runs of its pull request.
const OWN_PUSHES_READ: usize = 10;
/// With fewer, no machine is at fault.
const RUNS_FAILED_ON_A_MACHINE: usize = 4;
const RUNS_READ_FOR_MACHINES: usize = 60;
/// A log that GitHub has not had for this long counts as unreadable, though we go on asking.
const MISSING_FOR: TimeDelta = TimeDelta::seconds(7);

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

/// A branch below the run.
struct Layer {
    branch: String,
    /// It is a pull request's, and that one's runs say how it is doing.
    is_a_pull: bool,
}

impl Layer {
    fn runs<'a>(&'a self, workflow: &'a str) -> Filter<'a> {
        Filter {
            only_baseline: !self.is_a_pull,
            without_forks: self.is_a_pull,
            ..Filter::baseline(&self.branch, workflow)
        }
    }
}

impl Gatherer<'_> {
    async fn gather(&self, depth: Depth) -> Result<History> {
        let pool = &self.service.pool;
        let layers = self.layers().await?;
        let mut history = History {
            began: self.position.moment(),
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
        for (branches_between, layer) in layers.iter().enumerate() {
            let base = self
                .base(layer, branches_between, &history.baseline)
                .await?;
            history.bases.push(base);
        }
        history.same_commit = self.same_code().await?;
        let broken = self
            .matrix
            .digest
            .outcomes
            .iter()
            .filter(|outcome| outcome.broke().is_some());
        let broken: Vec<_> = broken.map(|outcome| outcome.configuration()).collect();
        let lately = TimeSpan {
            start: self.began() - FLAKES_REMEMBERED,
            end: self.began(),
        };
        let flakes = flakes::during(pool, self.repo.id, lately, Some(&broken)).await?;
        history.flakes = flakes.into_iter().map(|past| past.flake).collect();
        if let Some(pr) = self.run.pr {
            history.pulls = self.pulls().await?;
            history.open_until = pulls::get(pool, self.repo.id, pr).await?.open_until;
        }
        history.known_issues = self.service.recognisers(self.repo.id).await?;
        history.on_machines = self.on_machines().await?;
        history.unread_logs = self.unread_logs().await?;
        history.default_branch_is_unknown = self.run.base_branch.is_none()
            && self.repo.default_branch_is_assumed
            && branches::guess(pool, self.repo.id)
                .await?
                .is_some_and(|guess| !guess.has_main);
        Ok(history)
    }

    /// The earlier runs of the nearest branch that has any.
    async fn baseline(&self, layers: &[Layer]) -> Result<Vec<PastRun>> {
        for Layer { branch, .. } in layers {
            let earlier = Filter {
                before: Some(self.position),
                ..Filter::baseline(branch, self.run.workflow())
            };
            let runs = self.read(earlier, BASELINE_RUNS).await?;
            if !runs.is_empty() {
                return Ok(runs);
            }
        }
        Ok(Vec::new())
    }

    async fn peers(&self) -> Result<Vec<PastRun>> {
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
        let count = (JOBS_OF_PEERS / self.matrix.jobs.len().max(1))
            .clamp(*PEER_RUNS.start(), *PEER_RUNS.end());
        let mut runs = self.read(earlier, count).await?;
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

    /// As a rule the run has started every job that failed before, and then only failed runs are read.
    async fn add_earlier_pushes(&self, history: &mut History) -> Result<()> {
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

    /// The other runs of this head on this base.
    async fn same_code(&self) -> Result<Vec<PastRun>> {
        let pool = &self.service.pool;
        let mut others = history::same_head(pool, self.key).await?;
        let all: Vec<_> = others
            .keys()
            .chain([&self.key])
            .map(|key| key.run)
            .collect();
        let codes = history::tested_code(pool, self.repo.id, &all).await?;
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

    /// The base branch, and the branches below it as long as they are pull requests'.
    async fn layers(&self) -> Result<Vec<Layer>> {
        let default_branch = &self.repo.default_branch;
        let mut layers = Vec::new();
        let mut branch = self.repo.base_branch_of(self.run).to_owned();
        while branch != *default_branch && layers.len() < DEEPEST_STACK {
            let on_it = Filter {
                branch: Some(&branch),
                without_forks: true,
                ..Filter::default()
            };
            let latest = runs::list(&self.service.pool, self.repo, &on_it, 20).await?;
            let pull = latest.iter().find(|listed| listed.run.pr.is_some());
            let below = pull.map(|listed| self.repo.base_branch_of(&listed.run).to_owned());
            layers.push(Layer {
                branch,
                is_a_pull: pull.is_some(),
            });
            if pull.is_none() && !latest.is_empty() {
                // A branch with a life of its own, as for a release.
                return Ok(layers);
            }
            branch = below.unwrap_or_else(|| default_branch.clone());
        }
        layers.push(Layer {
            branch: default_branch.clone(),
            is_a_pull: false,
        });
        Ok(layers)
    }

    async fn base(
        &self,
        layer: &Layer,
        branches_between: usize,
        baseline: &[PastRun],
    ) -> Result<Base> {
        let is_own_branch =
            self.run.is_baseline() && self.run.branch.as_ref() == Some(&layer.branch);
        let Footing { until, certainty } = if is_own_branch {
            Footing {
                until: self.position,
                certainty: Certainty::Tip,
            }
        } else {
            self.footing(&layer.branch, branches_between).await?
        };
        let mut base = Base {
            branch: layer.branch.clone(),
            certainty,
            ..Base::default()
        };
        let built_on = |workflow| Filter {
            before: Some(until.next()),
            ..layer.runs(workflow)
        };
        let is_the_baseline = !layer.is_a_pull
            && until == self.position
            && baseline
                .first()
                .is_some_and(|run| run.branch.as_ref() == Some(&layer.branch));
        base.built_on = if is_the_baseline {
            baseline.to_vec()
        } else {
            self.read(built_on(self.run.workflow()), BASELINE_RUNS)
                .await?
        };
        let mut workflows = vec![self.run.workflow().to_owned()];
        let unknown = report::without_result(self.matrix, &base.built_on);
        if unknown > 0 {
            let others =
                history::workflows(&self.service.pool, self.repo.id, &layer.branch).await?;
            let broken = report::without_result(self.matrix, &[]);
            for other in others.iter().filter(|other| *other != self.run.workflow()) {
                let sample = self.read(layer.runs(other), RUNS_SAMPLED).await?;
                if report::without_result(self.matrix, &sample) < broken {
                    base.built_on
                        .extend(self.read(built_on(other), BASELINE_RUNS).await?);
                    workflows.push(other.clone());
                }
            }
        }
        // What its own branch does next may be a run's own doing.
        if !is_own_branch {
            for workflow in &workflows {
                let later = Filter {
                    after: Some(until),
                    ..layer.runs(workflow)
                };
                base.since.extend(self.since(later).await?);
            }
        }
        for runs in [&mut base.built_on, &mut base.since] {
            runs.retain(|run| run.id != self.run.id);
            runs.sort_by_key(|run| std::cmp::Reverse(run.moment()));
        }
        Ok(base)
    }

    async fn since(&self, later: Filter<'_>) -> Result<Vec<PastRun>> {
        let mut runs = self.read(later, LATEST_RUNS_SINCE).await?;
        if runs.len() == LATEST_RUNS_SINCE {
            let mut first = self
                .read(
                    Filter {
                        order: Order::OldestFirst,
                        ..later
                    },
                    FIRST_RUNS_SINCE,
                )
                .await?;
            first.retain(|run| runs.iter().all(|known| known.id != run.id));
            runs.extend(first);
        }
        Ok(runs)
    }

    /// `branches_between` counts those between the run and this one.
    async fn footing(&self, branch: &str, branches_between: usize) -> Result<Footing> {
        let pool = &self.service.pool;
        let mut commit = None;
        if let Some(sha) = &self.run.base_sha {
            commit = branches::run_of_commit(pool, self.repo.id, branch, sha).await?;
            if commit.is_none() && branches_between == 0 {
                commit = runs::base_committed_at(pool, self.key)
                    .await?
                    .map(Position::just_after);
            }
        }
        let by_tip = |certainty| Footing {
            until: self.position,
            certainty,
        };
        Ok(match commit {
            // The base commit that GitHub names may be older than the one that it merged with.
            Some(commit) if self.run.tests_a_merge() && commit < self.position => {
                by_tip(Certainty::Tip)
            }
            Some(commit) => Footing {
                until: commit,
                certainty: Certainty::Commit,
            },
            None if self.run.tests_a_merge() => by_tip(Certainty::Tip),
            None if self.run.base_sha.is_some() || self.run.event.as_deref() == Some("push") => {
                by_tip(Certainty::Guess)
            }
            None => by_tip(Certainty::Tip),
        })
    }

    async fn pulls(&self) -> Result<Vec<PastRun>> {
        let in_pulls = Filter {
            workflow: Some(self.run.workflow()),
            only_pulls: true,
            ..Filter::default()
        };
        let before = Filter {
            since: Some(self.began() - AROUND),
            before: Some(self.position),
            ..in_pulls
        };
        let after = Filter {
            after: Some(self.position),
            before: Some(Position::just_after(self.began() + AROUND)),
            order: Order::OldestFirst,
            ..in_pulls
        };
        let mut found = Vec::new();
        for side in [after, before] {
            let [few, many] = PULL_RUNS;
            let mut runs = self.read(side, few).await?;
            if runs.len() == few && report::without_pass(self.matrix, &runs) > 0 {
                runs = self.read(side, many).await?;
            }
            found.extend(runs);
        }
        let mut own = self
            .read(
                Filter {
                    pr: self.run.pr,
                    ..before
                },
                OWN_EARLIER_RUNS,
            )
            .await?;
        own.retain(|run| found.iter().all(|known| known.id != run.id));
        found.extend(own);
        Ok(found)
    }

    /// The runs from a machine's earlier failures to its later ones, with what passed between.
    async fn on_machines(&self) -> Result<Vec<PastRun>> {
        let machines = report::doubtful_machines(self.matrix);
        if machines.is_empty() {
            return Ok(Vec::new());
        }
        let around = TimeSpan {
            start: self.began() - AROUND,
            end: self.began() + AROUND,
        };
        let times = history::failures_on_machines(
            &self.service.pool,
            self.key,
            &machines,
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

    async fn unread_logs(&self) -> Result<HashSet<crate::model::JobId>> {
        let jobs = self.matrix.latest().zip(&self.matrix.digest.outcomes);
        let jobs: Vec<_> = jobs
            .filter(|(job, _)| job.broke() && job.origin == Origin::GitHub)
            .collect();
        if jobs.is_empty() || !self.service.calls_github_for(self.repo) {
            return Ok(HashSet::new());
        }
        let tried = examinations::all(&self.service.pool, self.key).await?;
        // A log that was read after the jobs were has an error that they don't show yet.
        let is_overtaken = match self.matrix.version {
            Some(version) => version != runs::version(&self.service.pool, self.key).await?,
            None => false,
        };
        let logs = tried.iter().filter(|one| one.kind == Fetched::Log);
        let logs: HashMap<String, _> = logs.map(|log| (log.github_id.to_string(), log)).collect();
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

/// Where on a base a run stands.
struct Footing {
    /// The base's runs up to this one are of code that the run has.
    until: Position,
    certainty: Certainty,
}
