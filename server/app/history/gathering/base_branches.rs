//! The runs of the branches that a run is built on.

use super::Gatherer;
use crate::database::Result;
use crate::runs::{self, Filter, Order, Position};
use crate::{branches, history};
use matrixlens_core::forge::{base_in_queue, pull_in_queue};
use matrixlens_core::model::PastRun;
use matrixlens_core::report::{self, Base, Certainty};

const BASELINE_RUNS: usize = 50;
/// Of the base's later runs, the latest show whether it is fixed, and the first how it went on.
const LATEST_RUNS_SINCE: usize = 20;
const FIRST_RUNS_SINCE: usize = 3;
/// Enough to see whether another workflow has our jobs.
const RUNS_SAMPLED: usize = 3;
const DEEPEST_STACK: usize = 6;

/// A branch that the run is built on, directly or through stacked pull requests.
pub struct StackedBranch {
    branch: String,
    /// The branch belongs to a pull request, so that pull request's runs show its state.
    is_a_pull: bool,
}

impl StackedBranch {
    fn runs<'a>(&'a self, workflow: &'a str) -> Filter<'a> {
        Filter {
            only_baseline: !self.is_a_pull,
            without_forks: self.is_a_pull,
            ..Filter::baseline(&self.branch, workflow)
        }
    }
}

/// The point in a base branch's history on which a run is built.
struct BranchPoint {
    /// The run includes the code of the base's runs up to this position.
    until: Position,
    certainty: Certainty,
}

impl Gatherer<'_> {
    /// The base branch, followed by its own bases for as long as it belongs to a pull request.
    pub async fn layers(&self) -> Result<Vec<StackedBranch>> {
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
            layers.push(StackedBranch {
                branch,
                is_a_pull: pull.is_some(),
            });
            if pull.is_none() && !latest.is_empty() {
                // The branch has runs of its own, as a release branch does.
                return Ok(layers);
            }
            branch = below.unwrap_or_else(|| default_branch.clone());
        }
        layers.push(StackedBranch {
            branch: default_branch.clone(),
            is_a_pull: false,
        });
        Ok(layers)
    }

    pub fn is_on(&self, layer: &StackedBranch) -> bool {
        self.run.is_baseline() && self.run.branch.as_ref() == Some(&layer.branch)
    }

    /// An entry of a merge queue is built on the entry ahead of it, unless it is the first.
    pub async fn entry_ahead(&self) -> Result<Option<Base>> {
        if !self.run.is_merge_queue() {
            return Ok(None);
        }
        let in_branch = self.run.branch.as_deref().and_then(base_in_queue);
        let base_shas = in_branch.iter().chain(&self.run.base_sha);
        for sha in base_shas {
            let of_that_commit = Filter {
                sha: Some(sha),
                workflow: Some(self.run.workflow()),
                without_forks: true,
                ..Filter::default()
            };
            let mut built_on = self.read(of_that_commit, RUNS_SAMPLED).await?;
            let is_an_entry =
                |run: &PastRun| run.branch.as_deref().and_then(pull_in_queue).is_some();
            // Once the entry has merged, the branch's own run of its commit says the same.
            built_on.retain(is_an_entry);
            if let Some(branch) = built_on.first().and_then(|run| run.branch.clone()) {
                return Ok(Some(Base {
                    branch,
                    built_on,
                    since: Vec::new(),
                    certainty: Certainty::Commit,
                }));
            }
        }
        Ok(None)
    }

    /// The earlier runs of the nearest branch that has any.
    pub async fn baseline(&self, layers: &[StackedBranch]) -> Result<Vec<PastRun>> {
        for StackedBranch { branch, .. } in layers {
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

    pub async fn base(
        &self,
        layer: &StackedBranch,
        branches_between: usize,
        baseline: &[PastRun],
    ) -> Result<Base> {
        let is_own_branch = self.is_on(layer);
        let BranchPoint { until, certainty } = if is_own_branch {
            BranchPoint {
                until: self.position,
                certainty: Certainty::Tip,
            }
        } else {
            self.branch_point(&layer.branch, branches_between).await?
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
        // Later runs of the run's own branch may only repeat what this run broke.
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

    /// `branches_between` counts the stacked branches between the run and this branch.
    async fn branch_point(&self, branch: &str, branches_between: usize) -> Result<BranchPoint> {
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
        let by_tip = |certainty| BranchPoint {
            until: self.position,
            certainty,
        };
        Ok(match commit {
            // The base commit that the forge names may be older than the one that it merged with.
            Some(commit) if self.run.tests_a_merge() && commit < self.position => {
                by_tip(Certainty::Tip)
            }
            Some(commit) => BranchPoint {
                until: commit,
                certainty: Certainty::Commit,
            },
            None if self.run.tests_a_merge() => by_tip(Certainty::Tip),
            None if self.run.base_sha.is_some() || self.run.is_push() || self.run.tests_head => {
                by_tip(Certainty::Guess)
            }
            None => by_tip(Certainty::Tip),
        })
    }
}
