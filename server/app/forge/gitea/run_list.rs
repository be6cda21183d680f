//! Lists a repository's runs, with or without the right to do so. Gitea has no filter for time.

use super::api::{GiteaApi, LISTING_NEEDS_MORE};
use super::client::Page;
use super::payloads::WorkflowRun;
use super::run_search::RunSearch;
use crate::forge::rest::Rest;
use crate::forge::{Error, Forge, Result, unless_refused};
use matrixlens_core::forge::github::fields::or_default;
use matrixlens_core::model::{Time, TimeSpan};
use serde::Deserialize;
use std::ops::ControlFlow;

/// Newest first.
#[derive(Deserialize)]
struct RunsPage {
    #[serde(default)]
    total_count: usize,
    #[serde(default, deserialize_with = "or_default")]
    workflow_runs: Vec<WorkflowRun>,
}

impl Page for RunsPage {
    type Item = WorkflowRun;

    fn into_items(self) -> Vec<WorkflowRun> {
        self.workflow_runs
    }
}

impl GiteaApi<'_> {
    /// `None` if we may not list the runs.
    pub async fn count_runs(&self) -> Result<Option<usize>> {
        let page = self.get::<RunsPage>("/actions/runs?page=1&limit=1").await;
        Ok(unless_refused(page)?.map(|page| page.total_count))
    }

    /// The newest `most` of the wanted runs of a period, newest first.
    pub async fn runs_of(
        &self,
        period: TimeSpan,
        most: usize,
        is_wanted: impl Fn(&WorkflowRun) -> bool,
    ) -> Result<Vec<WorkflowRun>> {
        let mut runs: Vec<WorkflowRun> = Vec::new();
        let mut visit = |run: WorkflowRun| {
            if run.began_at() < period.start || runs.len() == most {
                return ControlFlow::Break(());
            }
            // A new run shifts the pages, so that one run comes twice.
            let is_new = runs.last().is_none_or(|last| run.id < last.id);
            if is_new && run.began_at() <= period.end && is_wanted(&run) {
                runs.push(run);
            }
            ControlFlow::Continue(())
        };
        if self.count_runs().await?.is_some() {
            self.walk::<RunsPage>("/actions/runs", &mut visit).await?;
        } else {
            self.walk_by_searching(period.start, &mut visit).await?;
        }
        Ok(runs)
    }

    /// Finds no run that is newer than the newest with a job that has started.
    async fn walk_by_searching(
        &self,
        since: Time,
        mut visit: impl FnMut(WorkflowRun) -> ControlFlow<()>,
    ) -> Result<()> {
        let tasks = self.page_of_tasks(1).await?.tasks;
        let recent = tasks.iter().filter(|task| task.created_at >= Some(since));
        let Some(newest) = recent.map(|task| task.run_number).max() else {
            return Ok(());
        };
        let mut search = RunSearch::new(self).await?;
        for number in (1..=newest).rev() {
            match search.find(number).await? {
                Some(run) => {
                    if visit(run).is_break() {
                        break;
                    }
                }
                None if !search.has_given_up() => {}
                None if number == newest => {
                    return Err(Error::Refused(Forge::Gitea, LISTING_NEEDS_MORE.into()));
                }
                None => break,
            }
        }
        Ok(())
    }

    /// Adds the older runs that have been run again since that time, or have waited until then.
    pub async fn add_runs_resumed_since(
        &self,
        since: Time,
        runs: &mut Vec<WorkflowRun>,
    ) -> Result<()> {
        let mut numbers = self.runs_with_tasks_since(since).await?;
        for run in runs.iter() {
            numbers.remove(&run.run_number);
        }
        if !numbers.is_empty() {
            let mut search = RunSearch::new(self).await?;
            for number in numbers.into_iter().rev() {
                runs.extend(search.find(number).await?);
            }
        }
        Ok(())
    }
}
