//! The evidence that the base branch gives about a failure.

use super::case::Case;
use super::past_results::{PastResult, PastResults};
use crate::model::{Flake, Likeness, Time};
use crate::report::flakiness::intermittent::is_a_flake;
use crate::report::{Base, Certainty, Doubt, Evidence, History, Matrix, Witness};

/// Without an error to compare, a job that has failed and recovered this often is not blamed on the
/// change.
const STREAKS_OF_DOUBT: usize = 2;
const RUNS_NAMED: usize = 5;

/// The results of a run's failed jobs on each of its bases.
pub struct Bases<'a> {
    bases: Vec<BaseResults<'a>>,
    history: &'a History,
}

struct BaseResults<'a> {
    base: &'a Base,
    own_workflow: Periods<'a>,
    other_workflows: Periods<'a>,
}

struct Periods<'a> {
    built_on: PastResults<'a>,
    since: PastResults<'a>,
}

impl<'a> Bases<'a> {
    pub fn new(matrix: &Matrix, history: &'a History) -> Self {
        let past_results = |base: &'a Base| BaseResults {
            base,
            own_workflow: Periods {
                built_on: PastResults::of(matrix, &base.built_on),
                since: PastResults::of(matrix, &base.since),
            },
            other_workflows: Periods {
                built_on: PastResults::in_other_workflows(matrix, &base.built_on),
                since: PastResults::in_other_workflows(matrix, &base.since),
            },
        };
        Self {
            bases: history.bases.iter().map(past_results).collect(),
            history,
        }
    }

    /// The bases on which the job has a result. The nearest base comes first, and on each base the
    /// run's own workflow.
    pub fn of(&self, case: &Case) -> Vec<OnBase<'_>> {
        let candidates = self.bases.iter().flat_map(|one| {
            [&one.own_workflow, &one.other_workflows].map(|periods| OnBase {
                base: one.base,
                built_on: periods.built_on.of_job(case.index),
                since: periods.since.of_job(case.index),
                open_until: self.history.open_until,
            })
        });
        let (mut found, without_result): (Vec<OnBase>, Vec<OnBase>) =
            candidates.partition(|on_base| !on_base.built_on.is_empty());
        found.extend(
            without_result
                .into_iter()
                .filter(|on_base| on_base.broke_just_after(case).is_some()),
        );
        found
    }

    pub fn no_result(&self) -> Evidence {
        Evidence::None {
            branch: self.bases.last().map(|one| one.base.branch.clone()),
            doubt: self
                .history
                .default_branch_is_unknown
                .then_some(Doubt::DefaultBranchUnknown),
        }
    }
}

/// One job's results on one base, newest first.
#[derive(Clone, Copy)]
pub struct OnBase<'a> {
    base: &'a Base,
    pub built_on: &'a [PastResult<'a>],
    pub since: &'a [PastResult<'a>],
    open_until: Option<Time>,
}

impl<'a> OnBase<'a> {
    /// Newest first.
    pub fn all(self) -> impl DoubleEndedIterator<Item = &'a PastResult<'a>> + Clone {
        self.since.iter().chain(self.built_on)
    }

    /// Returns evidence if the code that the run was built on fails in the same way.
    pub fn same_failure(self, case: &Case) -> Option<Evidence> {
        let branch = self.base.branch.clone();
        let same_error = case.symptom.is_known();
        let streak = self
            .built_on
            .iter()
            .take_while(|result| accounts_for(result, case))
            .count();
        let Some(oldest) = self.built_on[..streak].last() else {
            let first = self.broke_just_after(case)?;
            let or_earlier = self.built_on.is_empty();
            return Some(Evidence::FailsOnBase {
                branch,
                since: Witness::of(first.run),
                or_earlier,
                same_error,
                incident: None,
            });
        };
        let passes_since = self.since.iter().take_while(|result| result.passed());
        Some(match passes_since.last() {
            Some(fixed) => self.intermittent(case).unwrap_or(Evidence::FixedOnBase {
                branch,
                at: Witness::of(self.built_on[0].run),
                fixed_at: Witness::of(fixed.run),
                incident: None,
                same_error,
            }),
            None => Evidence::FailsOnBase {
                branch,
                since: Witness::of(oldest.run),
                or_earlier: streak == self.built_on.len(),
                incident: None,
                same_error,
            },
        })
    }

    /// The base's next result, if it has the same error and may be the first result of the commit
    /// that the run was built on. Results after the pull request's merge don't count, since the
    /// error may then be the pull request's own.
    fn broke_just_after(self, case: &Case) -> Option<&'a PastResult<'a>> {
        let latest_sha = self
            .built_on
            .first()
            .and_then(|latest| latest.run.sha.as_deref());
        let shas = latest_sha.zip(case.matrix.run.base_sha.as_deref());
        if shas.is_some_and(|(latest, base)| latest.starts_with(base) || base.starts_with(latest)) {
            return None;
        }
        let next = self.since.last()?;
        let was_open =
            next.run.moment() < case.began || Some(next.run.created_at) < self.open_until;
        (was_open && has_likeness(next, case, Likeness::Same)).then_some(next)
    }

