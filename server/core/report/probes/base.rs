//! Probes of the commit that a pull request is built on, for failed jobs that have no result there.

use super::ProbedJob;
use crate::model::{
    ConfigurationId, Digest, FailedAttempt, Outcome, PastRun, Presence, Status, Suite,
};
use crate::report::{Evidence, FailedJob, Matrix};
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// The jobs whose verdict a probe of the base could settle. The cheapest job of each error comes
/// first.
pub fn wanted(matrix: &Matrix, judged: &[FailedJob]) -> Vec<usize> {
    let outcomes = &matrix.digest.outcomes;
    let mut namesakes: HashMap<ConfigurationId, usize> = HashMap::new();
    for outcome in outcomes {
        *namesakes.entry(outcome.configuration()).or_default() += 1;
    }
    let lacks_a_result = |failed: &&FailedJob| {
        matches!(failed.evidence, Evidence::None { doubt: None, .. })
            // A workflow cannot be told which of two jobs with one name and the same tags to run.
            && namesakes[&outcomes[failed.index].configuration()] == 1
    };
    let mut indexes: Vec<usize> = judged
        .iter()
        .filter(lacks_a_result)
        .map(|one| one.index)
        .collect();
    let seconds = |index: &usize| outcomes[*index].duration_s.unwrap_or(f32::MAX);
    indexes.sort_by(|a, b| seconds(a).total_cmp(&seconds(b)));
    let mut errors = HashSet::new();
    let (firsts, repeats): (Vec<usize>, Vec<usize>) = indexes.into_iter().partition(|&index| {
        let failure = outcomes[index].broke();
        errors.insert(failure.and_then(|failure| failure.symptom.signatures().next()))
    });
    [firsts, repeats].concat()
}

/// A probe of the base that passed, or failed in its code.
pub struct BaseProbe {
    pub job: ProbedJob,
    /// It must have the probed commit, and the time at which that was the base.
    pub run: PastRun,
    pub has_passed: bool,
}

/// Turns probes into runs of the base with the judged run's own jobs, so that they are evidence like
/// any other result.
pub fn as_base_runs(matrix: &Matrix, probes: &[BaseProbe]) -> Vec<PastRun> {
    let mut suites: IndexMap<Suite, Vec<&Outcome>> = IndexMap::new();
    for outcome in matrix.outcomes().filter(|one| one.broke().is_some()) {
        suites.entry(outcome.suite()).or_default().push(outcome);
    }
    // A test may be in another shard on the base, so shards count only once all have been probed.
    let as_run = |failed: &Vec<&Outcome>| {
        let on_base = |ours: &&Outcome| {
            let mut its_own = probes.iter().filter(|probe| probe.job.is(ours));
            its_own.find_map(|probe| Some((probe, probe.in_place_of(ours)?)))
        };
        let found: Vec<_> = failed.iter().map(on_base).collect::<Option<_>>()?;
        let (witness, _) = found.iter().min_by_key(|(probe, _)| probe.has_passed)?;
        let witness = witness.run.clone();
        let digest = Digest {
            outcomes: found.into_iter().map(|(_, outcome)| outcome).collect(),
            ..Digest::default()
        };
        Some(PastRun {
            workflow: Some(matrix.run.workflow().to_owned()).filter(|key| !key.is_empty()),
            is_baseline: true,
            digest: Arc::new(digest),
            ..witness
        })
    };
    suites.values().filter_map(as_run).collect()
}

impl BaseProbe {
    /// `None` if it failed in another way. The job may not exist on the base, or the workflow may not
    /// know how to run it, and neither is the author's fault.
    fn in_place_of(&self, ours: &Outcome) -> Option<Outcome> {
        let our_failure = ours.broke()?;
        let is_alike = |theirs: &&FailedAttempt| {
            our_failure.symptom.is_known()
                && our_failure.presences_in(theirs).any(Presence::is_alike)
        };
        let (status, failure) = if self.has_passed {
            (Status::Passed, None)
        } else {
            let failure = self
                .run
                .outcomes()
                .filter_map(Outcome::broke)
                .find(is_alike)?;
            (Status::Failed, Some(Box::new(failure.clone())))
        };
        Some(Outcome {
            status,
            failure,
            machine: None,
            runner: None,
            retried: Default::default(),
            passed_earlier: false,
            flakes: Default::default(),
            flaky_tests: Default::default(),
            test_lists: Default::default(),
            ..ours.clone()
        })
    }
}
