//! Builds the history of every failure in a repository's recent runs.

use super::bad_machines::BadMachines;
use crate::model::failures::signature::Signature;
use crate::model::{
    ConfigurationId, FailedAttempt, Fingerprint, Flake, FlakeIndex, Outcome, PastFlake, PastRun,
    RunId, Sought, StableIds, Suite, TestLists,
};
use crate::report::failure_history::{FailureHistory, JobResult, Source};
use indexmap::IndexMap;
use std::collections::HashSet;

/// Bounds the work when nearly every test fails in every job.
const MAX_FAILURES: usize = 200_000;

/// What a survey reads.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    /// Oldest first.
    pub runs: &'a [PastRun],
    pub flakes: &'a [PastFlake],
    pub lists: &'a TestLists,
    pub default_branch: &'a str,
}

pub struct Survey<'a> {
    pub failures: Vec<SurveyedFailure<'a>>,
    records: Records<'a>,
    /// The results that a bad machine has spoiled.
    on_bad_machines: HashSet<(&'a RunId, ConfigurationId)>,
}

/// One failure of one job, or of one job's shards.
pub struct SurveyedFailure<'a> {
    pub failure: &'a Fingerprint,
    /// The workflow, and the job in it.
    pub job: (Option<&'a str>, Suite),
    /// The latest attempt with the failure.
    pub seen_in: Option<&'a FailedAttempt>,
    pub history: FailureHistory,
    /// The results that have the failure, oldest first.
    pub appearances: Vec<Appearance<'a>>,
    /// How often the job got past the failure without naming the tests that passed.
    pub unlisted_passes: usize,
}

pub struct Appearance<'a> {
    pub run: &'a PastRun,
    pub outcome: &'a Outcome,
    /// `None` if the test's runner retried it and it passed.
    pub attempt: Option<&'a FailedAttempt>,
    /// It was the last before the failure went away.
    pub ends_an_episode: bool,
}

/// The results of one job, or of its shards. Passes are only counted, since nearly all results are.
#[derive(Default)]
struct Results<'a> {
    with_failures: Vec<(Passes, Option<Source>, JobResult<'a>)>,
    latest_passes: Passes,
    /// Each failure, with an attempt that has it.
    failures: IndexMap<Signature, (&'a Fingerprint, Option<&'a FailedAttempt>)>,
}

#[derive(Clone, Copy, Default)]
struct Passes {
    on_base: usize,
    in_changes: usize,
    unlisted: usize,
}

/// The outcomes of a run by job. A shard is also listed with its job's other shards.
pub(crate) fn by_suite<'a>(run: &'a PastRun, ids: &StableIds) -> IndexMap<Suite, Vec<&'a Outcome>> {
    let mut suites: IndexMap<Suite, Vec<&Outcome>> = IndexMap::new();
    for outcome in run.outcomes() {
        let shards = outcome.shards.map(Suite::Shards);
        for suite in shards.into_iter().chain([Suite::Job(ids.get(outcome))]) {
            suites.entry(suite).or_default().push(outcome);
        }
    }
    suites
}

/// The failures of the outcome's code, each with its attempt, and then the tests that were retried.
fn failures_of(outcome: &Outcome) -> impl Iterator<Item = (&Fingerprint, Option<&FailedAttempt>)> {
    let attempts = outcome.failed_attempts();
    let attempts = attempts.filter(|one| !one.only_follows && !one.symptom.infrastructure);
    let failed = attempts.flat_map(|one| one.symptom.failures.iter().map(move |f| (f, Some(one))));
    failed.chain(outcome.flakes.iter().map(|flake| (flake, None)))
}

impl<'a> Survey<'a> {
    /// Builds the history of each failure that `is_wanted`.
    pub fn of(records: Records<'a>, is_wanted: impl Fn(&Fingerprint) -> bool) -> Self {
        let bad_machines = BadMachines::find(records.runs);
        let ids = StableIds::of(records.runs);
        let mut on_bad_machines = HashSet::new();
        let mut suites: IndexMap<(Option<&str>, Suite), Results> = IndexMap::new();
        for run in records.runs {
            let source = Source::of(run, records.default_branch);
            for (suite, mut outcomes) in by_suite(run, &ids) {
                outcomes.retain(|outcome| {
                    let explains = |attempt| bad_machines.explain(run, outcome, attempt).is_some();
                    let is_spoiled = outcome.failed_attempts().any(explains);
                    on_bad_machines.extend(is_spoiled.then(|| (&run.id, outcome.configuration())));
                    !is_spoiled
                });
                let results = suites.entry((run.workflow.as_deref(), suite)).or_default();
                results.add(suite, JobResult { run, outcomes }, source, &is_wanted);
            }
        }
        let flakes = FlakeIndex::of(records.flakes);
        let flakes = &flakes;
        let all = suites.iter().flat_map(|(job, results)| {
            results.failures.values().map(move |&(failure, seen_in)| {
                let mut found = SurveyedFailure {
                    failure,
                    job: *job,
                    seen_in,
                    history: FailureHistory::new(failure),
                    appearances: Vec::new(),
                    unlisted_passes: 0,
                };
                results.follow(&mut found, records, flakes);
                found
            })
        });
        Self {
            failures: all.take(MAX_FAILURES).collect(),
            records,
            on_bad_machines,
        }
    }

