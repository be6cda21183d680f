//! What each push to a pull request broke and fixed.

use super::{Matrix, Report, Verdict};
use crate::model::{Counterparts, Outcome, RunId};
use std::collections::HashMap;

/// A job of one of the pull request's runs.
#[derive(Clone)]
pub struct JobRef {
    pub run: RunId,
    pub index: usize,
    pub name: String,
}

/// Compares a push with the last result that each of its jobs had in earlier pushes.
#[derive(Default)]
pub struct PushChanges {
    pub broke: Vec<JobRef>,
    /// Failed jobs that have no earlier result.
    pub failed: Vec<JobRef>,
    pub still_failing: Vec<JobRef>,
    pub fixed: Vec<JobRef>,
    pub excused: Vec<JobRef>,
    /// Jobs that failed before, and have no result in this push.
    pub untested: Vec<JobRef>,
}

#[derive(Clone, Copy, PartialEq)]
enum LastResult {
    Passed,
    Excused,
    Failed,
}

/// The last result of each job of one workflow. The three lists are parallel.
#[derive(Default)]
struct Known {
    outcomes: Vec<Outcome>,
    results: Vec<LastResult>,
    jobs: Vec<JobRef>,
}

/// Follows a pull request's pushes, which must be given oldest first.
#[derive(Default)]
pub struct Pushes {
    /// By workflow and event.
    known: HashMap<(String, Option<String>), Known>,
}

impl Pushes {
    /// `runs` holds the results that count for the push.
    pub fn next<'a>(
        &mut self,
        runs: impl IntoIterator<Item = (&'a Matrix, &'a Report)>,
    ) -> PushChanges {
        let mut changes = PushChanges::default();
        let mut ran = Vec::new();
        for (matrix, report) in runs {
            let workflow = (matrix.run.workflow().to_owned(), matrix.run.event.clone());
            self.known
                .entry(workflow)
                .or_default()
                .take_in(matrix, report, &mut changes);
            ran.push(&matrix.run.id);
        }
        for known in self.known.values() {
            let failed = known
                .jobs
                .iter()
                .zip(&known.results)
                .filter(|(_, result)| **result == LastResult::Failed);
            changes.untested.extend(
                failed
                    .map(|(job, _)| job)
                    .filter(|job| !ran.contains(&&job.run))
                    .cloned(),
            );
        }
        changes.untested.sort_by(|a, b| a.name.cmp(&b.name));
        changes
    }
}

impl Known {
    fn take_in(&mut self, matrix: &Matrix, report: &Report, changes: &mut PushChanges) {
        let verdicts: HashMap<usize, Verdict> = report
            .failures
            .iter()
            .map(|failed| (failed.index, failed.verdict))
            .collect();
        let earlier = Counterparts::of(&self.outcomes).pair(&matrix.digest.outcomes);
        for (index, (outcome, earlier)) in matrix.outcomes().zip(earlier).enumerate() {
            let verdict = verdicts.get(&index).copied();
            let before = earlier.map(|position| self.results[position]);
            let (result, list) = match (verdict, before) {
                (None, Some(LastResult::Failed)) if outcome.passed() => {
                    (LastResult::Passed, Some(&mut changes.fixed))
                }
                (None, _) if outcome.passed() => (LastResult::Passed, None),
                (None, _) => continue,
                // A job that lost its runner has no result, like a cancelled one.
                (Some(Verdict::Infrastructure), Some(LastResult::Failed)) => continue,
                (Some(Verdict::Infrastructure), _) => {
                    changes.excused.push(job_ref(matrix, index));
                    continue;
                }
                // Another failure may hide the change's own, so only a pass fixes the job.
                (Some(verdict), Some(LastResult::Failed)) if verdict.excuses() => {
                    (LastResult::Failed, Some(&mut changes.excused))
                }
                (Some(verdict), _) if verdict.excuses() => {
                    (LastResult::Excused, Some(&mut changes.excused))
                }
                (Some(_), Some(LastResult::Failed)) => {
                    (LastResult::Failed, Some(&mut changes.still_failing))
                }
                (Some(Verdict::New), _) | (Some(_), Some(LastResult::Passed)) => {
                    (LastResult::Failed, Some(&mut changes.broke))
                }
                (Some(_), _) => (LastResult::Failed, Some(&mut changes.failed)),
            };
            let job = job_ref(matrix, index);
            if let Some(list) = list {
                list.push(job.clone());
            }
            if let Some(position) = earlier {
                self.results[position] = result;
                self.jobs[position] = job;
            } else {
                self.outcomes.push(outcome.clone());
                self.results.push(result);
                self.jobs.push(job);
            }
        }
    }
}

fn job_ref(matrix: &Matrix, index: usize) -> JobRef {
    JobRef {
        run: matrix.run.id.clone(),
        index,
        name: matrix.jobs[index].job.name.clone(),
    }
}
