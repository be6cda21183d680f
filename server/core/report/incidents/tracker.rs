//! Finds the stretches in one workflow's runs of a branch, which it is given oldest first.

use super::{
    patience::{self, Episode, Precedents},
    stretch::{End, Ending, Point, Stretch},
};
use crate::model::{
    ConfigurationId, FailedAttempt, Likeness, Outcome, PastFlake, PastRun, Symptom,
    runs::superseding::{Extent, RUNS_UNTIL_GONE, RunResults},
};
use indexmap::IndexMap;
use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

/// How far back a configuration's earlier failures say what to expect of it.
pub const RUNS_REMEMBERED: usize = 40;
/// A job that has a new error each time has one fault, which we cannot name.
const MAX_OPEN_AT_ONCE: usize = 4;
/// A failure that goes on a retry after more runs than these was no flake.
const MAX_RUNS_OF_A_FLAKE: usize = 2;

pub struct Tracker<'a> {
    workflow: &'a str,
    flakes: HashMap<ConfigurationId, Vec<&'a PastFlake>>,
    tracks: Vec<Track>,
    track_of: HashMap<ConfigurationId, usize>,
    runs_seen: usize,
    /// The positions of the runs in which a failure with no known error had gone again.
    blips: VecDeque<usize>,
    ended: Vec<Stretch>,
}

/// One configuration.
#[derive(Default)]
struct Track {
    results: usize,
    last_good: Option<Arc<Point>>,
    open: Vec<Stretch>,
    /// Each with the count of `results` at its end.
    episodes: VecDeque<(usize, Episode)>,
    /// Of the run in which it last failed.
    extent: Option<Arc<Extent>>,
    whole_runs_without_it: usize,
}

/// What a job's outcome says of its code.
enum Sign<'a> {
    Failed(&'a FailedAttempt),
    Silent,
    Passed { on_a_retry: bool },
}

impl<'a> Sign<'a> {
    fn of(outcome: &'a Outcome) -> Self {
        if outcome.passed() || outcome.passed_earlier {
            let mut failed = outcome.failed_attempts();
            return Self::Passed {
                on_a_retry: failed.any(|attempt| !attempt.symptom.infrastructure),
            };
        }
        // A failure stands while it is run again, and if that meets an outage.
        let own = outcome
            .failed_attempts()
            .filter(|attempt| !attempt.only_follows && !attempt.symptom.infrastructure);
        own.last().map_or(Self::Silent, Self::Failed)
    }

