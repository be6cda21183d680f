//! How likely each commit is to be the first with a failure, after some noisy probes.
//!
//! Commits are numbered oldest first, from 0 for the one that is thought to be good. A *start* is
//! the first commit that has the failure. A start of 0 means that all have it, and a start past the
//! last commit means that none does.

use serde::{Deserialize, Serialize};

/// The prior probabilities that all commits have the failure, and that none has it in a probe.
const ALL_FAIL: f64 = 0.05;
const NONE_FAILS: f64 = 0.05;
/// The chance that a cause outside the repository ends between two probes.
const OUTSIDE_CAUSE_ENDS: f64 = 0.015;
/// Clues can mislead, so they share out only this much of the suspects' probability.
const TRUST_IN_CLUES: f64 = 0.5;

/// The rates at which a good commit may show the failure. History and the probes weigh them.
const FLAKE_RATES: [f64; 6] = [0.02, 0.05, 0.1, 0.2, 0.3, 0.45];
/// The prior probability that a failure is flaky although history has not shown it.
const UNSEEN_FLAKINESS: f64 = 0.02;
/// The prior probability that the cause breaks the job only in some runs, as a race does.
const INTERMITTENT_CAUSE: f64 = 0.01;
/// How often a commit with such a cause passes.
const INTERMITTENT_PASSES: f64 = 0.5;

/// How often a failure came by chance before its incident.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct FlakeRecord {
    pub failures: usize,
    pub results: usize,
}

/// What kind of failure is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Nature {
    /// An error such as a compiler's, which seldom comes by chance.
    Steady,
    /// A failed test, a crash or a hang.
    MayComeAndGo,
}

impl Nature {
    /// Scales the prior probabilities of flakes and races.
    fn unsteadiness(self) -> f64 {
        match self {
            Self::Steady => 0.1,
            Self::MayComeAndGo => 1.0,
        }
    }
}

/// How often one commit passed, and how often it failed alike.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub passes: i32,
    pub failures: i32,
}

/// What the probes have shown.
#[derive(Default)]
pub struct Findings {
    /// One for each commit.
    pub tallies: Vec<Tally>,
    /// Some probes failed and all later ones passed, as if the failure had gone away.
    pub has_stopped_failing: bool,
}

/// One guess at how noisy probes are.
#[derive(Clone, Copy)]
struct Noise {
    prior: f64,
    good_fails: f64,
    bad_fails: f64,
}

impl Noise {
    fn all(record: FlakeRecord, nature: Nature) -> Vec<Self> {
        let flaky = UNSEEN_FLAKINESS * nature.unsteadiness();
        let intermittent = INTERMITTENT_CAUSE * nature.unsteadiness();
        let FlakeRecord { failures, results } = record;
        let passes = results.saturating_sub(failures);
        // In logarithms, since a long history makes each likelihood tiny.
        let fit = |rate: f64| failures as f64 * rate.ln() + passes as f64 * (1.0 - rate).ln();
        let each_rate = (flaky / FLAKE_RATES.len() as f64).ln();
        let mut rates = FLAKE_RATES
            .map(|rate| (rate, each_rate + fit(rate)))
            .to_vec();
        if failures == 0 {
            rates.push((0.0, (1.0 - flaky).ln()));
        }
        let best = rates.iter().map(|(_, fit)| *fit).fold(f64::MIN, f64::max);
        let causes = [
            (1.0, 1.0 - intermittent),
            (1.0 - INTERMITTENT_PASSES, intermittent),
        ];
        let with_each_cause = |(good_fails, fit): (f64, f64)| {
            causes.map(|(strikes, prior)| Self {
                prior: prior * (fit - best).exp(),
                good_fails,
                bad_fails: strikes + (1.0 - strikes) * good_fails,
            })
        };
        rates.into_iter().flat_map(with_each_cause).collect()
    }

    /// The likelihood of the tallies for each start.
    fn likelihoods(self, tallies: &[Tally]) -> Vec<f64> {
        let chance = |tally: &Tally, fails: f64| {
            fails.powi(tally.failures) * (1.0 - fails).powi(tally.passes)
        };
        let mut likelihoods = vec![1.0];
        let mut if_good = 1.0;
        for tally in tallies {
            if_good *= chance(tally, self.good_fails);
            likelihoods.push(if_good);
        }
        let mut if_bad = 1.0;
        for (start, tally) in tallies.iter().enumerate().rev() {
            if_bad *= chance(tally, self.bad_fails);
            likelihoods[start] *= if_bad;
        }
        likelihoods
    }
}

/// What we believe of one start.
#[derive(Clone, Copy, Default)]
struct Belief {
    probability: f64,
    /// The chances that a commit before the start, and one from it on, would fail in a probe.
    good_fails: f64,
    bad_fails: f64,
}

