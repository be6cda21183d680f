//! Whether a machine fails whatever it is given.

use super::case::Case;
use crate::{
    model::{ConfigurationId, Likeness, MachineId, Moment, Outcome, PastRun, Symptom},
    report::{Evidence, History, Matrix},
};
use std::collections::{HashMap, HashSet};

/// Unrelated changes that must have failed on it, this one included.
const MIN_CHANGES: usize = 5;
const MIN_CONFIGURATIONS: usize = 3;
/// A broken machine may still pass a job that asks little of it.
const FAILURES_FOR_EACH_PASS: usize = 4;

/// What the machines that failed in a run did in the runs around it.
pub struct Machines<'a> {
    /// Oldest first.
    shifts: HashMap<MachineId, Vec<Shift<'a>>>,
    /// Up to two machines on which each configuration passed.
    passed_on: HashMap<ConfigurationId, HashSet<Option<MachineId>>>,
}

/// One machine's work in one run.
struct Shift<'a> {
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

/// Those that failed in the run as often as they passed. No history puts another one at fault.
pub fn doubtful_machines(matrix: &Matrix) -> Vec<MachineId> {
    let shifts = shifts_of(None, Moment::default(), &matrix.digest.outcomes);
    let doubtful = shifts.into_iter().filter(|(_, shift)| !shift.went_well());
    doubtful.map(|(machine, _)| machine).collect()
}

impl Shift<'_> {
    fn went_well(&self) -> bool {
        self.passes > self.failures.len()
    }
}

fn shifts_of<'a>(
    run: Option<&'a PastRun>,
    at: Moment,
    outcomes: &'a [Outcome],
) -> HashMap<MachineId, Shift<'a>> {
    let mut shifts: HashMap<MachineId, Shift> = HashMap::new();
    let new_shift = || Shift {
        run,
        at,
        failures: Vec::new(),
        passes: 0,
    };
    for outcome in outcomes {
        if let Some(machine) = outcome
            .machine
            .filter(|_| outcome.passed() && outcome.gate.is_none())
        {
            shifts.entry(machine).or_insert_with(new_shift).passes += 1;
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
            shifts
                .entry(machine)
                .or_insert_with(new_shift)
                .failures
                .push(failure);
        }
    }
    shifts
}

impl<'a> Machines<'a> {
    pub fn new(matrix: &'a Matrix, history: &'a History) -> Self {
        let mut machines = Self {
            shifts: HashMap::new(),
            passed_on: HashMap::new(),
        };
        if history.on_machines.is_empty() {
            return machines;
        }
        machines.shifts = doubtful_machines(matrix)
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
            .shifts
            .values_mut()
            .for_each(|shifts| shifts.sort_by_key(|shift| shift.at));
        machines
    }

    fn add(&mut self, run: Option<&'a PastRun>, at: Moment, outcomes: &'a [Outcome]) {
        self.note_passes(outcomes);
        for (machine, shift) in shifts_of(run, at, outcomes) {
            if let Some(shifts) = self.shifts.get_mut(&machine) {
                shifts.push(shift);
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
        let spell = bad_spell(self.shifts.get(&machine)?)?;
        let passes_elsewhere = |configuration: ConfigurationId| {
            let machines = self.passed_on.get(&configuration);
            machines.is_some_and(|machines| machines.iter().any(|other| *other != Some(machine)))
        };
        let failures: Vec<&MachineFailure> =
            spell.iter().flat_map(|shift| &shift.failures).collect();
        let passed: usize = spell.iter().map(|shift| shift.passes).sum();
        let configurations: HashSet<_> = failures
            .iter()
            .map(|failure| failure.configuration)
            .filter(|id| passes_elsewhere(*id))
            .collect();
        let is_broken = changes(spell, case) >= MIN_CHANGES
            && configurations.len() >= MIN_CONFIGURATIONS
            && failures.len() >= FAILURES_FOR_EACH_PASS * passed;
        let is_its_doing = configurations.contains(&case.outcome.configuration())
            && !fails_alike_on_another_machine(case)
            && !stands_out(case, &failures);
        if !is_broken || !is_its_doing {
            return None;
        }
        Some(Evidence::Machine {
            machine: case.job.runner_name.clone()?,
            failed: failures.len(),
            passed,
        })
    }
}

/// The shifts on both sides of the judged run's, as far as the machine mostly failed in them.
fn bad_spell<'s, 'a>(shifts: &'s [Shift<'a>]) -> Option<&'s [Shift<'a>]> {
    let mut spells = shifts.split(Shift::went_well);
    spells.find(|spell| spell.iter().any(|shift| shift.run.is_none()))
}

/// A pull request that is pushed five times is one change.
fn changes(spell: &[Shift], case: &Case) -> usize {
    let failing = spell.iter().filter(|shift| !shift.failures.is_empty());
    let own = &case.matrix.run;
    let changes = failing.map(|shift| {
        let (pr, sha, id) = match shift.run {
            Some(run) => (run.pr, &run.sha, &run.id),
            None => (own.pr, &own.sha, &own.id),
        };
        pr.ok_or_else(|| sha.as_deref().unwrap_or(id))
    });
    changes.collect::<HashSet<_>>().len()
}

fn fails_alike_on_another_machine(case: &Case) -> bool {
    let in_this_run = case
        .matrix
        .digest
        .outcomes
        .iter()
        .filter_map(Outcome::broke);
    let is_elsewhere = |machine: Option<MachineId>| machine != case.failure.machine;
    let with_this_error = |symptom: &Symptom| case.symptom.compare(symptom) == Likeness::Same;
    in_this_run
        .filter(|other| is_elsewhere(other.machine))
        .any(|other| with_this_error(&other.symptom))
        || case.outcome.retried.iter().any(|other| {
            is_elsewhere(other.machine) && case.symptom.compare(&other.symptom).is_alike()
        })
}

/// The machine has its own way of failing, and this job has an error that is not it.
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
