//! The list of a repository's tests, and one test's history.

use super::{durations, lists, names};
use crate::database::Result;
use crate::history::cache::{Cached, Recency};
use crate::history::cache_store::CacheKind;
use crate::history::recent::{Coverage, RecentHistory};
use crate::repos::Repo;
use crate::{Service, compute, failures};
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::{PastRun, TestId};
use matrixlens_core::report::failure_history::FailureState;
use matrixlens_core::report::owners;
use matrixlens_core::report::test_results::durations::Durations;
use matrixlens_core::report::test_results::history::TestHistory;
use matrixlens_core::report::test_results::list::{self, TestSummary, lists_of_attempts};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

#[derive(Serialize, Deserialize)]
pub struct AllTests {
    /// The broken tests come first, and then the flaky ones.
    pub tests: Vec<TestSummary>,
    pub coverage: Coverage,
}

impl AllTests {
    /// Keeps this owner's tests in this state whose name or file has this text, in any letter case.
    pub fn narrow(&mut self, text: Option<&str>, state: Option<FailureState>, owner: Option<&str>) {
        self.tests
            .retain(|test| owners::include(&test.owners, owner));
        self.tests
            .retain(|test| state.is_none_or(|state| test.state == state));
        if let Some(text) = text.map(|text| text.trim().to_lowercase()) {
            let has_it = |own: &String| own.to_lowercase().contains(&text);
            self.tests
                .retain(|test| has_it(&test.name) || test.file.as_ref().is_some_and(has_it));
        }
    }
}

impl Service {
    /// The list as it is shown, with owners and quarantine.
    pub async fn tests(&self, repo: &Repo, recency: Recency) -> Result<Cached<AllTests>> {
        let mut all = self.follow_tests(repo, recency).await?;
        self.annotate(repo, &mut all.value.tests).await?;
        Ok(all)
    }

    /// The tests' histories alone. Whoever finds them up to date also moves the flaky tests into
    /// quarantine, or out of it.
    pub async fn follow_tests(&self, repo: &Repo, recency: Recency) -> Result<Cached<AllTests>> {
        let all = self.surveyed_tests(repo, recency).await?;
        if !all.is_behind {
            let is_on = self.config(repo.id).await?.quarantine.flaky;
            self.move_tests(repo.id, is_on.then_some(&all.value.tests))
                .await?;
        }
        Ok(all)
    }

    /// Adds what is not in the tests' history, and so is not cached with it.
    async fn annotate(&self, repo: &Repo, tests: &mut [TestSummary]) -> Result<()> {
        let known = self.known_issues_in_force(repo.id).await?;
        let owners = self.owners(repo).await?;
        compute(|| {
            for test in tests {
                test.owners = owners.of_test(&test.name, test.file.as_deref());
                test.quarantined = known.quarantines(&test.name);
            }
        });
        Ok(())
    }

    async fn surveyed_tests(&self, repo: &Repo, recency: Recency) -> Result<Cached<AllTests>> {
        self.cached(repo, CacheKind::Tests.into(), recency, async {
            let recent = self.with_all_lists(repo).await?;
            let durations = self.durations(repo, &recent, None).await?;
            let named = names::read(&self.pool, repo.id, None).await?;
            Ok(AllTests {
                tests: compute(|| list::list(recent.records(repo), named, &durations)),
                coverage: recent.coverage,
            })
        })
        .await
    }

    /// `None` if no job has named the test.
    pub async fn test_history(
        &self,
        repo: &Repo,
        test: Signature,
    ) -> Result<Option<(TestHistory, Coverage)>> {
        let Some(test) = names::read(&self.pool, repo.id, Some(&[test])).await?.pop() else {
            return Ok(None);
        };
        let mut recent = self.with_all_lists(repo).await?;
        recent.lists.ids.insert(test.signature, test.id);
        let durations = self.durations(repo, &recent, Some(test.id)).await?;
        let durations = durations.get(&test.id);
        let configurations = self.configurations_in(repo.id, &recent.runs).await?;
        let since = recent.coverage.cut_at.unwrap_or(recent.period.start);
        let messages = failures::messages_of(&self.pool, repo.id, test.signature, since).await?;
        let records = recent.records(repo);
        let mut history =
            compute(|| TestHistory::of(records, test, &configurations, durations, messages));
        self.annotate(repo, std::slice::from_mut(&mut history.summary))
            .await?;
        Ok(Some((history, recent.coverage)))
    }

    async fn with_all_lists(&self, repo: &Repo) -> Result<RecentHistory> {
        let mut recent = self.recent_history(repo).await?;
        let outcomes = recent.runs.iter().flat_map(PastRun::outcomes);
        let ids = outcomes
            .flat_map(lists_of_attempts)
            .flatten()
            .copied()
            .collect();
        lists::read(
            &mut *self.pool.acquire().await?,
            repo.id,
            ids,
            &mut recent.lists,
        )
        .await?;
        Ok(recent)
    }

    async fn durations(
        &self,
        repo: &Repo,
        recent: &RecentHistory,
        only: Option<TestId>,
    ) -> Result<HashMap<TestId, Durations>> {
        durations::sum_up(&self.pool, repo.id).await?;
        let days = durations::since(&self.pool, repo.id, recent.period.start.date_naive()).await?;
        Ok(compute(|| Durations::by_test(&days, only)))
    }
}
