//! Plans, advice, and the history that both are drawn from.

use super::plans::{self, PlanKey};
use crate::database::Result;
use crate::flakiness::flakes;
use crate::history::cache::{Cached, Recency};
use crate::history::cache_store::{CacheKey, CacheKind};
use crate::history::{self};
use crate::repos::Repo;
use crate::runs::{self, Filter};
use crate::sync::workflows;
use crate::{Service, compute, failures, pulls};
use chrono::Days;
use matrixlens_core::model::{
    Budget, Config, PastFlake, PastRun, Plan, PlanRequest, RunId, Status, StoredPlan, TimeSpan,
};
use matrixlens_core::report::planning::advice::{self, Advice, BUDGETS_OF_THE_CURVE};
use matrixlens_core::report::planning::plan::{self, Decision, Planning};
use matrixlens_core::report::planning::score::{self, Score};
use matrixlens_core::report::planning::{self, JudgedRun, KnownJobs, Statistics};
use std::collections::HashMap;

const DAYS_READ: Days = Days::new(90);
const RUNS_READ: usize = 1000;
const EARLIER_PUSHES_READ: usize = 10;
const WORKFLOWS_PREPARED: usize = 3;

/// Anyone who may read a repository gets a plan, but we record it only for some callers.
#[derive(Clone, Copy, PartialEq)]
pub enum Requester {
    /// A token that may write, or a job that asks for its own run.
    Trusted,
    /// A caller without credentials, such as a fork's job.
    Reader,
}

/// Runs, oldest first, with the flakes of their time.
struct Past {
    runs: Vec<PastRun>,
    flakes: Vec<PastFlake>,
}

impl Past {
    fn judged<'a>(&'a self, repo: &'a Repo) -> Vec<JudgedRun<'a>> {
        planning::judge(&self.runs, &self.flakes, &repo.default_branch)
    }
}

impl Service {
    pub async fn plan(
        &self,
        repo: &Repo,
        mut request: PlanRequest,
        requester: Requester,
    ) -> Result<Plan> {
        let _turn = self.plan_turns.take(repo.id).await;
        if let Some(why) = plan::needs_everything(&request, &repo.default_branch) {
            return Ok(Plan::whole(request.jobs.len(), why));
        }
        self.digest_stale(repo, None).await?;
        let named = self.workflow_of(repo, &request).await?;
        let Some(workflow) = self.workflow_key(repo, named.as_deref()).await? else {
            let why = "there is too little history, since no run of this workflow has reached us";
            return Ok(Plan::whole(request.jobs.len(), why));
        };
        let mut earlier = Vec::new();
        if let Some(pr) = request.pr {
            let own = Filter {
                workflow: Some(&workflow),
                pr: Some(pr),
                ..Filter::default()
            };
            earlier = history::runs(&self.pool, repo.id, &own, EARLIER_PUSHES_READ).await?;
            if request.changed_files.is_none() {
                request.changed_files = pulls::changed_files(&self.pool, repo.id, pr).await?;
            }
        }
        let statistics = self
            .statistics(repo, &workflow, Recency::WithoutLongWait)
            .await?;
        let config = self.config(repo.id).await?;
        let excused = self.excused_jobs(repo, &earlier, &config).await?;
        let planning = Planning {
            request: &request,
            statistics: &statistics,
            failed_before: &excused.owed(&earlier),
            config: &config,
        };
        let Decision { plan, kept } = compute(|| planning.decide());

        let running = earlier
            .iter()
            .find(|run| is_waiting_for(&request, &kept, run));
        let key = PlanKey {
            repo: repo.id,
            workflow: &workflow,
            pr: request.pr,
            run: request.run_id.as_ref().or(running.map(|run| &run.id)),
            matrix_hash: request.matrix_hash(),
        };
        match requester {
            Requester::Trusted if plan.skip.is_empty() => plans::forget(&self.pool, &key).await?,
            Requester::Trusted if key.run.is_some() || key.pr.is_some() => {
                plans::save(&self.pool, &key, &kept).await?;
            }
            Requester::Reader if running.is_some() && !plan.skip.is_empty() => {
                plans::save(&self.pool, &key, &kept).await?;
            }
            _ => {}
        }
        Ok(plan)
    }

