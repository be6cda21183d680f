//! Finds the streak of each failure in one workflow's runs of a branch, given oldest first.

use super::past::{CodeResult, Past, RUNS_REMEMBERED};
use super::streak::{BranchRun, Ending, Streak};
use super::track::{OpenStreak, Track};
use crate::model::failures::signature::Signature;
use crate::model::runs::superseding::{Extent, RUNS_UNTIL_GONE, RunResults};
use crate::model::{
    ConfigurationId, FailedAttempt, Fingerprint, Outcome, PastFlake, PastRun, Presence, ShardGroup,
    Sought, Status, TestLists, Time,
};
use crate::report::flakiness::bad_machines::BadMachines;
use indexmap::IndexMap;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// A failure that lasted more runs than this was not a flake, even if a retry ended it.
const MAX_RUNS_OF_A_FLAKE: usize = 2;
/// A workflow is noisy if this many of its latest runs had a failed test or an unexplained failure
/// that was gone in the next run.
const BRIEF_FAILURES_OF_A_NOISY_WORKFLOW: usize = 2;

pub struct Tracker<'a> {
    workflow: &'a str,
    /// When each failure first went away on unchanged code.
    first_flakes: HashMap<(ConfigurationId, Signature), Time>,
    bad_machines: &'a BadMachines,
    tracks: Vec<Track>,
    track_of: HashMap<ConfigurationId, usize>,
    pasts_of_shards: HashMap<ShardGroup, Past>,
    runs_seen: usize,
    /// The positions of the runs in which a failure of a single run was gone again.
    brief_failures: VecDeque<usize>,
    ended: Vec<Streak>,
}

/// The run that is being added.
struct Step<'a> {
    point: Arc<BranchRun>,
    lists: &'a TestLists,
    of_shards: HashMap<ShardGroup, CodeResult>,
    /// The streaks that shards had before this run. A test may have moved to another shard.
    in_shards: HashMap<(ShardGroup, Signature), Streak>,
}

impl<'a> Tracker<'a> {
    pub fn new(workflow: &'a str, flakes: &[PastFlake], bad_machines: &'a BadMachines) -> Self {
        let mut first_flakes = HashMap::new();
        for PastFlake {
            flake, created_at, ..
        } in flakes
        {
            for signature in flake.signatures() {
                let first = first_flakes
                    .entry((flake.configuration, signature))
                    .or_insert(*created_at);
                *first = *created_at.min(first);
            }
        }
        Self {
            workflow,
            first_flakes,
            bad_machines,
            tracks: Vec::new(),
            track_of: HashMap::new(),
            pasts_of_shards: HashMap::new(),
            runs_seen: 0,
            brief_failures: VecDeque::new(),
            ended: Vec::new(),
        }
    }

    /// Continues a streak that began before the first run that the tracker is given.
    pub fn resume(&mut self, streak: &Streak) {
        let track = self.track(streak.identities.iter().copied());
        for open in OpenStreak::resumed(streak) {
            self.tracks[track].open.insert(open.failure.signature, open);
        }
    }

    fn track(&mut self, identities: impl Iterator<Item = ConfigurationId>) -> usize {
        let identities: Vec<_> = identities.collect();
        let known = identities
            .iter()
            .find_map(|id| self.track_of.get(id).copied());
        let track = known.unwrap_or_else(|| {
            self.tracks.push(Track::default());
            self.tracks.len() - 1
        });
        self.track_of
            .extend(identities.into_iter().map(|id| (id, track)));
        track
    }

    /// `lists` must know the tests of this run's failed jobs, and of the earlier runs'.
    pub fn add(&mut self, run: &PastRun, lists: &TestLists) {
        self.runs_seen += 1;
        let mut step = Step {
            point: Arc::new(BranchRun::of(run)),
            lists,
            of_shards: HashMap::new(),
            in_shards: self.streaks_in_shards(),
        };
        let mut results: IndexMap<usize, (&Outcome, CodeResult)> = IndexMap::new();
        // Treat a failed job that is allowed to fail as if it were absent.
        for outcome in run
            .outcomes()
            .filter(|one| !one.allowed_to_fail || one.passed())
        {
            let track = self.track(outcome.identities());
            self.tracks[track].shards = outcome.shards;
            let (_, own) = results
                .entry(track)
                .or_insert((outcome, CodeResult::default()));
            let failure = self.failure_of_the_code(run, outcome);
            let shards = outcome
                .shards
                .map(|all| step.of_shards.entry(all).or_default());
            for result in shards.into_iter().chain([own]) {
                note(result, outcome, failure.clone());
            }
        }
        let extent = Arc::new(Extent::of(&RunResults {
            outcomes: &run.digest.outcomes,
            finished: run.finished,
            ..RunResults::default()
        }));
        for (&track, (outcome, result)) in &results {
            self.tracks[track].whole_runs_without_it = 0;
            if result.has_a_result() {
                self.follow(track, result, &step);
                self.begin_streaks(track, outcome, result, &step);
                self.tracks[track].past.add(&step.point, result);
                self.tracks[track].extent = Some(extent.clone());
            }
        }
        for track in (0..self.tracks.len()).filter(|track| !results.contains_key(track)) {
            self.miss(track, &extent, &step);
        }
        for (shards, result) in &step.of_shards {
            let past = self.pasts_of_shards.entry(*shards).or_default();
            past.add(&step.point, result);
        }
    }

