//! Which jobs a run should have had, as the workflow's earlier runs show.

use super::gap::JobsOfRun;
use crate::model::{ConfigurationId, Counterparts, Gate, Outcome, PastRun, Status};
use crate::report::{History, Matrix};
use chrono::TimeDelta;
use std::collections::HashSet;

const RUNS_COMPARED: usize = 10;
/// Older runs may have had a different matrix.
const REMEMBERED_FOR: TimeDelta = TimeDelta::days(90);
/// It takes two pull requests to show what is usual, because one may have changed only the docs.
const PULLS_OF_A_HABIT: usize = 2;
/// Fewer pull requests in a row may all have been drafts.
const MORE_THAN_DRAFTS: usize = 5;
const SELDOM_IS_ONE_IN: usize = 4;
/// Among this many runs, one may lack the job by accident, just as the judged run does.
const RUNS_THAT_ALLOW_ONE_LOSS: usize = 5;

pub struct UsualJobs<'a> {
    matrix: &'a Matrix,
    history: &'a History,
    /// The earlier runs that ran to their end and tested something, newest first.
    of_pulls: Vec<&'a PastRun>,
    of_base: Vec<&'a PastRun>,
    /// The few earlier runs that best show which jobs this run would have had without a failure.
    examples: Vec<&'a PastRun>,
    gates: KnownGates,
}

/// The jobs that were gates in some earlier run. Timing cannot identify a gate that runs alone.
struct KnownGates(HashSet<ConfigurationId>);

impl KnownGates {
    fn of(history: &History) -> Self {
        let runs = history.peers.iter().chain(&history.baseline);
        let jobs = runs.flat_map(|past| &past.digest.outcomes);
        Self(
            jobs.filter(|job| job.gate.is_some())
                .map(Outcome::configuration)
                .collect(),
        )
    }

    fn include(&self, job: &Outcome) -> bool {
        job.gate.is_some() || self.0.contains(&job.configuration())
    }

    fn has_real_result(&self, run: &PastRun) -> bool {
        let mut results = run.outcomes().filter(|job| job.status.is_result());
        results.any(|job| !self.include(job))
    }
}

impl<'a> UsualJobs<'a> {
    pub fn of(matrix: &'a Matrix, history: &'a History) -> Self {
        let run = &matrix.run;
        let gates = KnownGates::of(history);
        let is_usable = |past: &&PastRun| {
            let is_recent = history.began.created_at - past.created_at < REMEMBERED_FOR;
            is_recent && ran_to_its_end(past) && gates.has_real_result(past)
        };
        let has_our_event = |past: &&PastRun| past.event == run.event;
        let of_pulls = history.peers.iter().chain(&history.earlier_pushes);
        let mut of_pulls: Vec<_> = of_pulls.filter(is_usable).filter(has_our_event).collect();
        of_pulls.sort_by_key(|past| std::cmp::Reverse(past.moment()));
        let mut of_base: Vec<_> = history.baseline.iter().filter(is_usable).collect();
        if run.is_baseline() && run.pr.is_none() {
            of_base.retain(has_our_event);
        }

        let without_failures = |runs: &[&'a PastRun]| -> Vec<&'a PastRun> {
            runs.iter()
                .copied()
                .filter(|past| has_no_failure(past))
                .collect()
        };
        let (green_pulls, green_base) = (without_failures(&of_pulls), without_failures(&of_base));
        let others = green_pulls.iter().filter(|past| past.pr != run.pr);
        let other_pulls: HashSet<_> = others.map(|past| past.pr).collect();
        let mut examples = match () {
            () if other_pulls.len() >= PULLS_OF_A_HABIT => green_pulls,
            () if !green_base.is_empty() => green_base,
            () if !green_pulls.is_empty() => green_pulls,
            () => [&of_pulls[..], &of_base[..]].concat(),
        };
        examples.truncate(RUNS_COMPARED);
        Self {
            matrix,
            history,
            of_pulls,
            of_base,
            examples,
            gates,
        }
    }

    /// Whether the job is a gate here, or has been one before.
    pub fn is_gate(&self, job: &Outcome) -> bool {
        self.gates.include(job)
    }

    /// The jobs that the workflow always has, and that have not run for this commit. "Always" needs
    /// at least `least_runs` examples.
    pub fn not_run(&self, least_runs: usize) -> Option<JobsOfRun> {
        let latest = self.examples.iter().take(2);
        let model = latest.min_by_key(|past| std::cmp::Reverse(past.digest.outcomes.len()))?;
        let jobs = &model.digest.outcomes;
        let counterparts = Counterparts::of(jobs);
        let count_in = |runs: &[&PastRun], is_selected: fn(&Outcome) -> bool| {
            let all = runs.iter().map(|past| &past.digest.outcomes[..]);
            count(&counterparts, jobs.len(), all, is_selected)
        };
        let here = [
            &self.matrix.digest.outcomes[..],
            &self.matrix.jobs_elsewhere[..],
        ];
        let ran_here = count(&counterparts, jobs.len(), here, was_started);
        if jobs
            .iter()
            .zip(&ran_here)
            .all(|(job, ran)| *ran > 0 || !was_started(job))
        {
            return None;
        }
        let ran = count_in(&self.examples, was_started);
        let skipped = count_in(&self.examples, |job| !was_started(job));
        let ran_at_all = count_in(&self.lately(), was_started);
        let green_base: Vec<_> = self
            .of_base
            .iter()
            .copied()
            .filter(|past| has_no_failure(past))
            .collect();
        let on_base = count_in(&green_base, |_| true);
        let still_on_base = count_in(&green_base[..green_base.len().min(1)], |_| true);
        let is_left_out = self.history.left_out_by_plan();

        let allowed_losses = usize::from(self.examples.len() >= RUNS_THAT_ALLOW_ONE_LOSS);
        let is_missed = |&index: &usize| {
            let job = &jobs[index];
            let always_runs = ran[index] + allowed_losses >= self.examples.len()
                && skipped[index] == 0
                && ran[index].max(ran_at_all[index]) >= least_runs;
            let is_retired = on_base[index] > 0 && still_on_base[index] == 0;
            let matters = job.gate != Some(Gate::Declared) && !job.allowed_to_fail;
            ran_here[index] == 0 && always_runs && matters && !is_retired && !is_left_out(job)
        };
        let indexes: Vec<usize> = (0..jobs.len()).filter(is_missed).collect();
        (!indexes.is_empty()).then(|| JobsOfRun {
            run: model.id.clone(),
            indexes,
        })
    }

    /// For each of the run's jobs, whether it is skipped even where nothing fails.
    pub fn always_skipped(&self) -> Vec<bool> {
        let ours = &self.matrix.digest.outcomes;
        let counterparts = Counterparts::of(ours);
        // A job that runs the rest of a planned matrix is skipped whenever the plan left nothing
        // out. So a run that had more of the matrix than this one is not a usable example.
        let plan = self.history.plan.as_ref();
        let cutting_plan = plan.filter(|plan| plan.followed_by(ours).not_run > 0);
        let is_of_our_size = |past: &&&PastRun| {
            let theirs = &past.digest.outcomes;
            let had_everything =
                cutting_plan.is_some_and(|plan| plan.followed_by(theirs).not_run == 0);
            theirs.len() <= 2 * ours.len() && !had_everything
        };
        let examples = self.examples.iter().filter(|past| has_no_failure(past));
        let examples = examples
            .filter(is_of_our_size)
            .map(|past| &past.digest.outcomes[..]);
        let needed = examples.clone().count().max(1);
        let skipped = count(&counterparts, ours.len(), examples, |job| !was_started(job));
        let in_pulls = self
            .of_pulls
            .iter()
            .take(RUNS_COMPARED)
            .map(|past| &past.digest.outcomes[..]);
        let ran_in_pulls = count(&counterparts, ours.len(), in_pulls, was_started);
        let both = skipped.into_iter().zip(ran_in_pulls);
        both.map(|(skipped, ran)| skipped >= needed && ran == 0)
            .collect()
    }

    /// For each of the run's jobs, its results in the latest earlier runs.
    pub fn earlier_results(&self) -> Vec<Vec<&'a Outcome>> {
        let ours = &self.matrix.digest.outcomes;
        let counterparts = Counterparts::of(ours);
        let mut results = vec![Vec::new(); ours.len()];
        for theirs in self.lately().iter().flat_map(|past| &past.digest.outcomes) {
            if let Some(&index) = counterparts.find(theirs).first()
                && theirs.status.is_result()
            {
                results[index].push(theirs);
            }
        }
        results
    }

