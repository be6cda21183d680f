//! A job that failed on an earlier push has to run again, whatever a plan or a filter says.

use super::usual_jobs::{UsualJobs, count, was_started};
use crate::model::{ConfigurationId, Counterparts, Outcome, PastRun};
use crate::report::{History, Matrix};
use std::collections::HashSet;

/// Where CI systems keep the definition of their jobs.
const PIPELINE_FILES: [&str; 7] = [
    ".github/workflows/",
    ".gitlab-ci",
    ".gitlab/",
    ".buildkite/",
    ".circleci/",
    "Jenkinsfile",
    "azure-pipelines",
];

/// Whether one of these runs failed a job that the judged run has not started.
pub fn may_owe_results(matrix: &Matrix, earlier: &[PastRun]) -> bool {
    !unanswered(matrix, earlier).is_empty()
}

/// The jobs whose latest result is a failure, and that this commit has not started.
fn unanswered<'a>(matrix: &Matrix, earlier: &'a [PastRun]) -> Vec<(&'a PastRun, &'a Outcome)> {
    let run = &matrix.run;
    let is_an_earlier_push =
        |past: &&PastRun| past.event == run.event && (past.sha.is_none() || past.sha != run.sha);
    let mut earlier = earlier.iter().filter(is_an_earlier_push).peekable();
    // A merge queue chooses its own jobs.
    if earlier.peek().is_none() || run.is_merge_queue() {
        return Vec::new();
    }
    let here = matrix.outcomes().chain(&matrix.jobs_elsewhere);
    let mut answered: HashSet<ConfigurationId> = here
        .filter(|job| was_started(job))
        .flat_map(Outcome::identities)
        .collect();
    let mut failed = Vec::new();
    for past in earlier {
        let results = past.outcomes().filter(|job| job.status.is_result());
        let is_open = |job: &&Outcome| {
            job.broke().is_some() && !job.identities().any(|id| answered.contains(&id))
        };
        failed.extend(results.clone().filter(is_open).map(|job| (past, job)));
        answered.extend(results.flat_map(Outcome::identities));
    }
    failed
}

/// The names of the jobs that still have to run.
pub(super) fn jobs<'a>(matrix: &Matrix, history: &'a History, usual: &UsualJobs) -> Vec<&'a str> {
    let failed = unanswered(matrix, &history.earlier_pushes);
    if failed.is_empty() {
        return Vec::new();
    }
    let outcomes: Vec<Outcome> = failed.iter().map(|(_, job)| (*job).clone()).collect();
    let mut others = usual.lately();
    others.retain(|past| past.pr.is_none() || past.pr != matrix.run.pr);
    let theirs = others.iter().map(|past| &past.digest.outcomes[..]);
    let listed_by_others = count(&Counterparts::of(&outcomes), outcomes.len(), theirs, |_| {
        true
    });
    let is_left_out = history.left_out_by_plan();
    let mut changed = matrix.run.changed_files.iter().flatten();
    let changes_the_pipeline =
        changed.any(|file| PIPELINE_FILES.iter().any(|start| file.starts_with(start)));
    let skipped_here: HashSet<ConfigurationId> =
        matrix.outcomes().flat_map(Outcome::identities).collect();

    let mut names = Vec::new();
    for ((past, job), listed_by_others) in failed.into_iter().zip(listed_by_others) {
        let is_skipped = job.identities().any(|id| skipped_here.contains(&id));
        let was_only_its_own = !others.is_empty() && listed_by_others == 0;
        let is_removed = !is_skipped && (was_only_its_own || changes_the_pipeline);
        let is_out_of_reach = history.narrowed_since.contains(&past.id);
        if is_left_out(job) || !(is_removed || is_out_of_reach) {
            names.extend(job.broke().map(|failure| failure.job.as_str()));
        }
    }
    names
}
