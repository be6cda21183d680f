//! Where runner time goes: to queues and to build targets.

use crate::model::history::rollup::{Rollup, Sums};
use crate::model::text::natural_order;
use crate::report::Matrix;
use crate::report::stats::Mean;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

/// How long the jobs of one runner label waited.
pub struct QueueCost {
    pub label: String,
    pub sums: Sums,
}

/// The longest total wait first.
pub fn queues(rollup: &Rollup) -> Vec<QueueCost> {
    let mut sums: BTreeMap<&str, Sums> = BTreeMap::new();
    for cell in rollup.cells.iter().filter(|cell| cell.sums.queued > 0) {
        sums.entry(rollup.runner(cell.runner).unwrap_or("(no label)"))
            .or_default()
            .add(&cell.sums);
    }
    let mut queues: Vec<_> = sums
        .into_iter()
        .map(|(label, sums)| QueueCost {
            label: label.to_owned(),
            sums,
        })
        .collect();
    queues.sort_by(|a, b| b.sums.queue_seconds.total_cmp(&a.sums.queue_seconds));
    queues
}

/// A run's costliest build targets against the values of one tag.
pub struct TargetTable {
    pub values: Vec<String>,
    pub rows: Vec<TargetRow>,
}

pub struct TargetRow {
    pub target: String,
    /// For each of the table's values.
    pub mean_s: Vec<Option<f64>>,
}

pub fn targets_by_tag(matrix: &Matrix, tag: &str, most_rows: usize) -> TargetTable {
    let mut targets: BTreeMap<&str, HashMap<&str, Mean>> = BTreeMap::new();
    for job in matrix.latest() {
        let value = job.tags.get(tag).unwrap_or("all");
        for target in &job.targets {
            targets
                .entry(&target.name)
                .or_default()
                .entry(value)
                .or_default()
                .add(target.duration_s, 1.0);
        }
    }
    let mut targets: Vec<_> = targets.into_iter().collect();
    targets.sort_by_cached_key(|(_, by_value)| {
        let milliseconds = by_value.values().map(|mean| (mean.sum * 1e3) as u64);
        Reverse(milliseconds.sum::<u64>())
    });
    targets.truncate(most_rows);

    let mut values: Vec<&str> = targets
        .iter()
        .flat_map(|(_, by_value)| by_value.keys().copied())
        .collect();
    values.sort_by(|a, b| natural_order(a, b));
    values.dedup();
    let rows = targets.iter().map(|(target, by_value)| TargetRow {
        target: target.to_string(),
        mean_s: values
            .iter()
            .map(|value| by_value.get(value).map(Mean::value))
            .collect(),
    });
    TargetTable {
        rows: rows.collect(),
        values: values.into_iter().map(str::to_owned).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Job, Timing};
    use crate::report::examples::{grid, matrix, passed};

    #[test]
    fn the_costliest_target_comes_first_with_its_mean_for_each_value() {
        let jobs = grid(|name| {
            let slow_s = if name.ends_with("os1") { 90.0 } else { 30.0 };
            Job {
                targets: vec![Timing::new("a.o", 1.0), Timing::new("slow.o", slow_s)],
                ..passed(name)
            }
        });
        let table = targets_by_tag(&matrix(jobs), "os", 1);
        assert_eq!(table.rows[0].target, "slow.o");
        assert_eq!(table.rows[0].mean_s, [90.0, 30.0, 30.0, 30.0].map(Some));
    }
}
