//! Keeps the stored incidents in step with the default branch's runs, however late those arrive.

use super::{
    FindSuspects, Followed, Mark, Progress, SendAlerts, StoredIncident, Suspects, UpdateIssues,
};
use crate::{
    Service, branches, compute, incidents,
    platform::{
        database::Result,
        queue::{self, Lane, Outcome, Priority, Task},
    },
    publishing::RecheckPulls,
    pulls::reports::Depth,
    repos::Repo,
    runs, sync,
};
use matrixlens_core::{
    model::{Config, IncidentId, RepoId},
    report::{
        Evidence, FailedJob, History, Matrix, Report, Verdict,
        incidents::{Breakage, Description, IncidentState, link_verdicts},
        judge,
    },
};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Only an import leaves more to do, which the worker is about to finish.
const READERS_WAIT_FOR: Duration = Duration::from_secs(3);
/// After a run's last change. Its logs may show an outage.
const LOGS_AWAITED_FOR: Duration = Duration::from_secs(60);

/// Opens, updates and closes a repository's incidents.
#[derive(Debug, Serialize, Deserialize)]
pub struct UpdateIncidents {
    pub repo: RepoId,
}

impl Task for UpdateIncidents {
    const KIND: &str = "follow_incidents";
    const PRIORITY: Priority = Priority::Upkeep;
    const DEBOUNCE: Duration = Duration::from_secs(1);

    fn lane(&self) -> Option<(RepoId, Lane)> {
        Some((self.repo, Lane::History))
    }

