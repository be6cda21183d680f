//! Finds the failure streaks in one workflow's runs of a branch, given oldest first.

use super::streak::{BranchRun, End, Ending, Streak};
use super::threshold::{self, PastStreak, Precedents};
use crate::model::runs::superseding::{Extent, RUNS_UNTIL_GONE, RunResults};
use crate::model::{
    ConfigurationId, FailedAttempt, Likeness, Outcome, PastFlake, PastRun, Symptom,
};
use indexmap::IndexMap;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// A configuration's failures in this many runs show what to expect of it.
pub const RUNS_REMEMBERED: usize = 40;
/// A job that has a new error in every run really has one fault, which we cannot name.
const MAX_OPEN_AT_ONCE: usize = 4;
/// A failure that lasted more runs than this was not a flake, even if a retry ended it.
const MAX_RUNS_OF_A_FLAKE: usize = 2;

pub struct Tracker<'a> {
    workflow: &'a str,
    flakes: HashMap<ConfigurationId, Vec<&'a PastFlake>>,
    tracks: Vec<Track>,
    track_of: HashMap<ConfigurationId, usize>,
    runs_seen: usize,
    /// The positions of the runs in which an unexplained failure of a single run was gone again.
    brief_failures: VecDeque<usize>,
    ended: Vec<Streak>,
}

/// The state of one configuration.
#[derive(Default)]
struct Track {
    results: usize,
    last_good: Option<Arc<BranchRun>>,
    open: Vec<Streak>,
    /// Each past streak, with the value of `results` when it ended.
    past_streaks: VecDeque<(usize, PastStreak)>,
    /// The extent of the run in which the configuration last failed.
    extent: Option<Arc<Extent>>,
    whole_runs_without_it: usize,
}

/// What a job's outcome says about the code.
enum Signal<'a> {
    Failed(&'a FailedAttempt),
    Silent,
    Passed { on_a_retry: bool },
}

impl<'a> Signal<'a> {
    fn of(outcome: &'a Outcome) -> Self {
        if outcome.passed() || outcome.passed_earlier {
            let mut failed = outcome.failed_attempts();
            return Self::Passed {
                on_a_retry: failed.any(|attempt| !attempt.symptom.infrastructure),
            };
        }
        // A failure still counts while it is being re-run, and if the re-run meets an outage.
        let own = outcome
            .failed_attempts()
            .filter(|attempt| !attempt.only_follows && !attempt.symptom.infrastructure);
        own.last().map_or(Self::Silent, Self::Failed)
    }

    /// Among jobs that cannot be told apart, the most severe signal counts.
    fn severity(&self) -> u8 {
        match self {
            Self::Failed(_) => 2,
            Self::Silent => 1,
            Self::Passed { .. } => 0,
        }
    }
}

impl<'a> Tracker<'a> {
    pub fn new(workflow: &'a str, flakes: &'a [PastFlake]) -> Self {
        let mut by_configuration: HashMap<_, Vec<_>> = HashMap::new();
        for past in flakes {
            by_configuration
                .entry(past.flake.configuration)
                .or_default()
                .push(past);
        }
        Self {
            workflow,
            flakes: by_configuration,
            tracks: Vec::new(),
            track_of: HashMap::new(),
            runs_seen: 0,
            brief_failures: VecDeque::new(),
            ended: Vec::new(),
        }
    }

