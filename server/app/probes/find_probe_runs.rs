//! Looks for the runs of probes whose events have not come, and gives up on probes that take too
//! long.

use super::{StoredProbe, judge_probe};
use crate::forge::troubles::{self, Subject};
use crate::forge::{CLOCKS_DIFFER_BY, ForgeTask, Purpose, unless_refused};
use crate::queue::{Lane, Outcome, Priority, time_until};
use crate::repos::Repo;
use crate::sync::catch_up;
use crate::{Result, Service, probes};
use chrono::{TimeDelta, Utc};
use matrixlens_core::model::{RepoId, Time, TimeSpan};
use matrixlens_core::report::probes::ProbeResult;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// As a rule, the run's event has come by then.
pub const FIRST_LOOK: Duration = Duration::from_secs(3);
const TIME_TO_START: TimeDelta = TimeDelta::minutes(10);
/// A run may wait this long for its runner, and then take this many times as long as its job did.
const TIME_IN_THE_QUEUE: TimeDelta = TimeDelta::hours(2);
const SLOWER_BY: f32 = 3.0;
const LONGEST_RUN: TimeDelta = TimeDelta::hours(24);
const RUNS_LISTED: usize = 300;

#[derive(Debug, Serialize, Deserialize)]
pub struct FindProbeRuns {
    pub repo: RepoId,
}

impl ForgeTask for FindProbeRuns {
    const KIND: &str = "find_probe_runs";
    const PRIORITY: Priority = Priority::Upkeep;

    fn lane(&self) -> (RepoId, Lane) {
        (self.repo, Lane::Issues)
    }

    async fn run(&self, service: &Service, repo: Repo) -> Result<Outcome> {
        look_for_runs(service, &repo).await?;
        let mut waits = Vec::new();
        for probe in probes::unanswered(&service.pool, repo.id).await? {
            match time_until(deadline(&probe)) {
                None => give_up(service, repo.id, &probe).await?,
                Some(left) if probe.run.is_some() => waits.push(left),
                Some(left) => {
                    let age = (Utc::now() - probe.started_at).to_std().unwrap_or_default();
                    waits.push(left.min(FIRST_LOOK.max(age / 2)));
                }
            }
        }
        Ok(Outcome::after_soonest(waits))
    }
}

async fn look_for_runs(service: &Service, repo: &Repo) -> Result<()> {
    let mut missing = probes::unanswered(&service.pool, repo.id).await?;
    missing.retain(|probe| probe.run.is_none());
    let Some(oldest) = missing.first() else {
        return Ok(());
    };
    let period = TimeSpan {
        start: oldest.started_at - CLOCKS_DIFFER_BY,
        end: Utc::now() + CLOCKS_DIFFER_BY,
    };
    let api = service.api(repo, Purpose::Run).await?;
    let listed = api.latest_runs(Some(&repo.default_branch), period, RUNS_LISTED);
    for run in unless_refused(listed.await)?.unwrap_or_default() {
        let id = run.named_probe();
        if missing.iter().any(|probe| Some(&probe.id) == id.as_ref()) {
            catch_up::take_in(service, &*api, repo, &run).await?;
        }
    }
    Ok(())
}

fn deadline(probe: &StoredProbe) -> Time {
    if probe.run.is_none() {
        return probe.started_at + TIME_TO_START;
    }
    let usual_s = probe.job.duration_s.unwrap_or(3600.0);
    let running = TimeDelta::try_seconds((SLOWER_BY * usual_s) as i64).unwrap_or(LONGEST_RUN);
    probe.started_at + TIME_IN_THE_QUEUE + running.min(LONGEST_RUN)
}

/// Its result still counts if it comes later.
async fn give_up(service: &Service, repo: RepoId, probe: &StoredProbe) -> Result<()> {
    let mut tx = service.pool.begin().await?;
    if probe.run.is_some() {
        judge_probe::record(&mut tx, repo, probe, ProbeResult::NeverEnded).await?;
    } else {
        judge_probe::record(&mut tx, repo, probe, ProbeResult::NeverStarted).await?;
        let why = format!(
            "no run appeared with the title \"matrixlens probe {}\". Check that {} has the line \
             \"run-name: matrixlens probe ${{{{ inputs.probe }}}}\", and declares that input",
            probe.id, probe.workflow
        );
        troubles::note(&mut *tx, repo, Subject::Probes, Some(&why)).await?;
    }
    Ok(tx.commit().await?)
}