    async fn run(&self, service: &Service) -> crate::Result<Outcome> {
        Ok(
            match service
                .follow_incidents(&service.repo(self.repo).await?)
                .await?
            {
                Following::UpToDate => Outcome::Done,
                Following::Waiting => Outcome::Later(Duration::from_secs(2)),
            },
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Following {
    UpToDate,
    /// For logs, or for digests that are being made again.
    Waiting,
}

/// What the report of a breakage's widest run says of it.
#[derive(PartialEq)]
enum Explanation {
    Given,
    AwaitsLogs,
    Outage,
}

impl Service {
    pub async fn follow_incidents(&self, repo: &Repo) -> Result<Following> {
        self.following
            .run(repo.id, Box::pin(self.follow(repo)))
            .await
    }

    /// For a reader, who would rather have them a little behind than wait long.
    pub async fn catch_up_on_incidents(&self, repo: &Repo) -> Result<()> {
        let followed = tokio::time::timeout(READERS_WAIT_FOR, self.follow_incidents(repo)).await;
        followed.map_or(Ok(()), |followed| followed.map(drop))
    }

    pub async fn link_incidents(
        &self,
        repo: &Repo,
        report: &mut Report,
        matrix: &Matrix,
        history: &History,
    ) -> Result<()> {
        let is_on_base = |evidence: &Evidence| {
            matches!(
                evidence,
                Evidence::FailsOnBase { .. } | Evidence::FixedOnBase { .. }
            )
        };
        if !report
            .failures
            .iter()
            .any(|failed| is_on_base(&failed.evidence))
        {
            return Ok(());
        }
        let base = history
            .bases
            .iter()
            .find(|base| base.branch == repo.default_branch);
        let earliest = base.and_then(|base| base.built_on.last().or(base.since.last()));
        let Some(earliest) = earliest else {
            return Ok(());
        };
        self.catch_up_on_incidents(repo).await?;
        let stored = incidents::lasting_until(&self.pool, repo.id, earliest.created_at).await?;
        let stored: Vec<_> = stored
            .into_iter()
            .map(|one| (one.incident.id, one.stretches))
            .collect();
        compute(|| link_verdicts(report, matrix, history, &stored));
        Ok(())
    }

    async fn follow(&self, repo: &Repo) -> Result<Following> {
        let Some(mark) = incidents::mark(&self.pool, repo.id).await? else {
            return Ok(Following::UpToDate);
        };
        if branches::is_being_analysed_again(&self.pool, repo.id, &repo.default_branch).await? {
            return Ok(Following::Waiting);
        }
        let config = self.config(repo.id).await?;
        let mut unmatched = incidents::lasting_until(&self.pool, repo.id, mark.stale_since).await?;
        let is_of_the_branch = |one: &Followed| one.incident.body.branch == repo.default_branch;
        let known: Vec<_> = unmatched
            .iter()
            .filter(|one| is_of_the_branch(one))
            .flat_map(|one| one.stretches.stretches())
            .collect();
        let found = self.breakages(repo, mark.stale_since, &known).await?;

        let mut follower = Follower {
            service: self,
            repo,
            config: &config,
            mark: &mark,
            last_id: incidents::last_id(&self.pool, repo.id).await?,
            changed: Vec::new(),
            progress: Progress::Whole,
        };
        for breakage in found {
            match unmatched
                .iter()
                .position(|one| is_of_the_branch(one) && one.stretches.is_version_of(&breakage))
            {
                Some(position) => {
                    follower
                        .update(unmatched.remove(position), breakage)
                        .await?
                }
                None => follower.open(breakage).await?,
            }
        }
        for mut gone in unmatched {
            gone.incident.state = IncidentState::Withdrawn;
            follower.changed.push((gone, Suspects::Kept));
        }
        follower.save().await
    }
}

struct Follower<'a> {
    service: &'a Service,
    repo: &'a Repo,
    config: &'a Config,
    mark: &'a Mark,
    last_id: IncidentId,
    changed: Vec<(Followed, Suspects)>,
    progress: Progress,
}

impl Follower<'_> {
    async fn open(&mut self, breakage: Breakage) -> Result<()> {
        if !breakage.is_settled() {
            return Ok(());
        }
        let mut body = Description {
            branch: self.repo.default_branch.clone(),
            ..Description::default()
        };
        match self.explain(&breakage, &mut body).await? {
            Explanation::Given => {}
            Explanation::AwaitsLogs => {
                self.progress = Progress::Partial;
                return Ok(());
            }
            Explanation::Outage => return Ok(()),
        }
        self.last_id.0 += 1;
        let incident = StoredIncident {
            id: self.last_id,
            state: IncidentState::Open,
            body,
            suspects: Vec::new(),
            is_news: false,
            wants_suspects: false,
            issue_number: None,
            issue_url: None,
            issue_state: None,
            issue_hash: None,
        };
        self.change(incident, breakage, Suspects::Replaced).await
    }

    async fn update(
        &mut self,
        Followed {
            mut incident,
            stretches: before,
        }: Followed,
        breakage: Breakage,
    ) -> Result<()> {
        if before == breakage {
            return Ok(());
        }
        let is_unexplained = incident.body.error.is_none()
            && incident.body.tests.is_empty()
            && !breakage.signatures().is_empty();
        let is_told_otherwise = before.signatures() != breakage.signatures();
        if is_unexplained
            || is_told_otherwise
            || before.widest().1.len() != breakage.widest().1.len()
        {
            self.explain(&breakage, &mut incident.body).await?;
        }
        let commits = |one: &Breakage| {
            (
                one.last_good().map(|good| good.sha.clone()),
                one.first_bad().sha.clone(),
            )
        };
        let suspects = if is_told_otherwise || commits(&before) != commits(&breakage) {
            Suspects::Replaced
        } else {
            Suspects::Kept
        };
        self.change(incident, breakage, suspects).await
    }

    async fn change(
        &mut self,
        mut incident: StoredIncident,
        breakage: Breakage,
        suspects: Suspects,
    ) -> Result<()> {
        incident.body.follow(&breakage);
        incident.state = if breakage.end().is_some() {
            IncidentState::Closed
        } else {
            IncidentState::Open
        };
        let has_just_failed = self
            .mark
            .news_since
            .is_some_and(|since| breakage.last_bad().at.created_at >= since);
        incident.is_news |= incident.state == IncidentState::Open && has_just_failed;
        if suspects == Suspects::Replaced {
            incident.suspects = self
                .service
                .tested_suspects(self.repo, &incident.body, &breakage, self.config)
                .await?;
            incident.wants_suspects = self.service.calls_forge_for(self.repo);
        }
        self.changed.push((
            Followed {
                incident,
                stretches: breakage,
            },
            suspects,
        ));
        Ok(())
    }

    async fn explain(&self, breakage: &Breakage, body: &mut Description) -> Result<Explanation> {
        let Self {
            service,
            repo,
            config,
            ..
        } = *self;
        let Some(key) = runs::find(&service.pool, repo.id, &breakage.widest().0.run).await? else {
            return Ok(Explanation::Given);
        };
        let matrix = service.matrix(key, config).await?;
        let history = service
            .history(repo, key, &matrix, Depth::OnlyProblems)
            .await?;
        let judged = compute(|| judge(&matrix, &history));
        let failed = breakage.failed_in(&matrix, &judged);
        // Its jobs may be running again.
        if !failed.is_empty() {
            compute(|| body.explain(breakage, &matrix, &failed));
            let is_brief = breakage.stretches().iter().all(|stretch| stretch.runs == 1);
            if is_brief
                && failed
                    .iter()
                    .all(|one| one.verdict == Verdict::Infrastructure)
            {
                return Ok(Explanation::Outage);
            }
        }
        let is_early = breakage.signatures().is_empty() && may_yet_get_an_error(&matrix, &failed);
        if is_early
            && !sync::sync_state(&service.pool, key, LOGS_AWAITED_FOR)
                .await?
                .is_quiet
        {
            return Ok(Explanation::AwaitsLogs);
        }
        Ok(Explanation::Given)
    }

    async fn save(self) -> Result<Following> {
        let repo = self.repo.id;
        let mut tx = self.service.pool.begin().await?;
        if !incidents::begin_saving(&mut tx, repo, self.mark, self.progress).await? {
            return Ok(Following::Waiting);
        }
        for (followed, suspects) in &self.changed {
            incidents::save(&mut tx, repo, followed, *suspects).await?;
        }
        let any = |holds: fn(&StoredIncident) -> bool| {
            self.changed.iter().any(|(one, _)| holds(&one.incident))
        };
        if any(|incident| incident.wants_suspects) {
            queue::add(&mut *tx, &FindSuspects { repo }).await?;
        }
        if any(|incident| incident.is_news) {
            queue::add(&mut *tx, &RecheckPulls { repo }).await?;
            if self.config.alerts.issues {
                queue::add(&mut *tx, &UpdateIssues { repo }).await?;
            }
            if self.repo.has_alert_url {
                queue::add(&mut *tx, &SendAlerts { repo }).await?;
            }
        }
        tx.commit().await?;
        Ok(if self.progress == Progress::Whole {
            Following::UpToDate
        } else {
            Following::Waiting
        })
    }
}

/// For a breakage with no known error. Its stretches come from stored digests, which are a moment
/// behind the matrix.
fn may_yet_get_an_error(matrix: &Matrix, failed: &[&FailedJob]) -> bool {
    let has_one_by_now = |job: &FailedJob| {
        let last = matrix.digest.outcomes[job.index].failed_attempts().last();
        last.is_some_and(|attempt| attempt.symptom.is_known() || attempt.symptom.infrastructure)
    };
    failed.is_empty()
        || failed
            .iter()
            .any(|job| job.log_unread || has_one_by_now(job))
}
