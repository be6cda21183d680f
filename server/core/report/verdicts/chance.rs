//! Judges a failure that the base does not have by its history: how likely are this change's tries,
//! at the rate at which the failure comes elsewhere?

use super::case::Case;
use super::own_fault::may_be_the_authors_own;
use crate::model::{FailedAttempt, PastRun, Presence, PullNumber, Sought};
use crate::report::failure_history::{
    FailureHistory, FailureState, JobResult, Observation, PLAUSIBLE, Source,
};
use crate::report::{Doubt, Evidence, OtherFlakes, Verdict, Witness};
use std::collections::{BTreeSet, HashSet};

/// Tries that are less likely than this are the change's doing.
const IMPLAUSIBLE: f64 = 0.001;
/// Without an error to compare, a job that has failed and recovered this often is not blamed.
const TIMES_OF_DOUBT: usize = 2;
/// With no result on the base, this many other pull requests must lack the failure.
const PULLS_THAT_PASS: usize = 2;
/// A maintainer may know of flakes that this job's history lacks.
const LEAST_RATE_IN_QUARANTINE: f64 = 0.1;
const RUNS_NAMED: usize = 5;

/// What other runs show about one failure of the judged job.
pub struct Chance<'a> {
    case: &'a Case<'a>,
    sought: Sought<'a>,
    /// The base's results and other authors', oldest first.
    others: Vec<Observation<'a>>,
    /// The results of this pull request's earlier pushes and of its author's others, oldest first.
    related: Vec<Observation<'a>>,
    /// The history of the failure with a like message.
    history: FailureHistory,
}

