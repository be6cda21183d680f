//! A smaller pull-request matrix: chosen on the older runs, and judged on the newer ones.

use super::{
    cover::cheap_cover,
    stats::{Mean, median},
};
use crate::model::{
    Config, Configuration, ConfigurationId, Configurations, FailedAttempt, Outcome, PastFlake,
    PastRun, RunId,
};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use utoipa::ToSchema;

/// Of the runs with a real failure, the share to choose on.
const OLDER_SHARE: f64 = 0.7;
const LEAST_FAILING_RUNS: usize = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Advice {
    pub keep: Vec<Configuration>,
    /// Of the newer runs with a real failure, how many the smaller matrix would have failed too.
    pub caught: usize,
    pub missed: Vec<Miss>,
    /// `caught` as a share of those runs.
    pub catch_rate: Option<f64>,
    /// Runner time over the newer runs.
    pub saved_s: f64,
    pub saved_share: f64,
    /// Over the newer runs, where the config prices every runner.
    pub saved_money: Option<f64>,
    /// The median over the newer runs.
    pub saved_wall_s: Option<f64>,
    pub configurations: usize,
    pub older_runs: usize,
    pub newer_runs: usize,
    /// Why there is no advice.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Miss {
    pub run: RunId,
    pub job: String,
}

/// `runs` go oldest first.
pub fn advise(
    runs: &[PastRun],
    flakes: &[PastFlake],
    configurations: &Configurations,
    config: &Config,
) -> Advice {
    let failures = real_failures(runs, flakes);
    let failing: Vec<usize> = (0..runs.len())
        .filter(|&at| !failures[at].is_empty())
        .collect();
    if failing.len() < LEAST_FAILING_RUNS {
        let reason = format!(
            "too few failures to advise: it takes {LEAST_FAILING_RUNS} runs with a real failure, \
             and there are {}",
            failing.len()
        );
        return Advice {
            reason: Some(reason),
            ..Advice::default()
        };
    }
    let older_runs = failing[(failing.len() as f64 * OLDER_SHARE) as usize - 1] + 1;

    // A configuration that no longer runs can't be kept.
    let current: HashSet<_> = runs[older_runs..]
        .iter()
        .flat_map(results)
        .map(Outcome::configuration)
        .collect();
    let mut costs = mean_costs(runs, config);
    costs.retain(|id, _| current.contains(id) && configurations.contains_key(id));

    let mut needs = errors_to_catch(&failures[..older_runs], &costs);
    needs.extend(values_to_keep(&costs, configurations));
    let picked = cheap_cover(&needs, &costs.values().copied().collect::<Vec<_>>());
    let kept: IndexSet<ConfigurationId> = picked
        .into_iter()
        .map(|index| costs.keys()[index])
        .collect();
    Advice {
        keep: kept.iter().map(|id| configurations[id].clone()).collect(),
        configurations: costs.len(),
        older_runs,
        ..try_out(&kept, &runs[older_runs..], &failures[older_runs..], config)
    }
}

/// What a run of each configuration costs: money where the config has prices, else seconds.
type Costs = IndexMap<ConfigurationId, f64>;

fn price_of_a_second(run: &PastRun, outcome: &Outcome, config: &Config) -> Option<f64> {
    Some(config.prices.get(run.digest.runner(outcome)?)?.0 / 60.0)
}

fn mean_costs(runs: &[PastRun], config: &Config) -> Costs {
    // A runner without a price must not look free.
    let usual_price = median(config.prices.values().map(|price| price.0 / 60.0)).unwrap_or(1.0);
    let mut costs: IndexMap<ConfigurationId, Mean> = IndexMap::new();
    for run in runs {
        for outcome in results(run) {
            let price = price_of_a_second(run, outcome, config).unwrap_or(usual_price);
            let spent = f64::from(outcome.duration_s.unwrap_or(1.0)) * price;
            // A failed job stopped early, so it counts only until a passed one is known.
            let weight = if outcome.passed() { 1.0 } else { 1e-6 };
            costs
                .entry(outcome.configuration())
                .or_default()
                .add(spent, weight);
        }
    }
    costs
        .into_iter()
        .map(|(id, mean)| (id, mean.value().max(1e-9)))
        .collect()
}

/// For each error of each run, the configurations that met it.
fn errors_to_catch(failures: &[Vec<&Outcome>], costs: &Costs) -> Vec<BTreeSet<usize>> {
    let mut needs = Vec::new();
    for failed in failures {
        let mut by_error: BTreeMap<_, BTreeSet<usize>> = BTreeMap::new();
        for outcome in failed {
            let errors = outcome.broke().map(|failure| &failure.symptom.errors);
            by_error
                .entry(errors)
                .or_default()
                .extend(costs.get_index_of(&outcome.configuration()));
        }
        needs.extend(by_error.into_values());
    }
    needs
}