    /// The latest runs of pull requests and of the base.
    pub fn lately(&self) -> Vec<&'a PastRun> {
        let both = [&self.of_pulls, &self.of_base].into_iter();
        both.flat_map(|runs| runs.iter().copied().take(RUNS_COMPARED))
            .collect()
    }

    /// Whether the workflow usually tests pull requests. Returns `None` if the workflow has no
    /// history.
    pub fn workflow_usually_tests(&self) -> Option<bool> {
        let tests = |past: &&PastRun| self.gates.has_real_result(past);
        let of_pulls = self.history.peers.iter().filter(|past| past.finished);
        let pulls: HashSet<_> = of_pulls.clone().map(|past| past.pr).collect();
        let tested: HashSet<_> = of_pulls.filter(tests).map(|past| past.pr).collect();
        let on_base = self.history.baseline.iter().filter(|past| past.finished);
        let base_runs = on_base.clone().count();
        if base_runs > 0 && 2 * on_base.filter(tests).count() >= base_runs {
            let is_only_for_the_base = tested.is_empty() && pulls.len() >= MORE_THAN_DRAFTS;
            return Some(!is_only_for_the_base);
        }
        let is_seldom = tested.is_empty() || SELDOM_IS_ONE_IN * tested.len() < pulls.len();
        (base_runs > 0 || !pulls.is_empty()).then_some(!is_seldom)
    }
}

/// For each of the `jobs` jobs in `counterparts`, counts the runs in which the job satisfies
/// `is_selected`.
pub(super) fn count<'a>(
    counterparts: &Counterparts,
    jobs: usize,
    runs: impl IntoIterator<Item = &'a [Outcome]>,
    is_selected: fn(&Outcome) -> bool,
) -> Vec<usize> {
    let mut counts = vec![0; jobs];
    for run in runs {
        let paired = counterparts.pair(run.iter().filter(|job| is_selected(job)));
        paired
            .into_iter()
            .flatten()
            .for_each(|index| counts[index] += 1);
    }
    counts
}

pub(super) fn was_started(job: &Outcome) -> bool {
    job.status != Status::Skipped
}

fn ran_to_its_end(run: &PastRun) -> bool {
    let has_ended = |job: &Outcome| job.status.is_result() || job.status == Status::Skipped;
    run.finished && run.outcomes().all(has_ended)
}

fn has_no_failure(run: &PastRun) -> bool {
    !run.outcomes().any(Outcome::is_red)
}
