//! Whether a machine fails most jobs that it is given.

use super::case::Case;
use crate::model::{ConfigurationId, Likeness, MachineId, Moment, Outcome, PastRun, Symptom};
use crate::report::{Evidence, History, Matrix};
use std::collections::{HashMap, HashSet};

/// This many unrelated changes must have failed on the machine, including the judged one.
const MIN_CHANGES: usize = 5;
const MIN_CONFIGURATIONS: usize = 3;
/// A broken machine may still pass an undemanding job.
const FAILURES_FOR_EACH_PASS: usize = 4;

/// The recent results of the machines that failed in a run.
pub struct Machines<'a> {
    /// Oldest first.
    runs_by_machine: HashMap<MachineId, Vec<MachineRun<'a>>>,
    /// Up to two machines on which each configuration passed.
    passed_on: HashMap<ConfigurationId, HashSet<Option<MachineId>>>,
}

/// One machine's work in one run.
struct MachineRun<'a> {
    /// `None` for the run that is judged.
    run: Option<&'a PastRun>,
    at: Moment,
    failures: Vec<MachineFailure<'a>>,
    passes: usize,
}

struct MachineFailure<'a> {
    configuration: ConfigurationId,
    symptom: &'a Symptom,
}

/// The machines that failed at least as often as they passed in this run. History cannot put any
/// other machine at fault.
pub fn doubtful_machines(matrix: &Matrix) -> Vec<MachineId> {
    let runs_by_machine = machine_runs(None, Moment::default(), &matrix.digest.outcomes);
    let doubtful = runs_by_machine
        .into_iter()
        .filter(|(_, machine_run)| !machine_run.went_well());
    doubtful.map(|(machine, _)| machine).collect()
}

impl MachineRun<'_> {
    fn went_well(&self) -> bool {
        self.passes > self.failures.len()
    }
}

fn machine_runs<'a>(
    run: Option<&'a PastRun>,
    at: Moment,
    outcomes: &'a [Outcome],
) -> HashMap<MachineId, MachineRun<'a>> {
    let mut runs_by_machine: HashMap<MachineId, MachineRun> = HashMap::new();
    let new_machine_run = || MachineRun {
        run,
        at,
        failures: Vec::new(),
        passes: 0,
    };
    for outcome in outcomes {
        if let Some(machine) = outcome.machine
            && outcome.passed()
            && outcome.gate.is_none()
        {
            runs_by_machine
                .entry(machine)
                .or_insert_with(new_machine_run)
                .passes += 1;
        }
        for attempt in outcome
            .failed_attempts()
            .filter(|attempt| !attempt.only_follows)
        {
            let Some(machine) = attempt.machine else {
                continue;
            };
            let failure = MachineFailure {
                configuration: outcome.configuration(),
                symptom: &attempt.symptom,
            };
            runs_by_machine
                .entry(machine)
                .or_insert_with(new_machine_run)
                .failures
                .push(failure);
        }
    }
    runs_by_machine
}

impl<'a> Machines<'a> {
    pub fn new(matrix: &'a Matrix, history: &'a History) -> Self {
        let mut machines = Self {
            runs_by_machine: HashMap::new(),
            passed_on: HashMap::new(),
        };
        if history.on_machines.is_empty() {
            return machines;
        }
        machines.runs_by_machine = doubtful_machines(matrix)
            .into_iter()
            .map(|machine| (machine, Vec::new()))
            .collect();
        machines.add(None, history.began, &matrix.digest.outcomes);
        for run in &history.on_machines {
            machines.add(Some(run), run.moment(), &run.digest.outcomes);
        }
        for run in history.bases.iter().flat_map(|base| &base.built_on) {
            machines.note_passes(&run.digest.outcomes);
        }
        machines
            .runs_by_machine
            .values_mut()
            .for_each(|runs_by_machine| runs_by_machine.sort_by_key(|machine_run| machine_run.at));
        machines
    }

    fn add(&mut self, run: Option<&'a PastRun>, at: Moment, outcomes: &'a [Outcome]) {
        self.note_passes(outcomes);
        for (machine, machine_run) in machine_runs(run, at, outcomes) {
            if let Some(runs_by_machine) = self.runs_by_machine.get_mut(&machine) {
                runs_by_machine.push(machine_run);
            }
        }
    }

