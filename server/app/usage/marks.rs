//! What charts mark on their days: where incidents and lasting slowdowns began.

use crate::database::Result;
use crate::pages::{Mark, MarkKind};
use crate::repos::Repo;
use crate::{Service, incidents};
use matrixlens_core::render::{incident as phrases, words};
use matrixlens_core::report::regressions::Regression;
use matrixlens_core::report::usage::date_range::DateRange;
use matrixlens_core::wire::incident_path;

/// Of more incidents, the latest are marked.
const MAX_INCIDENTS: usize = 60;

impl Service {
    pub async fn incident_marks(&self, repo: &Repo, range: DateRange) -> Result<Vec<Mark>> {
        self.catch_up_on_incidents(repo).await?;
        let stored = incidents::begun_within(&self.pool, repo.id, range, MAX_INCIDENTS).await?;
        let marks = stored.iter().map(|stored| {
            let incident = stored.shown();
            let scope = phrases::scope(&incident.description, words::unquoted);
            Mark {
                kind: MarkKind::Incident,
                day: incident.description.began_at.date_naive(),
                text: format!("Incident {}: {scope}", incident.id),
                href: incident_path(&repo.name, incident.id),
            }
        });
        Ok(marks.collect())
    }
}

pub fn of_slowdown(repo: &Repo, found: &Regression) -> Mark {
    let jobs = words::jobs(
        found.job.as_deref(),
        &found.when,
        &found.ranges,
        words::unquoted,
    );
    Mark {
        kind: MarkKind::Slowdown,
        day: found.created_at.date_naive(),
        text: format!("Slowdown of {jobs}: {}", words::ratio(found.ratio)),
        href: format!("/r/{}/slow", repo.name),
    }
}
