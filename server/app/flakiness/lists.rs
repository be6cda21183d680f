//! The flaky list and the list of machines.

use crate::database::Result;
use crate::history::cache::{Cached, Recency};
use crate::history::cache_store::CacheKind;
use crate::history::configurations;
use crate::history::recent::{Coverage, RecentRuns};
use crate::repos::Repo;
use crate::tests::names;
use crate::{Service, compute, runs};
use matrixlens_core::model::RunNumber;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::report::failure_history::HISTORY_DAYS;
use matrixlens_core::report::flakiness::flaky::{self, Flaky};
use matrixlens_core::report::flakiness::machines::{Attempts, Machine};
use matrixlens_core::report::flakiness::survey::Survey;
use matrixlens_core::report::usage::date_range::DateRange;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};

const MACHINE_DAYS: u64 = 14;

#[derive(Serialize, Deserialize)]
pub struct Machines {
    pub machines: Vec<Machine>,
    pub coverage: Coverage,
}

impl Service {
    pub async fn flaky(&self, repo: &Repo, recency: Recency) -> Result<Cached<Vec<Flaky>>> {
        let mut flaky = self.surveyed_flakes(repo, recency).await?;
        let owners = self.owners(repo).await?;
        let tests = flaky
            .value
            .iter()
            .filter_map(|row| row.test.as_deref().map(Signature::of));
        let tests = names::read(&self.pool, repo.id, Some(&Vec::from_iter(tests))).await?;
        let files: HashMap<_, _> = tests
            .into_iter()
            .filter_map(|test| Some((test.name, test.file?)))
            .collect();
        for row in &mut flaky.value {
            let name = row
                .job
                .as_deref()
                .or(row.name.as_deref())
                .unwrap_or_default();
            let test = row
                .test
                .as_deref()
                .map(|test| (test, files.get(test).map(String::as_str)));
            row.owners = owners.of(&[(name, &row.tags)], test.as_slice(), std::iter::empty());
        }
        Ok(flaky)
    }

    /// The list without its owners.
    pub async fn surveyed_flakes(
        &self,
        repo: &Repo,
        recency: Recency,
    ) -> Result<Cached<Vec<Flaky>>> {
        self.cached(repo, CacheKind::Flaky.into(), recency, async {
            let recent = self.recent_history(repo).await?;
            let flakes = compute(|| Survey::of(recent.records(repo), |_| true).flakes());
            drop(recent);
            let ids = flakes.iter().map(|past| past.flake.configuration).collect();
            let configurations = configurations::read(&self.pool, repo.id, ids).await?;
            let tests: HashSet<_> = flakes
                .iter()
                .flat_map(|past| &past.flake.tests)
                .copied()
                .collect();
            let tests = names::read(&self.pool, repo.id, Some(&Vec::from_iter(tests))).await?;
            let names = tests
                .into_iter()
                .map(|test| (test.signature, test.name))
                .collect();
            let range = DateRange::ending(self.latest_day(repo).await?, HISTORY_DAYS);
            Ok(flaky::rank(
                &flakes,
                &self.total(repo, range).await?,
                &configurations,
                &names,
            ))
        })
        .await
    }

    pub async fn machines(&self, repo: &Repo, recency: Recency) -> Result<Cached<Machines>> {
        self.cached(repo, CacheKind::Machines.into(), recency, async {
            let RecentRuns { runs, coverage, .. } = self.recent_runs(repo, MACHINE_DAYS).await?;
            let attempts = compute(|| Attempts::of(&runs));
            let naming = attempts.runs_that_name_machines().into_iter();
            let naming: Vec<_> = naming
                .map(|position| RunNumber(runs[position].arrival))
                .collect();
            let names = runs::machine_names(&self.pool, repo.id, &naming).await?;
            let machines = compute(|| attempts.machines(&names));
            Ok(Machines { machines, coverage })
        })
        .await
    }
}
