//! The default branch's lasting slowdowns, each with the commits that may have caused it.

use super::commit_ranges;
use crate::database::Result;
use crate::history::cache::{Cached, Recency};
use crate::history::cache_store::CacheKind;
use crate::history::{self};
use crate::incidents::suspects::MAX_SUSPECTS;
use crate::repos::Repo;
use crate::runs::Filter;
use crate::{Service, branches, compute};
use matrixlens_core::model::{Config, TimeSpan};
use matrixlens_core::report::incidents::Clues;
use matrixlens_core::report::regressions::{self, Regression};

const RUNS_READ: usize = 300;
/// Only this many of the newest regressions get suspects.
const MAX_LOOKED_INTO: usize = 20;

impl Service {
    /// The newest regression comes first, and of its suspects the oldest.
    pub async fn regressions(
        &self,
        repo: &Repo,
        recency: Recency,
    ) -> Result<Cached<Vec<Regression>>> {
        let work = self.find_regressions(repo);
        let mut finding = self
            .cached(repo, CacheKind::Regressions.into(), recency, work)
            .await?;
        let mut listed = commit_ranges::read(&self.pool, repo.id, &finding.value).await?;
        for (regression, suspects) in finding.value.iter_mut().zip(&mut listed) {
            if let Some(suspects) = suspects.take().filter(|suspects| !suspects.is_empty()) {
                regression.suspects = suspects;
            }
        }
        Ok(finding)
    }

    async fn find_regressions(&self, repo: &Repo) -> Result<Vec<Regression>> {
        let mut found = Vec::new();
        for workflow in history::workflows(&self.pool, repo.id, &repo.default_branch).await? {
            let wanted = Filter::baseline(&repo.default_branch, &workflow);
            let mut runs = history::runs(&self.pool, repo.id, &wanted, RUNS_READ).await?;
            runs.reverse();
            let configurations = self.configurations_in(repo.id, &runs).await?;
            found.extend(compute(|| regressions::find(&runs, &configurations)));
        }
        found.sort_by_key(|regression| std::cmp::Reverse(regression.created_at));
        let config = self.config(repo.id).await?;
        for regression in found.iter_mut().take(MAX_LOOKED_INTO) {
            self.name_tested_suspects(repo, regression, &config).await?;
        }
        Ok(found)
    }

    async fn name_tested_suspects(
        &self,
        repo: &Repo,
        regression: &mut Regression,
        config: &Config,
    ) -> Result<()> {
        let period = TimeSpan {
            start: regression.last_good_at,
            end: regression.created_at,
        };
        let commits = branches::commits(
            &self.pool,
            repo.id,
            &repo.default_branch,
            period,
            MAX_SUSPECTS,
        )
        .await?;
        let clues = Clues::by_projects(&regression.projects, &config.projects);
        let last_good = regression.last_good.as_ref();
        regression.suspects = self
            .suspects_among(repo, commits, last_good, &clues)
            .await?;
        regression.suspects.reverse();
        Ok(())
    }

    /// A regression that lasts, and whose commits the forge has yet to be asked for.
    pub async fn regression_wanting_suspects(&self, repo: &Repo) -> Result<Option<Regression>> {
        let mut found = self
            .regressions(repo, Recency::WithoutLongWait)
            .await?
            .value;
        found.truncate(MAX_LOOKED_INTO);
        found.retain(|one| {
            one.ended_at.is_none() && one.last_good.is_some() && one.first_bad.is_some()
        });
        let listed = commit_ranges::read(&self.pool, repo.id, &found).await?;
        let mut found = found.into_iter().zip(listed);
        Ok(found
            .find(|(_, listed)| listed.is_none())
            .map(|(one, _)| one))
    }
}