    /// Returns evidence if this same failure comes and goes on the base.
    pub fn intermittent(self, case: &Case) -> Option<Evidence> {
        let is_this = |result: &PastResult| has_likeness(result, case, Likeness::Same);
        let streaks = self.streaks(is_this);
        if !is_a_flake(&streaks) {
            return None;
        }
        let failed = self.all().filter(|result| is_this(result));
        Some(Evidence::Intermittent {
            times: streaks.len(),
            branch: Some(self.base.branch.clone()),
            runs: failed
                .take(RUNS_NAMED)
                .map(|result| Witness::of(result.run))
                .collect(),
        })
    }

    /// The length, in runs, of each streak of such failures that ended in a pass.
    fn streaks(self, is_such: impl Fn(&PastResult) -> bool) -> Vec<usize> {
        let mut streaks = Vec::new();
        let mut runs = 0;
        for result in self.all().rev() {
            if is_such(result) {
                runs += 1;
            } else if result.passed() && runs > 0 {
                streaks.push(std::mem::take(&mut runs));
            }
        }
        streaks
    }

    /// The evidence for a failure that nothing excuses.
    pub fn without_excuse(self, case: &Case) -> Evidence {
        let branch = self.base.branch.clone();
        let Some(latest) = self.built_on.first() else {
            return Evidence::None {
                branch: Some(branch),
                doubt: None,
            };
        };
        if let Some(doubt) = self.doubt(latest, case) {
            return Evidence::doubt(Some(&branch), doubt);
        }
        let (at, other_flakes) = (Witness::of(latest.run), case.other_flakes());
        if latest.passed() {
            return Evidence::PassesOnBase {
                branch,
                at,
                other_flakes,
            };
        }
        let failures = latest
            .outcomes
            .iter()
            .filter_map(|outcome| outcome.failure.as_deref());
        let mut partly_alike =
            failures.filter(|failure| case.shares_a_failure_with(&failure.symptom));
        let missing = partly_alike
            .next()
            .map(|failure| case.never_flaky(case.symptom.missing_from(&failure.symptom)));
        Evidence::DiffersOnBase {
            branch,
            at,
            other_flakes,
            only_here: case.names_of(&missing.unwrap_or_default()),
        }
    }

    fn doubt(self, latest: &PastResult, case: &Case) -> Option<Doubt> {
        if cannot_tell(latest, case) {
            return Some(Doubt::BaseFailsToo {
                at: Witness::of(latest.run),
            });
        }
        let is_same = |result: &&PastResult| has_likeness(result, case, Likeness::Same);

        let tip = self
            .since
            .iter()
            .find(|result| result.run.moment() < case.began);
        if let Some(tip) = tip.filter(is_same) {
            return Some(Doubt::BaseFailsSince {
                at: Witness::of(tip.run),
            });
        }
        if self.base.certainty == Certainty::Guess
            && let Some(earlier) = self.built_on.iter().find(is_same)
        {
            return Some(Doubt::MayBeStale {
                at: Witness::of(earlier.run),
            });
        }
        None
    }

    /// Returns a doubt if the job has no known error, and sometimes fails on the base in a way that
    /// may be the same.
    pub fn often_fails(self, case: &Case) -> Option<Evidence> {
        let may_be_this = |result: &PastResult| cannot_tell(result, case);
        let is_blank =
            |flake: &&&Flake| case.symptom.compare(&flake.symptom) == Likeness::BothBlank;
        let retried = case.flakes.iter().filter(is_blank).count();
        if case.symptom.is_known() || self.streaks(may_be_this).len() + retried < STREAKS_OF_DOUBT {
            return None;
        }
        let failed = retried + self.all().filter(|result| !result.passed()).count();
        let runs = retried + self.all().count();
        Some(Evidence::doubt(
            Some(&self.base.branch),
            Doubt::OftenFails { failed, runs },
        ))
    }
}

/// Whether the job failed there, and nothing shows whether it failed in the same way.
fn cannot_tell(result: &PastResult, case: &Case) -> bool {
    let mut likenesses = result
        .outcomes
        .iter()
        .filter_map(|outcome| case.likeness(outcome));
    !result.passed()
        && likenesses.any(|likeness| !matches!(likeness, Likeness::Same | Likeness::Different))
}

fn has_likeness(result: &PastResult, case: &Case, wanted: Likeness) -> bool {
    result
        .outcomes
        .iter()
        .all(|outcome| case.likeness(outcome) == Some(wanted))
}

/// Whether the result has every failure of the judged job, apart from those known to be flaky.
fn accounts_for(result: &PastResult, case: &Case) -> bool {
    result.outcomes.iter().all(|outcome| {
        outcome.failure.as_deref().is_some_and(|theirs| {
            let theirs = &theirs.symptom;
            let is_rest_flaky = || {
                case.never_flaky(case.symptom.missing_from(theirs))
                    .is_empty()
            };
            case.symptom.compare(theirs).is_alike()
                || (case.shares_a_failure_with(theirs) && is_rest_flaky())
        })
    })
}
