//! Takes the next step in the search for each open incident's cause.

use super::starting::{Start, Starter};
use super::{FindProbeRuns, Reason, planning};
use crate::forge::troubles::{self, Subject};
use crate::forge::{ForgeTask, unless_refused};
use crate::incidents::{self, StoredIncident, TrackedIncident};
use crate::queue::{self, Lane, Outcome, Priority};
use crate::repos::Repo;
use crate::{Result, Service};
use chrono::Utc;
use matrixlens_core::model::{CommitSha, Config, RepoId};
use matrixlens_core::report::probes::{Bisection, BisectionState, Next, Plan};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// With more searches at once, the day's probes would run out before any of them ends.
const SEARCHES_AT_ONCE: usize = 3;
/// Adding the workflow's file sends us no event.
const AFTER_A_REFUSAL: Duration = Duration::from_secs(3600);

#[derive(Debug, Serialize, Deserialize)]
pub struct Bisect {
    pub repo: RepoId,
}

impl ForgeTask for Bisect {
    const KIND: &str = "bisect";
    const PRIORITY: Priority = Priority::Upkeep;

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Issues)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        let config = service.config(repo.id).await?;
        let Some(starter) = Starter::new(service, &repo, &config).await? else {
            return stop_all(service, &repo).await;
        };
        // A run that closes an incident may have arrived.
        service.digest_stale(&repo, None).await?;
        service.update_incidents(&repo).await?;
        let all = incidents::to_bisect(&service.pool, repo.id).await?;
        let mut running = all
            .iter()
            .filter(|one| one.incident.awaits_a_probe())
            .count();
        if running > 0 {
            // That task ends early while we cannot call the forge.
            queue::add_unless_waiting(&service.pool, &FindProbeRuns { repo: repo.id }).await?;
        }
        let mut waits = Vec::new();
        for tracked in &all {
            let incident = &tracked.incident;
            let mut bisection = incident
                .bisection
                .clone()
                .unwrap_or_else(|| Bisection::after(None, None, Utc::now()));
            let has_its_turn = running < SEARCHES_AT_ONCE || bisection.asked_by.is_some();
            if !incident.is_ready_for_a_probe() || !has_its_turn {
                continue;
            }
            let bisector = Bisector {
                starter: &starter,
                config: &config,
                tracked,
            };
            let (state, wait) = bisector.step(&mut bisection).await?;
            running += usize::from(state == BisectionState::Searching);
            waits.extend(wait);
            bisection.enter(state, Utc::now());
            save(service, repo.id, incident, &bisection).await?;
        }
        Ok(Outcome::after_soonest(waits))
    }
}

/// The searches go on if probes are turned on again.
async fn stop_all(service: &Service, repo: &Repo) -> Result<Outcome> {
    troubles::note(&service.pool, repo.id, Subject::Probes, None).await?;
    for TrackedIncident { incident, .. } in incidents::to_bisect(&service.pool, repo.id).await? {
        if let Some(mut bisection) = incident.bisection.clone() {
            let why = "the config has turned probes off".to_owned();
            bisection.enter(BisectionState::Blocked { why }, Utc::now());
            save(service, repo.id, &incident, &bisection).await?;
        }
    }
    Ok(Outcome::Done)
}

async fn save(
    service: &Service,
    repo: RepoId,
    incident: &StoredIncident,
    bisection: &Bisection,
) -> Result<()> {
    if incident.bisection.as_ref() != Some(bisection) {
        let mut tx = service.pool.begin().await?;
        incidents::save_bisection(&mut *tx, repo, incident.id, bisection).await?;
        incidents::tell_again(&mut tx, repo).await?;
        tx.commit().await?;
    }
    Ok(())
}

struct Bisector<'a> {
    starter: &'a Starter<'a>,
    config: &'a Config,
    tracked: &'a TrackedIncident,
}

/// The search's new state, and when to try again if no probe will wake us.
type Progress = (BisectionState, Option<Duration>);

fn impossible(why: &str) -> Progress {
    let why = why.to_owned();
    (BisectionState::Impossible { why }, None)
}

fn blocked(why: String) -> Progress {
    (BisectionState::Blocked { why }, Some(AFTER_A_REFUSAL))
}

impl Bisector<'_> {
    async fn step(&self, bisection: &mut Bisection) -> Result<Progress> {
        let (service, repo) = (self.starter.writer.service, self.starter.repo);
        let incident = &self.tracked.incident;
        // A late run may have changed the suspects.
        let kept = bisection
            .plan
            .take()
            .filter(|plan| Some(&plan.range) == incident.body.range().as_ref());
        let mut plan = match kept {
            Some(plan) => plan,
            None => match self.plan().await? {
                Ok(plan) => plan,
                Err(progress) => return Ok(progress),
            },
        };
        let next = bisection.next(&plan, &incident.probes);
        if let Next::End(BisectionState::Found { sha }) = &next {
            self.find_pull(&mut plan, sha).await?;
        }
        let (job, first_bad) = (plan.job.clone(), plan.range.1.clone());
        bisection.plan = Some(plan);
        let sha = match next {
            Next::Probe(sha) => sha,
            Next::End(state) => return Ok((state, None)),
        };
        // The probe must find its search, even if we crash while we start it.
        save(service, repo.id, incident, bisection).await?;
        let reason = Reason::Incident {
            id: incident.id,
            search: bisection.number,
        };
        Ok(
            match self.starter.start(reason, &job, &sha, &first_bad).await? {
                Start::Done => (BisectionState::Searching, None),
                Start::OverBudget(wait) => (BisectionState::BudgetSpent, Some(wait)),
                Start::ForeignCommit => {
                    impossible("its first bad commit is not on the default branch")
                }
                Start::Refused(why) => blocked(why),
            },
        )
    }

    async fn plan(&self) -> Result<Result<Plan, Progress>> {
        let (writer, incident) = (&self.starter.writer, &self.tracked.incident);
        let Some(range) = incident.body.range() else {
            return Ok(Err(impossible(incidents::NO_RANGE)));
        };
        let commits = match planning::commits(&*writer.api, &range, &incident.suspects).await {
            Ok(commits) if commits.len() < 2 => return Ok(Err(impossible(incidents::NO_RANGE))),
            Ok(commits) => commits,
            Err(refusal) if refusal.is_final() => {
                let why = format!(
                    "the commits of incident {} cannot be listed, which needs the right to read the code: {refusal}",
                    incident.id
                );
                return Ok(Err(blocked(self.starter.note_trouble(why).await?)));
            }
            Err(error) => return Err(error.into()),
        };
        let planning =
            writer
                .service
                .plan_bisection(self.starter.repo, self.tracked, commits, self.config);
        Ok(planning
            .await?
            .ok_or_else(|| impossible("no job of the latest runs shows its failure")))
    }

    /// A commit's title may name an issue, or another repository's pull request.
    async fn find_pull(&self, plan: &mut Plan, sha: &CommitSha) -> Result<()> {
        let api = &self.starter.writer.api;
        if let Some(cause) = plan.commits.iter_mut().find(|commit| commit.sha == *sha) {
            let stated = unless_refused(api.pull_of_commit(sha).await)?.flatten();
            cause.pr = stated.or(cause.pr);
        }
        Ok(())
    }
}