    fn note_passes(&mut self, outcomes: &[Outcome]) {
        for outcome in outcomes.iter().filter(|outcome| outcome.passed()) {
            let machines = self.passed_on.entry(outcome.configuration()).or_default();
            if machines.len() < 2 {
                machines.insert(outcome.machine);
            }
        }
    }

    pub fn at_fault(&self, case: &Case) -> Option<Evidence> {
        let machine = case.failure.machine?;
        let period = failing_period(self.runs_by_machine.get(&machine)?)?;
        let passes_elsewhere = |configuration: ConfigurationId| {
            let machines = self.passed_on.get(&configuration);
            machines.is_some_and(|machines| machines.iter().any(|other| *other != Some(machine)))
        };
        let failures: Vec<&MachineFailure> = period
            .iter()
            .flat_map(|machine_run| &machine_run.failures)
            .collect();
        let passed: usize = period.iter().map(|machine_run| machine_run.passes).sum();
        let configurations: HashSet<_> = failures
            .iter()
            .map(|failure| failure.configuration)
            .filter(|id| passes_elsewhere(*id))
            .collect();
        let is_broken = changes(period, case) >= MIN_CHANGES
            && configurations.len() >= MIN_CONFIGURATIONS
            && failures.len() >= FAILURES_FOR_EACH_PASS * passed;
        let is_caused_by_machine = configurations.contains(&case.outcome.configuration())
            && !fails_alike_on_another_machine(case)
            && !stands_out(case, &failures);
        if !is_broken || !is_caused_by_machine {
            return None;
        }
        Some(Evidence::Machine {
            machine: case.job.runner_name.clone()?,
            failed: failures.len(),
            passed,
        })
    }
}

/// The unbroken series of runs, around the judged run, in which the machine mostly failed.
fn failing_period<'s, 'a>(runs_by_machine: &'s [MachineRun<'a>]) -> Option<&'s [MachineRun<'a>]> {
    let mut periods = runs_by_machine.split(MachineRun::went_well);
    periods.find(|period| period.iter().any(|machine_run| machine_run.run.is_none()))
}

/// A pull request that is pushed five times is one change.
fn changes(period: &[MachineRun], case: &Case) -> usize {
    let failing = period
        .iter()
        .filter(|machine_run| !machine_run.failures.is_empty());
    let own = &case.matrix.run;
    let changes = failing.map(|machine_run| {
        let (pr, sha, id) = match machine_run.run {
            Some(run) => (run.pr, &run.sha, &run.id),
            None => (own.pr, &own.sha, &own.id),
        };
        pr.ok_or_else(|| sha.as_deref().unwrap_or(id))
    });
    changes.collect::<HashSet<_>>().len()
}

fn fails_alike_on_another_machine(case: &Case) -> bool {
    let in_this_run = case.matrix.outcomes().filter_map(Outcome::broke);
    let is_elsewhere = |machine: Option<MachineId>| machine != case.failure.machine;
    let with_this_error = |symptom: &Symptom| case.symptom.compare(symptom) == Likeness::Same;
    in_this_run
        .filter(|other| is_elsewhere(other.machine))
        .any(|other| with_this_error(&other.symptom))
        || case.outcome.retried.iter().any(|other| {
            is_elsewhere(other.machine) && case.symptom.compare(&other.symptom).is_alike()
        })
}

/// Whether the machine has a usual error, and this job has a different one.
fn stands_out(case: &Case, failures: &[&MachineFailure]) -> bool {
    let mut counts: HashMap<_, usize> = HashMap::new();
    for failure in failures {
        *counts
            .entry((&failure.symptom.errors, &failure.symptom.tests))
            .or_default() += 1;
    }
    let usual = counts
        .into_iter()
        .find(|(_, count)| 2 * count > failures.len());
    case.symptom.is_known()
        && usual.is_some_and(|(usual, _)| usual != (&case.symptom.errors, &case.symptom.tests))
}
