//! Whose fault each failure is. Excusing a real failure is worse than a false blame, so doubt never
//! excuses.

mod base;
mod case;
mod chance;
pub mod evidence;
pub mod failed_job;
mod flake_rate;
mod gates;
mod infrastructure;
mod own_fault;
mod past_results;
#[cfg(test)]
mod tests;

pub(super) use flake_rate::flakes_until;
pub use past_results::{without_pass, without_result};

use super::failure_history::JobResult;
use super::flakiness::bad_machines::BadMachines;
use super::{Doubt, Evidence, FailedJob, History, Matrix, Verdict};
use crate::forge::pull_in_queue;
use crate::model::failures::signature::Signature;
use crate::model::{FailedAttempt, Fingerprint, Outcome, PastRun, Presence, Sought, other_tries};
use base::{Bases, OnBase};
use case::{Case, count_copies, jobs_with};
use chance::Chance;
use failed_job::InQuarantine;
use infrastructure::{Incidence, Spread};
use past_results::PastResults;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

/// Once this many of a job's failures have no excuse, the rest change nothing and are not judged.
const MAX_UNEXCUSED: usize = 100;

/// Returns the failed jobs, the most severe first, without the gates that only report other
/// failures. `render` fills in their `reason`.
pub fn judge(matrix: &Matrix, history: &History) -> Vec<FailedJob> {
    if !matrix.latest().any(|job| job.broke()) {
        return Vec::new();
    }
    let judge = Judge::new(matrix, history);
    let copies = count_copies(matrix);
    let cases = Case::all(matrix, history, &copies);
    let mut failed_jobs: Vec<FailedJob> = cases.filter_map(|case| judge.job(&case)).collect();
    spare_unread_among_excused(&mut failed_jobs);
    failed_jobs.sort_by_key(|failed| failed.verdict);
    failed_jobs
}

/// If every log that was read gave an excuse, the jobs with unread logs are neither excused nor
/// blamed.
fn spare_unread_among_excused(failed_jobs: &mut [FailedJob]) {
    let (unread, read): (Vec<_>, Vec<_>) = failed_jobs.iter_mut().partition(|one| one.log_unread);
    if !read.is_empty() && read.iter().all(|failed| failed.verdict.excuses()) {
        for failed in unread.into_iter().filter(|one| one.verdict == Verdict::New) {
            failed.evidence = Evidence::doubt(None, Doubt::LogUnread);
            failed.verdict = failed.evidence.verdict();
            failed.verdicts.clear();
        }
    }
}

/// The history of a run's failed jobs, indexed by job.
struct Judge<'a> {
    same_code: Vec<Vec<&'a Outcome>>,
    bases: Bases<'a>,
    elsewhere: PastResults<'a>,
    spread: Spread,
    /// The run as history will see it, if a machine may be at fault.
    machines: Option<(PastRun, BadMachines)>,
    /// Remembers the answers of `spread_of`.
    spreads: RefCell<HashMap<Signature, usize>>,
}

impl<'a> Judge<'a> {
    fn new(matrix: &'a Matrix, history: &'a History) -> Self {
        let same_code = history.same_commit.iter().map(|run| &*run.digest);
        let ours: HashSet<_> = matrix.digest.failed_machines().into_iter().collect();
        let has_failed_before = |run: &PastRun| {
            run.digest
                .failed_machines()
                .iter()
                .any(|one| ours.contains(one))
        };
        let runs = || history.other_runs().chain(&history.on_machines);
        let machines = (!ours.is_empty() && runs().any(has_failed_before)).then(|| {
            let run = matrix.as_past(history.began);
            let mut all = vec![&run];
            runs().for_each(|other| all.push(other));
            let bad_machines = BadMachines::find(all);
            (run, bad_machines)
        });
        Self {
            same_code: other_tries(&matrix.digest, same_code),
            bases: Bases::new(matrix, history),
            elsewhere: PastResults::of(matrix, history.pulls.iter().chain(&history.older_runs)),
            spread: Spread::of(matrix),
            machines,
            spreads: RefCell::default(),
        }
    }