    /// Continues a streak that began before the first run that the tracker is given.
    pub fn resume(&mut self, streak: &Streak) {
        let track = self.track(streak.identities.iter().copied());
        let resumed = Streak {
            end: None,
            ..streak.clone()
        };
        self.tracks[track].open.push(resumed);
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

    pub fn add(&mut self, run: &PastRun) {
        self.runs_seen += 1;
        let outcomes = &run.digest.outcomes;
        let mut signals: IndexMap<usize, (Signal, &Outcome)> = IndexMap::new();
        // Treat a failed job that is allowed to fail as if it were absent.
        for outcome in outcomes
            .iter()
            .filter(|outcome| !outcome.allowed_to_fail || outcome.passed())
        {
            let (track, signal) = (self.track(outcome.identities()), Signal::of(outcome));
            if signals
                .get(&track)
                .is_none_or(|(other, _)| other.severity() < signal.severity())
            {
                signals.insert(track, (signal, outcome));
            }
        }
        let point = Arc::new(BranchRun::of(run));
        let extent = Arc::new(Extent::of(&RunResults {
            outcomes,
            finished: run.finished,
            ..RunResults::default()
        }));
        for (&track, (signal, outcome)) in &signals {
            self.tracks[track].whole_runs_without_it = 0;
            match signal {
                Signal::Failed(attempt) => {
                    self.fail(track, outcome, attempt, &point);
                    self.tracks[track].extent = Some(extent.clone());
                }
                Signal::Passed { on_a_retry } => self.pass(track, *on_a_retry, &point),
                Signal::Silent => {}
            }
        }
        for (index, track) in self.tracks.iter_mut().enumerate() {
            if track.open.is_empty() || signals.contains_key(&index) {
                continue;
            }
            let earlier = track.extent.get_or_insert_with(|| extent.clone());
            track.whole_runs_without_it += usize::from(extent.is_complete_compared_to(earlier));
            if track.whole_runs_without_it >= RUNS_UNTIL_GONE {
                self.ended
                    .extend(track.close(Ending::LeftTheMatrix, &point));
            }
        }
    }

    fn pass(&mut self, track: usize, on_a_retry: bool, point: &Arc<BranchRun>) {
        let track = &mut self.tracks[track];
        track.results += 1;
        track.last_good = Some(point.clone());
        for streak in track.close(Ending::Passed, point) {
            let is_brief = streak.runs == 1 && !streak.symptom.is_known();
            if is_brief && self.brief_failures.back() != Some(&self.runs_seen) {
                self.brief_failures.push_back(self.runs_seen);
            }
            let past = PastStreak {
                symptom: streak.symptom.clone(),
                runs: streak.runs,
            };
            track.past_streaks.push_back((track.results, past));
            let first_bad_commit_passed = streak.first_bad.has_the_commit_of(point);
            let passed_unchanged = on_a_retry || streak.last_bad.has_the_commit_of(point);
            let is_short = streak.runs <= MAX_RUNS_OF_A_FLAKE;
            let went_by_itself = first_bad_commit_passed || (passed_unchanged && is_short);
            if !went_by_itself {
                self.ended.push(streak);
            }
        }
    }

    fn fail(
        &mut self,
        index: usize,
        outcome: &Outcome,
        attempt: &FailedAttempt,
        point: &BranchRun,
    ) {
        let symptom = &attempt.symptom;
        let track = &mut self.tracks[index];
        track.results += 1;
        let mut signatures: Vec<_> = symptom.signatures().collect();
        let mut is_accounted_for = false;
        for streak in &mut track.open {
            let missing = symptom.missing_from(&streak.symptom);
            signatures.retain(|signature| missing.contains(signature));
            let may_be_it = symptom.compare(&streak.symptom) != Likeness::Different;
            is_accounted_for |= may_be_it;
            if may_be_it
                || symptom
                    .signatures()
                    .any(|one| streak.signatures.contains(&one))
            {
                streak.extend(symptom, point);
            }
        }
        let is_new =
            !is_accounted_for && !signatures.is_empty() && track.open.len() < MAX_OPEN_AT_ONCE;
        if !track.open.is_empty() && !is_new {
            return;
        }
        // For a second error, the last run without that error counts as the last good run.
        let without_it = track
            .open
            .iter()
            .map(|streak| &streak.last_bad)
            .filter(|last| last.at < point.at);
        let before = without_it
            .max_by_key(|last| last.at)
            .or(track.last_good.as_deref())
            .cloned();
        let is_unchanged = before
            .as_ref()
            .is_some_and(|before| before.has_the_commit_of(point));
        let has_flaked = is_unchanged || self.has_flaked(outcome, symptom, point);
        let streak = Streak {
            workflow: self.workflow.to_owned(),
            identities: outcome.identities().collect(),
            job: attempt.job.clone(),
            symptom: symptom.clone(),
            signatures,
            last_good: before,
            first_bad: point.clone(),
            last_bad: point.clone(),
            runs: 1,
            runs_needed: self.runs_needed(index, symptom, has_flaked),
            end: None,
        };
        self.tracks[index].open.push(streak);
    }

    fn has_flaked(&self, outcome: &Outcome, symptom: &Symptom, point: &BranchRun) -> bool {
        let flakes = self
            .flakes
            .get(&outcome.configuration())
            .into_iter()
            .flatten();
        let mut earlier = flakes.filter(|past| past.created_at <= point.at.created_at);
        earlier.any(|past| symptom.compare(&past.flake.symptom).is_alike())
    }

    fn runs_needed(&mut self, track: usize, symptom: &Symptom, has_flaked: bool) -> usize {
        let track = &mut self.tracks[track];
        track
            .past_streaks
            .retain(|(ended, _)| ended + RUNS_REMEMBERED > track.results);
        self.brief_failures
            .retain(|position| position + RUNS_REMEMBERED > self.runs_seen);
        let precedents = Precedents {
            past_streaks: track.past_streaks.iter().map(|(_, past)| past).collect(),
            results: track.results.min(RUNS_REMEMBERED),
            has_flaked,
            brief_failures: self.brief_failures.len(),
        };
        let needed = threshold::runs_needed(symptom, &precedents);
        // A job that is already failing may only have reworded its error, so wait for a second run.
        if track.open.len() > 1 {
            needed.max(2)
        } else {
            needed
        }
    }

    /// Closes all streaks, because the workflow no longer runs. `run` is the later run of another
    /// workflow that shows this.
    pub fn retire(&mut self, run: &PastRun) {
        for track in &mut self.tracks {
            self.ended
                .extend(track.close(Ending::LeftTheMatrix, &BranchRun::of(run)));
        }
    }

    pub fn finish(self) -> Vec<Streak> {
        let open = self.tracks.into_iter().flat_map(|track| track.open);
        self.ended.into_iter().chain(open).collect()
    }
}

impl Track {
    fn close(&mut self, how: Ending, point: &BranchRun) -> Vec<Streak> {
        let mut closed = std::mem::take(&mut self.open);
        for streak in &mut closed {
            streak.end = Some(End {
                how,
                at: point.clone(),
            });
        }
        closed
    }
}

impl Streak {
    fn extend(&mut self, symptom: &Symptom, point: &BranchRun) {
        // A resumed streak has already counted the earlier runs.
        if point.at >= self.last_bad.at {
            self.runs += usize::from(point.at > self.last_bad.at);
            self.last_bad = point.clone();
        }
        if symptom.is_known()
            && (!self.symptom.is_known() || self.symptom.version != symptom.version)
        {
            self.signatures = symptom.signatures().collect();
            self.symptom = symptom.clone();
        }
    }
}
