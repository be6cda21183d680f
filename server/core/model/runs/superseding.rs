//! Which results count when a workflow has run more than once: a later run replaces only the jobs
//! that it really ran.

use crate::model::{CommitSha, ConfigurationId, Outcome, Status, TestedCode};
use std::collections::{HashMap, HashSet};

/// On a branch, a failed job counts as removed once this many complete runs lack it.
pub const RUNS_UNTIL_GONE: usize = 3;

/// One run's results.
#[derive(Clone, Copy, Default)]
pub struct RunResults<'a> {
    pub outcomes: &'a [Outcome],
    pub finished: bool,
    /// The run failed, though no job did.
    pub failed_itself: bool,
    pub sha: Option<&'a CommitSha>,
    pub code: Option<&'a TestedCode>,
    pub is_child: bool,
    /// The run may belong to another pull request.
    pub has_unknown_base: bool,
}

impl RunResults<'_> {
    /// Whether this run is independent of `earlier`, though their jobs may have the same names.
    fn is_independent_of(&self, earlier: &RunResults) -> bool {
        let are_siblings = (self.is_child || earlier.is_child) && self.sha == earlier.sha;
        are_siblings || self.has_unknown_base
    }

    fn was_interrupted(&self) -> bool {
        let interrupts = |one: &Outcome| one.broke().is_some() || one.status == Status::Cancelled;
        self.outcomes.iter().any(interrupts)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum RunsOf {
    /// The matrix cannot have changed, so a failure stands until its job runs again.
    OneCommit,
    /// Jobs come and go, and a pending job does not replace an earlier result.
    Branch,
}

/// What still counts of one run.
pub struct Counting {
    /// Whether each of the run's outcomes still counts.
    pub jobs: Vec<bool>,
    pub failed_itself: bool,
}

/// `runs` must belong to one workflow, newest first. The result has the same order.
pub fn what_counts(runs: &[RunResults], runs_of: RunsOf) -> Vec<Counting> {
    let identities: Vec<_> = runs.iter().map(|run| identities(run.outcomes)).collect();
    let claims = claims(runs, &identities, runs_of);
    let extents: Vec<Extent> = runs.iter().map(Extent::of).collect();
    let counting = |(position, run): (usize, &RunResults)| {
        let own = &extents[position];
        let later = (0..position).filter(|&later| !runs[later].is_independent_of(run));
        let later: Vec<&Extent> = later.map(|later| &extents[later]).collect();
        let is_covered = later.iter().any(|later| later.covers(own));
        let is_history = |lacks_it: &dyn Fn(&Extent) -> bool| {
            let without_it = later.iter().filter(|later| lacks_it(later));
            runs_of == RunsOf::Branch && without_it.take(RUNS_UNTIL_GONE).count() == RUNS_UNTIL_GONE
        };
        let is_past = is_history(&|later| later.is_complete_compared_to(own));
        let has_left = |outcome: &Outcome| match &outcome.failure {
            Some(failure) => {
                let has_expanded = |later: &&Extent| later.has_expanded(&failure.job, own);
                is_history(&|later| later.has_dropped(&failure.job, own))
                    || (runs_of == RunsOf::Branch && later.iter().any(has_expanded))
            }
            // A pass hides nothing, so it need not wait for a skipped matrix to come back.
            None => is_past || (outcome.passed() && is_history(&|later| later.is_whole(own))),
        };
        let counts = |(outcome, identities): (&Outcome, &Identities)| {
            let is_latest = identities
                .iter()
                .flatten()
                .all(|identity| claims[identity].is_held_by(position));
            let may_be_red = outcome.status.is_failure() || !outcome.status.is_finished();
            is_latest && !has_left(outcome) && (may_be_red || !is_covered)
        };
        Counting {
            jobs: run
                .outcomes
                .iter()
                .zip(&identities[position])
                .map(counts)
                .collect(),
            failed_itself: run.failed_itself
                && !is_past
                && !later.iter().any(|later| later.repeats(own)),
        }
    };
    runs.iter().enumerate().map(counting).collect()
}

/// Which run's result counts for a job.
struct Claim {
    position: usize,
    status: Status,
    /// Earlier runs that are independent of this one, and whose results count too.
    siblings: Vec<usize>,
}

impl Claim {
    fn is_held_by(&self, position: usize) -> bool {
        self.position == position || self.siblings.contains(&position)
    }
}

fn claims(
    runs: &[RunResults],
    identities: &[Vec<Identities>],
    runs_of: RunsOf,
) -> HashMap<Identity, Claim> {
    let mut claims: HashMap<Identity, Claim> = HashMap::new();
    for (position, run) in runs.iter().enumerate().rev() {
        let was_interrupted = runs_of == RunsOf::OneCommit && run.was_interrupted();
        for (outcome, identities) in run.outcomes.iter().zip(&identities[position]) {
            let status = outcome.status;
            let own = || Claim {
                position,
                status,
                siblings: Vec::new(),
            };
            for identity in identities.iter().flatten() {
                let held = claims.entry(*identity).or_insert_with(own);
                if held.position == position {
                    continue;
                }
                let holder = &runs[held.position];
                // This run was to test other code and was stopped, so the old pass no longer
                // counts.
                let is_other_code = run.code.is_none() || run.code != holder.code;
                let invalidates_the_pass =
                    was_interrupted && is_other_code && held.status == Status::Passed;
                if run.is_independent_of(holder) {
                    held.siblings.push(held.position);
                    held.position = position;
                    if !held.status.is_failure() {
                        held.status = status;
                    }
                } else if invalidates_the_pass || replaces(status, held.status, runs_of) {
                    *held = own();
                }
            }
        }
    }
    claims
}

fn replaces(later: Status, earlier: Status, runs_of: RunsOf) -> bool {
    match later {
        Status::Passed | Status::Failed | Status::TimedOut => true,
        Status::Queued | Status::Running => match runs_of {
            RunsOf::OneCommit => !earlier.is_failure(),
            RunsOf::Branch => !earlier.is_result(),
        },
        Status::Cancelled => matches!(earlier, Status::Cancelled | Status::Skipped),
        Status::Skipped => earlier == Status::Skipped,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Identity {
    configuration: ConfigurationId,
    /// Numbers the jobs that have the same name and the same tags.
    twin: usize,
}

/// A job's identity by name, and by tags if they suffice.
type Identities = [Option<Identity>; 2];

/// Identical jobs are numbered with their passes first, so that a failure is replaced only if as
/// many of those jobs ran again.
fn identities(outcomes: &[Outcome]) -> Vec<Identities> {
    let mut order: Vec<usize> = (0..outcomes.len()).collect();
    order.sort_by_key(|&index| {
        (
            !outcomes[index].status.is_result(),
            !outcomes[index].passed(),
        )
    });
    let mut twins: HashMap<ConfigurationId, usize> = HashMap::new();
    let mut identities = vec![[None; 2]; outcomes.len()];
    for index in order {
        let outcome = &outcomes[index];
        let seen = twins.entry(outcome.named()).or_default();
        let by_name = Identity {
            configuration: outcome.named(),
            twin: *seen,
        };
        let by_tags = Identity {
            configuration: outcome.family,
            twin: 0,
        };
        identities[index] = [Some(by_name), (!outcome.needs_name).then_some(by_tags)];
        *seen += 1;
    }
    identities
}

/// How much of its workflow a run ran.
pub struct Extent {
    /// The run has ended, and no job was cut short.
    is_complete: bool,
    results: usize,
    /// A skipped matrix appears as one job, whose name differs from those of the matrix's jobs.
    skipped: HashSet<Box<str>>,
    /// The callers of the failed jobs, as in `caller / job`.
    failed_callers: HashSet<Box<str>>,
}

impl Extent {
    pub fn of(run: &RunResults) -> Self {
        let with = |wanted: fn(Status) -> bool| {
            run.outcomes
                .iter()
                .filter(move |outcome| wanted(outcome.status))
        };
        let cut_short = with(|status| status == Status::Cancelled || !status.is_finished()).count();
        Self {
            is_complete: run.finished && cut_short == 0,
            results: with(Status::is_result).count(),
            skipped: run
                .outcomes
                .iter()
                .filter_map(|outcome| outcome.skipped_name.clone())
                .collect(),
            failed_callers: run
                .outcomes
                .iter()
                .filter_map(|outcome| {
                    Some(outcome.failure.as_ref()?.job.rsplit_once(" / ")?.0.into())
                })
                .collect(),
        }
    }

    fn is_whole(&self, earlier: &Extent) -> bool {
        self.is_complete && self.results > 0 && 2 * self.results >= earlier.results
    }

    /// Whether this run left out nothing that `earlier` ran, as far as we can see.
    fn is_complete_compared_to(&self, earlier: &Extent) -> bool {
        self.is_whole(earlier) && self.skipped.is_subset(&earlier.skipped)
    }

    /// Whether a job that `earlier` had, and that this run lacks, was removed and not just skipped.
    pub fn has_dropped(&self, job: &str, earlier: &Extent) -> bool {
        let mut newly_skipped = self.skipped.difference(&earlier.skipped);
        self.is_whole(earlier) && !newly_skipped.any(|skipped| may_stand_for(skipped, job))
    }

    /// A called workflow that cannot start appears as one failed job, which its own jobs replace.
    fn has_expanded(&self, job: &str, earlier: &Extent) -> bool {
        self.failed_callers.contains(job) && self.has_dropped(job, earlier)
    }

    fn covers(&self, earlier: &Extent) -> bool {
        self.results >= earlier.results && self.is_complete_compared_to(earlier)
    }

    /// Whether this run got as far as `earlier`, without skipping the place where `earlier` failed.
    fn repeats(&self, earlier: &Extent) -> bool {
        let newly_skipped = self.skipped.difference(&earlier.skipped).count();
        self.covers(earlier) || (self.is_complete && self.results > earlier.results + newly_skipped)
    }
}

/// A skipped matrix has the name of its jobs, without their values or with expressions for them.
fn may_stand_for(skipped: &str, job: &str) -> bool {
    match skipped.split_once("${{") {
        Some((start, _)) => job.starts_with(start),
        None => job
            .strip_prefix(skipped)
            .is_some_and(|rest| rest.starts_with([' ', '(', ':', '['])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Job;
    use crate::report::examples::matrix;

    /// Each run is written as "a:failed b:passed", newest first. Gives the jobs that count.
    fn counting(runs: &[&str], runs_of: RunsOf) -> String {
        let job = |(id, text): (usize, &str)| {
            let (name, status) = text.split_once(':').unwrap();
            let id = Some(id.to_string().into());
            Job {
                name: name.into(),
                status: status.parse().ok(),
                id,
                ..Job::default()
            }
        };
        let runs: Vec<_> = runs
            .iter()
            .map(|run| matrix(run.split(' ').enumerate().map(job)))
            .collect();
        let code = crate::model::Run {
            sha: Some("a".into()),
            ..Default::default()
        }
        .tested_code(None);
        let results: Vec<_> = runs.iter().map(|run| run.results(code.as_ref())).collect();
        let mut words = Vec::new();
        for (run, counting) in runs.iter().zip(what_counts(&results, runs_of)) {
            let counted = run
                .latest()
                .zip(counting.jobs)
                .filter(|(_, counts)| *counts);
            words.extend(counted.map(|(job, _)| format!("{}:{}", job.name, job.status().word())));
        }
        words.join(" ")
    }

    #[test]
    fn a_later_run_of_a_commit_replaces_only_what_it_ran() {
        for (later, expected) in [
            ("a:passed b:passed", "a:passed b:passed"),
            ("a:skipped b:skipped", "a:failed b:passed"),
            ("a:cancelled b:passed", "b:passed a:failed"),
            ("a:running b:running", "b:running a:failed"),
            ("c:passed d:passed", "c:passed d:passed a:failed"),
        ] {
            assert_eq!(
                counting(&[later, "a:failed b:passed"], RunsOf::OneCommit),
                expected
            );
        }
        let one_twin_again = counting(&["t:passed", "t:failed t:passed"], RunsOf::OneCommit);
        assert_eq!(one_twin_again, "t:passed t:failed");
    }

    #[test]
    fn a_job_leaves_a_branch_s_matrix_only_after_whole_runs_without_it() {
        let after = |later: &str, times: usize| {
            counting(
                &[vec![later; times], vec!["a(1):failed b:passed"]].concat(),
                RunsOf::Branch,
            )
        };
        assert_eq!(after("b:passed", 2), "b:passed a(1):failed");
        assert_eq!(after("b:passed", 3), "b:passed");
        assert_eq!(
            after("b:passed a:skipped", 9),
            "a:skipped b:passed a(1):failed"
        );
        assert_eq!(after("b:passed docs:skipped", 3), "b:passed docs:skipped");
    }
}