/// One belief for each start.
pub struct Beliefs(Vec<Belief>);

impl Beliefs {
    /// `weights` are the suspects', so there is none for commit 0.
    pub fn new(weights: &[f64], record: FlakeRecord, nature: Nature, findings: &Findings) -> Self {
        let priors = priors(weights);
        let mut beliefs = vec![Belief::default(); priors.len()];
        let noises = Noise::all(record, nature);
        if let (Some(none_fails), true) = (beliefs.last_mut(), findings.has_stopped_failing) {
            let any_noise: f64 = noises.iter().map(|noise| noise.prior).sum();
            none_fails.probability = ALL_FAIL * OUTSIDE_CAUSE_ENDS * any_noise;
        }
        for noise in noises {
            let likelihoods = noise.likelihoods(&findings.tallies);
            for ((belief, prior), likelihood) in beliefs.iter_mut().zip(&priors).zip(likelihoods) {
                let share = prior * noise.prior * likelihood;
                belief.probability += share;
                belief.good_fails += share * noise.good_fails;
                belief.bad_fails += share * noise.bad_fails;
            }
        }
        let total: f64 = beliefs.iter().map(|belief| belief.probability).sum();
        for belief in beliefs.iter_mut().filter(|one| one.probability > 0.0) {
            belief.good_fails /= belief.probability;
            belief.bad_fails /= belief.probability;
            belief.probability /= total;
        }
        Self(beliefs)
    }

    /// For each start.
    pub fn probabilities(&self) -> Vec<f64> {
        self.0.iter().map(|belief| belief.probability).collect()
    }

    /// For each commit, how many bits a probe of it is expected to tell about the start.
    pub fn information(&self) -> Vec<f64> {
        let (mut fails, mut noise) = (0.0, 0.0);
        for belief in &self.0 {
            fails += belief.probability * belief.good_fails;
            noise += belief.probability * entropy(belief.good_fails);
        }
        // With each later commit, one more start makes the probed commit a bad one.
        let commits = &self.0[..self.0.len() - 1];
        let bits = |belief: &Belief| {
            fails += belief.probability * (belief.bad_fails - belief.good_fails);
            noise += belief.probability * (entropy(belief.bad_fails) - entropy(belief.good_fails));
            entropy(fails) - noise
        };
        commits.iter().map(bits).collect()
    }
}

fn priors(weights: &[f64]) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    let even_share = 1.0 / weights.len() as f64;
    let suspects = weights.iter().map(|weight| {
        let share = TRUST_IN_CLUES * weight / total + (1.0 - TRUST_IN_CLUES) * even_share;
        share * (1.0 - ALL_FAIL - NONE_FAILS)
    });
    let all = [ALL_FAIL].into_iter().chain(suspects);
    all.chain([NONE_FAILS]).collect()
}

/// In bits, of an event with this chance.
fn entropy(chance: f64) -> f64 {
    let outcomes = [chance, 1.0 - chance].into_iter();
    let possible = outcomes.filter(|chance| *chance > 0.0);
    possible.map(|chance| -chance * chance.log2()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn no_findings(commits: usize) -> Findings {
        Findings {
            tallies: vec![Tally::default(); commits],
            ..Findings::default()
        }
    }

    /// The probability that commit 1 or 2 is the start, after commit 2 of 4 has failed once.
    fn after_a_failure(record: FlakeRecord) -> f64 {
        let mut findings = no_findings(5);
        findings.tallies[2].failures = 1;
        let probabilities =
            Beliefs::new(&[1.0; 4], record, Nature::MayComeAndGo, &findings).probabilities();
        assert!((probabilities.iter().sum::<f64>() - 1.0).abs() < 1e-9);
        probabilities[..=2].iter().sum()
    }

    #[test]
    fn a_failure_proves_less_the_flakier_it_is() {
        let record = |failures, results| after_a_failure(FlakeRecord { failures, results });
        assert!(record(0, 40) > 0.99);
        assert!((0.85..0.95).contains(&record(4, 40)));
        assert!((0.7..0.8).contains(&record(30_000, 100_000)));
    }

    #[test]
    fn the_middle_tells_most_unless_a_clue_points_elsewhere() {
        let best = |weights: &[f64]| {
            let beliefs = Beliefs::new(
                weights,
                FlakeRecord::default(),
                Nature::Steady,
                &no_findings(9),
            );
            let bits = beliefs.information();
            (0..9).max_by(|a, b| bits[*a].total_cmp(&bits[*b]))
        };
        assert_eq!(best(&[1.0; 8]), Some(4));
        assert_eq!(best(&[32.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]), Some(1));
    }
}
