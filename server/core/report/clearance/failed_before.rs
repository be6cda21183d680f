//! A job that failed on an earlier push has to run again, whatever a filter says. A plan may leave
//! it out only if the failure was not the change's.

use super::usual_jobs::{UsualJobs, count, was_started};
use crate::model::{
    ConfigurationId, Counterparts, FailedAttempt, Outcome, PastRun, Presence, RunId,
};
use crate::report::{History, Matrix};
use std::collections::{HashMap, HashSet};

/// Where CI systems keep the definition of their jobs.
const PIPELINE_FILES: [&str; 8] = [
    ".gitea/workflows/",
    ".github/workflows/",
    ".gitlab-ci",
    ".gitlab/",
    ".buildkite/",
    ".circleci/",
    "Jenkinsfile",
    "azure-pipelines",
];

/// The jobs of earlier pushes whose failures were all excused.
#[derive(Default)]
pub struct ExcusedJobs(HashMap<RunId, HashSet<ConfigurationId>>);

impl ExcusedJobs {
    /// The next run that must be judged to tell which jobs have to run again.
    pub fn wanted_run<'a>(&self, earlier: &'a [PastRun]) -> Option<&'a PastRun> {
        let mut failed = self
            .open_failures(earlier, HashSet::new())
            .into_iter()
            .map(|(run, _)| run);
        failed.find(|run| !self.0.contains_key(&run.id))
    }

    pub fn add<'a>(&mut self, run: &PastRun, excused: impl IntoIterator<Item = &'a Outcome>) {
        let ids = excused.into_iter().map(Outcome::named);
        self.0.insert(run.id.clone(), ids.collect());
    }

    /// The jobs that no plan may leave out. `earlier` must be newest first.
    pub fn owed<'a>(&self, earlier: &'a [PastRun]) -> Vec<&'a Outcome> {
        let failed = self.open_failures(earlier, HashSet::new()).into_iter();
        failed.map(|(_, job)| job).collect()
    }

    /// Each job's latest failure that has no excuse, unless a later result has answered it.
    fn open_failures<'a>(
        &self,
        earlier: impl IntoIterator<Item = &'a PastRun>,
        mut answered: HashSet<ConfigurationId>,
    ) -> Vec<(&'a PastRun, &'a Outcome)> {
        let mut excused_later: HashMap<ConfigurationId, &FailedAttempt> = HashMap::new();
        let mut failed = Vec::new();
        for past in earlier {
            let excused = self.0.get(&past.id);
            let mut settled = Vec::new();
            for job in past.outcomes().filter(|job| job.status.is_result()) {
                match job.broke() {
                    _ if job.identities().any(|id| answered.contains(&id)) => {}
                    Some(failure) if excused.is_some_and(|all| all.contains(&job.named())) => {
                        excused_later.extend(job.identities().map(|id| (id, failure)));
                        continue;
                    }
                    Some(failure) => {
                        let later = job.identities().find_map(|id| excused_later.get(&id));
                        if !later.is_some_and(|later| got_as_far(later, failure)) {
                            failed.push((past, job));
                        }
                    }
                    None => {}
                }
                settled.extend(job.identities());
            }
            answered.extend(settled);
        }
        failed
    }
}

/// An excused failure may have stopped the job before it reached an earlier push's failure.
fn got_as_far(later: &FailedAttempt, earlier: &FailedAttempt) -> bool {
    let is_settled = |there: Presence| there.is_gone() || there.is_alike();
    earlier.symptom.is_known() && earlier.presences_in(later).all(is_settled)
}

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
    let started = here.filter(|job| was_started(job));
    ExcusedJobs::default().open_failures(earlier, started.flat_map(Outcome::identities).collect())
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

    let owed_despite_a_plan = history.excused_before.owed(&history.earlier_pushes);
    let owed_despite_a_plan: HashSet<ConfigurationId> = owed_despite_a_plan
        .into_iter()
        .flat_map(Outcome::identities)
        .collect();

    let mut names = Vec::new();
    for ((past, job), listed_by_others) in failed.into_iter().zip(listed_by_others) {
        let is_skipped = job.identities().any(|id| skipped_here.contains(&id));
        let was_only_its_own = !others.is_empty() && listed_by_others == 0;
        let is_removed = !is_skipped && (was_only_its_own || changes_the_pipeline);
        let is_out_of_reach = history.narrowed_since.contains(&past.id);
        let is_owed = match is_left_out(job) {
            true => job.identities().any(|id| owed_despite_a_plan.contains(&id)),
            false => !is_removed && !is_out_of_reach,
        };
        if is_owed {
            names.extend(job.broke().map(|failure| failure.job.as_str()));
        }
    }
    names
}
