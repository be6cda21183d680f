//! A failure's history: where it was looked for, and where it was found. Verdicts, incidents, the
//! lists of tests and of flakes, and plans all draw their conclusions from this one record.

use crate::model::text::fingerprint;
use crate::model::{Fingerprint, FlakeIndex, Outcome, PastRun, Presence, Sought};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::ops::RangeInclusive;

/// How far back a failure's history goes.
pub const HISTORY_DAYS: u64 = 30;

/// A real failure can be fixed and come back once. A failure that comes a third time is flaky.
const EPISODES_OF_A_FLAKE: usize = 3;
/// Real failures are rarely gone by the very next run twice.
const BRIEF_EPISODES_OF_A_FLAKE: usize = 2;
/// If this many authors have a failure with no pass between them, something outside is broken.
const CHANGES_OF_AN_OUTBREAK: usize = 3;
/// When more tests than this fail together in a change, the cause is the change or an outage.
const MAX_TESTS_BY_CHANCE: usize = 20;
/// Passes that are added to a history, so that a short one does not give a high rate.
const ASSUMED_PASSES: usize = 10;
/// We don't explain by chance what is less likely than this.
pub const PLAUSIBLE: f64 = 0.05;
/// A flaky failure is broken once its streak on the base is less likely than this.
const IMPLAUSIBLE_STREAK: f64 = 0.005;
/// An episode with this many of the base's results was a real breakage.
const RESULTS_OF_A_BREAKAGE: usize = 4;
const RUNS_UNTIL_BROKEN: RangeInclusive<usize> = 3..=8;

/// The most severe comes first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum FailureState {
    Broken,
    Flaky,
    Healthy,
}

/// Whose code a result is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Base,
    /// A hash of the author, since one author's pull requests are often built on each other. If
    /// the author is not known, it is a hash of the pull request.
    Change(i64),
}

impl Source {
    /// `None` for a run of another branch, whose change we cannot tell from its pull request's.
    pub fn of(run: &PastRun, base_branch: &str) -> Option<Self> {
        if run.is_on(base_branch) {
            return Some(Self::Base);
        }
        let number = run.pr?.to_string();
        let author = run.author.as_deref();
        Some(Self::Change(fingerprint([author.unwrap_or(&number)])))
    }
}

/// A job's result in one run. It has several outcomes if the job has shards, or if jobs cannot be
/// told apart.
#[derive(Clone)]
pub struct JobResult<'a> {
    pub run: &'a PastRun,
    pub outcomes: Vec<&'a Outcome>,
}

/// What one result shows about a failure.
#[derive(Clone, Copy)]
pub struct Observation<'a> {
    pub run: &'a PastRun,
    pub presence: Presence,
    /// A retry in the same run did not have the failure.
    pub passed_on_a_retry: bool,
    /// Another try of the same code did not have the failure, and the code was not a fork's.
    pub is_flake: bool,
    /// The job had too many failures for each of them to be a test's own.
    pub is_mass_failure: bool,
}

impl<'a> JobResult<'a> {
    pub fn has_failed(&self) -> bool {
        self.outcomes.iter().any(|one| one.failure.is_some())
    }

    pub fn has_test_lists(&self) -> bool {
        self.outcomes.iter().any(|one| !one.test_lists.is_empty())
    }

    pub fn observe(&self, sought: &Sought, flakes: &FlakeIndex) -> Observation<'a> {
        let latest = sought.in_latest(&self.outcomes);
        let retried = sought.in_retried(&self.outcomes);
        let presence = retried.map_or(latest, |retried| retried.min(latest));
        let flaked = |outcome: &&Outcome| flakes.has(self.run, outcome, sought.failure.signature);
        let mut attempts = self.outcomes.iter().flat_map(|one| one.failed_attempts());
        Observation {
            run: self.run,
            is_mass_failure: attempts.any(|one| one.symptom.failures.len() > MAX_TESTS_BY_CHANCE),
            presence,
            passed_on_a_retry: presence.is_present() && latest.is_gone(),
            is_flake: presence.is_present() && self.outcomes.iter().any(flaked),
        }
    }
}

/// A time in which the failure was there. While the base has it, that is one episode.
#[derive(Clone, Copy, Default)]
struct Episode {
    base_results: usize,
    /// The changes that had the failure for the first time.
    new_changes: usize,
    /// All results since it began, including the passes of changes that lag behind the base.
    results: usize,
    failures: usize,
}

impl Episode {
    fn is_a_breakage(&self) -> bool {
        self.base_results >= RESULTS_OF_A_BREAKAGE
    }
}

