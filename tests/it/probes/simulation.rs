//! A seeded simulation of the search for a cause, beside plain bisection. `--nocapture` prints the
//! figures that the docs give.

use matrixlens_core::report::probes::search::{Search, Step};
use matrixlens_core::report::probes::{FlakeRecord, Nature, ProbeResult};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use std::ops::{Range, RangeInclusive};

const CASES: usize = 1000;

#[derive(Clone)]
struct Conditions {
    flake_rates: RangeInclusive<f64>,
    /// Some causes are outside, some commits don't build, and some probes meet an outage.
    has_mishaps: bool,
    /// How often a commit with the cause fails.
    cause_strikes: f64,
}

/// Commit 0 is the last good one, and the suspects follow it.
struct Breakage {
    /// 0 for a cause outside the repository.
    cause: usize,
    weights: Vec<f64>,
    flake_rate: f64,
    flakes_seen: FlakeRecord,
    not_building: Range<usize>,
    conditions: Conditions,
}

impl Breakage {
    fn new(random: &mut ChaCha8Rng, conditions: &Conditions) -> Self {
        let suspects: usize = random.random_range(1..=200);
        let is_outside = conditions.has_mishaps && random.random_bool(0.1);
        let cause = if is_outside {
            0
        } else {
            random.random_range(1..=suspects)
        };
        // Half of the causes touch the failing file, and so does every tenth innocent commit.
        let weight = |commit| {
            let has_a_clue = random.random_bool(if commit == cause { 0.5 } else { 0.1 });
            if has_a_clue { 4.0 } else { 1.0 }
        };
        let weights = (1..=suspects).map(weight).collect();
        let flake_rate = random.random_range(conditions.flake_rates.clone());
        let results = random.random_range(5..=60);
        let failures = (0..results)
            .filter(|_| random.random_bool(flake_rate))
            .count();
        let mut not_building = 0..0;
        if conditions.has_mishaps && random.random_bool(0.5) {
            let first = random.random_range(1..=suspects);
            let length = random.random_range(1..=suspects.div_ceil(10));
            not_building = first..suspects.min(first + length);
        }
        Self {
            cause,
            weights,
            flake_rate,
            flakes_seen: FlakeRecord { failures, results },
            not_building,
            conditions: conditions.clone(),
        }
    }

    fn probe(&self, commit: usize, random: &mut ChaCha8Rng) -> ProbeResult {
        let strikes = commit >= self.cause && random.random_bool(self.conditions.cause_strikes);
        if self.conditions.has_mishaps && random.random_bool(0.03) {
            ProbeResult::Outage
        } else if self.not_building.contains(&commit) {
            ProbeResult::FailedOtherwise
        } else if strikes || random.random_bool(self.flake_rate) {
            ProbeResult::FailedAlike
        } else {
            ProbeResult::Passed
        }
    }
}

/// Gives the cause that it names, if any, and its number of probes.
type Method = fn(&Breakage, &mut ChaCha8Rng) -> (Option<usize>, usize);

fn ours(breakage: &Breakage, random: &mut ChaCha8Rng) -> (Option<usize>, usize) {
    let mut results = Vec::new();
    loop {
        let search = Search {
            weights: &breakage.weights,
            flakes: breakage.flakes_seen,
            nature: Nature::MayComeAndGo,
            results: &results,
        };
        match search.next_step() {
            Step::Probe(commit) => results.push((commit, breakage.probe(commit, random))),
            Step::Cause(commit) => return (Some(commit), results.len()),
            Step::AllFail => return (Some(0), results.len()),
            _ => return (None, results.len()),
        }
    }
}

/// As `git bisect` does: it believes both ends and every result, and skips what it cannot test.
fn plain(breakage: &Breakage, random: &mut ChaCha8Rng) -> (Option<usize>, usize) {
    let (mut good, mut bad) = (0, breakage.weights.len());
    let (mut skipped, mut probes) = (Vec::new(), 0);
    loop {
        let left = (good + 1..bad).filter(|commit| !skipped.contains(commit));
        let Some(commit) = left.min_by_key(|commit| commit.abs_diff((good + bad) / 2)) else {
            return ((bad == good + 1).then_some(bad), probes);
        };
        probes += 1;
        match breakage.probe(commit, random) {
            ProbeResult::Passed => good = commit,
            ProbeResult::FailedAlike => bad = commit,
            ProbeResult::Outage => {}
            _ => skipped.push(commit),
        }
    }
}

struct Score {
    /// Of the cases in which a commit or the outside is named.
    right: f64,
    /// Of the cases whose cause is a commit, those in which a commit is named.
    named: f64,
    /// On average, beyond log2 of the number of suspects.
    extra_probes: f64,
}

fn score(label: &str, method: Method, conditions: &Conditions) -> Score {
    let (mut answers, mut right, mut of_commits, mut named) = (0, 0, 0, 0);
    let (mut probes, mut bits, mut within_a_day) = (0, 0.0, 0);
    for seed in 0..CASES as u64 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let breakage = Breakage::new(&mut random, conditions);
        let (answer, used) = method(&breakage, &mut random);
        answers += u32::from(answer.is_some());
        right += u32::from(answer == Some(breakage.cause));
        of_commits += u32::from(breakage.cause > 0);
        named += u32::from(breakage.cause > 0 && answer.is_some_and(|commit| commit > 0));
        probes += used;
        within_a_day += usize::from(used <= 20);
        bits += (breakage.weights.len() as f64).log2();
    }
    let score = Score {
        right: f64::from(right) / f64::from(answers),
        named: f64::from(named) / f64::from(of_commits),
        extra_probes: (probes as f64 - bits) / CASES as f64,
    };
    println!(
        "{label}: {:.1}% right, {:.1}% named, {:.1} probes ({:+.1} on log2), {:.0}% within 20",
        100.0 * score.right,
        100.0 * score.named,
        probes as f64 / CASES as f64,
        score.extra_probes,
        100.0 * within_a_day as f64 / CASES as f64,
    );
    score
}

fn compare(label: &str, conditions: Conditions) -> [Score; 2] {
    let methods: [(&str, Method); 2] = [("ours", ours), ("plain", plain)];
    methods.map(|(name, method)| score(&format!("{label}, {name}"), method, &conditions))
}

#[test]
fn the_search_names_the_right_cause_among_flakes_and_mishaps() {
    let mixed = Conditions {
        flake_rates: 0.0..=0.3,
        has_mishaps: true,
        cause_strikes: 1.0,
    };
    let with = |flake_rates| Conditions {
        flake_rates,
        ..mixed.clone()
    };
    let [ours, plain] = compare("0 to 30% flakes", mixed.clone());
    assert!(ours.right >= 0.98 && ours.named >= 0.9 && plain.right < ours.right);
    let [ours, _] = compare("30% flakes", with(0.3..=0.3));
    assert!(ours.right >= 0.98 && ours.named >= 0.9);
    let [ours, _] = compare("no flakes", with(0.0..=0.0));
    assert!(ours.right == 1.0 && ours.extra_probes <= 2.0);
}

#[test]
fn without_flakes_or_mishaps_the_search_costs_little_more_than_plain_bisection() {
    let calm = Conditions {
        flake_rates: 0.0..=0.0,
        has_mishaps: false,
        cause_strikes: 1.0,
    };
    let [ours, _] = compare("calm", calm.clone());
    assert!(ours.right == 1.0 && ours.named == 1.0 && ours.extra_probes <= 2.0);
    let race = Conditions {
        cause_strikes: 0.5,
        ..calm
    };
    let [ours, plain] = compare("a cause that strikes half the time", race);
    assert!(ours.right > plain.right);
}