    /// `None` for a gate that only reports other failures.
    fn job(&self, case: &Case) -> Option<FailedJob> {
        let bases = self.bases.of(case);
        if gates::only_follows(case, bases.first().copied()) {
            return None;
        }
        let same_code = &self.same_code[case.index];
        let has_passed = case.outcome.passed_earlier || same_code.iter().any(|one| one.passed());
        let elsewhere = same_code.iter().flat_map(|one| one.failed_attempts());
        let tries: Vec<_> = case.outcome.retried.iter().chain(elsewhere).collect();
        let results = self.results(case, &bases);
        let incidence = self.spread.incidence(case, &tries);
        let of_the_job = match incidence {
            Some(_) if has_passed => Some(Evidence::ErrorKind),
            None if has_passed => Some(Evidence::SameCommit),
            Some(Incidence::ByChance) => Some(Evidence::ErrorKind),
            Some(Incidence::Lasting { tries }) => Some(infrastructure::lasting_outage(
                case,
                &results,
                bases.first().copied(),
                tries,
            )),
            _ => None,
        };
        // The base's run may have failed on the same machine, and then neither run was tested.
        let of_the_job = match of_the_job {
            Some(evidence) if evidence.verdict().excuses() => Some(evidence),
            evidence => self.machine_at_fault(case).or(evidence),
        };
        let known_issues = case.known_issues();
        let mut judged = Vec::new();
        let mut quarantine = InQuarantine {
            let_pass: case.job.quarantined,
            ..InQuarantine::default()
        };
        let mut unexcused = 0;
        for failure in &case.symptom.failures {
            let mut evidence = match known_issues.get(&failure.signature).or(of_the_job.as_ref()) {
                Some(evidence) => evidence.clone(),
                None => self.by_history(case, failure, &bases, &results, &tries),
            };
            if let Some(entry) = case.quarantine_of(failure) {
                let is_excused = evidence.verdict().excuses();
                if !is_excused && self.fails_every_time(case, failure, &results, &tries) {
                    quarantine.failing_every_time.push(entry.text.clone());
                } else {
                    quarantine.tests.push(entry.text.clone());
                    if !is_excused || entry.issue.is_some() {
                        evidence = Evidence::marked_as(entry);
                    }
                }
            }
            let evidence = match has_passed {
                true => evidence,
                false => with_doubts(case, evidence, incidence),
            };
            unexcused += usize::from(!evidence.verdict().excuses());
            judged.push((failure.signature, evidence));
            if unexcused == MAX_UNEXCUSED {
                break;
            }
        }

        Some(FailedJob {
            quarantine: (quarantine != InQuarantine::default()).then_some(quarantine),
            ..FailedJob::of(case, judged, has_passed)
        })
    }

    fn fails_every_time(
        &self,
        case: &Case,
        failure: &Fingerprint,
        results: &[&JobResult],
        tries: &[&FailedAttempt],
    ) -> bool {
        let chance = Chance::new(case, case.seek(failure), results);
        chance.fails_every_time(chance.tries(tries) + self.spread_of(case, failure) - 1)
    }

    /// The job's results on the branch at the root of its bases and in other changes, oldest first.
    fn results<'s>(&'s self, case: &Case, bases: &[OnBase<'s>]) -> Vec<&'s JobResult<'s>> {
        let (history, own_branch) = (case.history, &case.matrix.run.branch);
        let root = bases
            .iter()
            .filter(|one| one.base.branch == history.root_branch());
        let on_base = root.flat_map(|one| one.all());
        let on_base = on_base.filter(|result| history.precedes_the_merge(result.run));
        // A pull request that is stacked on this one has this one's failures.
        let is_stacked_on_it = |other: &PastRun| {
            let is_a_pull = case.matrix.run.pr.is_some() && case.matrix.run.fork != Some(true);
            is_a_pull && own_branch.is_some() && other.base_branch == *own_branch
        };
        let elsewhere = self.elsewhere.of_job(case.index).iter();
        let elsewhere = elsewhere.filter(|result| !is_stacked_on_it(result.run));
        let mut results: Vec<&JobResult> = on_base.chain(elsewhere).collect();
        results.sort_by_key(|result| result.run.moment());
        results.dedup_by_key(|result| &result.run.id);
        results
    }