    /// Of jobs that nothing tells apart, the gravest speaks.
    fn gravity(&self) -> u8 {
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
            blips: VecDeque::new(),
            ended: Vec::new(),
        }
    }

    /// Takes up a breakage that began before the first run that it is given.
    pub fn resume(&mut self, stretch: &Stretch) {
        let track = self.track(stretch.identities.iter().copied());
        let resumed = Stretch {
            end: None,
            ..stretch.clone()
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
        let mut signs: IndexMap<usize, (Sign, &Outcome)> = IndexMap::new();
        // A job that may fail breaks nothing, just like one that is gone.
        for outcome in outcomes
            .iter()
            .filter(|outcome| !outcome.allowed_to_fail || outcome.passed())
        {
            let (track, sign) = (self.track(outcome.identities()), Sign::of(outcome));
            if signs
                .get(&track)
                .is_none_or(|(other, _)| other.gravity() < sign.gravity())
            {
                signs.insert(track, (sign, outcome));
            }
        }
        let point = Arc::new(Point::of(run));
        let extent = Arc::new(Extent::of(&RunResults {
            outcomes,
            finished: run.finished,
            ..RunResults::default()
        }));
        for (&track, (sign, outcome)) in &signs {
            self.tracks[track].whole_runs_without_it = 0;
            match sign {
                Sign::Failed(attempt) => {
                    self.fail(track, outcome, attempt, &point);
                    self.tracks[track].extent = Some(extent.clone());
                }
                Sign::Passed { on_a_retry } => self.pass(track, *on_a_retry, &point),
                Sign::Silent => {}
            }
        }
        for (index, track) in self.tracks.iter_mut().enumerate() {
            if track.open.is_empty() || signs.contains_key(&index) {
                continue;
            }
            let earlier = track.extent.get_or_insert_with(|| extent.clone());
            track.whole_runs_without_it += usize::from(extent.is_whole_beside(earlier));
            if track.whole_runs_without_it >= RUNS_UNTIL_GONE {
                self.ended
                    .extend(track.close(Ending::LeftTheMatrix, &point));
            }
        }
    }

    fn pass(&mut self, track: usize, on_a_retry: bool, point: &Arc<Point>) {
        let track = &mut self.tracks[track];
        track.results += 1;
        track.last_good = Some(point.clone());
        for stretch in track.close(Ending::Passed, point) {
            let is_a_blip = stretch.runs == 1 && !stretch.symptom.is_known();
            if is_a_blip && self.blips.back() != Some(&self.runs_seen) {
                self.blips.push_back(self.runs_seen);
            }
            let episode = Episode {
                symptom: stretch.symptom.clone(),
                runs: stretch.runs,
            };
            track.episodes.push_back((track.results, episode));
            let went_by_itself = stretch.first_bad.has_the_commit_of(point)
                || (on_a_retry || stretch.last_bad.has_the_commit_of(point))
                    && stretch.runs <= MAX_RUNS_OF_A_FLAKE;
            if !went_by_itself {
                self.ended.push(stretch);
            }
        }
    }

    fn fail(&mut self, index: usize, outcome: &Outcome, attempt: &FailedAttempt, point: &Point) {
        let symptom = &attempt.symptom;
        let track = &mut self.tracks[index];
        track.results += 1;
        let mut signatures: Vec<_> = symptom.signatures().collect();
        let mut is_accounted_for = false;
        for stretch in &mut track.open {
            let missing = symptom.missing_from(&stretch.symptom);
            signatures.retain(|signature| missing.contains(signature));
            let may_be_it = symptom.compare(&stretch.symptom) != Likeness::Different;
            is_accounted_for |= may_be_it;
            if may_be_it
                || symptom
                    .signatures()
                    .any(|one| stretch.signatures.contains(&one))
            {
                stretch.go_on(symptom, point);
            }
        }
        let is_new =
            !is_accounted_for && !signatures.is_empty() && track.open.len() < MAX_OPEN_AT_ONCE;
        if !track.open.is_empty() && !is_new {
            return;
        }
        // Before a second error, the last run without it is as good as a pass.
        let without_it = track
            .open
            .iter()
            .map(|stretch| &stretch.last_bad)
            .filter(|last| last.at < point.at);
        let before = without_it
            .max_by_key(|last| last.at)
            .or(track.last_good.as_deref())
            .cloned();
        let is_unchanged = before
            .as_ref()
            .is_some_and(|before| before.has_the_commit_of(point));
        let has_flaked = is_unchanged || self.has_flaked(outcome, symptom, point);
        let stretch = Stretch {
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
        self.tracks[index].open.push(stretch);
    }

    fn has_flaked(&self, outcome: &Outcome, symptom: &Symptom, point: &Point) -> bool {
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
            .episodes
            .retain(|(ended, _)| ended + RUNS_REMEMBERED > track.results);
        self.blips
            .retain(|position| position + RUNS_REMEMBERED > self.runs_seen);
        let precedents = Precedents {
            episodes: track.episodes.iter().map(|(_, episode)| episode).collect(),
            results: track.results.min(RUNS_REMEMBERED),
            has_flaked,
            blips: self.blips.len(),
        };
        let needed = patience::runs_needed(symptom, &precedents);
        // A job that is red already may only put its error in other words.
        if track.open.len() > 1 {
            needed.max(2)
        } else {
            needed
        }
    }

    /// The workflow no longer runs, which `run` of another shows.
    pub fn retire(&mut self, run: &PastRun) {
        for track in &mut self.tracks {
            self.ended
                .extend(track.close(Ending::LeftTheMatrix, &Point::of(run)));
        }
    }

    pub fn finish(self) -> Vec<Stretch> {
        let open = self.tracks.into_iter().flat_map(|track| track.open);
        self.ended.into_iter().chain(open).collect()
    }
}

impl Track {
    fn close(&mut self, how: Ending, point: &Point) -> Vec<Stretch> {
        let mut closed = std::mem::take(&mut self.open);
        for stretch in &mut closed {
            stretch.end = Some(End {
                how,
                at: point.clone(),
            });
        }
        closed
    }
}

impl Stretch {
    fn go_on(&mut self, symptom: &Symptom, point: &Point) {
        // One that was resumed has seen these runs before.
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
