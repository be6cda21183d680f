//! What the code that a run was built on says about a failure.

use super::case::Case;
use super::past_results::PastResults;
use crate::model::{Presence, Sought};
use crate::report::failure_history::JobResult;
use crate::report::{Base, Certainty, Doubt, Evidence, History, Matrix, Witness};

/// The results of a run's failed jobs on each of its bases. The nearest base comes first, and on
/// each base the run's own workflow.
pub struct Bases<'a>(Vec<(&'a Base, [PastResults<'a>; 2])>);

impl<'a> Bases<'a> {
    pub fn new(matrix: &Matrix, history: &'a History) -> Self {
        let of_base = |base: &'a Base| {
            let periods = [&base.built_on, &base.since];
            let own = periods.map(|runs| PastResults::of(matrix, runs));
            let others = periods.map(|runs| PastResults::in_other_workflows(matrix, runs));
            [(base, own), (base, others)]
        };
        Self(history.bases.iter().flat_map(of_base).collect())
    }

    /// The bases on which the job has a result, with those that only have a later one last.
    pub fn of(&self, case: &Case) -> Vec<OnBase<'_>> {
        let on_base = self.0.iter().map(|(base, [built_on, since])| OnBase {
            base,
            built_on: built_on.of_job(case.index),
            since: since.of_job(case.index),
        });
        let mut found: Vec<OnBase> = on_base.filter(|one| one.all().next().is_some()).collect();
        found.sort_by_key(|one| one.built_on.is_empty());
        found
    }
}

/// One job's results on one base, newest first.
#[derive(Clone, Copy)]
pub struct OnBase<'a> {
    pub base: &'a Base,
    pub built_on: &'a [JobResult<'a>],
    pub since: &'a [JobResult<'a>],
}

impl<'a> OnBase<'a> {
    /// Newest first.
    pub fn all(self) -> impl Iterator<Item = &'a JobResult<'a>> + Clone {
        self.since.iter().chain(self.built_on)
    }

    /// Returns evidence if the code that the run was built on has the failure.
    pub fn same_failure(self, case: &Case, sought: &Sought) -> Option<Evidence> {
        let presence = |result: &JobResult| case.presence(sought, result);
        let has_it = |result: &&JobResult| presence(result).is_alike();
        let streak = self.built_on.iter().take_while(has_it).count();
        let (latest, oldest) = match &self.built_on[..streak] {
            [] => self
                .next_result(case)
                .filter(has_it)
                .map(|next| (next, next))?,
            streak => (streak.first()?, streak.last()?),
        };

        let (branch, same_error) = (self.base.branch.clone(), sought.failure.is_identified());
        let without_it = self.since.iter().take_while(|one| presence(one).is_gone());
        Some(match without_it.last() {
            Some(fixed) if streak > 0 => Evidence::FixedOnBase {
                branch,
                at: Witness::of(latest.run),
                fixed_at: Witness::of(fixed.run),
                incident: None,
                same_error,
            },
            _ => Evidence::FailsOnBase {
                branch,
                since: Witness::of(oldest.run),
                or_earlier: streak == self.built_on.len(),
                incident: None,
                same_error,
            },
        })
    }

    /// The base's next result, if it may be the first result of the commit that the run was built
    /// on. Without an error to compare, it would be too weak as evidence.
    fn next_result(self, case: &Case) -> Option<&'a JobResult<'a>> {
        let latest_sha = self.built_on.first().and_then(|one| one.run.sha.as_deref());
        let shas = latest_sha.zip(case.matrix.run.base_sha.as_deref());
        let has_its_result =
            shas.is_some_and(|(latest, base)| latest.starts_with(base) || base.starts_with(latest));
        let next = self.since.last()?;
        let counts = case.symptom.is_known() && case.history.precedes_the_merge(next.run);
        (counts && !has_its_result).then_some(next)
    }

    /// The evidence for a failure that nothing excuses. `None` if the base has no result.
    pub fn without_excuse(self, case: &Case, sought: &Sought) -> Option<Evidence> {
        let latest = self.built_on.first()?;
        let branch = self.base.branch.clone();
        let at = Witness::of(latest.run);
        Some(match self.doubt(case, sought) {
            Some(doubt) => Evidence::doubt(Some(&branch), doubt),
            None if latest.has_failed() => Evidence::DiffersOnBase {
                branch,
                at,
                other_flakes: None,
                only_here: Vec::new(),
            },
            None => Evidence::PassesOnBase {
                branch,
                at,
                other_flakes: None,
            },
        })
    }

    fn doubt(self, case: &Case, sought: &Sought) -> Option<Doubt> {
        let presence = |result: &JobResult| case.presence(sought, result);
        let at = |result: &JobResult| Witness::of(result.run);
        let latest = self.built_on.first()?;
        // Another failure may hide one that the base had before.
        let telling = self
            .built_on
            .iter()
            .find(|one| presence(one) != Presence::Hidden);
        if telling.is_some_and(|one| presence(one).is_present())
            || presence(latest) == Presence::Unclear
        {
            return Some(Doubt::BaseFailsToo { at: at(telling?) });
        }
        let is_same = |one: &&JobResult| case.symptom.is_known() && presence(one).is_alike();
        let began = case.history.began;
        let tip = self.since.iter().find(|one| one.run.moment() < began);
        if let Some(tip) = tip.filter(is_same) {
            return Some(Doubt::BaseFailsSince { at: at(tip) });
        }
        if self.base.certainty != Certainty::Guess {
            return None;
        }
        let earlier = self.built_on.iter().find(is_same)?;
        Some(Doubt::MayBeStale { at: at(earlier) })
    }
}
