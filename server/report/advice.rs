//! A smaller pull-request matrix: chosen on the older runs, and judged on the newer ones.

use super::median;
use crate::model::{
    Config,
    digest::{Configuration, ConfigurationId, Flake, Outcome, PastRun},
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
    pub run: String,
    pub job: String,
}

/// `runs` go oldest first. `flakes` holds each flake with its run's id.
pub fn advise(
    runs: &[PastRun],
    flakes: &[(&str, &Flake)],
    configurations: &HashMap<ConfigurationId, Configuration>,
    config: &Config,
) -> Advice {
    let failures = real_failures(runs, flakes);
    let failing: Vec<usize> = (0..runs.len()).filter(|&at| !failures[at].is_empty()).collect();
    if failing.len() < LEAST_FAILING_RUNS {
        let count = failing.len();
        let reason = format!(
            "too few failures to advise: it takes {LEAST_FAILING_RUNS} runs with a real failure, and there are {count}"
        );
        return Advice { reason: Some(reason), ..Advice::default() };
    }
    let split = failing[(failing.len() as f64 * OLDER_SHARE) as usize - 1] + 1;
    let price = |run: &PastRun, outcome: &Outcome| Some(config.prices.get(run.digest.runner(outcome)?)?.0 / 60.0);
    let money = |run: &PastRun, outcome: &Outcome| Some(f64::from(outcome.duration_s?) * price(run, outcome)?);
    // A runner without a price must not look free.
    let usual_price = median(config.prices.values().map(|price| price.0 / 60.0)).unwrap_or(1.0);

    // What each configuration costs. Those that no longer run can't be kept; those that are new can't be judged.
    let mut costs: IndexMap<ConfigurationId, (f64, f64)> = IndexMap::new();
    let current: HashSet<_> = runs[split..].iter().flat_map(results).map(Outcome::configuration).collect();
    for (run, outcome) in runs.iter().flat_map(|run| results(run).map(move |outcome| (run, outcome))) {
        if current.contains(&outcome.configuration()) && configurations.contains_key(&outcome.configuration()) {
            let cost = costs.entry(outcome.configuration()).or_default();
            let spent = f64::from(outcome.duration_s.unwrap_or(1.0)) * price(run, outcome).unwrap_or(usual_price);
            // A failed job stopped early, so it counts only until a passed one is known.
            let weight = if outcome.passed() { 1.0 } else { 1e-6 };
            *cost = (cost.0 + spent * weight, cost.1 + weight);
        }
    }
    let mut needs: Vec<BTreeSet<usize>> = Vec::new();
    for failed in &failures[..split] {
        let mut by_error: BTreeMap<Option<i64>, BTreeSet<usize>> = BTreeMap::new();
        for outcome in failed {
            let error = outcome.broke().and_then(|failure| failure.symptom.error);
            by_error.entry(error).or_default().extend(costs.get_index_of(&outcome.configuration()));
        }
        needs.extend(by_error.into_values());
    }
    let mut by_value: BTreeMap<_, BTreeSet<usize>> = BTreeMap::new();
    for (index, id) in costs.keys().enumerate() {
        let Configuration { workflow, tags, .. } = &configurations[id];
        for tag in tags.iter() {
            by_value.entry((workflow, Some(tag), None)).or_default().insert(index);
        }
        if tags.is_empty() {
            // Nothing stands in for a job without tags, such as a linter.
            by_value.entry((workflow, None, Some(index))).or_default().insert(index);
        }
    }
    needs.extend(by_value.into_values());
    let mean_costs: Vec<f64> = costs.values().map(|(sum, count)| (sum / count).max(1e-9)).collect();
    let kept: IndexSet<ConfigurationId> = cheap_cover(&needs, &mean_costs).map(|index| costs.keys()[index]).collect();

    let is_kept = |outcome: &Outcome| kept.contains(&outcome.configuration());
    let mut advice = Advice {
        keep: kept.iter().map(|id| configurations[id].clone()).collect(),
        saved_money: (!config.prices.is_empty()).then_some(0.0),
        configurations: costs.len(),
        older_runs: split,
        newer_runs: runs.len() - split,
        ..Advice::default()
    };
    let (mut total_s, mut sooner) = (0.0, Vec::new());
    for (run, failed) in runs.iter().zip(&failures).skip(split) {
        if failed.iter().any(|outcome| is_kept(outcome)) {
            advice.caught += 1;
        } else if let Some(failure) = failed.first().and_then(|outcome| outcome.broke()) {
            advice.missed.push(Miss { run: run.id.clone(), job: failure.job.clone() });
        }
        for (outcome, seconds) in results(run).filter_map(|outcome| Some((outcome, f64::from(outcome.duration_s?)))) {
            total_s += seconds;
            if !is_kept(outcome) {
                advice.saved_s += seconds;
                advice.saved_money = advice.saved_money.zip(money(run, outcome)).map(|(sum, spent)| sum + spent);
            }
        }
        let end = |only_kept: bool| {
            results(run).filter(|o| !only_kept || is_kept(o)).filter_map(|o| o.end_s.or(o.duration_s)).reduce(f32::max)
        };
        sooner.extend(end(false).zip(end(true)).map(|(all, kept)| f64::from(all - kept)));
    }
    advice.catch_rate = Some(advice.caught as f64 / (advice.caught + advice.missed.len()) as f64);
    advice.saved_share = if total_s > 0.0 { advice.saved_s / total_s } else { 0.0 };
    advice.saved_wall_s = median(sooner);
    advice
}