#[derive(Default)]
pub struct FailureHistory {
    is_of_a_test: bool,
    pub results: usize,
    pub failures: usize,
    /// How often it went away on unchanged code.
    pub flakes: usize,
    episodes: Vec<Episode>,
    /// Whether the last episode still lasts.
    pub is_in_an_episode: bool,
    /// How many of the base's latest results have it.
    base_streak: usize,
    base_passes: usize,
    /// The results since the latest one with the failure.
    pub passes_in_a_row: usize,
    changes: HashSet<i64>,
    /// The changes that have had it since the last result without it.
    outbreak: HashSet<i64>,
}

impl FailureHistory {
    pub fn new(failure: &Fingerprint) -> Self {
        Self {
            is_of_a_test: failure.is_test(),
            ..Self::default()
        }
    }

    /// Results must be added oldest first.
    pub fn add(&mut self, source: Option<Source>, seen: &Observation) {
        self.flakes += usize::from(seen.is_flake);
        let Some(source) = source else { return };
        if seen.presence.is_present() {
            if let (Source::Change(change), true) = (source, seen.is_mass_failure) {
                // Only a change's first failure counts towards flakiness, so this one will not.
                self.changes.insert(change);
            }
            self.add_failure(source);
        }
        if seen.presence.is_gone() || seen.passed_on_a_retry {
            self.add_passes(source, 1);
        }
    }

    pub fn add_failure(&mut self, source: Source) {
        self.results += 1;
        self.failures += 1;
        self.passes_in_a_row = 0;
        let mut episode = Episode::default();
        if self.is_in_an_episode {
            episode = self.episodes.pop().unwrap_or_default();
        }
        episode.results += 1;
        episode.failures += 1;
        match source {
            Source::Base => {
                self.base_streak += 1;
                episode.base_results += 1;
            }
            Source::Change(change) => {
                episode.new_changes += usize::from(self.changes.insert(change));
                self.outbreak.insert(change);
            }
        }
        self.episodes.push(episode);
        self.is_in_an_episode = true;
    }

    pub fn add_passes(&mut self, source: Source, count: usize) {
        if count == 0 {
            return;
        }
        self.results += count;
        self.passes_in_a_row += count;
        self.outbreak.clear();
        if source == Source::Base {
            self.base_streak = 0;
            self.base_passes += count;
        }
        self.is_in_an_episode &= self.base_streak > 0;
        if let (Some(episode), true) = (self.episodes.last_mut(), self.is_in_an_episode) {
            episode.results += count;
        }
    }

    /// The failures and the results that show how often the failure comes by chance. They leave out
    /// breakages, and an episode that the base still has.
    pub fn by_chance(&self) -> (usize, usize) {
        let (past, current) = self.episodes.split_at(self.episodes_over());
        let left_out = past.iter().filter(|one| one.is_a_breakage()).chain(current);
        left_out.fold((self.failures, self.results), |(failures, results), one| {
            (failures - one.failures, results - one.results)
        })
    }

    fn episodes_over(&self) -> usize {
        self.episodes.len() - usize::from(self.base_streak > 0)
    }

    /// How likely the failure is to come back by chance in this many further tries in a row.
    pub fn chance_of_repeats(&self, repeats: usize) -> f64 {
        let (failures, results) = self.by_chance();
        rate(failures, results).powf(repeats as f64)
    }

    /// The same for any reason outside the change, such as a breakage that it lags behind.
    pub fn chance_of_innocent_repeats(&self, repeats: usize) -> f64 {
        rate(self.failures, self.results).powf(repeats as f64)
    }

    /// How likely a result was to pass, before the passes that have come since the last failure.
    fn old_chance_of_a_pass(&self) -> f64 {
        let (failures, results) = self.by_chance();
        1.0 - rate(
            failures,
            results.saturating_sub(self.passes_in_a_row).max(failures),
        )
    }

    /// The episodes that are over for the base. Many changes can bring the same error, and can
    /// inherit a breakage, so only the episodes of a test that was never broken count without the base.
    fn past_episodes(&self) -> Vec<Episode> {
        let was_broken = self.episodes.iter().any(Episode::is_a_breakage);
        let counts_changes = self.is_of_a_test && !was_broken && !self.comes_only_with_changes();
        let mut episodes = self.episodes[..self.episodes_over()].to_vec();
        episodes.retain(|one| one.base_results > 0 || (counts_changes && one.new_changes > 0));
        // A failure that one change had, and then the base, was merged with that change.
        if let [first, second, ..] = episodes[..]
            && (first.base_results, first.new_changes) == (0, 1)
            && second.base_results > 0
        {
            episodes.remove(0);
        }
        episodes
    }

    fn was_on_base(&self) -> bool {
        self.episodes.iter().any(|one| one.base_results > 0)
    }

    /// Whether the base, which never had the failure, would have had it by now if it came by chance.
    fn comes_only_with_changes(&self) -> bool {
        let in_changes = self.results - self.base_passes;
        let chance_of_a_pass = 1.0 - rate(self.failures, in_changes);
        !self.was_on_base() && chance_of_a_pass.powf(self.base_passes as f64) < PLAUSIBLE
    }

