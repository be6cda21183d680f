//! Keeps the stored incidents in step with the default branch's runs, however late those arrive.

use super::{
    FindSuspects, Progress, SendAlerts, StaleRange, StoredIncident, Suspects, TrackedIncident,
    UpdateIssues, corrections,
};
use crate::database::{Result, locks};
use crate::probes::{Bisect, TellPulls};
use crate::publishing::RecheckPulls;
use crate::queue::{self, Lane, Outcome, Priority, Task};
use crate::repos::Repo;
use crate::{Service, branches, compute, incidents, runs, sync};
use matrixlens_core::model::{Config, IncidentId, RepoId};
use matrixlens_core::report::incidents::{
    Corrections, Description, IncidentState, StreakGroup, link_verdicts,
};
use matrixlens_core::report::{Evidence, FailedJob, History, Matrix, Report, Verdict};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Only an import leaves more work than this, and the worker is about to finish that.
const READERS_WAIT_FOR: Duration = Duration::from_secs(3);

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
        let repo = service.repo(self.repo).await?;
        // Runs are digested newest first, and a gap among them would blame the wrong commit.
        service.digest_stale(&repo, None).await?;
        Ok(match service.update_incidents(&repo).await? {
            UpdateProgress::UpToDate => Outcome::Done,
            UpdateProgress::Waiting => Outcome::Later(Duration::from_secs(2)),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum UpdateProgress {
    UpToDate,
    /// Waiting for logs, or for digests that are being made again.
    Waiting,
}

/// What the report of the run with the most affected jobs says about an incident.
#[derive(PartialEq)]
enum Explanation {
    Given,
    AwaitsLogs,
    Outage,
}

impl Service {
    pub async fn update_incidents(&self, repo: &Repo) -> Result<UpdateProgress> {
        self.following
            .run(repo.id, Box::pin(self.follow(repo)))
            .await
    }

    /// Updates the incidents for a reader, but gives up rather than keep the reader waiting.
    pub async fn catch_up_on_incidents(&self, repo: &Repo) -> Result<()> {
        let catching_up = async {
            self.update_incidents(repo).await?;
            self.assign_owners(repo).await
        };
        tokio::time::timeout(READERS_WAIT_FOR, catching_up)
            .await
            .unwrap_or(Ok(()))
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
            .map(|one| {
                (
                    one.incident
                        .corrections
                        .merged_into()
                        .unwrap_or(one.incident.id),
                    one.streaks,
                )
            })
            .collect();
        compute(|| link_verdicts(report, matrix, history, &stored));
        Ok(())
    }

    async fn follow(&self, repo: &Repo) -> Result<UpdateProgress> {
        let Some(mark) = incidents::mark(&self.pool, repo.id).await? else {
            return Ok(UpdateProgress::UpToDate);
        };
        if branches::is_being_analysed_again(&self.pool, repo.id, &repo.default_branch).await? {
            return Ok(UpdateProgress::Waiting);
        }
        let config = self.config(repo.id).await?;
        let bad_machines = self.bad_machines(repo, mark.stale_since).await?;
        // What a machine did before it was found out has opened incidents, which are withdrawn now.
        let spoiled_since = bad_machines.start_of_those_at(mark.stale_since);
        let since = spoiled_since.map_or(mark.stale_since, |start| start.min(mark.stale_since));
        let mut unmatched = incidents::lasting_until(&self.pool, repo.id, since).await?;
        let is_of_the_branch =
            |one: &TrackedIncident| one.incident.body.branch == repo.default_branch;
        let known: Vec<_> = unmatched
            .iter()
            .filter(|one| is_of_the_branch(one))
            .flat_map(|one| one.streaks.streaks())
            .collect();
        let found = self.groups(repo, since, &known, &bad_machines).await?;

        let mut updater = IncidentUpdater {
            service: self,
            repo,
            config: &config,
            mark: &mark,
            last_id: incidents::last_id(&self.pool, repo.id).await?,
            changed: Vec::new(),
            progress: Progress::Whole,
        };
        for group in found {
            match unmatched
                .iter()
                .position(|one| is_of_the_branch(one) && one.streaks.is_version_of(&group))
            {
                Some(position) => updater.update(unmatched.remove(position), group).await?,
                None => updater.open(group).await?,
            }
        }
        for mut gone in unmatched {
            gone.incident.found_state = IncidentState::Withdrawn;
            updater.changed.push((gone, Suspects::Kept));
        }
        updater.save().await
    }
}

struct IncidentUpdater<'a> {
    service: &'a Service,
    repo: &'a Repo,
    config: &'a Config,
    mark: &'a StaleRange,
    last_id: IncidentId,
    changed: Vec<(TrackedIncident, Suspects)>,
    progress: Progress,
}

impl IncidentUpdater<'_> {
    async fn open(&mut self, group: StreakGroup) -> Result<()> {
        if !group.is_settled() {
            return Ok(());
        }
        let mut body = Description {
            branch: self.repo.default_branch.clone(),
            ..Description::default()
        };
        match self.explain(&group, &mut body).await? {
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
            found_state: IncidentState::Open,
            corrections: Corrections::default(),
            parts: Vec::new(),
            owners: Vec::new(),
            body,
            suspects: Vec::new(),
            is_news: false,
            wants_suspects: false,
            issue_number: None,
            issue_url: None,
            issue_state: None,
            issue_hash: None,
            bisection: None,
            probes: Vec::new(),
            cause_comment_hash: None,
        };
        self.change(incident, group, Suspects::Replaced).await
    }

    async fn update(
        &mut self,
        TrackedIncident {
            mut incident,
            streaks: before,
        }: TrackedIncident,
        group: StreakGroup,
    ) -> Result<()> {
        if before == group {
            return Ok(());
        }
        let is_unexplained = incident.body.error.is_none()
            && incident.body.tests.is_empty()
            && !group.signatures().is_empty();
        let has_other_signatures = before.signatures() != group.signatures();
        if is_unexplained
            || has_other_signatures
            || before.widest().1.len() != group.widest().1.len()
        {
            self.explain(&group, &mut incident.body).await?;
        }
        let commits = |one: &StreakGroup| {
            (
                one.last_good().map(|good| good.sha.clone()),
                one.first_bad().sha.clone(),
            )
        };
        let suspects = if has_other_signatures || commits(&before) != commits(&group) {
            Suspects::Replaced
        } else {
            Suspects::Kept
        };
        self.change(incident, group, suspects).await
    }

    async fn change(
        &mut self,
        mut incident: StoredIncident,
        group: StreakGroup,
        suspects: Suspects,
    ) -> Result<()> {
        incident.body.follow(&group);
        incident.found_state = if group.end().is_some() {
            IncidentState::Closed
        } else {
            IncidentState::Open
        };
        let has_just_failed = self
            .mark
            .news_since
            .is_some_and(|since| group.last_bad().at.created_at >= since);
        incident.is_news |= incident.found_state == IncidentState::Open && has_just_failed;
        if suspects == Suspects::Replaced {
            incident.suspects = self
                .service
                .tested_suspects(self.repo, &incident.body, &group, self.config)
                .await?;
            incident.wants_suspects = self.service.calls_forge_for(self.repo);
        }
        self.changed.push((
            TrackedIncident {
                incident,
                streaks: group,
            },
            suspects,
        ));
        Ok(())
    }

    async fn explain(&self, group: &StreakGroup, body: &mut Description) -> Result<Explanation> {
        let Self {
            service,
            repo,
            config,
            ..
        } = *self;
        let Some(key) = runs::find(&service.pool, repo.id, &group.widest().0.run).await? else {
            return Ok(Explanation::Given);
        };
        let (matrix, judged) = service.verdicts(repo, key, config).await?;
        let failed = group.failed_in(&matrix, &judged);
        // There are no failed jobs while the run's jobs are running again.
        if !failed.is_empty() {
            compute(|| body.explain(group, &matrix, &failed));
            let is_brief = group.streaks().iter().all(|streak| streak.runs == 1);
            if is_brief
                && failed
                    .iter()
                    .all(|one| one.verdict == Verdict::Infrastructure)
            {
                return Ok(Explanation::Outage);
            }
        }
        // The logs may show that the failure was an outage.
        let is_early = group.signatures().is_empty() && may_yet_get_an_error(&matrix, &failed);
        if is_early && sync::may_still_get_logs(&service.pool, key).await? {
            return Ok(Explanation::AwaitsLogs);
        }
        Ok(Explanation::Given)
    }

    async fn save(self) -> Result<UpdateProgress> {
        let repo = self.repo.id;
        let mut tx = self.service.pool.begin().await?;
        if !incidents::begin_saving(&mut tx, repo, self.mark, self.progress).await? {
            return Ok(UpdateProgress::Waiting);
        }
        locks::incidents(&mut tx, repo).await?;
        for (tracked, suspects) in &self.changed {
            incidents::save(&mut tx, repo, tracked, *suspects).await?;
        }
        let ids: Vec<IncidentId> = self
            .changed
            .iter()
            .map(|(one, _)| one.incident.id)
            .collect();
        corrections::settle_states(&mut tx, repo, &ids).await?;
        let any = |holds: fn(&StoredIncident) -> bool| {
            self.changed.iter().any(|(one, _)| holds(&one.incident))
        };
        if any(|incident| incident.wants_suspects) {
            queue::add(&mut *tx, &FindSuspects { repo }).await?;
        }
        // An incident that ends makes room for another's search.
        if self.config.probes.workflow().is_some() && !self.changed.is_empty() {
            queue::add(&mut *tx, &Bisect { repo }).await?;
        }
        if any(|incident| incident.bisection.is_some()) {
            queue::add(&mut *tx, &TellPulls { repo }).await?;
        }
        if any(|incident| incident.is_news) {
            queue::add(&mut *tx, &RecheckPulls { repo }).await?;
            if self.config.alerts.issues {
                queue::add(&mut *tx, &UpdateIssues { repo }).await?;
            }
            if self.repo.has_alert_url || !self.repo.alerted_owners.is_empty() {
                queue::add(&mut *tx, &SendAlerts { repo }).await?;
            }
        }
        tx.commit().await?;
        Ok(if self.progress == Progress::Whole {
            UpdateProgress::UpToDate
        } else {
            UpdateProgress::Waiting
        })
    }
}

/// Whether an incident with no known error may still get one. Its streaks come from stored digests,
/// which lag a moment behind the matrix.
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