    fn streaks_in_shards(&self) -> HashMap<(ShardGroup, Signature), Streak> {
        let mut streaks = HashMap::new();
        for track in &self.tracks {
            let Some(shards) = track.shards else { continue };
            let of_tests = track.open.iter().filter(|(_, open)| open.failure.is_test());
            streaks.extend(of_tests.map(|(test, open)| ((shards, *test), open.streak.clone())));
        }
        streaks
    }

    /// A failure still counts while it is being re-run, and if the re-run meets an outage.
    fn failure_of_the_code(&self, run: &PastRun, outcome: &Outcome) -> Option<Arc<FailedAttempt>> {
        let is_of_the_code = |attempt: &&FailedAttempt| {
            !attempt.only_follows
                && !attempt.symptom.infrastructure
                && self.bad_machines.explain(run, outcome, attempt).is_none()
        };
        let latest = outcome.failed_attempts().filter(is_of_the_code).last();
        latest.cloned().map(Arc::new)
    }

    fn follow(&mut self, track: usize, result: &CodeResult, step: &Step) {
        let shards = self.tracks[track]
            .shards
            .and_then(|all| step.of_shards.get(&all));
        for (signature, mut open) in std::mem::take(&mut self.tracks[track].open) {
            match open.follow(result, shards, &step.point, step.lists) {
                Some(how) => self.end(open, how, result.passed_on_a_retry, &step.point),
                None if open.is_forgotten() => {}
                None => drop(self.tracks[track].open.insert(signature, open)),
            }
        }
    }

    fn end(&mut self, open: OpenStreak, how: Ending, on_a_retry: bool, point: &BranchRun) {
        let may_be_noise = open.failure.is_test() || !open.failure.is_identified();
        let streak = open.end(how, point);
        if how == Ending::Passed {
            if may_be_noise
                && streak.runs == 1
                && self.brief_failures.back() != Some(&self.runs_seen)
            {
                self.brief_failures.push_back(self.runs_seen);
                let first = self.runs_seen.saturating_sub(RUNS_REMEMBERED);
                self.brief_failures.retain(|position| *position > first);
            }
            let passed_unchanged = on_a_retry || streak.last_bad.has_the_commit_of(point);
            let is_short = streak.runs <= MAX_RUNS_OF_A_FLAKE;
            if streak.first_bad.has_the_commit_of(point) || (passed_unchanged && is_short) {
                return;
            }
        }
        self.ended.push(streak);
    }

    /// The run lacks the configuration. Its tests may have gone to other shards.
    fn miss(&mut self, index: usize, extent: &Arc<Extent>, step: &Step) {
        let track = &mut self.tracks[index];
        let Some((_, first)) = track.open.first() else {
            return;
        };
        let earlier = track.extent.get_or_insert_with(|| extent.clone());
        track.whole_runs_without_it += usize::from(extent.has_dropped(&first.streak.job, earlier));
        let has_left = track.whole_runs_without_it >= RUNS_UNTIL_GONE;
        let shards = track.shards.and_then(|all| step.of_shards.get(&all));
        for (signature, open) in std::mem::take(&mut track.open) {
            let there = shards.map(|all| all.presence(&open.seek(step.lists)));
            if there.is_some_and(|there| {
                there.is_gone() || (there.is_present() && open.failure.is_test())
            }) {
                self.ended.push(open.end(Ending::Passed, &step.point));
            } else if has_left {
                self.ended
                    .push(open.end(Ending::LeftTheMatrix, &step.point));
            } else {
                track.open.insert(signature, open);
            }
        }
    }

