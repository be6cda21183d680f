//! When each job of a day's runs ended, from which the wall time of any selection of jobs follows.
//! These types are stored by position, so a change needs a new format in the app's
//! `history/packed/`.

use crate::model::{ConfigurationId, PastRun};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct JobEnds {
    runners: IndexSet<String>,
    /// Each configuration, with an index into `runners`.
    jobs: IndexSet<(ConfigurationId, Option<u32>)>,
    /// For each run that has a wall time.
    runs: Vec<Vec<Neighbours>>,
}

/// The ends of jobs that follow each other in `jobs`, in whole seconds. A year's chart reads the end
/// of every job, so each takes only two bytes and needs no decoding.
#[derive(Debug, Serialize, Deserialize)]
struct Neighbours {
    first_job: usize,
    /// The upper half of the ends, which they share. It is zero for the first 18 hours.
    high: u16,
    /// The lower half of each end, in little-endian order.
    #[serde(with = "serde_bytes")]
    low: Vec<u8>,
}

pub struct JobEnd<'a> {
    pub configuration: ConfigurationId,
    pub runner: Option<&'a str>,
    /// The run's wall time when the job ended.
    pub end_s: f32,
}

impl JobEnds {
    /// Not generic, so that this hot loop is compiled with the core, which even tests optimise.
    pub fn from_bytes(bytes: &[u8]) -> postcard::Result<Self> {
        postcard::from_bytes(bytes)
    }

    pub fn add(&mut self, run: &PastRun) {
        if run.wall_s.is_some() {
            self.add_run(run.outcomes().filter_map(|outcome| {
                Some(JobEnd {
                    configuration: outcome.configuration(),
                    runner: run.digest.runner(outcome),
                    end_s: outcome.end_s?,
                })
            }));
        }
    }

    pub fn add_run<'a>(&mut self, ends: impl Iterator<Item = JobEnd<'a>>) {
        let mut ends: Vec<(usize, u32)> = ends
            .map(|end| (self.register(&end), end.end_s as u32))
            .collect();
        ends.sort_unstable();
        let are_neighbours =
            |a: &(usize, u32), b: &(usize, u32)| a.0 + 1 == b.0 && a.1 >> 16 == b.1 >> 16;
        let run = ends.chunk_by(are_neighbours).map(|ends| Neighbours {
            first_job: ends[0].0,
            high: (ends[0].1 >> 16) as u16,
            low: ends
                .iter()
                .flat_map(|(_, end_s)| (*end_s as u16).to_le_bytes())
                .collect(),
        });
        self.runs.push(run.collect());
    }

    fn register(&mut self, end: &JobEnd) -> usize {
        let runner = end
            .runner
            .map(|label| self.runners.insert_full(label.to_owned()).0 as u32);
        self.jobs.insert_full((end.configuration, runner)).0
    }

    /// For each of so many groups of jobs, when its last job ended in each run that had one.
    pub fn last_ends(
        &self,
        groups: usize,
        group_of: &dyn Fn(ConfigurationId, Option<&str>) -> Option<usize>,
    ) -> Vec<Vec<u32>> {
        let label = |runner: Option<u32>| Some(self.runners.get_index(runner? as usize)?.as_str());
        let group_of_job: Vec<usize> = self
            .jobs
            .iter()
            .map(|(configuration, runner)| {
                group_of(*configuration, label(*runner)).unwrap_or(groups)
            })
            .collect();
        let mut of_groups = vec![Vec::new(); groups];
        // A further place takes the jobs of no group, which spares the inner loop a branch.
        const NO_END: i64 = -1;
        let mut last = vec![NO_END; groups + 1];
        for run in &self.runs {
            for jobs in run {
                let their_groups = group_of_job.get(jobs.first_job..).unwrap_or_default();
                for (&group, &low) in their_groups.iter().zip(jobs.low.as_chunks().0) {
                    let end_s = i64::from(jobs.high) << 16 | i64::from(u16::from_le_bytes(low));
                    last[group] = last[group].max(end_s);
                }
            }
            for (ends, last) in of_groups.iter_mut().zip(&mut last) {
                ends.extend(u32::try_from(std::mem::replace(last, NO_END)));
            }
        }
        of_groups
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ends_survive_gaps_namesakes_and_runs_of_several_days() {
        let end = |(job, end_s): (i64, f32)| JobEnd {
            configuration: ConfigurationId(job),
            runner: None,
            end_s,
        };
        let mut day = JobEnds::default();
        day.add_run(
            [(0, 0.0), (1, 300_000.0), (2, 70.0), (3, 65_535.0)]
                .map(end)
                .into_iter(),
        );
        day.add_run([(2, 5.0), (0, 9.0), (2, 65_536.0)].map(end).into_iter());
        let day = JobEnds::from_bytes(&postcard::to_stdvec(&day).unwrap()).unwrap();
        let group_of =
            |job: ConfigurationId, _: Option<&str>| (job.0 < 3).then_some(job.0 as usize);
        assert_eq!(
            day.last_ends(3, &group_of),
            [vec![0, 9], vec![300_000], vec![70, 65_536]]
        );
    }
}
