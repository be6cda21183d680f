//! Compares each machine's failures with those of the same configurations on other machines.

use super::bad_machines::BadMachines;
use crate::model::{ConfigurationId, MachineId, PastRun, RunId, Time};
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use statrs::distribution::{DiscreteCDF, Poisson};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// A pull request that is pushed five times is one change.
const MIN_CHANGES: usize = 3;
const MIN_EXCESS: f64 = 3.0;
/// The largest accepted probability that any machine looks this bad by chance.
const CHANCE: f64 = 0.01;
/// Keeps the rate of a machine that failed every job below 1, so that one pass is no recovery.
const PASSES_ASSUMED: usize = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Machine {
    /// The machine's name, or the runner label for a group of single-use runners.
    pub name: String,
    /// For a group of single-use runners, their number.
    pub runners: Option<usize>,
    /// Attempts that passed or failed.
    pub jobs: usize,
    pub failed: usize,
    /// The same two counts for each day.
    pub by_day: BTreeMap<NaiveDate, Counts>,
    /// How many would have failed on other machines. `None` if none ran the same configurations.
    pub expected: Option<f64>,
    pub suspect: bool,
    /// It is a suspect for earlier failures, and has since passed too many jobs for that rate.
    pub has_recovered: bool,
    /// The jobs that fail on this machine every time, though it passes others.
    pub fails_only: Vec<String>,
    /// The latest run with a failure on this machine.
    pub last_failed_run: Option<RunId>,
    #[schema(value_type = String, format = DateTime)]
    pub last_seen: Time,
}

/// One attempt of one job.
struct Attempt<'a> {
    machine: MachineId,
    label: Option<&'a str>,
    configuration: ConfigurationId,
    /// The run's position in the workload.
    run: usize,
    has_failed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place<'a> {
    Machine(MachineId),
    Label(Option<&'a str>),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = MachineCounts)]
pub struct Counts {
    pub jobs: usize,
    pub failed: usize,
}

impl Counts {
    fn add(&mut self, attempt: &Attempt) {
        self.jobs += 1;
        self.failed += usize::from(attempt.has_failed);
    }

    /// The failure rate without `own`, drawn towards `usual` if few jobs remain.
    fn rate_without(self, own: Self, usual: f64) -> f64 {
        ((self.failed - own.failed) as f64 + usual) / (self.jobs - own.jobs + 1) as f64
    }
}

fn tally_by<'a, K: Eq + std::hash::Hash>(
    attempts: impl IntoIterator<Item = &'a Attempt<'a>>,
    key: impl Fn(&Attempt) -> K,
) -> HashMap<K, Counts> {
    let mut tallies: HashMap<K, Counts> = HashMap::new();
    attempts
        .into_iter()
        .for_each(|attempt| tallies.entry(key(attempt)).or_default().add(attempt));
    tallies
}

/// The job attempts of some runs, given newest first.
pub struct Attempts<'a> {
    runs: &'a [PastRun],
    attempts: Vec<Attempt<'a>>,
}

impl<'a> Attempts<'a> {
    pub fn of(runs: &'a [PastRun]) -> Self {
        let mut attempts = Vec::new();
        for (position, run) in runs.iter().enumerate() {
            for outcome in run.outcomes().filter(|outcome| outcome.gate.is_none()) {
                let on_machine = |machine: Option<MachineId>, has_failed| {
                    Some(Attempt {
                        machine: machine?,
                        label: run.digest.runner(outcome),
                        configuration: outcome.configuration(),
                        run: position,
                        has_failed,
                    })
                };
                attempts.extend(
                    outcome
                        .failed_attempts()
                        .filter_map(|failed| on_machine(failed.machine, true)),
                );
                if outcome.passed() {
                    attempts.extend(on_machine(outcome.machine, false));
                }
            }
        }
        Self { runs, attempts }
    }

    /// The positions of enough runs to find the name of every machine that took more than one job.
    pub fn runs_that_name_machines(&self) -> HashSet<usize> {
        let mut first_seen_in = HashMap::new();
        let seen_again =
            self.attempts
                .iter()
                .filter_map(|attempt| match first_seen_in.get(&attempt.machine) {
                    Some(run) => Some(*run),
                    None => first_seen_in.insert(attempt.machine, attempt.run),
                });
        seen_again.collect()
    }

