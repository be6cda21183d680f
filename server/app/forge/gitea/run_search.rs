//! Finds a run by its number, for a token that may read runs but not list them.
//!
//! A run is read by its id, which counts the runs of the whole site. Ids rise with the repository's
//! own numbers. So we find the nearest runs that we have stored, and try the ids in between.

use super::api::GiteaApi;
use super::payloads::{RunIndex, WorkflowRun};
use crate::forge::rest::Rest;
use crate::forge::{Error, Forge, Result, unless_missing};
use matrixlens_core::model::ForgeRunId;
use std::collections::{BTreeMap, HashSet};

/// One search gives up after this many ids that belong to other repositories.
const MAX_MISSES: usize = 1000;

pub struct RunSearch<'a> {
    api: &'a GiteaApi<'a>,
    /// The ids of the runs that we have stored, in ascending order.
    stored: Vec<i64>,
    found: BTreeMap<RunIndex, WorkflowRun>,
    missed: HashSet<i64>,
}

impl<'a> RunSearch<'a> {
    pub async fn new(api: &'a GiteaApi<'a>) -> Result<Self> {
        let query = sqlx::query_scalar!(
            "select external_id from runs where repo_id = $1 order by created_at desc limit 20000",
            api.repo.0
        );
        let ids = query.fetch_all(api.pool).await;
        let ids = ids.map_err(|error| {
            Error::Unavailable(
                Forge::Gitea,
                format!("we cannot read our own runs: {error}"),
            )
        })?;
        let mut stored: Vec<i64> = ids
            .iter()
            .filter_map(|id| id.parse::<u32>().ok())
            .map(i64::from)
            .collect();
        stored.sort_unstable();
        Ok(Self {
            api,
            stored,
            found: BTreeMap::new(),
            missed: HashSet::new(),
        })
    }

    pub fn has_given_up(&self) -> bool {
        self.missed.len() >= MAX_MISSES
    }

    /// `None` if the run is deleted, or if the search has given up.
    pub async fn find(&mut self, number: RunIndex) -> Result<Option<WorkflowRun>> {
        self.close_in_with_stored_runs(number).await?;
        while !self.found.contains_key(&number) && !self.has_given_up() {
            let (below, above) = self.bounds(number);
            let is_untried = |id: &i64| !self.missed.contains(id);
            // Runs are asked for newest first, so the one above is usually the nearer.
            let next = match above {
                Some(above) => (below + 1..above).rev().find(is_untried),
                None => (below + 1..).find(is_untried),
            };
            let Some(id) = next else { break };
            self.read(id).await?;
        }
        Ok(self.found.get(&number).cloned())
    }

    /// The ids of the nearest runs that we have read, below and above that number.
    fn bounds(&self, number: RunIndex) -> (i64, Option<i64>) {
        let below = self.found.range(..number).next_back();
        let above = self.found.range(number..).next();
        (
            below.map_or(0, |(_, run)| run.id.0),
            above.map(|(_, run)| run.id.0),
        )
    }

    async fn close_in_with_stored_runs(&mut self, number: RunIndex) -> Result<()> {
        while !self.found.contains_key(&number) && !self.has_given_up() {
            let (below, above) = self.bounds(number);
            let first = self.stored.partition_point(|id| *id <= below);
            let end = self
                .stored
                .partition_point(|id| above.is_none_or(|above| *id < above));
            if first >= end {
                break;
            }
            let id = self.stored.remove(first.midpoint(end));
            self.read(id).await?;
        }
        Ok(())
    }

    async fn read(&mut self, id: i64) -> Result<()> {
        let path = format!("/actions/runs/{id}");
        match unless_missing(self.api.get::<WorkflowRun>(&path).await)? {
            // Anything else would not narrow the search.
            Some(run) if run.id == ForgeRunId(id) && !self.found.contains_key(&run.run_number) => {
                self.found.insert(run.run_number, run);
            }
            _ => drop(self.missed.insert(id)),
        }
        Ok(())
    }
}