    fn machine_at_fault(&self, case: &Case) -> Option<Evidence> {
        let (run, bad_machines) = self.machines.as_ref()?;
        let period = bad_machines.explain(run, case.outcome, case.attempt)?;
        Some(Evidence::Machine {
            machine: case.job.runner_name.clone()?,
            failed: period.failed,
            passed: period.passed,
        })
    }

    /// `tries` are the job's other failed tries of the same code.
    fn by_history(
        &self,
        case: &Case,
        failure: &Fingerprint,
        bases: &[OnBase],
        results: &[&JobResult],
        tries: &[&FailedAttempt],
    ) -> Evidence {
        let sought = case.seek(failure);
        let in_other_tries = tries.iter().map(|other| sought.in_attempt(other)).max();
        if in_other_tries == Some(Presence::Passed) {
            return Evidence::SameCommit;
        }
        let on_base = on_nearest_base(case, &sought, bases);
        if let Some(evidence @ Evidence::FailsOnBase { .. }) = on_base {
            return evidence;
        }
        if !failure.is_identified() && case.symptom.is_known() {
            return on_base.unwrap_or(Evidence::doubt(None, Doubt::FailuresUnnamed));
        }
        let chance = Chance::new(case, sought, results);
        let count = chance.tries(tries) + self.spread_of(case, failure) - 1;
        let excuse = chance.as_a_flake(count).or(on_base);
        if let Some(evidence) = excuse.or_else(|| chance.as_an_outbreak()) {
            return evidence;
        }
        let blame = bases
            .first()
            .and_then(|one| one.without_excuse(case, &sought));
        match blame.or_else(|| chance.passes_in_other_pulls()) {
            // The other try may have stopped before this test, so it is no proof of a flake.
            Some(_) if failure.is_test() && in_other_tries == Some(Presence::Absent) => {
                Evidence::doubt(None, Doubt::NotInOtherTry)
            }
            Some(evidence) => chance.temper(evidence, count),
            None => case.history.no_result(),
        }
    }

    /// How many times more jobs have the failure in this run than in any other. A failure that
    /// strikes one job at a time, and here strikes five, has had five tries.
    fn spread_of(&self, case: &Case, failure: &Fingerprint) -> usize {
        let signature = failure.signature;
        *self
            .spreads
            .borrow_mut()
            .entry(signature)
            .or_insert_with(|| {
                let here = jobs_with(case.matrix.outcomes(), signature);
                if here < 2 || !failure.is_identified() {
                    return 1;
                }
                let others = case.history.other_runs();
                let others = others.filter(|run| run.pr.is_none() || run.pr != case.matrix.run.pr);
                let widest = others.map(|run| jobs_with(run.outcomes(), signature)).max();
                here.div_ceil(widest.unwrap_or(1).max(1))
            })
    }
}

/// The entry ahead in a merge queue may have the failure from the branch, which then is the excuse.
fn on_nearest_base(case: &Case, sought: &Sought, bases: &[OnBase]) -> Option<Evidence> {
    let nearest = bases.first()?;
    let evidence = nearest.same_failure(case, sought)?;
    let below = bases
        .iter()
        .find(|one| pull_in_queue(&one.base.branch).is_none());
    let inherited = below.and_then(|below| below.same_failure(case, sought));
    Some(inherited.unwrap_or(evidence))
}

/// A failure is not excused while the job may have others that we have not seen.
fn with_doubts(case: &Case, evidence: Evidence, incidence: Option<Incidence>) -> Evidence {
    let excuses = evidence.verdict().excuses();
    match evidence {
        Evidence::FailsOnBase { branch, .. } if case.log_unread => {
            Evidence::doubt(Some(&branch), Doubt::LogUnread)
        }
        _ if excuses && case.log_unread => Evidence::doubt(None, Doubt::LogUnread),
        _ if excuses && case.symptom.is_partial => Evidence::doubt(None, Doubt::FailuresUnnamed),
        _ if !excuses && incidence == Some(Incidence::Doubtful) => {
            Evidence::doubt(None, Doubt::MayBeTheChange)
        }
        _ => evidence,
    }
}
