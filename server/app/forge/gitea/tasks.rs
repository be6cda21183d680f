//! Gitea's list of tasks. A task is one attempt of a job that a runner has taken. The list is the
//! only record of earlier attempts, and anyone who may read a run may read it.

use super::api::GiteaApi;
use super::client::Page;
use super::jobs::GiteaJob;
use super::payloads::RunIndex;
use crate::forge::Result;
use matrixlens_core::forge::github::fields::{or_default, storable, time};
use matrixlens_core::forge::github::jobs::{Conclusion, ended_as};
use matrixlens_core::model::{Document, Job, Time};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;

const TASKS: &str = "/actions/tasks";
/// A run's attempts are looked for on this many pages, from the run's creation on.
const MAX_PAGES_OF_A_RUN: usize = 100;

/// Newest first.
#[derive(Deserialize)]
pub struct TasksPage {
    #[serde(default)]
    pub total_count: usize,
    #[serde(rename = "workflow_runs", default, deserialize_with = "or_default")]
    pub tasks: Vec<Task>,
}

impl Page for TasksPage {
    type Item = Task;

    fn into_items(self) -> Vec<Task> {
        self.tasks
    }
}

#[serde_with::apply(Option<Time> => #[serde(default, deserialize_with = "time")])]
#[derive(Deserialize)]
pub struct Task {
    id: i64,
    #[serde(default, deserialize_with = "storable")]
    name: Option<String>,
    pub run_number: RunIndex,
    status: Option<Conclusion>,
    pub created_at: Option<Time>,
    run_started_at: Option<Time>,
    updated_at: Option<Time>,
}

impl GiteaApi<'_> {
    pub async fn page_of_tasks(&self, number: usize) -> Result<TasksPage> {
        self.page(TASKS, number).await?.json()
    }

    /// The runs of which a job has started since that time.
    pub async fn runs_with_tasks_since(&self, since: Time) -> Result<BTreeSet<RunIndex>> {
        let mut runs = BTreeSet::new();
        self.walk::<TasksPage>(TASKS, |task| {
            if task.created_at < Some(since) {
                return ControlFlow::Break(());
            }
            runs.insert(task.run_number);
            ControlFlow::Continue(())
        })
        .await?;
        Ok(runs)
    }

    /// The attempts that re-runs have replaced. A task names only its job's name, so a job is left
    /// out unless it has exactly as many tasks as Gitea counts for it.
    pub async fn earlier_attempts(
        &self,
        run: RunIndex,
        jobs: &[GiteaJob],
    ) -> Result<Vec<Document>> {
        let tasks = self.tasks_of(run, jobs).await?;
        let mut by_name: HashMap<&Option<String>, Vec<&Task>> = HashMap::new();
        for task in tasks.values() {
            by_name.entry(&task.name).or_default().push(task);
        }
        let mut attempts = Vec::new();
        for job in jobs {
            let own = by_name
                .get(&job.0.name)
                .filter(|tasks| tasks.len() == job.starts() as usize);
            let latest = job.0.job();
            for (attempt, task) in (1..job.attempt()).zip(own.into_iter().flatten()) {
                let earlier = Job {
                    name: latest.name.clone(),
                    id: latest.id.clone(),
                    tags: latest.tags.clone(),
                    url: latest.url.clone(),
                    attempt: Some(attempt),
                    status: Some(ended_as(task.status)),
                    started_at: task.run_started_at,
                    completed_at: task.updated_at,
                    ..Job::default()
                };
                attempts.push(job.with(&self.name, earlier));
            }
        }
        Ok(attempts)
    }

    /// The run's tasks by their ids, which is the order in which they started.
    async fn tasks_of(&self, run: RunIndex, jobs: &[GiteaJob]) -> Result<BTreeMap<i64, Task>> {
        let expected: usize = jobs.iter().map(|job| job.starts() as usize).sum();
        let created_at = jobs.iter().filter_map(|job| job.0.created_at).min();
        let mut tasks = BTreeMap::new();
        for number in (1..=self.last_page_since(created_at).await?)
            .rev()
            .take(MAX_PAGES_OF_A_RUN)
        {
            let page = self.page_of_tasks(number).await?.tasks.into_iter();
            tasks.extend(
                page.filter(|task| task.run_number == run)
                    .map(|task| (task.id, task)),
            );
            if tasks.len() >= expected {
                break;
            }
        }
        Ok(tasks)
    }

    /// Finds by halving the last page that has a task from that time or later.
    async fn last_page_since(&self, since: Option<Time>) -> Result<usize> {
        let first = self.page_of_tasks(1).await?;
        let (mut low, mut high) = (1, first.total_count.div_ceil(first.tasks.len().max(1)));
        while low < high {
            let middle = (low + high).div_ceil(2);
            let page = self.page_of_tasks(middle).await?;
            if page
                .tasks
                .first()
                .is_some_and(|newest| newest.created_at >= since)
            {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        Ok(low)
    }
}
