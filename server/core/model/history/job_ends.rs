//! When each job of a day's runs ended, from which the wall time of any selection of jobs follows.
//! These types are stored by position, so a change needs a new format in the app's
//! `history/packed/`.

use crate::model::{ConfigurationId, PastRun};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct JobEnds {
    pub runners: IndexSet<String>,
    /// Each configuration, with an index into `runners`.
    pub jobs: IndexSet<(ConfigurationId, Option<u32>)>,
    /// For each run that has a wall time.
    pub runs: Vec<Vec<JobEnd>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct JobEnd {
    /// An index into `jobs`.
    pub job: u32,
    /// The run's wall time when the job ended. Whole seconds take half the space.
    pub end_s: u32,
}

impl JobEnds {
    /// Not generic, so that this hot loop is compiled with the core, which even tests optimise.
    pub fn from_bytes(bytes: &[u8]) -> postcard::Result<Self> {
        postcard::from_bytes(bytes)
    }

    pub fn add(&mut self, run: &PastRun) {
        if run.wall_s.is_none() {
            return;
        }
        let ends = run.outcomes().filter_map(|outcome| {
            Some(self.end_of(
                outcome.configuration(),
                run.digest.runner(outcome),
                outcome.end_s?,
            ))
        });
        let ends = ends.collect();
        self.runs.push(ends);
    }

    /// Registers the job, and gives its entry for `runs`.
    pub fn end_of(
        &mut self,
        configuration: ConfigurationId,
        runner: Option<&str>,
        end_s: f32,
    ) -> JobEnd {
        let runner = runner.map(|label| self.runners.insert_full(label.to_owned()).0 as u32);
        JobEnd {
            job: self.jobs.insert_full((configuration, runner)).0 as u32,
            end_s: end_s as u32,
        }
    }

    pub fn runner(&self, index: Option<u32>) -> Option<&str> {
        self.runners.get_index(index? as usize).map(String::as_str)
    }
}
