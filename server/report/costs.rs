//! Where runner time goes: to flakes, to steps, to queues and to build targets.

use super::{Matrix, is_setup};
use crate::model::{
    Tags, Time,
    digest::{Configuration, ConfigurationId, Flake},
    rollup::{Rollup, Sums},
    text::natural_order,
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

/// A configuration that flakes, or, with `test`, one of its tests.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Flaky {
    pub workflow: Option<String>,
    #[serde(deserialize_with = "Tags::stored")]
    pub tags: Tags,
    /// Only where the tags don't tell the job from its siblings.
    pub name: Option<String>,
    pub test: Option<String>,
    pub flakes: u64,
    /// How often the configuration ran in the same time.
    pub runs: u64,
    pub wasted_s: f64,
    pub last_run: String,
    #[schema(value_type = String, format = DateTime)]
    pub last_seen: Time,
}

/// `flakes` go newest first, each with its run's id and time.
pub fn rank_flakes(
    flakes: &[(String, Time, Flake)],
    same_period: &Rollup,
    configurations: &HashMap<ConfigurationId, Configuration>,
) -> Vec<Flaky> {
    let mut runs: HashMap<ConfigurationId, u64> = HashMap::new();
    for cell in &same_period.cells {
        *runs.entry(cell.configuration).or_default() += cell.sums.passed + cell.sums.failed;
    }
    let mut found: BTreeMap<(ConfigurationId, Option<&String>), Flaky> = BTreeMap::new();
    for (run, at, flake) in flakes {
        let Some(Configuration { workflow, tags, name }) = configurations.get(&flake.configuration) else { continue };
        let tests: Vec<_> = if flake.tests.is_empty() { vec![None] } else { flake.tests.iter().map(Some).collect() };
        for test in &tests {
            let row = found.entry((flake.configuration, *test)).or_insert_with(|| Flaky {
                workflow: workflow.clone(),
                tags: tags.clone(),
                name: name.clone(),
                test: test.cloned(),
                flakes: 0,
                runs: runs.get(&flake.configuration).copied().unwrap_or(1),
                wasted_s: 0.0,
                last_run: run.clone(),
                last_seen: *at,
            });
            row.flakes += 1;
            // Shared, so that the rows add up to the time that was lost.
            row.wasted_s += flake.wasted_s / tests.len() as f64;
        }
    }
    let mut rows: Vec<Flaky> = found.into_values().collect();
    rows.sort_by(|a, b| b.wasted_s.total_cmp(&a.wasted_s).then(b.flakes.cmp(&a.flakes)));
    rows
}

pub struct StepCost {
    pub name: String,
    pub total_s: f64,
    pub jobs: u32,
    pub is_setup: bool,
}

pub fn steps(totals: &[(String, f64, u32)]) -> Vec<StepCost> {
    let cost = |(name, total_s, jobs): &(String, f64, u32)| StepCost {
        name: name.clone(),
        total_s: *total_s,
        jobs: *jobs,
        is_setup: is_setup(name),
    };
    totals.iter().map(cost).collect()
}

/// By runner label, the longest total wait first.
pub fn queues(rollup: &Rollup) -> Vec<(String, Sums)> {
    let mut sums: BTreeMap<&str, Sums> = BTreeMap::new();
    for cell in rollup.cells.iter().filter(|cell| cell.sums.queued > 0) {
        sums.entry(rollup.runner(cell).unwrap_or("(no label)")).or_default().add(&cell.sums);
    }
    let mut rows: Vec<_> = sums.into_iter().map(|(label, sums)| (label.to_owned(), sums)).collect();
    rows.sort_by(|a, b| b.1.queue_seconds.total_cmp(&a.1.queue_seconds));
    rows
}

/// A run's costliest build targets against the values of one tag.
pub struct TargetTable {
    pub values: Vec<String>,
    /// A target, and its mean seconds for each value.
    pub rows: Vec<(String, Vec<Option<f64>>)>,
}

pub fn targets_by_tag(matrix: &Matrix, tag: &str, most_rows: usize) -> TargetTable {
    let mut targets: BTreeMap<&str, HashMap<&str, (f64, f64)>> = BTreeMap::new();
    for job in matrix.latest() {
        for target in &job.targets {
            let cell = targets.entry(&target.name).or_default().entry(job.tags.get(tag).unwrap_or("all")).or_default();
            *cell = (cell.0 + target.duration_s, cell.1 + 1.0);
        }
    }
    let mut targets: Vec<_> = targets.into_iter().collect();
    targets.sort_by_cached_key(|(_, cells)| {
        std::cmp::Reverse(cells.values().map(|cell| (cell.0 * 1e3) as u64).sum::<u64>())
    });
    targets.truncate(most_rows);
    let mut values: Vec<&str> = targets.iter().flat_map(|(_, cells)| cells.keys().copied()).collect();
    values.sort_by(|a, b| natural_order(a, b));
    values.dedup();
    let row = |(name, cells): &(&str, HashMap<&str, (f64, f64)>)| {
        ((*name).to_owned(), values.iter().map(|value| cells.get(value).map(|(sum, jobs)| sum / jobs)).collect())
    };
    TargetTable { rows: targets.iter().map(row).collect(), values: values.into_iter().map(str::to_owned).collect() }
}