    /// Prefers the stored run's workflow to the request's, since two workflows may share a name.
    async fn workflow_of(&self, repo: &Repo, request: &PlanRequest) -> Result<Option<String>> {
        if let Some(id) = &request.run_id
            && let Some(key) = runs::find(&self.pool, repo.id, id).await?
            && let Some(workflow) = self.stored_run(key).await?.workflow_id
        {
            return Ok(Some(workflow));
        }
        Ok(request.workflow.clone())
    }

    /// The key of the workflow with this name, or else of the busiest one on pull requests.
    async fn workflow_key(&self, repo: &Repo, name: Option<&str>) -> Result<Option<String>> {
        match name {
            Some(name) => workflows::key_of(&self.pool, repo.id, name).await,
            None => Ok(workflows::by_pull_jobs(&self.pool, repo.id)
                .await?
                .into_iter()
                .next()),
        }
    }

    /// Renews the statistics of the workflows that are planned. Where a first plan would take long,
    /// it also prepares those of the largest workflows that have failed enough for one, but renews
    /// them less often.
    pub async fn refresh_statistics(&self, repo: &Repo) -> Result<()> {
        let planned = plans::planned_workflows(&self.pool, repo.id).await?;
        for workflow in &planned {
            self.statistics(repo, workflow, Recency::Exact).await?;
        }
        if self.is_slow_to_analyse(repo).await? {
            let failing =
                workflows::failed_at_least(&self.pool, repo.id, plan::MIN_FAILING_RUNS).await?;
            let largest = workflows::by_pull_jobs(&self.pool, repo.id).await?;
            let largest = largest
                .iter()
                .filter(|workflow| failing.contains(workflow))
                .take(WORKFLOWS_PREPARED);
            for workflow in largest.filter(|workflow| !planned.contains(workflow)) {
                self.statistics(repo, workflow, Recency::WithoutLongWait)
                    .await?;
            }
        }
        Ok(())
    }

    async fn statistics(
        &self,
        repo: &Repo,
        workflow: &str,
        recency: Recency,
    ) -> Result<Statistics> {
        let key = CacheKey {
            kind: CacheKind::Statistics,
            subject: workflow,
        };
        let work = async {
            let past = self.past(repo, Some(workflow)).await?;
            let config = self.config(repo.id).await?;
            let runs: Vec<&PastRun> = past.runs.iter().collect();
            let known_jobs = self.known_jobs(repo, &runs, &config).await?;
            Ok(compute(|| Statistics::of(&past.judged(repo), &known_jobs)))
        };
        Ok(self.cached(repo, key, recency, work).await?.value)
    }

    pub async fn advice(
        &self,
        repo: &Repo,
        workflow: Option<&str>,
        budget: Option<Budget>,
        recency: Recency,
    ) -> Result<Cached<Advice>> {
        let Some(workflow) = self.workflow_key(repo, workflow).await? else {
            let reason = "too few failures to advise: no run of this workflow has reached us";
            return Ok(Cached::current(Advice::none(reason)));
        };
        let work = self.compute_advice(repo, &workflow, budget);
        // Cache only the budgets that the page offers, since a caller can ask for any number.
        if budget.is_some_and(|budget| !BUDGETS_OF_THE_CURVE.contains(&budget.0)) {
            let _turn = self.analysis_turns.take(repo.id).await;
            return Ok(Cached::current(work.await?));
        }
        let subject = format!("{:?} {workflow}", budget.map(|budget| budget.0));
        let key = CacheKey {
            kind: CacheKind::Advice,
            subject: &subject,
        };
        self.cached(repo, key, recency, work).await
    }