    fn begin_streaks(&mut self, index: usize, outcome: &Outcome, result: &CodeResult, step: &Step) {
        for attempt in &result.failed {
            let open = &mut self.tracks[index].open;
            if !attempt.symptom.is_known() && !open.is_empty() {
                continue;
            }
            let forerunner = take_forerunner(open, attempt, step.lists);
            let unsettled = open.values().filter(|one| one.results_in_doubt > 0).count();
            let mut failures: Vec<&Fingerprint> = attempt.symptom.failures.iter().collect();
            failures.retain(|failure| {
                let is_a_side_note = attempt.symptom.is_known() && !failure.is_identified();
                !is_a_side_note && !open.contains_key(&failure.signature)
            });
            for failure in failures {
                let sought = Sought {
                    failure,
                    seen_in: attempt,
                    lists: step.lists,
                };
                let mut streak = self.new_streak(index, outcome, &sought, step);
                let moved = outcome
                    .shards
                    .and_then(|all| step.in_shards.get(&(all, failure.signature)));
                if let Some(earlier) = forerunner.as_ref().or(moved) {
                    streak.go_on_from(earlier);
                } else if unsettled > 1 {
                    // A job that has a new error in every run really has one fault.
                    streak.runs_needed = streak.runs_needed.max(2);
                }
                let (failure, seen_in) = (*failure, attempt.clone());
                let open = OpenStreak {
                    streak,
                    failure,
                    seen_in,
                    results_in_doubt: 0,
                };
                self.tracks[index].open.insert(failure.signature, open);
            }
        }
    }

    /// Only earlier runs decide how long a failure must last, so that no incident opens in hindsight.
    fn new_streak(&self, index: usize, outcome: &Outcome, sought: &Sought, step: &Step) -> Streak {
        let (failure, point) = (sought.failure, &*step.point);
        let of_shards = outcome
            .shards
            .and_then(|all| self.pasts_of_shards.get(&all));
        let past = match of_shards {
            Some(past) if failure.is_test() => past,
            _ => &self.tracks[index].past,
        };
        let last_good = past.last_good(sought).cloned();
        let mut history = past.history(sought, |result| match result.presence(sought) {
            Presence::Unclear if !failure.is_identified() => Presence::Found,
            presence => presence,
        });
        let first_flake = self
            .first_flakes
            .get(&(outcome.configuration(), failure.signature));
        let has_flaked = first_flake.is_some_and(|first| *first <= point.at.created_at)
            || last_good
                .as_ref()
                .is_some_and(|good| good.has_the_commit_of(point));
        history.flakes += usize::from(has_flaked);
        let recent = self
            .brief_failures
            .iter()
            .filter(|at| *at + RUNS_REMEMBERED > self.runs_seen);
        let may_be_noise = (failure.is_test() || !failure.is_identified())
            && recent.count() >= BRIEF_FAILURES_OF_A_NOISY_WORKFLOW;
        let often_fails = past.history(sought, |_| Presence::Found).comes_and_goes();
        let at_least = if may_be_noise || often_fails { 2 } else { 1 };
        Streak {
            workflow: self.workflow.to_owned(),
            identities: outcome.identities().collect(),
            job: sought.seen_in.job.clone(),
            signatures: Vec::from_iter(failure.is_identified().then_some(failure.signature)),
            signature_version: sought.seen_in.symptom.version,
            causes: Vec::from_iter(failure.cause()),
            last_good,
            first_bad: point.clone(),
            last_bad: point.clone(),
            runs: 1,
            runs_needed: history.runs_until_broken().max(at_least),
            end: None,
        }
    }

    /// Closes all streaks, because the workflow no longer runs. `run` is the later run of another
    /// workflow that shows this.
    pub fn retire(&mut self, run: &PastRun) {
        let point = BranchRun::of(run);
        let open = self
            .tracks
            .iter_mut()
            .flat_map(|track| track.open.drain(..));
        self.ended
            .extend(open.map(|(_, one)| one.end(Ending::LeftTheMatrix, &point)));
    }

    pub fn finish(self) -> Vec<Streak> {
        let open = self
            .tracks
            .into_iter()
            .flat_map(|track| track.open.into_values());
        Streak::join(self.ended.into_iter().chain(open.map(|one| one.streak)))
    }
}

fn note(result: &mut CodeResult, outcome: &Outcome, failure: Option<Arc<FailedAttempt>>) {
    if outcome.passed() || outcome.passed_earlier {
        result.passed += 1;
        result.passed_on_a_retry |= failure.is_some();
    } else {
        result.has_gaps |= failure.is_none() && outcome.status != Status::Skipped;
        result.failed.extend(failure);
    }
}

/// Takes out the streaks that this attempt's failures continue under new signatures: one whose error
/// was not known, or those that an earlier version of the rules has signed. Returns the oldest.
fn take_forerunner(
    open: &mut IndexMap<Signature, OpenStreak>,
    attempt: &FailedAttempt,
    lists: &TestLists,
) -> Option<Streak> {
    let is_continued = |_: &Signature, one: &mut OpenStreak| {
        let is_outdated = one.streak.signature_version != attempt.symptom.version;
        (is_outdated || !one.failure.is_identified())
            && attempt.symptom.is_known()
            && one.seek(lists).in_attempt(attempt) == Presence::Unclear
    };
    let taken = open.extract_if(.., is_continued).map(|(_, one)| one.streak);
    taken.min_by_key(|streak| streak.first_bad.at)
}