fn results(run: &PastRun) -> impl Iterator<Item = &Outcome> {
    run.digest.outcomes.iter().filter(|outcome| outcome.status.is_result())
}

/// For each run, its failures that are neither flakes, nor the machine's, nor already on the base branch.
fn real_failures<'a>(runs: &'a [PastRun], flakes: &[(&str, &Flake)]) -> Vec<Vec<&'a Outcome>> {
    let in_run: HashSet<_> = flakes.iter().map(|(run, flake)| (*run, flake.configuration, &flake.symptom)).collect();
    let known_flaky = flakes.iter().filter(|(_, flake)| flake.symptom.is_known());
    let known_flaky: HashSet<_> = known_flaky.map(|(_, flake)| (flake.configuration, &flake.symptom)).collect();
    let mut broken_on_base = HashMap::new();
    let of_run = |run: &'a PastRun| {
        let is_real = |outcome: &&Outcome| {
            outcome.broke().is_some_and(|failure| {
                let (id, symptom) = (outcome.configuration(), &failure.symptom);
                let is_flake = in_run.contains(&(&run.id, id, symptom)) || known_flaky.contains(&(id, symptom));
                // Two bare failures in a row on the base branch may well be two faults.
                let inherited = broken_on_base.get(&id) == Some(&symptom) && (symptom.is_known() || !run.is_baseline);
                !symptom.infrastructure && !is_flake && !inherited
            })
        };
        let real = results(run).filter(is_real).collect();
        for outcome in results(run).filter(|_| run.is_baseline) {
            match outcome.broke() {
                Some(failure) => broken_on_base.insert(outcome.configuration(), &failure.symptom),
                None => broken_on_base.remove(&outcome.configuration()),
            };
        }
        real
    };
    runs.iter().map(of_run).collect()
}

/// Picks by cost for each need met until all are met, then drops the picks that later ones made needless.
fn cheap_cover(needs: &[BTreeSet<usize>], costs: &[f64]) -> impl Iterator<Item = usize> {
    let mut meets: Vec<Vec<usize>> = vec![Vec::new(); costs.len()];
    for (need, options) in needs.iter().enumerate() {
        options.iter().for_each(|&option| meets[option].push(need));
    }
    let mut open: Vec<usize> = meets.iter().map(Vec::len).collect();
    let (mut times_met, mut picked) = (vec![0; needs.len()], Vec::new());
    let worth = |open: &[usize], option: usize| open[option] as f64 / costs[option];
    while let Some(best) =
        (0..costs.len()).filter(|&o| open[o] > 0).max_by(|&a, &b| worth(&open, a).total_cmp(&worth(&open, b)))
    {
        picked.push(best);
        for &need in &meets[best] {
            times_met[need] += 1;
            if times_met[need] == 1 {
                needs[need].iter().for_each(|&option| open[option] -= 1);
            }
        }
    }
    picked.sort_by(|&a, &b| costs[b].total_cmp(&costs[a]));
    picked.retain(|&option| {
        let needless = meets[option].iter().all(|&need| times_met[need] > 1);
        meets[option].iter().filter(|_| needless).for_each(|&need| times_met[need] -= 1);
        !needless
    });
    picked.sort_unstable();
    picked.into_iter()
}
