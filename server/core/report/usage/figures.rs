//! The measures of some jobs over some days.

use super::bill::Amount;
use crate::model::Config;
use crate::model::history::rollup::{Rollup, Sums};
use crate::report::quantile;

#[derive(Clone, Default)]
pub struct Figures {
    pub sums: Sums,
    /// Every attempt of every job, cancelled ones too.
    pub spent: Amount,
    /// The parts of `spent` that were wasted.
    pub reruns: Amount,
    pub replaced: Amount,
    /// Probes are in no other field.
    pub probes: Amount,
    /// The wall time of each run that has one.
    pub walls_s: Vec<f64>,
}

impl Figures {
    /// The figures of whole runs.
    pub fn of<'a>(rollups: impl IntoIterator<Item = &'a Rollup>, config: &Config) -> Self {
        let mut figures = Self::default();
        for rollup in rollups {
            let price = |runner| config.price_of_a_minute(rollup.runner(runner));
            for cell in &rollup.cells {
                figures.add(&cell.sums, price(cell.runner));
            }
            for cell in &rollup.probes {
                figures.probes.add(cell.seconds, price(cell.runner));
            }
            figures
                .walls_s
                .extend(rollup.walls.iter().copied().map(f64::from));
        }
        figures
    }

    pub fn add(&mut self, sums: &Sums, price_of_a_minute: Option<f64>) {
        self.sums.add(sums);
        self.spent.add(sums.seconds, price_of_a_minute);
        self.reruns
            .add(sums.spending.rerun_s.into(), price_of_a_minute);
        self.replaced
            .add(sums.spending.replaced_s.into(), price_of_a_minute);
    }

    /// Of the jobs that passed or failed in their last attempt.
    pub fn pass_percent(&self) -> Option<f64> {
        percent(self.sums.passed, self.sums.failed)
    }

    pub fn hit_percent(&self) -> Option<f64> {
        percent(self.sums.hits, self.sums.misses)
    }

    pub fn wall_median_s(&self) -> Option<f64> {
        quantile(self.walls_s.clone(), 0.5)
    }

    pub fn wall_p90_s(&self) -> Option<f64> {
        quantile(self.walls_s.clone(), 0.9)
    }

    pub fn compute_hours(&self) -> Option<f64> {
        (self.spent.seconds > 0.0).then(|| self.spent.hours())
    }

    pub fn mean_queue_s(&self) -> Option<f64> {
        (self.sums.queued > 0).then(|| self.sums.queue_seconds / self.sums.queued as f64)
    }

    /// What the bill shows as spent.
    pub fn cost(&self) -> Amount {
        self.spent + self.probes
    }
}

fn percent(part: u64, rest: u64) -> Option<f64> {
    let whole = part as f64 + rest as f64;
    (whole > 0.0).then(|| 100.0 * part as f64 / whole)
}