    async fn compute_advice(
        &self,
        repo: &Repo,
        workflow: &str,
        budget: Option<Budget>,
    ) -> Result<Advice> {
        let config = self.config(repo.id).await?;
        let plans = plans::latest(&self.pool, repo.id, workflow, RUNS_READ).await?;
        let past = self.past(repo, Some(workflow)).await?;
        let has_pulls = past.runs.iter().any(|run| run.pr.is_some());
        let counts = |run: &PastRun| {
            // A CI system that knows no pull requests tests changes on their branches.
            let is_for_a_change = match has_pulls {
                true => run.pr.is_some(),
                false => !run.is_on(&repo.default_branch),
            };
            let plan = plans.get(&run.id);
            is_for_a_change
                && plan.is_none_or(|plan| plan.followed_by(&run.digest.outcomes).not_run == 0)
        };
        let counted: Vec<&PastRun> = past.runs.iter().filter(|run| counts(run)).collect();
        let known_jobs = self.known_jobs(repo, &counted, &config).await?;
        let mut advice = compute(|| {
            let mut judged = past.judged(repo);
            judged.retain(|judged| counts(judged.run));
            advice::advise(&judged, known_jobs, budget, &config)
        });
        // Free the memory first, since the score reads a history of its own.
        drop(past);
        advice.workflow = Some(workflow.to_owned()).filter(|name| !name.is_empty());
        advice.plans = self.score(repo, &plans).await?;
        let escapes = advice.plans.iter_mut().flat_map(|score| &mut score.missed);
        let missed = escapes
            .map(|escape| &mut escape.miss)
            .chain(&mut advice.trial.missed);
        for miss in missed.collect::<Vec<_>>() {
            miss.error = failures::text_of_job(&self.pool, repo.id, &miss.run, &miss.job).await?;
        }
        Ok(advice)
    }

    async fn score(
        &self,
        repo: &Repo,
        plans: &HashMap<RunId, StoredPlan>,
    ) -> Result<Option<Score>> {
        if plans.is_empty() {
            return Ok(None);
        }
        // The nightly run may be another workflow's.
        let past = self.past(repo, None).await?;
        let score = compute(|| score::keep(&past.judged(repo), plans, &repo.default_branch));
        Ok(Some(score).filter(|score| score.runs > 0))
    }

    async fn past(&self, repo: &Repo, workflow: Option<&str>) -> Result<Past> {
        let end = runs::latest_time(&self.pool, repo.id).await?;
        let lately = Filter {
            workflow,
            since: Some(end - DAYS_READ),
            ..Filter::default()
        };
        let mut runs = history::runs(&self.pool, repo.id, &lately, RUNS_READ).await?;
        runs.retain(|run| run.finished || run.digest.has_settled());
        runs.reverse();
        let start = runs.first().map_or(end, |run| run.created_at);
        let flakes = flakes::during(&self.pool, repo.id, TimeSpan { start, end }).await?;
        Ok(Past { runs, flakes })
    }

    async fn known_jobs(
        &self,
        repo: &Repo,
        runs: &[&PastRun],
        config: &Config,
    ) -> Result<KnownJobs> {
        let mut known_jobs = compute(|| KnownJobs::of(runs));
        while let Some(id) = compute(|| known_jobs.wanted_run(runs)) {
            // The latest run may be very large, and its digest would read it a second time meanwhile.
            let _turn = self.digest_turns.take(repo.id).await;
            if let Some(matrix) = self.matrix_of(repo, &id, config).await? {
                known_jobs.learn(&matrix, config);
            }
        }
        Ok(known_jobs)
    }
}

/// Whether the request comes from within this run, whose matrix then cannot have begun.
fn is_waiting_for(request: &PlanRequest, plan: &StoredPlan, run: &PastRun) -> bool {
    let outcomes = &run.digest.outcomes;
    let is_named = request.run_id.as_ref().map(|id| *id == run.id);
    let has_begun = || {
        let listed = outcomes.iter().filter(|one| one.status != Status::Skipped);
        plan.followed_by(outcomes).not_run < plan.left_out.len() || listed.count() > plan.chosen
    };
    !run.finished && is_named.unwrap_or_else(|| !has_begun())
}
