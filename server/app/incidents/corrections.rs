//! Takes people's corrections of an incident.

use super::{SendAlerts, StoredIncident, UpdateIssues};
use crate::database::{Error, Result, locks};
use crate::probes::{Bisect, TellPulls};
use crate::publishing::RecheckPulls;
use crate::repos::Repo;
use crate::{Service, incidents, queue};
use chrono::Utc;
use matrixlens_core::model::{IncidentId, InputError, RepoId};
use matrixlens_core::report::incidents::{
    CausingCommit, Change, Correction, Incident, IncidentState,
};
use serde::{Deserialize, Deserializer};
use sqlx::PgConnection;
use utoipa::ToSchema;

/// A field that is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct IncidentPatch {
    /// `closed` or `withdrawn` ends it whatever the runs say. `open` takes that or a merge back.
    pub state: Option<IncidentState>,
    pub note: Option<String>,
    /// The id of the commit that caused it. Null takes it back.
    #[serde(default, deserialize_with = "commit_or_null")]
    #[schema(value_type = Option<String>)]
    pub cause: Option<Option<String>>,
    /// The incident that this one is a part of.
    pub merge_into: Option<IncidentId>,
}

/// Also takes a cause or a suspect as we show it.
fn commit_or_null<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Option<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "takes a commit's id, or null")]
    enum Commit {
        Id(String),
        Shown { sha: String },
    }
    Ok(Some(
        Option::deserialize(input)?.map(|(Commit::Id(sha) | Commit::Shown { sha })| sha),
    ))
}

impl IncidentPatch {
    fn changes(self, incident: &StoredIncident) -> Result<Vec<Change>, InputError> {
        if self.state.is_some() && self.merge_into.is_some() {
            return Err(InputError::new(
                "merge_into",
                "cannot be given together with state",
            ));
        }
        let cause = |sha: Option<String>| {
            sha.map(|sha| CausingCommit::named(&sha, &incident.suspects))
                .transpose()
        };
        let changes = [
            self.cause.map(cause).transpose()?.map(Change::Cause),
            self.note
                .map(|note| Change::Note(note.trim().replace("\r\n", "\n"))),
            self.state.map(Change::State),
            self.merge_into.map(Change::MergeInto),
        ];
        let changes: Vec<Change> = changes.into_iter().flatten().collect();
        if changes.is_empty() {
            return Err(InputError::new(
                "state",
                "give state, note, cause or merge_into",
            ));
        }
        Ok(changes)
    }
}

async fn check_merge(
    tx: &mut PgConnection,
    repo: RepoId,
    part: IncidentId,
    whole: IncidentId,
) -> Result<()> {
    let refusal = match incidents::get(tx, repo, whole).await? {
        None => format!("there is no incident {whole}"),
        Some(_) if whole == part => "takes another incident".to_owned(),
        Some(other) => match other.corrections.merged_into() {
            Some(further) => format!("incident {whole} is itself a part of incident {further}"),
            None if other.state == IncidentState::Withdrawn => {
                format!("incident {whole} is withdrawn")
            }
            None => return Ok(()),
        },
    };
    Err(InputError::new("merge_into", refusal).into())
}

/// Gives these incidents, and those that they are parts of, the state that the runs and the
/// corrections say together. The transaction must hold the lock on incidents.
pub(super) async fn settle_states(
    tx: &mut PgConnection,
    repo: RepoId,
    ids: &[IncidentId],
) -> Result<()> {
    for incident in incidents::with_their_wholes(&mut *tx, repo, ids).await? {
        if incident.state != incident.corrected_state() || !incident.parts.is_empty() {
            incidents::save_corrections(&mut *tx, repo, &incident).await?;
        }
    }
    Ok(())
}

/// Brings the searches, the issues and the alerts up to date after something other than a run has changed.
pub async fn tell_again(tx: &mut PgConnection, repo: RepoId) -> Result<()> {
    if incidents::last_id(&mut *tx, repo).await?.0 > 0 {
        queue::add(&mut *tx, &UpdateIssues { repo }).await?;
        queue::add(&mut *tx, &Bisect { repo }).await?;
        queue::add(&mut *tx, &TellPulls { repo }).await?;
        queue::add(tx, &SendAlerts { repo }).await?;
    }
    Ok(())
}

impl Service {
    pub async fn correct_incident(
        &self,
        repo: &Repo,
        id: IncidentId,
        patch: IncidentPatch,
        by: &str,
    ) -> Result<Incident> {
        self.catch_up_on_incidents(repo).await?;
        let mut tx = self.pool.begin().await?;
        locks::incidents(&mut tx, repo.id).await?;
        let mut incident = incidents::get(&mut *tx, repo.id, id)
            .await?
            .ok_or(Error::Gone)?;
        let (asked_state, whole) = (patch.state, patch.merge_into);
        let mut affected =
            Vec::from_iter(incident.corrections.merged_into().into_iter().chain([id]));
        let corrected = |change| Correction {
            by: by.to_owned(),
            at: Utc::now(),
            change,
        };
        for change in patch.changes(&incident)? {
            let is_the_probes = incident.corrections.cause().is_none();
            if let (Change::Cause(None), Some(search), true) =
                (&change, &mut incident.bisection, is_the_probes)
            {
                search.reject_cause(Utc::now());
                incidents::save_bisection(&mut *tx, repo.id, id, search).await?;
            }
            incident.corrections.add(corrected(change))?;
        }
        if asked_state.is_some_and(|asked| asked != incident.corrected_state()) {
            return Err(InputError::new(
                "state",
                "cannot be open, because its jobs no longer fail in this way",
            )
            .into());
        }
        if let Some(whole) = whole {
            check_merge(&mut tx, repo.id, id, whole).await?;
            // Its own parts go with it, so that no part has parts.
            for part in &incident.parts {
                let mut part = incidents::get(&mut *tx, repo.id, part.id)
                    .await?
                    .ok_or(Error::Gone)?;
                part.corrections.add(corrected(Change::MergeInto(whole)))?;
                incidents::save_corrections(&mut *tx, repo.id, &part).await?;
            }
            affected.push(whole);
        }
        incidents::save_corrections(&mut *tx, repo.id, &incident).await?;
        settle_states(&mut tx, repo.id, &affected).await?;
        tell_again(&mut tx, repo.id).await?;
        queue::add(&mut *tx, &RecheckPulls { repo: repo.id }).await?;
        tx.commit().await?;
        Ok(incidents::get(&self.pool, repo.id, id)
            .await?
            .ok_or(Error::Gone)?
            .shown())
    }
}
