//! Which configurations and tests flake most.

use crate::model::history::rollup::Rollup;
use crate::model::{ConfigurationId, Configurations, PastFlake, RunId, Tags, Time};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

/// A configuration that flakes, or, with `test`, one of its tests.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Flaky {
    pub workflow: Option<String>,
    #[serde(deserialize_with = "Tags::stored")]
    pub tags: Tags,
    /// The job's name, if its tags don't distinguish it from other jobs.
    pub name: Option<String>,
    pub test: Option<String>,
    pub flakes: u64,
    /// How often the configuration ran in the same time.
    pub runs: u64,
    /// `flakes` divided by `runs`, at most 1.
    pub rate: f64,
    pub wasted_s: f64,
    /// An id for the workflow, the tags and the name together.
    pub configuration: String,
    pub last_run: RunId,
    #[schema(value_type = String, format = DateTime)]
    pub last_seen: Time,
}

fn rate(flakes: u64, runs: u64) -> f64 {
    (flakes as f64 / runs.max(1) as f64).min(1.0)
}

/// Sums each test over the configurations in which it flaked. The row names the configuration of
/// the latest flake.
pub fn by_test(rows: &[Flaky]) -> Vec<Flaky> {
    let mut tests: BTreeMap<&str, Flaky> = BTreeMap::new();
    for row in rows {
        let Some(test) = row.test.as_deref() else {
            continue;
        };
        let Some(sum) = tests.remove(test) else {
            tests.insert(test, row.clone());
            continue;
        };
        let (flakes, runs, wasted_s) = (
            sum.flakes + row.flakes,
            sum.runs + row.runs,
            sum.wasted_s + row.wasted_s,
        );
        let last = if row.last_seen > sum.last_seen {
            row.clone()
        } else {
            sum
        };
        tests.insert(
            test,
            Flaky {
                flakes,
                runs,
                wasted_s,
                rate: rate(flakes, runs),
                ..last
            },
        );
    }
    tests.into_values().collect()
}

/// Ranks flakes by the time that they wasted. `flakes` must be newest first.
pub fn rank(
    flakes: &[PastFlake],
    same_period: &Rollup,
    configurations: &Configurations,
) -> Vec<Flaky> {
    let mut runs: HashMap<ConfigurationId, u64> = HashMap::new();
    for cell in &same_period.cells {
        *runs.entry(cell.configuration).or_default() += cell.sums.passed + cell.sums.failed;
    }
    let mut found: BTreeMap<(ConfigurationId, Option<&String>), Flaky> = BTreeMap::new();
    for PastFlake {
        run,
        created_at,
        flake,
    } in flakes
    {
        let Some(configuration) = configurations.get(&flake.configuration) else {
            continue;
        };
        let tests: Vec<_> = if flake.tests.is_empty() {
            vec![None]
        } else {
            flake.tests.iter().map(Some).collect()
        };
        for test in &tests {
            let row = found
                .entry((flake.configuration, *test))
                .or_insert_with(|| Flaky {
                    workflow: configuration.workflow.clone(),
                    tags: configuration.tags.clone(),
                    name: configuration.name.clone(),
                    test: test.cloned(),
                    flakes: 0,
                    runs: runs.get(&flake.configuration).copied().unwrap_or(1),
                    rate: 0.0,
                    wasted_s: 0.0,
                    configuration: flake.configuration.in_address(),
                    last_run: run.clone(),
                    last_seen: *created_at,
                });
            row.flakes += 1;
            row.rate = rate(row.flakes, row.runs);
            // The tests share the job's time, so that the rows add up to the time that was lost.
            row.wasted_s += flake.wasted_s / tests.len() as f64;
        }
    }
    let mut rows: Vec<Flaky> = found.into_values().collect();
    rows.sort_by(|a, b| {
        b.wasted_s
            .total_cmp(&a.wasted_s)
            .then(b.flakes.cmp(&a.flakes))
    });
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Flake, Symptom};
    use crate::report::examples::{configurations, passed};

    #[test]
    fn the_tests_of_one_flake_share_its_wasted_time() {
        let known = configurations([passed("a")]);
        let flake = Flake {
            configuration: *known.keys().next().unwrap(),
            symptom: Symptom::of_test("x"),
            tests: vec!["x".into(), "y".into()],
            wasted_s: 100.0,
        };
        let flakes = [PastFlake {
            run: "1".into(),
            created_at: Time::default(),
            flake,
        }];
        let wasted: Vec<f64> = rank(&flakes, &Rollup::default(), &known)
            .iter()
            .map(|row| row.wasted_s)
            .collect();
        assert_eq!(wasted, [50.0, 50.0]);
    }
}