    /// Suspects first, then by failures.
    pub fn machines(&self, names: &[String]) -> Vec<Machine> {
        let lasting = names.iter().filter(|name| !is_hosted(name));
        let names: HashMap<MachineId, &String> =
            lasting.map(|name| (MachineId::named(name), name)).collect();
        let by_machine = tally_by(&self.attempts, |attempt| attempt.machine);
        let mut places: HashMap<Place, Vec<&Attempt>> = HashMap::new();
        for attempt in &self.attempts {
            let lasts =
                by_machine[&attempt.machine].jobs > 1 && names.contains_key(&attempt.machine);
            let place = if lasts {
                Place::Machine(attempt.machine)
            } else {
                Place::Label(attempt.label)
            };
            places.entry(place).or_default().push(attempt);
        }
        let everywhere = Everywhere::of(&self.attempts);
        let bad_machines = BadMachines::find(self.runs);
        let day_of = |attempt: &Attempt| self.runs[attempt.run].created_at.date_naive();
        let describe = |(place, attempts): (&Place, &Vec<&Attempt>)| {
            let (name, runners) = match place {
                Place::Machine(id) => (names[id].as_str(), None),
                Place::Label(label) => (
                    label.unwrap_or("(no label)"),
                    Some(tally_by(attempts.iter().copied(), |attempt| attempt.machine).len()),
                ),
            };
            let failures: Vec<&PastRun> = attempts
                .iter()
                .filter(|attempt| attempt.has_failed)
                .map(|attempt| &self.runs[attempt.run])
                .collect();
            let changes: HashSet<_> = failures.iter().map(|run| run.change()).collect();
            let compared = everywhere.compare(attempts);
            let periods = match place {
                Place::Machine(id) => bad_machines.periods(*id),
                Place::Label(_) => &[],
            };
            // The first period is of the whole machine if there is such a one.
            let jobs = periods.iter().map_while(|period| period.only_job.clone());
            let suspect = !periods.is_empty()
                || (changes.len() >= MIN_CHANGES
                    && compared
                        .as_ref()
                        .is_some_and(|one| one.stands_out_among(places.len())));
            Machine {
                fails_only: jobs.collect::<BTreeSet<_>>().into_iter().collect(),
                name: name.to_owned(),
                runners,
                jobs: attempts.len(),
                failed: failures.len(),
                by_day: tally_by(attempts.iter().copied(), day_of)
                    .into_iter()
                    .collect(),
                expected: compared.as_ref().map(|compared| compared.expected),
                suspect,
                has_recovered: suspect && has_recovered(attempts),
                last_failed_run: failures.first().map(|run| run.id.clone()),
                last_seen: self.runs[attempts[0].run].created_at,
            }
        };
        let mut machines: Vec<Machine> = places.iter().map(describe).collect();
        machines.sort_by(|a, b| {
            (b.suspect, b.failed, b.jobs, &a.name).cmp(&(a.suspect, a.failed, a.jobs, &b.name))
        });
        machines
    }
}

/// Whether too many passes in a row have followed the failures, with too few since to make a suspect.
/// `attempts` must be newest first.
fn has_recovered(attempts: &[&Attempt]) -> bool {
    let mut before = Counts {
        jobs: attempts.len(),
        failed: attempts.iter().filter(|one| one.has_failed).count(),
    };
    let mut runs_failed_since = HashSet::new();
    for stretch in attempts.chunk_by(|a, b| a.has_failed == b.has_failed) {
        before.jobs -= stretch.len();
        if stretch[0].has_failed {
            before.failed -= stretch.len();
            runs_failed_since.extend(stretch.iter().map(|one| one.run));
            continue;
        }
        let rate = before.failed as f64 / (before.jobs + PASSES_ASSUMED) as f64;
        if (1.0 - rate).powf(stretch.len() as f64) < CHANCE {
            return runs_failed_since.len() < MIN_CHANGES;
        }
    }
    false
}

/// GitHub's own runners are new for each job, though their names recur.
fn is_hosted(name: &str) -> bool {
    name == "Hosted Agent"
        || name
            .strip_prefix("GitHub Actions ")
            .is_some_and(|number| number.parse::<u64>().is_ok())
}

