//! The job that a probe runs, and which of an incident's jobs is the best to run.

use super::{FlakeRecord, Nature};
use crate::model::failures::signature::Signature;
use crate::model::{
    Config, ConfigurationId, Digest, FailedAttempt, FailureKind, Job, Moment, Outcome, PastRun,
    RunId, Tags,
};
use crate::report::incidents::{Streak, StreakGroup};
use crate::report::{History, Matrix, verdicts};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// A job, and the failure that is looked for in it. This is stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProbedJob {
    pub name: String,
    #[serde(deserialize_with = "Tags::stored")]
    pub tags: Tags,
    pub configuration: ConfigurationId,
    /// A run in which the job has the failure.
    pub seen_in: RunId,
    /// Which of the job's failures in that run are meant. Empty for all of them.
    pub signatures: Vec<Signature>,
    /// The longest that the job is known to take.
    pub duration_s: Option<f32>,
}

impl ProbedJob {
    pub fn of(job: &Job, outcome: &Outcome, seen_in: &RunId) -> Self {
        Self {
            name: job.name.clone(),
            tags: job.tags.clone(),
            configuration: outcome.configuration(),
            seen_in: seen_in.clone(),
            signatures: Vec::new(),
            duration_s: outcome.duration_s,
        }
    }

    pub fn is(&self, outcome: &Outcome) -> bool {
        outcome.identities().any(|id| id == self.configuration)
    }

    /// `run` is the digest of `seen_in`. A new config may have changed the job's identity since.
    pub fn failure_in<'a>(&self, run: &'a Digest) -> Option<&'a FailedAttempt> {
        let failed = run.outcomes.iter().filter_map(|outcome| {
            let attempt = outcome.failed_attempts().last()?;
            let is_it = self.is(outcome);
            (is_it || attempt.job == self.name).then_some((is_it, attempt))
        });
        failed.min_by_key(|(is_it, _)| !is_it).map(|(_, one)| one)
    }
}

/// One of an incident's jobs, in a run that has the failure.
pub struct IncidentJob<'a> {
    pub matrix: &'a Matrix,
    index: usize,
    streak: &'a Streak,
    /// How long the job took in the incident's last good run.
    good_s: Option<f32>,
    /// The job itself is known to have been good in that run.
    pub was_good_then: bool,
}

impl<'a> IncidentJob<'a> {
    /// The cheapest job of these runs that still fails. A job with an error to compare goes first,
    /// and then one that passed in `last_good`.
    pub fn cheapest(
        group: &'a StreakGroup,
        runs: &'a [Matrix],
        last_good: Option<&PastRun>,
        config: &Config,
    ) -> Option<Self> {
        let lasting = group.streaks().iter().filter(|streak| {
            let good = streak.last_good.as_ref();
            // A job that passed after the incident began has another cause.
            streak.end.is_none() && good.is_none_or(|good| good.at < group.first_bad().at)
        });
        let mut streaks: HashMap<ConfigurationId, Vec<&Streak>> = HashMap::new();
        for streak in lasting {
            for id in &streak.identities {
                streaks.entry(*id).or_default().push(streak);
            }
        }
        let good_outcomes = last_good.into_iter().flat_map(PastRun::outcomes);
        let good_times: HashMap<_, _> = good_outcomes
            .filter_map(|outcome| Some((outcome.configuration(), outcome.duration_s?)))
            .collect();
        let candidate = |(matrix, index): (&'a Matrix, usize)| {
            let outcome = &matrix.digest.outcomes[index];
            let symptom = &outcome.broke()?.symptom;
            let is_shown = |streak: &&&Streak| {
                let mut signatures = streak.signatures.iter();
                streak.signatures.is_empty() || signatures.any(|one| symptom.get(*one).is_some())
            };
            let its_own = outcome.identities().filter_map(|id| streaks.get(&id));
            let streak = *its_own.flatten().find(is_shown)?;
            let good = streak.last_good.as_ref().zip(group.last_good());
            (!symptom.infrastructure).then(|| Self {
                matrix,
                index,
                streak,
                good_s: good_times.get(&outcome.configuration()).copied(),
                was_good_then: good.is_some_and(|(own, all)| own.has_the_commit_of(all)),
            })
        };
        let jobs = runs
            .iter()
            .flat_map(|matrix| (0..matrix.jobs.len()).map(move |index| (matrix, index)));
        let all: Vec<Self> = jobs.filter_map(candidate).collect();
        let price = |one: &Self| config.price_of_a_minute(one.matrix.digest.runner(one.outcome()));
        let are_priced = all.iter().all(|one| price(one).is_some());
        let cost = |one: &Self| one.seconds() * price(one).filter(|_| are_priced).unwrap_or(1.0);
        let drawbacks = |one: &Self| (one.streak.signatures.is_empty(), !one.was_good_then);
        all.into_iter().min_by(|a, b| {
            drawbacks(a)
                .cmp(&drawbacks(b))
                .then(cost(a).total_cmp(&cost(b)))
        })
    }

    fn outcome(&self) -> &Outcome {
        &self.matrix.digest.outcomes[self.index]
    }

    /// About half of the probes pass, and a pass often takes much longer than a failure.
    fn seconds(&self) -> f64 {
        match (self.outcome().duration_s, self.good_s) {
            (Some(bad), Some(good)) => f64::from(bad + good) / 2.0,
            (bad, good) => bad.or(good).unwrap_or(f32::MAX).into(),
        }
    }

    pub fn probed(&self) -> ProbedJob {
        let (job, outcome) = (&self.matrix.jobs[self.index].job, self.outcome());
        let times = self.good_s.into_iter().chain(outcome.duration_s);
        ProbedJob {
            signatures: self.streak.signatures.clone(),
            duration_s: times.reduce(f32::max),
            ..ProbedJob::of(job, outcome, &self.matrix.run.id)
        }
    }

    pub fn nature(&self) -> Nature {
        let failures = self
            .outcome()
            .broke()
            .into_iter()
            .flat_map(|one| &one.symptom.failures);
        let mut sought = failures.filter(|one| self.streak.signatures.contains(&one.signature));
        if sought.any(|failure| failure.kind == FailureKind::Error) {
            Nature::Steady
        } else {
            Nature::MayComeAndGo
        }
    }

    /// `history` is that of the job's run. Runs after `last_good` may have inherited the breakage.
    pub fn flake_record(&self, history: &History, last_good: Moment) -> FlakeRecord {
        let signatures = &self.streak.signatures;
        let (failures, results) =
            verdicts::flakes_until(self.matrix, history, self.index, signatures, last_good);
        FlakeRecord { failures, results }
    }
}
