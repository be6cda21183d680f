//! Decides which commit to probe next, and when to stop.

use super::ProbeResult;
use super::beliefs::{Beliefs, Findings, FlakeRecord, Nature, Tally};
use std::ops::RangeInclusive;

/// What "all but certain" means.
const CERTAIN: f64 = 0.997;
/// This is enough if nothing suggests a flake, and the search has taken `SPARE_PROBES` more than
/// plain bisection would.
const CERTAIN_ENOUGH: f64 = 0.98;
const SPARE_PROBES: usize = 2;
const MAX_PROBES: usize = 40;
/// After this many probes in a row that told nothing, more would be wasted.
const SILENT_IN_A_ROW: usize = 5;
/// A commit is passed over once this many of its probes have told nothing.
const SILENT_AT_ONE_COMMIT: usize = 2;
/// The chance that a commit which failed in another way gives a result the next time.
const SECOND_CHANCE: f64 = 0.1;
/// A commit that doesn't build seldom comes alone. Its neighbour is as unlucky with this chance.
const NEIGHBOUR_FAILS_TOO: f64 = 0.6;

/// Commits are numbered oldest first. Commit 0 is thought to be good, and the suspects follow it.
pub struct Search<'a> {
    /// How strongly the clues point at each suspect. One without a clue has 1.
    pub weights: &'a [f64],
    pub flakes: FlakeRecord,
    pub nature: Nature,
    /// The commit and the result of each probe, oldest first.
    pub results: &'a [(usize, ProbeResult)],
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Probe(usize),
    Cause(usize),
    /// The failure is there already in commit 0.
    AllFail,
    /// Not even the last commit fails in a probe.
    NoneFails,
    /// The cause is one of these commits, and those that would tell which cannot be tested.
    Among(RangeInclusive<usize>),
    /// The probes tell nothing.
    NoAnswers,
    TooManyProbes,
}