impl<'a> Chance<'a> {
    /// `results` are the job's results in other runs, oldest first.
    pub fn new(case: &'a Case<'a>, sought: Sought<'a>, results: &[&JobResult<'a>]) -> Self {
        let run = &case.matrix.run;
        let is_related = |other: &PastRun| match other.pr {
            Some(pr) => run.pr == Some(pr) || (run.author.is_some() && other.author == run.author),
            None => false,
        };
        let observe = |result: &&JobResult<'a>| result.observe(&sought, &case.history.flakes);
        let (related, mut others): (Vec<_>, Vec<_>) = results
            .iter()
            .map(observe)
            .partition(|seen| is_related(seen.run));
        tolerate_varying_numbers(&mut others);
        let mut chance = Self {
            case,
            sought,
            others,
            related,
            history: FailureHistory::default(),
        };
        chance.history = chance.history_of(&chance.others, Presence::is_alike);
        // A flake in the author's other pull request is as good as anyone's.
        let elsewhere = chance.related.iter().filter(|seen| seen.run.pr != run.pr);
        let flakes = elsewhere.filter(|seen| seen.is_flake && seen.presence.is_alike());
        chance.history.flakes += flakes.count();
        chance.history.results += case.history.runs_not_read;
        chance
    }

    /// The failures that came by chance, and the results among which they did.
    pub fn flakes(&self) -> (usize, usize) {
        let (failures, results) = self.history.by_chance();
        // Changes that broke the job for real say nothing of chance.
        let failures = if self.history.is_flaky() || self.history.is_familiar() {
            failures
        } else {
            0
        };
        (failures, results)
    }

    fn history_of(&self, all: &[Observation], counts: fn(Presence) -> bool) -> FailureHistory {
        let mut history = FailureHistory::new(self.sought.failure);
        for seen in all {
            let source = Source::of(seen.run, self.case.history.root_branch());
            if counts(seen.presence) {
                let presence = Presence::Found;
                history.add(source, &Observation { presence, ..*seen });
            } else if seen.presence.is_gone() {
                history.add(source, seen);
            }
        }
        history
    }

    /// How often in a row this change has had the failure. `same_code` are the other failed tries.
    pub fn tries(&self, same_code: &[&FailedAttempt]) -> usize {
        let has_it = |other: &&&FailedAttempt| self.sought.in_attempt(other).is_alike();
        let history = self.case.history;
        let is_an_earlier_push = |seen: &&Observation| {
            seen.run.pr == self.case.matrix.run.pr
                && seen.run.moment() < history.began
                && history.same_commit.iter().all(|run| run.id != seen.run.id)
        };
        let pushes = self.related.iter().rev().filter(is_an_earlier_push);
        let in_a_row =
            pushes.take_while(|seen| !seen.presence.is_gone() && !seen.passed_on_a_retry);
        let earlier = in_a_row.filter(|seen| seen.presence.is_alike()).count();
        1 + same_code.iter().filter(has_it).count() + earlier
    }

    pub fn is_flaky(&self) -> bool {
        let is_only_in_pulls = self.history.flakes == 0 && self.found().all(|run| run.pr.is_some());
        self.sought.failure.is_identified()
            && self.history.is_flaky()
            && !(is_only_in_pulls && may_be_the_authors_own(self.case, self.sought.failure))
    }

    fn found(&self) -> impl DoubleEndedIterator<Item = &'a PastRun> + Clone {
        let alike = self.others.iter().filter(|seen| seen.presence.is_alike());
        alike.map(|seen| seen.run)
    }

    /// Returns evidence if the failure is flaky, and this change has had it no more than that explains.
    pub fn as_a_flake(&self, tries: usize) -> Option<Evidence> {
        if !self.is_flaky() || self.history.chance_of_repeats(tries - 1) < PLAUSIBLE {
            return None;
        }
        let branch = self.case.history.root_branch();
        let is_on_base = self.history.flakes == 0 && self.found().any(|run| run.is_on(branch));
        Some(Evidence::Intermittent {
            times: self.history.times(),
            branch: is_on_base.then(|| branch.to_owned()),
            pulls: if self.history.flakes == 0 {
                pulls_of(self.found())
            } else {
                Vec::new()
            },
            runs: self
                .found()
                .rev()
                .take(RUNS_NAMED)
                .map(Witness::of)
                .collect(),
        })
    }

    /// Whether a quarantined test, which passes elsewhere, has failed too often in a row for chance.
    pub fn fails_every_time(&self, tries: usize) -> bool {
        let history = self.history_of(&self.others, Presence::is_present);
        let passes_elsewhere =
            history.results > history.failures && history.state() != FailureState::Broken;
        let rate = history.chance_of_repeats(1).max(LEAST_RATE_IN_QUARANTINE);
        passes_elsewhere && rate.powf((tries - 1) as f64) < PLAUSIBLE
    }

    /// Returns evidence if every other pull request around this run has the failure.
    pub fn as_an_outbreak(&self) -> Option<Evidence> {
        let (run, began) = (&self.case.matrix.run, self.case.history.began);
        run.pr?;
        let all = self.others.iter().chain(&self.related);
        let passes = all.filter(|seen| seen.presence.is_gone());
        let passes = passes.map(|seen| seen.run.moment());
        let last_pass = passes.clone().filter(|at| *at <= began).max();
        let next_pass = passes.filter(|at| *at > began).min();
        let same_error = self.sought.failure.is_identified();
        let mut meanwhile = self.others.clone();
        meanwhile.retain(|Observation { run: other, .. }| {
            let at = other.moment();
            // Without an error to compare, a change that broke most jobs says little about this one.
            let is_usable = same_error
                || !other.digest.has_mostly_failed()
                || self.case.matrix.digest.has_mostly_failed();
            let is_in_the_streak = Some(at) > last_pass && next_pass.is_none_or(|next| at < next);
            is_in_the_streak && is_usable && other.base_branch == run.base_branch
        });
        let is_an_outbreak = self
            .history_of(&meanwhile, Presence::is_alike)
            .is_an_outbreak();
        if !is_an_outbreak || may_be_the_authors_own(self.case, self.sought.failure) {
            return None;
        }
        let alike = meanwhile.iter().filter(|seen| seen.presence.is_alike());
        let pulls = pulls_of(alike.map(|seen| seen.run));
        let had_it_first =
            |seen: &Observation| seen.presence.is_alike() && Some(seen.run.moment()) <= last_pass;
        match (self.related.iter().any(had_it_first), same_error) {
            (false, _) => Some(Evidence::OtherPulls { pulls, same_error }),
            (true, false) => Some(Evidence::doubt(None, Doubt::OthersFailToo { pulls })),
            (true, true) => None,
        }
    }

    /// For a job with no result on the base.
    pub fn passes_in_other_pulls(&self) -> Option<Evidence> {
        self.case.matrix.run.pr?;
        let without_it = self.others.iter().filter(|seen| seen.presence.is_gone());
        let pulls = pulls_of(without_it.map(|seen| seen.run));
        let began = self.case.history.began;
        let latest = self.others.iter().rfind(|seen| seen.run.moment() < began);
        let may_be_an_outbreak = self.sought.failure.is_identified()
            && latest.is_some_and(|seen| seen.presence.is_alike())
            && !may_be_the_authors_own(self.case, self.sought.failure);
        let is_enough = pulls.len() >= PULLS_THAT_PASS && !may_be_an_outbreak;
        is_enough.then_some(Evidence::PassesInOtherPulls { pulls })
    }

    /// Takes back the blame that `evidence` gives, if the history leaves room for doubt.
    pub fn temper(&self, mut evidence: Evidence, tries: usize) -> Evidence {
        if evidence.verdict() != Verdict::New {
            return evidence;
        }
        if let Some(doubt) = self.doubt(tries) {
            return Evidence::doubt(Some(self.case.history.root_branch()), doubt);
        }
        if let Evidence::PassesOnBase { other_flakes, .. }
        | Evidence::DiffersOnBase { other_flakes, .. } = &mut evidence
        {
            let has_flaked = self.case.history.flakes.has_any(self.case.outcome);
            *other_flakes = match (self.is_flaky(), self.sought.failure.is_identified()) {
                (true, _) => Some(OtherFlakes::FailedLessOften),
                (false, true) => has_flaked.then_some(OtherFlakes::HadOtherErrors),
                (false, false) => has_flaked.then_some(OtherFlakes::ThisErrorIsUnknown),
            };
        }
        evidence
    }

    fn doubt(&self, tries: usize) -> Option<Doubt> {
        if !self.sought.failure.is_identified() {
            let mut usable = self.others.clone();
            usable.retain(|seen| seen.run.pr.is_none() || seen.is_flake);
            let history = self.history_of(&usable, |presence| presence <= Presence::Unclear);
            return (history.times() >= TIMES_OF_DOUBT).then_some(Doubt::OftenFails {
                failed: history.failures,
                runs: history.results,
            });
        }
        let any_message = self.history_of(&self.others, Presence::is_present);
        if any_message.chance_of_innocent_repeats(tries - 1) < IMPLAUSIBLE {
            return None;
        }
        if self.is_flaky() {
            return Some(Doubt::FailsEveryTry { tries });
        }
        let is_familiar =
            any_message.is_familiar() && !may_be_the_authors_own(self.case, self.sought.failure);
        let latest = self
            .others
            .iter()
            .rfind(|seen| seen.presence.is_present())?;
        is_familiar.then(|| Doubt::SeenBefore {
            at: Witness::of(latest.run),
            same_message: self.history.failures > 0,
        })
    }
}

/// The numbers in a message count, unless the history shows that they differ from run to run.
fn tolerate_varying_numbers(observations: &mut [Observation]) {
    let presences = observations.iter().map(|seen| seen.presence);
    let variants: HashSet<_> = presences.filter(|presence| presence.is_alike()).collect();
    for seen in observations {
        if variants.len() == 1 && matches!(seen.presence, Presence::OtherNumbers(_)) {
            seen.presence = Presence::OtherMessage;
        }
    }
}

fn pulls_of<'a>(runs: impl Iterator<Item = &'a PastRun>) -> Vec<PullNumber> {
    let pulls: BTreeSet<PullNumber> = runs.filter_map(|run| run.pr).collect();
    pulls.into_iter().collect()
}
