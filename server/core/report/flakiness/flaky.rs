//! Which configurations and tests flake most.

use crate::model::failures::signature::Signature;
use crate::model::history::rollup::Rollup;
use crate::model::{ConfigurationId, Configurations, PastFlake, RunId, Tags, Time};
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap, HashSet};

/// A configuration that flakes, or, with `test`, one of its tests.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Flaky {
    pub workflow: Option<String>,
    #[serde(deserialize_with = "Tags::stored")]
    pub tags: Tags,
    /// The job's name, if its tags don't distinguish it from other jobs.
    pub name: Option<String>,
    /// The job's latest name.
    pub job: Option<String>,
    pub test: Option<String>,
    pub owners: Vec<String>,
    pub flakes: u64,
    /// How often the configuration ran in the same time.
    pub runs: u64,
    /// `flakes` divided by `runs`, at most 1.
    pub rate: f64,
    pub wasted_s: f64,
    /// The number of flakes on each day that had any.
    pub by_day: BTreeMap<NaiveDate, u64>,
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
        let mut by_day = sum.by_day.clone();
        for (day, flakes) in &row.by_day {
            *by_day.entry(*day).or_default() += flakes;
        }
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
                by_day,
                rate: rate(flakes, runs),
                ..last
            },
        );
    }
    tests.into_values().collect()
}

/// Sums each configuration's flakes in one row.
pub fn by_configuration(rows: &[Flaky]) -> Vec<Flaky> {
    let with_sum: HashSet<&String> = rows
        .iter()
        .filter(|row| row.test.is_none())
        .map(|row| &row.configuration)
        .collect();
    let is_the_sum = |row: &&Flaky| row.test.is_none() || !with_sum.contains(&row.configuration);
    rows.iter().filter(is_the_sum).cloned().collect()
}

/// Ranks flakes by the time that they wasted. Each test has a row, and so has each configuration,
/// unless one test is all that flakes in it. `flakes` must be newest first.
pub fn rank(
    flakes: &[PastFlake],
    same_period: &Rollup,
    configurations: &Configurations,
    test_names: &HashMap<Signature, String>,
) -> Vec<Flaky> {
    let mut runs: HashMap<ConfigurationId, u64> = HashMap::new();
    for cell in &same_period.cells {
        *runs.entry(cell.configuration).or_default() += cell.sums.passed + cell.sums.failed;
    }
    let mut found: BTreeMap<ConfigurationId, BTreeMap<Option<&String>, Flaky>> = BTreeMap::new();
    for PastFlake {
        run,
        created_at,
        flake,
    } in flakes
    {
        let Some(configuration) = configurations.get(&flake.configuration) else {
            continue;
        };
        // The tests share the job's time, so that their rows add up to the configuration's.
        let share_s = flake.wasted_s / flake.tests.len() as f64;
        let tests = flake.tests.iter().filter_map(|test| test_names.get(test));
        let tests = tests.map(|name| (Some(name), share_s));
        for (test, wasted_s) in tests.chain([(None, flake.wasted_s)]) {
            let rows = found.entry(flake.configuration).or_default();
            let row = rows.entry(test).or_insert_with(|| Flaky {
                workflow: configuration.workflow.clone(),
                tags: configuration.tags.clone(),
                name: configuration.name.clone(),
                job: Some(configuration.label()),
                owners: Vec::new(),
                test: test.cloned(),
                flakes: 0,
                runs: runs.get(&flake.configuration).copied().unwrap_or(1),
                rate: 0.0,
                wasted_s: 0.0,
                by_day: BTreeMap::new(),
                configuration: flake.configuration.in_address(),
                last_run: run.clone(),
                last_seen: *created_at,
            });
            row.flakes += 1;
            *row.by_day.entry(created_at.date_naive()).or_default() += 1;
            row.rate = rate(row.flakes, row.runs);
            row.wasted_s += wasted_s;
        }
    }
    let mut rows = Vec::new();
    for of_a_configuration in found.into_values() {
        let mut own: Vec<Flaky> = of_a_configuration.into_values().collect();
        if matches!(&own[..], [sum, test] if sum.flakes == test.flakes) {
            own.remove(0);
        }
        rows.append(&mut own);
    }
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
    use crate::model::Flake;
    use crate::report::examples::{configurations, passed};

    #[test]
    fn a_configuration_ranks_first_and_its_tests_share_its_wasted_time() {
        let known = configurations([passed("a")]);
        let flake = Flake {
            configuration: *known.keys().next().unwrap(),
            errors: Vec::new(),
            tests: ["x", "y"].map(Signature::of).into(),
            wasted_s: 100.0,
        };
        let flakes = [PastFlake {
            run: "1".into(),
            created_at: Time::default(),
            flake,
        }];
        let names = ["x", "y"]
            .map(|name| (Signature::of(name), name.to_owned()))
            .into();
        let wasted: Vec<f64> = rank(&flakes, &Rollup::default(), &known, &names)
            .iter()
            .map(|row| row.wasted_s)
            .collect();
        assert_eq!(wasted, [100.0, 50.0, 50.0]);
    }
}