impl Search<'_> {
    pub fn next_step(&self) -> Step {
        let findings = self.findings();
        let beliefs = self.beliefs(&findings);
        let tallies = findings.tallies;
        let step = match self.certain_starts(&beliefs, &tallies) {
            Some(starts) => self.conclude(starts, &tallies),
            None => self.most_telling(&beliefs, &tallies),
        };
        let latest = self.results.iter().rev();
        let silent = latest.take_while(|(_, result)| !result.tells()).count();
        match step {
            Step::Probe(_) if silent >= SILENT_IN_A_ROW => Step::NoAnswers,
            Step::Probe(_) if self.results.len() >= MAX_PROBES => Step::TooManyProbes,
            step => step,
        }
    }

    /// For each commit, the probability that it is the first to fail. One more entry is for none.
    pub fn probabilities(&self) -> Vec<f64> {
        self.beliefs(&self.findings()).probabilities()
    }

    fn beliefs(&self, findings: &Findings) -> Beliefs {
        Beliefs::new(self.weights, self.flakes, self.nature, findings)
    }

    fn last(&self) -> usize {
        self.weights.len()
    }

    fn findings(&self) -> Findings {
        let mut tallies = vec![Tally::default(); self.last() + 1];
        for &(commit, result) in self.results {
            if let Some(tally) = tallies.get_mut(commit) {
                tally.passes += i32::from(result == ProbeResult::Passed);
                tally.failures += i32::from(result == ProbeResult::FailedAlike);
            }
        }
        let results = self.results.iter().map(|(_, result)| *result);
        let mut turns: Vec<ProbeResult> = results.filter(|result| result.tells()).collect();
        turns.dedup();
        Findings {
            tallies,
            has_stopped_failing: turns == [ProbeResult::FailedAlike, ProbeResult::Passed],
        }
    }

    fn is_passed_over(&self, commit: usize, tallies: &[Tally]) -> bool {
        let silent = self
            .results
            .iter()
            .filter(|(at, result)| *at == commit && !result.tells());
        let told = tallies[commit].passes + tallies[commit].failures;
        silent.count() >= SILENT_AT_ONE_COMMIT + told as usize
    }

    fn certainty_wanted(&self, tallies: &[Tally]) -> f64 {
        let halvings = self.last().max(1).ilog2() as usize;
        let mut since_a_failure = tallies.iter().skip_while(|tally| tally.failures == 0);
        let has_flaked = self.flakes.failures > 0 || since_a_failure.any(|tally| tally.passes > 0);
        if has_flaked || self.results.len() < halvings + SPARE_PROBES {
            CERTAIN
        } else {
            CERTAIN_ENOUGH
        }
    }

    /// The start that is all but certain, or a range of starts that no further probe can tell apart.
    fn certain_starts(
        &self,
        beliefs: &Beliefs,
        tallies: &[Tally],
    ) -> Option<RangeInclusive<usize>> {
        let (probabilities, wanted) = (beliefs.probabilities(), self.certainty_wanted(tallies));
        if let Some(start) = probabilities.iter().position(|one| *one >= wanted) {
            return Some(start..=start);
        }
        let mut first = 0;
        for start in 0..probabilities.len() {
            if start > self.last() || !self.is_passed_over(start, tallies) {
                if probabilities[first..=start].iter().sum::<f64>() >= wanted {
                    return Some(first..=start);
                }
                first = start + 1;
            }
        }
        None
    }

    /// Probability alone names nobody. The commit must have failed, and the one before it passed.
    fn conclude(&self, starts: RangeInclusive<usize>, tallies: &[Tally]) -> Step {
        let (first, last) = starts.into_inner();
        let good = first.checked_sub(1);
        let bad = (last <= self.last()).then_some(last);
        let unproven_good = good.filter(|good| tallies[*good].passes == 0);
        let unproven_bad = bad.filter(|bad| tallies[*bad].failures == 0);
        match (unproven_good.or(unproven_bad), good, bad) {
            (Some(commit), ..) if !self.is_passed_over(commit, tallies) => Step::Probe(commit),
            (None, Some(_), Some(_)) if first == last => Step::Cause(first),
            (None, Some(_), Some(_)) => Step::Among(first..=last),
            (None, None, Some(0)) => Step::AllFail,
            (None, Some(_), None) if first == last => Step::NoneFails,
            _ => Step::NoAnswers,
        }
    }

    fn most_telling(&self, beliefs: &Beliefs, tallies: &[Tally]) -> Step {
        let candidates = (0..=self.last()).filter(|commit| !self.is_passed_over(*commit, tallies));
        let bits = beliefs.information();
        let worth = |commit: usize| bits[commit] * self.chance_of_a_result(commit, tallies);
        let best = candidates
            .map(|commit| (commit, worth(commit)))
            .min_by(|(_, a), (_, b)| b.total_cmp(a));
        best.map_or(Step::NoAnswers, |(commit, _)| Step::Probe(commit))
    }

    fn chance_of_a_result(&self, commit: usize, tallies: &[Tally]) -> f64 {
        let has_told = |commit: usize| tallies[commit].passes + tallies[commit].failures > 0;
        let broken = self.results.iter().filter(|(other, result)| {
            let mut between = commit.min(*other)..=commit.max(*other).min(self.last());
            *result == ProbeResult::FailedOtherwise && !between.any(has_told)
        });
        let reach = (self.last() as f64 / 10.0).max(2.0);
        match broken.map(|(other, _)| other.abs_diff(commit)).min() {
            None => 1.0,
            Some(0) => SECOND_CHANCE,
            Some(distance) => 1.0 - NEIGHBOUR_FAILS_TOO * (-((distance - 1) as f64) / reach).exp(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ProbeResult::{Cancelled, FailedAlike, FailedOtherwise, Passed};

    /// `run` gets the commit and the number of probes before. Gives the end and the commits probed.
    fn play(weights: &[f64], run: impl Fn(usize, usize) -> ProbeResult) -> (Step, Vec<usize>) {
        let mut results = Vec::new();
        loop {
            let search = Search {
                weights,
                flakes: FlakeRecord::default(),
                nature: Nature::MayComeAndGo,
                results: &results,
            };
            match search.next_step() {
                Step::Probe(commit) => results.push((commit, run(commit, results.len()))),
                end => return (end, results.iter().map(|(commit, _)| *commit).collect()),
            }
        }
    }

    fn broken_from(start: usize, commit: usize) -> ProbeResult {
        if commit >= start { FailedAlike } else { Passed }
    }

    #[test]
    fn one_of_eight_is_found_in_five_probes_wherever_the_clues_point() {
        for strength in [2.0, 4.0, 8.0, 32.0] {
            for pattern in 0..256 {
                let weight = |suspect: u32| {
                    if pattern >> suspect & 1 == 1 {
                        strength
                    } else {
                        1.0
                    }
                };
                let weights: Vec<f64> = (0..8).map(weight).collect();
                for cause in 1..=8 {
                    let (end, probed) = play(&weights, |commit, _| broken_from(cause, commit));
                    assert_eq!(end, Step::Cause(cause));
                    assert!(probed.len() <= 5, "{weights:?} {probed:?}");
                }
            }
        }
    }

    #[test]
    fn nobody_is_named_if_all_commits_fail_or_none_does() {
        for suspects in [1, 8, 250] {
            let weights = vec![1.0; suspects];
            let (end, probed) = play(&weights, |_, _| FailedAlike);
            assert!(end == Step::AllFail && probed.contains(&0));
            let (end, probed) = play(&weights, |_, _| Passed);
            assert!(end == Step::NoneFails && probed.contains(&suspects));
        }
    }

    #[test]
    fn nobody_is_named_if_an_outside_cause_ends_during_the_search() {
        for ends_after in 1..4 {
            let run = |_, before| {
                if before < ends_after {
                    FailedAlike
                } else {
                    Passed
                }
            };
            assert_eq!(play(&[1.0; 8], run).0, Step::NoneFails);
        }
    }

    #[test]
    fn a_commit_that_does_not_build_is_worked_around_unless_it_hides_the_cause() {
        let with_cause = |cause| {
            let run = |commit, _| match commit {
                3 | 4 => FailedOtherwise,
                _ => broken_from(cause, commit),
            };
            play(&[1.0; 8], run).0
        };
        assert_eq!(with_cause(6), Step::Cause(6));
        assert_eq!(with_cause(2), Step::Cause(2));
        assert_eq!(with_cause(5), Step::Among(3..=5));
        assert_eq!(with_cause(3), Step::Among(3..=5));
    }

    #[test]
    fn a_cancelled_probe_is_repeated_and_a_workflow_that_never_answers_is_given_up() {
        let run = |commit, before| match before {
            0 => Cancelled,
            _ => broken_from(5, commit),
        };
        let (end, probed) = play(&[1.0; 8], run);
        assert_eq!((end, &probed[..2]), (Step::Cause(5), &[4, 4][..]));
        let (end, probed) = play(&[1.0; 100], |_, _| FailedOtherwise);
        assert_eq!((end, probed.len()), (Step::NoAnswers, SILENT_IN_A_ROW));
    }
}