/// For each tag value of each workflow, the configurations that have it.
fn values_to_keep(costs: &Costs, configurations: &Configurations) -> Vec<BTreeSet<usize>> {
    let mut needs = Vec::new();
    let mut by_value: BTreeMap<_, BTreeSet<usize>> = BTreeMap::new();
    for (index, id) in costs.keys().enumerate() {
        let Configuration { workflow, tags, .. } = &configurations[id];
        for tag in tags.iter() {
            by_value.entry((workflow, tag)).or_default().insert(index);
        }
        if tags.is_empty() {
            // Nothing stands in for a job without tags, such as a linter.
            needs.push(BTreeSet::from([index]));
        }
    }
    needs.extend(by_value.into_values());
    needs
}

/// What keeping only these would have caught and saved in runs that they were not chosen on.
fn try_out(
    kept: &IndexSet<ConfigurationId>,
    runs: &[PastRun],
    failures: &[Vec<&Outcome>],
    config: &Config,
) -> Advice {
    let is_kept = |outcome: &&Outcome| kept.contains(&outcome.configuration());
    let mut advice = Advice {
        saved_money: (!config.prices.is_empty()).then_some(0.0),
        newer_runs: runs.len(),
        ..Advice::default()
    };
    let mut total_s = 0.0;
    let mut sooner_s = Vec::new();
    for (run, failed) in runs.iter().zip(failures) {
        if failed.iter().any(is_kept) {
            advice.caught += 1;
        } else if let Some(failure) = failed.first().and_then(|outcome| outcome.broke()) {
            advice.missed.push(Miss {
                run: run.id.clone(),
                job: failure.job.clone(),
            });
        }
        for outcome in results(run) {
            let Some(seconds) = outcome.duration_s.map(f64::from) else {
                continue;
            };
            total_s += seconds;
            if !is_kept(&outcome) {
                let price = price_of_a_second(run, outcome, config);
                advice.saved_s += seconds;
                advice.saved_money = advice
                    .saved_money
                    .zip(price)
                    .map(|(sum, price)| sum + seconds * price);
            }
        }
        if let (Some(all), Some(smaller)) = (
            last_end(results(run)),
            last_end(results(run).filter(is_kept)),
        ) {
            sooner_s.push(f64::from(all - smaller));
        }
    }
    advice.catch_rate = Some(advice.caught as f64 / (advice.caught + advice.missed.len()) as f64);
    advice.saved_share = if total_s > 0.0 {
        advice.saved_s / total_s
    } else {
        0.0
    };
    advice.saved_wall_s = median(sooner_s);
    advice
}

fn last_end<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Option<f32> {
    outcomes
        .filter_map(|outcome| outcome.end_s.or(outcome.duration_s))
        .reduce(f32::max)
}

fn results(run: &PastRun) -> impl Iterator<Item = &Outcome> {
    run.digest
        .outcomes
        .iter()
        .filter(|outcome| outcome.status.is_result())
}

/// For each run, its failures that are neither flakes, nor the machine's, nor already on the base
/// branch.
fn real_failures<'a>(runs: &'a [PastRun], flakes: &[PastFlake]) -> Vec<Vec<&'a Outcome>> {
    // A flake with a known error stands for every run, and any other only for its own.
    let flaked: HashSet<_> = flakes
        .iter()
        .map(|PastFlake { run, flake, .. }| {
            let only_in = (!flake.symptom.is_known()).then_some(run);
            (flake.configuration, &flake.symptom, only_in)
        })
        .collect();
    let mut broken_on_base = HashMap::new();
    let mut failures = Vec::new();
    for run in runs {
        let is_real = |outcome: &&Outcome| {
            let Some(FailedAttempt { symptom, .. }) = outcome.broke() else {
                return false;
            };
            let id = outcome.configuration();
            let is_flake = flaked.contains(&(id, symptom, None))
                || flaked.contains(&(id, symptom, Some(&run.id)));
            // Two bare failures in a row on the base branch may well be two faults.
            let is_inherited = broken_on_base.get(&id) == Some(&symptom)
                && (symptom.is_known() || !run.is_baseline);
            !symptom.infrastructure && !is_flake && !is_inherited
        };
        failures.push(results(run).filter(is_real).collect());
        if run.is_baseline {
            for outcome in results(run) {
                match outcome.broke() {
                    Some(failure) => {
                        broken_on_base.insert(outcome.configuration(), &failure.symptom)
                    }
                    None => broken_on_base.remove(&outcome.configuration()),
                };
            }
        }
    }
    failures
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::examples::{failed, past};

    #[test]
    fn a_failure_that_the_base_already_had_is_nothing_to_catch() {
        let change = |line| PastRun {
            is_baseline: false,
            ..past("change", [failed("a", line)])
        };
        let runs = [
            past("main", [failed("a", "old")]),
            change("old"),
            change("fresh"),
        ];
        let real: Vec<usize> = real_failures(&runs, &[]).iter().map(Vec::len).collect();
        assert_eq!(real, [1, 0, 1]);
    }
}
