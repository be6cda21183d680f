//! Works out who owns each incident.

use super::TrackedIncident;
use crate::database::Result;
use crate::repos::Repo;
use crate::{Service, compute, incidents, owners};
use matrixlens_core::model::Tags;
use matrixlens_core::report::owners::with_files;
use std::collections::HashMap;

impl Service {
    /// Old incidents keep the owners that they had.
    pub async fn assign_owners(&self, repo: &Repo) -> Result<()> {
        let rules = owners::hash_of_rules(&self.pool, repo.id).await?;
        let wanting = incidents::wanting_owners(&self.pool, repo.id, rules).await?;
        if wanting.is_empty() {
            return Ok(());
        }
        let config = self.config(repo.id).await?;
        let owners = self.owners(repo).await?;
        for TrackedIncident {
            mut incident,
            streaks,
        } in wanting
        {
            let mut matrix = None;
            if owners.go_by_tags() {
                matrix = self
                    .matrix_of(repo, &streaks.widest().0.run, &config)
                    .await?;
            }
            let jobs = matrix.iter().flat_map(|matrix| matrix.latest());
            let tags: HashMap<&str, &Tags> = jobs.map(|job| (&*job.name, &job.tags)).collect();
            let (about, no_tags) = (incident.shown().description, Tags::default());
            let with_tags = |name| (name, tags.get(name).copied().unwrap_or(&no_tags));
            let jobs: Vec<_> = about
                .jobs
                .iter()
                .map(String::as_str)
                .map(with_tags)
                .collect();
            incident.owners =
                compute(|| owners.of(&jobs, &with_files(&about.tests), about.error.iter()));
            incidents::set_owners(&self.pool, repo.id, &incident, rules).await?;
        }
        Ok(())
    }
}
