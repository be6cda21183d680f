//! Asking for the search for an incident's cause.

use super::Bisect;
use crate::access::extractors::UpToDate;
use crate::access::maintainer::Maintainer;
use crate::access::viewer::Viewer;
use crate::database::locks;
use crate::http::{HttpError, RepoPath, Result};
use crate::incidents::api::IncidentPath;
use crate::incidents::{self, StoredIncident};
use crate::repos::Repo;
use crate::{Service, State, queue};
use axum::Json;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use chrono::Utc;
use matrixlens_core::model::{Config, IncidentId};
use matrixlens_core::report::incidents::{Incident, IncidentState};
use matrixlens_core::report::probes::Bisection;

/// Start looking for an incident's cause now. Asking again starts no second search while one goes on.
#[utoipa::path(post, path = "/api/v1/repos/{owner}/{repo}/incidents/{id}/probe", tag = "history",
    security(("bearer" = [])), params(RepoPath, ("id" = i64, Path)),
    responses((status = 202, body = Incident)))]
pub async fn probe_incident(
    app: State,
    viewer: Viewer,
    UpToDate(repo): UpToDate,
    Path(path): Path<IncidentPath>,
    headers: HeaderMap,
) -> Result<(StatusCode, Json<Incident>)> {
    let maintainer = Maintainer::require(&app, &viewer, &headers, &repo).await?;
    let incident = app
        .service
        .look_for_cause(&repo, path.id, maintainer.name)
        .await?;
    Ok((StatusCode::ACCEPTED, Json(incident)))
}

impl Service {
    /// Why no search can be started for the incident. `None` if one can.
    pub fn obstacle_to_probes(
        &self,
        repo: &Repo,
        incident: &StoredIncident,
        config: &Config,
    ) -> Option<String> {
        let why = if config.probes.workflow().is_none() {
            "they are off. Set [probes] workflow in the config"
        } else if !self.calls_forge_for(repo) {
            &format!(
                "this server does not call {} for this repository",
                self.forge_of(repo)
            )
        } else if incident.state != IncidentState::Open {
            "the incident is not open"
        } else if incident.cause().is_some() {
            "its cause is known. Take that back first"
        } else if incident.body.range().is_none() {
            incidents::NO_RANGE
        } else {
            return None;
        };
        Some(why.to_owned())
    }

    /// A search that has ended is begun afresh, since its workflow may have been mended.
    pub async fn look_for_cause(
        &self,
        repo: &Repo,
        id: IncidentId,
        by: String,
    ) -> Result<Incident> {
        self.catch_up_on_incidents(repo).await?;
        let config = self.config(repo.id).await?;
        let mut tx = self.pool.begin().await?;
        locks::incidents(&mut tx, repo.id).await?;
        let incident = incidents::get(&mut *tx, repo.id, id).await?;
        let mut incident = incident.ok_or_else(HttpError::not_found)?;
        if let Some(why) = self.obstacle_to_probes(repo, &incident, &config) {
            return Err(HttpError::new(
                StatusCode::CONFLICT,
                format!("No probes: {why}."),
            ));
        }
        if !incident.is_being_searched() {
            let search = Bisection::after(incident.bisection.as_ref(), Some(by), Utc::now());
            incidents::save_bisection(&mut *tx, repo.id, id, &search).await?;
            incident.bisection = Some(search);
        }
        queue::add(&mut *tx, &Bisect { repo: repo.id }).await?;
        tx.commit().await?;
        Ok(incident.shown())
    }
}
