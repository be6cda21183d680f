//! Finds the periods in which a machine failed nearly every job, or one job every time, while other
//! machines passed them. Such failures are nobody's fault, and are no flakes or incidents either.

use crate::model::failures::signature::Signature;
use crate::model::{
    ConfigurationId, Digest, FailedAttempt, MachineId, Moment, Outcome, PastRun, Time,
};
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// This many unrelated changes must have failed on the machine.
pub const MIN_CHANGES: usize = 5;
const MIN_CONFIGURATIONS: usize = 3;
/// A broken machine may still pass an undemanding job.
const FAILURES_FOR_EACH_PASS: usize = 4;

#[derive(Default)]
pub struct BadMachines(HashMap<MachineId, Vec<BadPeriod>>);

pub struct BadPeriod {
    pub during: RangeInclusive<Moment>,
    pub failed: usize,
    pub passed: usize,
    /// The job's name, if the machine fails only one.
    pub only_job: Option<String>,
    /// The configurations that the machine failed and that other machines pass.
    configurations: HashSet<ConfigurationId>,
    /// The errors and tests that most of the failures have.
    usual: Option<Vec<Signature>>,
}

/// One attempt of a job on a named machine.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    run: &'a PastRun,
    machine: MachineId,
    configuration: ConfigurationId,
    failure: Option<&'a FailedAttempt>,
}

/// The machine of each of the job's attempts, with the failure unless the attempt passed.
fn on_machines(outcome: &Outcome) -> impl Iterator<Item = (MachineId, Option<&FailedAttempt>)> {
    let failed = outcome.failed_attempts().filter(|one| !one.only_follows);
    let failed = failed.map(|failure| (failure.machine, Some(failure)));
    let is_a_pass = outcome.passed() && outcome.gate.is_none();
    let all = failed.chain(is_a_pass.then_some((outcome.machine, None)));
    all.filter_map(|(machine, failure)| Some((machine?, failure)))
}

fn for_each_attempt<'a>(runs: &[&'a PastRun], mut take: impl FnMut(Attempt<'a>)) {
    for &run in runs {
        for outcome in run.outcomes() {
            on_machines(outcome).for_each(|(machine, failure)| {
                take(Attempt {
                    run,
                    machine,
                    configuration: outcome.configuration(),
                    failure,
                })
            });
        }
    }
}

/// How many of the attempts failed, and how many passed.
fn tally<'a>(attempts: impl IntoIterator<Item = &'a Attempt<'a>>) -> (usize, usize) {
    let count = |(failed, passed), attempt: &Attempt| match attempt.failure {
        Some(_) => (failed + 1, passed),
        None => (failed, passed + 1),
    };
    attempts.into_iter().fold((0, 0), count)
}

/// The machines that failed at least as often as they passed in this run.
pub fn doubtful_machines(digest: &Digest) -> Vec<MachineId> {
    let failed = digest
        .outcomes
        .iter()
        .filter(|outcome| outcome.has_failed_attempts());
    let mut balances: BTreeMap<MachineId, i64> = failed
        .flat_map(on_machines)
        .map(|(machine, _)| (machine, 0))
        .collect();
    if balances.is_empty() {
        return Vec::new();
    }
    for outcome in &digest.outcomes {
        on_machines(outcome).for_each(|(machine, failure)| {
            if let Some(balance) = balances.get_mut(&machine) {
                *balance += failure.map_or(1, |_| -1);
            }
        });
    }
    balances.retain(|_, balance| *balance <= 0);
    balances.into_keys().collect()
}

/// All of a machine's jobs, or only one of them.
type Scope = (MachineId, Option<ConfigurationId>);

/// The scopes that went badly in enough runs to have a bad period. Mostly there are none, and then
/// the attempts need not be sorted by machine and by job.
fn doubtful_scopes<'a>(runs: impl Iterator<Item = &'a PastRun>) -> HashSet<Scope> {
    let mut bad_runs: HashMap<Scope, usize> = HashMap::new();
    for run in runs {
        let mut scopes = HashSet::new();
        for outcome in run
            .outcomes()
            .filter(|outcome| outcome.has_failed_attempts())
        {
            let failed = on_machines(outcome).filter(|(_, failure)| failure.is_some());
            scopes.extend(failed.map(|(machine, _)| (machine, Some(outcome.configuration()))));
        }
        if !scopes.is_empty() {
            scopes.extend(
                doubtful_machines(&run.digest)
                    .into_iter()
                    .map(|machine| (machine, None)),
            );
        }
        for scope in scopes {
            *bad_runs.entry(scope).or_default() += 1;
        }
    }
    bad_runs.retain(|_, count| *count >= MIN_CHANGES);
    bad_runs.into_keys().collect()
}

