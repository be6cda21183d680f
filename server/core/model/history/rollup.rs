//! A day or a week of runs, summed by configuration and runner. Roll-ups outlive their runs. They
//! are stored by position, so a change needs a new format in the app's `history/packed/`.

use super::spending::{Fate, Spending};
use crate::model::{ConfigurationId, Outcome, PastRun, PullNumber, StepSums, StepTotal};
use chrono::NaiveDate;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

/// How many step names a roll-up keeps, by total time.
const STEPS_KEPT: usize = 200;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rollup {
    pub runners: Vec<String>,
    pub cells: Vec<Cell>,
    /// The wall time of every run.
    pub walls: Vec<f32>,

    pub steps: Vec<StepTotal>,
    pub pulls: Vec<PullCell>,
    /// Probes cost time, but are in no other field, since they show no trend.
    pub probes: Vec<ProbeCell>,
}

/// The runner time of probes on one runner label.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ProbeCell {
    pub runner: Option<u32>,
    pub seconds: f64,
}

/// The runner time of one pull request on one runner label.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PullCell {
    pub pr: PullNumber,
    pub runner: Option<u32>,
    pub seconds: f64,
    pub spending: Spending,
}

/// A roll-up, and the day or the Monday with which it starts.
#[derive(Clone, Debug)]
pub struct DatedRollup {
    pub start: NaiveDate,
    pub rollup: Rollup,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cell {
    pub configuration: ConfigurationId,
    pub runner: Option<u32>,
    pub sums: Sums,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    pub passed: u64,
    pub failed: u64,
    pub seconds: f64,
    pub hits: u64,
    pub misses: u64,
    pub queue_seconds: f64,
    pub queued: u64,
    pub spending: Spending,
}

impl Sums {
    fn of(outcome: &Outcome, fate: Fate) -> Self {
        Self {
            passed: outcome.passed().into(),
            failed: outcome.is_red().into(),
            seconds: outcome.seconds_spent().into(),
            hits: outcome.hits,
            misses: outcome.misses,
            queue_seconds: outcome.queue_s.unwrap_or_default().into(),
            queued: outcome.queue_s.is_some().into(),
            spending: Spending::of(outcome, fate),
        }
    }

    pub fn add(&mut self, other: &Sums) {
        self.passed += other.passed;
        self.failed += other.failed;
        self.seconds += other.seconds;
        self.hits = self.hits.saturating_add(other.hits);
        self.misses = self.misses.saturating_add(other.misses);
        self.queue_seconds += other.queue_seconds;
        self.queued += other.queued;
        self.spending.add(&other.spending);
    }
}

impl Rollup {
    pub fn of_run(run: &PastRun, fate: Fate) -> Self {
        let outcomes = &run.digest.outcomes;
        let cell = |o: &Outcome| Cell {
            configuration: o.configuration(),
            runner: o.runner,
            sums: Sums::of(o, fate),
        };

        let cells: Vec<Cell> = outcomes.iter().map(cell).collect();
        let of_pull = |cell: &Cell| {
            Some(PullCell {
                pr: run.pr?,
                runner: cell.runner,
                seconds: cell.sums.seconds,
                spending: cell.sums.spending,
            })
        };
        Self {
            pulls: cells.iter().filter_map(of_pull).collect(),
            cells,
            walls: run.wall_s.map(|wall| wall as f32).into_iter().collect(),

            runners: run.digest.runners.clone(),
            steps: run.digest.steps.clone(),
            probes: Vec::new(),
        }
    }

    pub fn of_probe(run: &PastRun) -> Self {
        let cell = |outcome: &Outcome| ProbeCell {
            runner: outcome.runner,
            seconds: outcome.seconds_spent().into(),
        };
        Self {
            runners: run.digest.runners.clone(),
            probes: run.outcomes().map(cell).collect(),
            ..Self::default()
        }
    }

    pub fn runner(&self, index: Option<u32>) -> Option<&str> {
        self.runners.get(index? as usize).map(String::as_str)
    }
}

/// Adds roll-ups one at a time, so that a busy day never has to be in memory at once.
#[derive(Default)]
pub struct RollupSum {
    runners: IndexSet<String>,
    cells: IndexMap<(ConfigurationId, Option<u32>), Sums, RandomState>,
    pulls: IndexMap<(PullNumber, Option<u32>), PullCell, RandomState>,
    probes: IndexMap<Option<u32>, f64>,
    steps: StepSums,
    walls: Vec<f32>,
}

impl RollupSum {
    pub fn add(&mut self, part: &Rollup) {
        self.add_jobs(part);
        let renumbered = self.renumber_runners(part);
        for &cell in &part.pulls {
            let runner = renumbered(cell.runner);
            let add = |sum: &mut PullCell| {
                sum.seconds += cell.seconds;
                sum.spending.add(&cell.spending);
            };
            self.pulls
                .entry((cell.pr, runner))
                .and_modify(add)
                .or_insert(PullCell { runner, ..cell });
        }
    }

    /// Returns what gives this sum's index for the index of one of the part's runners.
    fn renumber_runners(&mut self, part: &Rollup) -> impl Fn(Option<u32>) -> Option<u32> + use<> {
        let names = part.runners.iter();
        let runners: Vec<u32> = names
            .map(|name| self.runners.insert_full(name.clone()).0 as u32)
            .collect();
        move |runner| runners.get(runner? as usize).copied()
    }

    /// Adds all but the sums of pull requests, of which a long period has the most.
    pub fn add_jobs(&mut self, part: &Rollup) {
        let renumbered = self.renumber_runners(part);
        for cell in &part.probes {
            *self.probes.entry(renumbered(cell.runner)).or_default() += cell.seconds;
        }

        for cell in &part.cells {
            let entry = self
                .cells
                .entry((cell.configuration, renumbered(cell.runner)));

            entry.or_default().add(&cell.sums);
        }
        for step in &part.steps {
            self.steps.add(&step.name, step.total_s, step.jobs);
        }
        self.walls.extend(&part.walls);
    }

    pub fn finish(self) -> Rollup {
        let cell = |((configuration, runner), sums)| Cell {
            configuration,
            runner,
            sums,
        };
        Rollup {
            runners: self.runners.into_iter().collect(),
            cells: self.cells.into_iter().map(cell).collect(),
            walls: self.walls,

            steps: self.steps.longest(STEPS_KEPT),
            pulls: self.pulls.into_values().collect(),
            probes: self
                .probes
                .into_iter()
                .map(|(runner, seconds)| ProbeCell { runner, seconds })
                .collect(),
        }
    }
}