    /// The proven flakes, and one for each episode of a failure that comes and goes. Newest first.
    pub fn flakes(&self) -> Vec<PastFlake> {
        let mut flakes = self.records.flakes.to_vec();
        flakes.retain(|past| {
            !self
                .on_bad_machines
                .contains(&(&past.run, past.flake.configuration))
        });
        let proven = FlakeIndex::of(&flakes);
        let mut episodes: IndexMap<_, (&Appearance, Vec<&Fingerprint>)> = IndexMap::new();
        for one in self
            .failures
            .iter()
            .filter(|one| one.history.comes_and_goes())
        {
            for seen in one.appearances.iter().filter(|seen| seen.ends_an_episode) {
                if !proven.has(seen.run, seen.outcome, one.failure.signature) {
                    let key = (&seen.run.id, seen.outcome.configuration());
                    episodes
                        .entry(key)
                        .or_insert((seen, Vec::new()))
                        .1
                        .push(one.failure);
                }
            }
        }
        // One attempt is one flake, however many of its tests went away.
        for past in &mut flakes {
            let same_attempt = episodes.get_index_of(&(&past.run, past.flake.configuration));
            let Some((_, (_, more))) = same_attempt.and_then(|at| episodes.swap_remove_index(at))
            else {
                continue;
            };
            past.flake
                .tests
                .extend(Flake::of(past.flake.configuration, more, 0.0).tests);
        }
        for ((run, configuration), (seen, failures)) in episodes {
            let wasted_s = seen.attempt.map_or(0.0, |attempt| attempt.duration_s);
            flakes.push(PastFlake {
                run: run.clone(),
                created_at: seen.run.created_at,
                flake: Flake::of(configuration, failures, wasted_s),
            });
        }
        flakes.sort_by_key(|past| std::cmp::Reverse(past.created_at));
        flakes
    }
}

impl<'a> Results<'a> {
    fn add(
        &mut self,
        suite: Suite,
        result: JobResult<'a>,
        source: Option<Source>,
        is_wanted: impl Fn(&Fingerprint) -> bool,
    ) {
        let outcomes = || result.outcomes.iter().copied();
        let mut has_failures = false;
        for outcome in outcomes() {
            for (failure, attempt) in failures_of(outcome) {
                has_failures = true;
                // Without an error to compare, each shard has a history of its own.
                let spans_shards = outcome.shards.is_some() && failure.is_identified();
                if spans_shards == matches!(suite, Suite::Shards(_)) && is_wanted(failure) {
                    self.failures.insert(failure.signature, (failure, attempt));
                }
            }
        }
        if has_failures {
            let passes = std::mem::take(&mut self.latest_passes);
            self.with_failures.push((passes, source, result));
        } else if outcomes().next().is_some() && outcomes().all(Outcome::passed) {
            let passes = &mut self.latest_passes;
            passes.on_base += usize::from(source == Some(Source::Base));
            passes.in_changes += usize::from(matches!(source, Some(Source::Change(_))));
            passes.unlisted += usize::from(!result.has_test_lists());
        }
    }

    fn follow(&self, found: &mut SurveyedFailure<'a>, records: Records, flakes: &FlakeIndex) {
        let (failure, seen_in) = (found.failure, found.seen_in);
        let alone = FailedAttempt::with_only(*failure);
        let sought = Sought {
            failure,
            seen_in: seen_in.unwrap_or(&alone),
            lists: records.lists,
        };
        for (passes, source, result) in &self.with_failures {
            found.add_passes(*passes, records.default_branch);
            found
                .appearances
                .extend(appearances(result, failure.signature));
            found.history.add(*source, &result.observe(&sought, flakes));
            let is_gone = sought.in_latest(&result.outcomes).is_gone();
            found.unlisted_passes += usize::from(is_gone && !result.has_test_lists());
            found.note_end_of_episode(records.default_branch);
        }
        found.add_passes(self.latest_passes, records.default_branch);
    }
}

fn appearances<'a, 'r>(
    result: &'r JobResult<'a>,
    signature: Signature,
) -> impl Iterator<Item = Appearance<'a>> + 'r {
    result.outcomes.iter().flat_map(move |&outcome| {
        let attempts = outcome.failed_attempts().filter(move |attempt| {
            !attempt.only_follows && attempt.symptom.get(signature).is_some()
        });
        let retried = outcome
            .flakes
            .iter()
            .filter(move |one| one.signature == signature);
        let attempts = attempts.map(Some).chain(retried.map(|_| None));
        attempts.map(move |attempt| Appearance {
            run: result.run,
            outcome,
            attempt,
            ends_an_episode: false,
        })
    })
}

impl SurveyedFailure<'_> {
    fn add_passes(&mut self, passes: Passes, default_branch: &str) {
        self.history
            .add_passes(Source::Change(0), passes.in_changes);
        self.history.add_passes(Source::Base, passes.on_base);
        self.unlisted_passes += passes.unlisted;
        self.note_end_of_episode(default_branch);
    }

    /// A change's own error also goes away, so only tests count outside the default branch.
    fn note_end_of_episode(&mut self, default_branch: &str) {
        if self.history.is_in_an_episode {
            return;
        }
        let is_test = self.failure.is_test();
        let mut newest_first = self.appearances.iter_mut().rev();
        if let Some(last) = newest_first.find(|seen| is_test || seen.run.is_on(default_branch)) {
            last.ends_an_episode = true;
        }
    }
}