impl BadMachines {
    /// A run may be given more than once.
    pub fn find<'a>(runs: impl IntoIterator<Item = &'a PastRun>) -> Self {
        let runs: BTreeMap<_, _> = runs.into_iter().map(|run| (run.moment(), run)).collect();
        let doubtful = doubtful_scopes(runs.values().copied());
        if doubtful.is_empty() {
            return Self::default();
        }
        let runs: Vec<&PastRun> = runs.into_values().collect();
        let machines: HashSet<MachineId> = doubtful.iter().map(|(machine, _)| *machine).collect();
        let mut scopes: HashMap<Scope, Vec<Attempt>> = HashMap::new();
        for_each_attempt(&runs, |attempt| {
            if machines.contains(&attempt.machine) {
                let of_the_attempt =
                    [None, Some(attempt.configuration)].map(|only| (attempt.machine, only));
                for scope in of_the_attempt
                    .into_iter()
                    .filter(|scope| doubtful.contains(scope))
                {
                    scopes.entry(scope).or_default().push(attempt);
                }
            }
        });
        let periods: Vec<(Scope, Vec<Attempt>)> = scopes
            .into_iter()
            .flat_map(|(scope, attempts)| {
                failing_periods(&attempts)
                    .into_iter()
                    .map(move |period| (scope, period))
            })
            .collect();
        let fleet = Fleet::of(&runs, periods.iter().flat_map(|(_, period)| period));
        let mut found = Self::default();
        for ((machine, only), period) in &periods {
            if let Some(period) = fleet.judge(period, only.is_some()) {
                found.0.entry(*machine).or_default().push(period);
            }
        }
        for periods in found.0.values_mut() {
            periods.sort_by_key(|period| (period.only_job.clone(), *period.during.start()));
        }
        found
    }

    /// The periods of the whole machine come first.
    pub fn periods(&self, machine: MachineId) -> &[BadPeriod] {
        self.0.get(&machine).map_or(&[], Vec::as_slice)
    }

    /// When the earliest of the periods that last until `time` began.
    pub fn start_of_those_at(&self, time: Time) -> Option<Time> {
        let periods = self.0.values().flatten();
        let lasting = periods.filter(|period| period.during.end().created_at >= time);
        lasting.map(|period| period.during.start().created_at).min()
    }

    /// The period that explains this failed attempt of one of the run's jobs.
    pub fn explain(
        &self,
        run: &PastRun,
        outcome: &Outcome,
        attempt: &FailedAttempt,
    ) -> Option<&BadPeriod> {
        let symptom = &attempt.symptom;
        let period = self.periods(attempt.machine?).iter().find(|period| {
            let is_unusual = |usual: &Vec<_>| !symptom.signatures().eq(usual.iter().copied());
            let stands_out = symptom.is_known() && period.usual.as_ref().is_some_and(is_unusual);
            period.during.contains(&run.moment())
                && period.configurations.contains(&outcome.configuration())
                && !stands_out
        })?;
        let is_elsewhere = |other: &&FailedAttempt| other.machine != attempt.machine;
        let mut other_jobs = run
            .outcomes()
            .filter_map(Outcome::broke)
            .filter(is_elsewhere);
        let mut other_tries = outcome.failed_attempts().filter(is_elsewhere);
        let fails_elsewhere = other_jobs.any(|other| attempt.has_the_error_of(other))
            || other_tries.any(|other| attempt.fails_like(other));
        (!fails_elsewhere).then_some(period)
    }
}

/// Cuts one machine's attempts at each run in which it mostly passed.
fn failing_periods<'a>(attempts: &[Attempt<'a>]) -> Vec<Vec<Attempt<'a>>> {
    let by_run: Vec<&[Attempt]> = attempts
        .chunk_by(|a, b| std::ptr::eq(a.run, b.run))
        .collect();
    let went_well = |run: &&[Attempt]| {
        let (failed, passed) = tally(*run);
        passed > failed
    };
    let periods = by_run.split(went_well);
    let long = periods.filter(|runs| runs.len() >= MIN_CHANGES);
    long.map(<[_]>::concat).collect()
}

/// What the other machines did.
struct Fleet<'a> {
    /// Oldest first.
    runs: &'a [&'a PastRun],
    /// Every machine's attempts of the jobs that are in doubt, oldest first.
    by_configuration: HashMap<ConfigurationId, Vec<Attempt<'a>>>,
}