    /// How often the failure has come and gone.
    pub fn times(&self) -> usize {
        self.past_episodes().len().max(self.flakes)
    }

    pub fn comes_and_goes(&self) -> bool {
        let episodes = self.past_episodes();
        let brief = episodes.iter().filter(|one| one.base_results <= 1).count();
        episodes.len() >= EPISODES_OF_A_FLAKE || brief >= BRIEF_EPISODES_OF_A_FLAKE
    }

    pub fn is_flaky(&self) -> bool {
        self.flakes > 0 || self.comes_and_goes()
    }

    /// Whether the failure has been seen in a way that casts doubt on blaming a change for it.
    pub fn is_familiar(&self) -> bool {
        if self.is_of_a_test {
            let was_brief_on_base = self.episodes.iter().any(|one| one.base_results == 1);
            was_brief_on_base || self.changes.len() > 1 || self.is_flaky()
        } else {
            // An error that the base had was a real breakage, and changes only inherited it.
            let is_unexplained = !self.was_on_base() && !self.comes_only_with_changes();
            is_unexplained && self.changes.len() >= CHANGES_OF_AN_OUTBREAK
        }
    }

    pub fn is_an_outbreak(&self) -> bool {
        self.outbreak.len() >= CHANGES_OF_AN_OUTBREAK
    }

    /// How many of the base's results in a row must have the failure for it to be broken.
    pub fn runs_until_broken(&self) -> usize {
        if !self.is_flaky() {
            return 1;
        }
        let (failures, results) = self.by_chance();
        if failures == 0 {
            return *RUNS_UNTIL_BROKEN.start();
        }
        let rate = (failures + 1) as f64 / (results + 2) as f64;
        let runs = (IMPLAUSIBLE_STREAK.ln() / rate.ln()).ceil() as usize;
        runs.clamp(*RUNS_UNTIL_BROKEN.start(), *RUNS_UNTIL_BROKEN.end())
    }

    pub fn state(&self) -> FailureState {
        if self.base_streak >= self.runs_until_broken() {
            FailureState::Broken
        } else if self.is_flaky() {
            FailureState::Flaky
        } else if self.is_an_outbreak() {
            FailureState::Broken
        } else {
            FailureState::Healthy
        }
    }
}

/// How many passes in a row, in each of the jobs that have had a failure, make its old rate
/// implausible.
pub fn passes_to_recover<'a>(in_each_job: impl Iterator<Item = &'a FailureHistory>) -> usize {
    let log_chance: f64 = in_each_job.map(|job| job.old_chance_of_a_pass().ln()).sum();
    (PLAUSIBLE.ln() / log_chance).ceil() as usize
}

fn rate(failures: usize, results: usize) -> f64 {
    failures.max(1) as f64 / (results + ASSUMED_PASSES) as f64
}

#[cfg(test)]
mod tests {
    use super::{FailureState::*, *};

    /// `F` and `P` are the base's results. A digit is a failure in that change, and `.` a pass in one.
    fn history(results: &str, is_of_a_test: bool) -> FailureHistory {
        let mut history = FailureHistory {
            is_of_a_test,
            ..FailureHistory::default()
        };
        for result in results.chars() {
            match result {
                'F' => history.add_failure(Source::Base),
                'P' => history.add_passes(Source::Base, 1),
                '.' => history.add_passes(Source::Change(0), 1),
                change => history.add_failure(Source::Change(change as i64)),
            }
        }
        history
    }

    #[test]
    fn the_state_follows_from_the_episodes() {
        for (results, state) in [
            ("PPF", Broken),
            ("PFFP", Healthy),
            ("FFPFFP", Healthy),
            ("FPFP", Flaky),
            ("FPPPPPPFPPPPPPFF", Flaky),
            ("FPPPPPPFPPPPPPFFFF", Broken),
            ("P1..2..", Flaky),
            ("P1..1..1", Healthy),
            ("P123", Broken),
        ] {
            assert_eq!(history(results, true).state(), state, "{results}");
        }
    }

    #[test]
    fn a_real_breakage_is_one_episode_however_many_changes_meet_it() {
        // Change 1 is merged, others inherit its failure or lag behind it, and it is reverted.
        assert!(!history("P1.F2.3.4P.", true).is_flaky());
        let mended = history("P1.2.F3F4F5F6P7.8.", true);
        assert!(!mended.is_flaky() && mended.chance_of_repeats(1) < 0.25);
    }

    #[test]
    fn other_changes_cannot_make_an_error_flaky_nor_a_test_that_the_base_always_passes() {
        assert!(!history("P1..2..", false).is_flaky());
        assert!(!history(&("P".repeat(40) + "1..2.."), true).is_flaky());
    }
}
