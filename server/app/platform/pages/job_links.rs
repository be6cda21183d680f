//! The addresses of a run's jobs. They use each job's key, so they stay valid as more jobs and
//! attempts arrive.

use super::{Cell, job_names};
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{RepoName, RunId};
use matrixlens_core::report::Matrix;
use matrixlens_core::wire::run_path;
use std::collections::HashMap;

pub struct JobLinks {
    pub run: String,
    slugs: Vec<String>,
    /// What most of the run's job names begin with.
    pub prefix: String,
}

impl JobLinks {
    pub fn of(matrix: &Matrix) -> Self {
        let mut namesakes: HashMap<&str, usize> = HashMap::new();
        let slugs = matrix.latest().map(|job| {
            let hash = fingerprint([job.key()]) as u64 >> 16;
            let nth = namesakes.entry(job.key()).or_default();
            *nth += 1;
            if *nth == 1 {
                format!("{hash:012x}")
            } else {
                format!("{hash:012x}-{nth}")
            }
        });
        Self {
            run: run_path(&matrix.run.repo, &matrix.run.id),
            slugs: slugs.collect(),
            prefix: job_names::shared_prefix(matrix.latest().map(|job| job.name.as_str()))
                .to_owned(),
        }
    }

    /// The address of a job in a run that is not loaded.
    pub fn of_configuration(repo: &RepoName, run: &RunId, configuration: &str) -> String {
        format!("{}/jobs/{configuration}", run_path(repo, run))
    }

    pub fn job(&self, index: usize) -> String {
        format!("{}/jobs/{}", self.run, self.slugs[index])
    }

    /// The job's name, linked to its page.
    pub fn cell(&self, index: usize, name: &str) -> Cell {
        let mut cell = Cell::new(name).to(self.job(index)).class("name");
        cell.fold(&self.prefix);
        cell
    }

    /// The index of the job that an address names. If a configuration has several jobs, a failed
    /// one is preferred.
    pub fn find(&self, matrix: &Matrix, slug: &str) -> Option<usize> {
        self.slugs
            .iter()
            .position(|known| known == slug)
            .or_else(|| {
                let outcomes = matrix.outcomes().enumerate();
                let of_it =
                    outcomes.filter(|(_, outcome)| outcome.configuration().in_address() == slug);
                of_it
                    .min_by_key(|(_, outcome)| outcome.failed_attempts().next().is_none())
                    .map(|(index, _)| index)
            })
    }
}