impl<'a> Fleet<'a> {
    fn of(runs: &'a [&'a PastRun], in_doubt: impl Iterator<Item = &'a Attempt<'a>>) -> Self {
        let failures = in_doubt.filter(|attempt| attempt.failure.is_some());
        let mut by_configuration: HashMap<_, _> = failures
            .map(|attempt| (attempt.configuration, Vec::new()))
            .collect();
        if !by_configuration.is_empty() {
            for_each_attempt(runs, |attempt| {
                if let Some(attempts) = by_configuration.get_mut(&attempt.configuration) {
                    attempts.push(attempt);
                }
            });
        }
        Self {
            runs,
            by_configuration,
        }
    }

    /// Whether the other machines passed at least as often as they failed in this time.
    fn others_mostly_passed(&self, machine: MachineId, during: &RangeInclusive<Moment>) -> bool {
        let start = self
            .runs
            .partition_point(|run| run.moment() < *during.start());
        let end = self
            .runs
            .partition_point(|run| run.moment() <= *during.end());
        let mut balance = 0_i64;
        for_each_attempt(&self.runs[start..end], |attempt| {
            if attempt.machine != machine {
                balance += attempt.failure.map_or(1, |_| -1);
            }
        });
        balance >= 0
    }

    /// `period` holds one machine's attempts. Returns `None` unless the machine is at fault.
    fn judge(&self, period: &[Attempt], is_of_one_job: bool) -> Option<BadPeriod> {
        let machine = period.first()?.machine;
        let during = period.first()?.run.moment()..=period.last()?.run.moment();
        let failures: Vec<&Attempt> = period.iter().filter(|one| one.failure.is_some()).collect();
        let (failed, passed) = tally(period);
        // A pull request that is pushed five times is one change.
        let changes: HashSet<_> = failures.iter().map(|one| one.run.change()).collect();
        if changes.len() < MIN_CHANGES || failed < FAILURES_FOR_EACH_PASS * passed {
            return None;
        }
        let meanwhile_elsewhere = |attempts: &[Attempt]| {
            let start = attempts.partition_point(|one| one.run.moment() < *during.start());
            let end = attempts.partition_point(|one| one.run.moment() <= *during.end());
            tally(
                attempts[start..end]
                    .iter()
                    .filter(|one| one.machine != machine),
            )
        };
        let passes_elsewhere = |configuration: &ConfigurationId| {
            let attempts = &self.by_configuration[configuration];
            let (failed, passed) = meanwhile_elsewhere(attempts);
            if is_of_one_job {
                return passed >= MIN_CHANGES.max(FAILURES_FOR_EACH_PASS * failed);
            }
            let is_a_pass = |one: &Attempt| one.machine != machine && one.failure.is_none();
            failed <= passed && attempts.iter().any(is_a_pass)
        };
        let mut configurations: HashSet<_> = failures.iter().map(|one| one.configuration).collect();
        configurations.retain(passes_elsewhere);
        let is_at_fault = if is_of_one_job {
            !configurations.is_empty()
        } else {
            configurations.len() >= MIN_CONFIGURATIONS
                && self.others_mostly_passed(machine, &during)
        };
        let only_job = is_of_one_job.then_some(&failures.first()?.failure?.job);
        is_at_fault.then(|| BadPeriod {
            usual: usual_failures(&failures),
            only_job: only_job.cloned(),
            during,
            failed,
            passed,
            configurations,
        })
    }
}

fn usual_failures(failures: &[&Attempt]) -> Option<Vec<Signature>> {
    let mut counts: HashMap<Vec<Signature>, usize> = HashMap::new();
    for attempt in failures.iter().filter_map(|one| one.failure) {
        let signatures = attempt.symptom.signatures().collect();
        *counts.entry(signatures).or_default() += 1;
    }
    counts.retain(|_, count| 2 * *count > failures.len());
    counts.into_keys().next()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Job;
    use crate::report::examples::{failed, passed, past};

    /// Four jobs take turns on four machines for 24 runs. Gives the bad periods of each machine.
    fn found(fails: impl Fn(usize, usize, usize) -> bool) -> Vec<Vec<Option<String>>> {
        let run = |run: usize| {
            let jobs = (0..4).map(|job| {
                let (machine, name) = ((run + job) % 4, format!("j{job}"));
                let result = match fails(run, job, machine) {
                    true => failed(&name, ""),
                    false => passed(&name),
                };
                Job {
                    runner_name: Some(machine.to_string()),
                    ..result
                }
            });
            PastRun {
                arrival: run as i64,
                ..past(&run.to_string(), jobs)
            }
        };
        let runs: Vec<PastRun> = (0..24).map(run).collect();
        let bad = BadMachines::find(&runs);
        let periods = |machine: usize| bad.periods(MachineId::named(&machine.to_string())).iter();
        let jobs = |machine| periods(machine).map(|one| one.only_job.clone()).collect();
        (0..4).map(jobs).collect()
    }

    #[test]
    fn a_machine_can_be_bad_for_every_job_or_for_one() {
        assert_eq!(found(|_, _, machine| machine == 2)[2][0], None);
        let for_one = found(|_, job, machine| (job, machine) == (1, 2));
        assert_eq!(for_one.concat(), [Some("j1".to_owned())]);
    }

    #[test]
    fn no_machine_is_at_fault_for_what_fails_on_all_of_them() {
        assert_eq!(found(|run, _, _| run > 3).concat(), []);
        assert_eq!(found(|_, job, _| job == 1).concat(), []);
    }
}