struct Everywhere {
    all: Counts,
    by_configuration: HashMap<ConfigurationId, Counts>,
    by_run: HashMap<usize, Counts>,
}

/// Counts only the jobs whose configuration has also run on other machines.
struct Compared {
    failed: usize,
    expected: f64,
}

impl Everywhere {
    fn of(attempts: &[Attempt]) -> Self {
        Self {
            all: tally_by(attempts, |_| ()).remove(&()).unwrap_or_default(),
            by_configuration: tally_by(attempts, |attempt| attempt.configuration),
            by_run: tally_by(attempts, |attempt| attempt.run),
        }
    }

    fn compare(&self, attempts: &[&Attempt]) -> Option<Compared> {
        let own = || attempts.iter().copied();
        let (by_configuration, by_run) = (
            tally_by(own(), |attempt| attempt.configuration),
            tally_by(own(), |attempt| attempt.run),
        );
        let usual = self
            .all
            .rate_without(*tally_by(own(), |_| ()).get(&())?, 0.5);
        let mut compared = None;
        for attempt in own() {
            let (all, here) = (
                self.by_configuration[&attempt.configuration],
                by_configuration[&attempt.configuration],
            );
            if all.jobs > here.jobs {
                // A change that breaks most of its run does so on any machine.
                let in_its_run =
                    self.by_run[&attempt.run].rate_without(by_run[&attempt.run], usual);
                let sums = compared.get_or_insert(Compared {
                    failed: 0,
                    expected: 0.0,
                });
                sums.failed += usize::from(attempt.has_failed);
                sums.expected += all.rate_without(here, usual).max(in_its_run);
            }
        }
        compared
    }
}

impl Compared {
    fn stands_out_among(&self, machines: usize) -> bool {
        let by_chance = Poisson::new(self.expected).map_or(1.0, |counts| {
            counts.sf(self.failed.saturating_sub(1) as u64)
        });
        self.failed as f64 >= MIN_EXCESS * self.expected && by_chance * (machines as f64) < CHANCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Job;
    use crate::report::examples::{failed, passed, past};

    /// Twelve runs of four jobs. Both functions get the run's number and the job's.
    fn machines(
        name: impl Fn(usize, usize) -> String,
        fails: impl Fn(usize, usize) -> bool,
    ) -> Vec<Machine> {
        let mut names = Vec::new();
        let mut run = |run: usize| {
            let jobs = [0, 1, 2, 3].map(|job| {
                names.push(name(run, job));
                let result = if fails(run, job) {
                    failed(&job.to_string(), "")
                } else {
                    passed(&job.to_string())
                };
                Job {
                    runner_name: Some(name(run, job)),
                    tags: [("runner", "linux")].into_iter().collect(),
                    ..result
                }
            });
            past(&run.to_string(), jobs)
        };
        let runs: Vec<PastRun> = (0..12).map(&mut run).collect();
        Attempts::of(&runs).machines(&names)
    }

    fn suspects(machines: Vec<Machine>) -> Vec<String> {
        machines
            .into_iter()
            .filter(|machine| machine.suspect)
            .map(|machine| machine.name)
            .collect()
    }

    #[test]
    fn a_machine_is_suspect_only_if_its_jobs_pass_on_others() {
        let in_turns = |run, job| format!("m{}", (run + job) % 4);
        assert_eq!(
            suspects(machines(in_turns, |run, job| (run + job) % 4 == 2)),
            ["m2"]
        );
        assert!(suspects(machines(in_turns, |_, job| job == 2)).is_empty());
        assert!(suspects(machines(|_, job| format!("m{job}"), |_, job| job == 2)).is_empty());
    }

    #[test]
    fn runners_that_live_for_one_job_are_one_row() {
        for name in [
            |run, job| format!("pod-{run}-{job}"),
            |_, job| format!("GitHub Actions {job}"),
        ] {
            let found = machines(name, |run, _| run == 0);
            let rows: Vec<_> = found
                .iter()
                .map(|one| (one.name.as_str(), one.jobs, one.failed))
                .collect();
            assert_eq!(rows, [("linux", 48, 4)]);
        }
    }
}
