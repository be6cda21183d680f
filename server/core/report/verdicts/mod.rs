//! Whose fault each failure is. Excusing a real failure is worse than a false blame, so doubt never
//! excuses.

mod base;
mod case;
pub mod evidence;
mod gates;
mod infrastructure;
mod machines;
mod other_pulls;
mod past_results;
#[cfg(test)]
mod tests;

pub use machines::doubtful_machines;
pub use past_results::{without_pass, without_result};

use super::{Doubt, Evidence, History, Matrix, Verdict};
use crate::model::{JobError, KnownIssueMatcher, Likeness, Outcome, TestFailure, passed_in};
use base::Bases;
use case::Case;
use infrastructure::{Incidence, Spread};
use machines::Machines;
use past_results::PastResults;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const TESTS_NAMED: usize = 5;
/// An error that can come by chance no longer excuses a job that has failed this many tries.
const MAX_TRIES_BY_CHANCE: usize = 3;

/// A job that failed and was not allowed to.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Failure)]
pub struct FailedJob {
    pub job: String,
    pub verdict: Verdict,
    pub evidence: Evidence,
    /// The evidence in words.
    pub reason: String,
    pub error: Option<JobError>,
    pub url: Option<String>,
    /// The first few tests that failed.
    pub tests: Vec<TestFailure>,
    /// Whether the job's log has not been read in full.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub log_unread: bool,
    /// Whether another try of the same code passed.
    #[serde(skip)]
    pub passed_on_this_code: bool,
    /// The job's position among the run's jobs, each counted once and ordered by name.
    pub index: usize,
}

/// Returns the failed jobs, the most severe first, without the gates that only report other
/// failures. `render` fills in their `reason`.
pub fn judge(matrix: &Matrix, history: &History) -> Vec<FailedJob> {
    if !matrix.latest().any(|job| job.broke()) {
        return Vec::new();
    }
    let judge = Judge::new(matrix, history);
    let mut failed_jobs = Vec::new();
    for case in Case::all(matrix, history) {
        if gates::only_follows(&case, judge.bases.of(&case).first().copied()) {
            continue;
        }
        let evidence = known_issue(&case, history).unwrap_or_else(|| judge.evidence_for(&case));
        failed_jobs.push(FailedJob {
            job: case.job.name.clone(),
            verdict: evidence.verdict(),
            evidence,
            reason: String::new(),
            error: case.job.first_error().cloned(),
            url: case.job.url.clone(),
            tests: case
                .job
                .failed_tests()
                .iter()
                .take(TESTS_NAMED)
                .cloned()
                .collect(),
            log_unread: case.log_unread,
            passed_on_this_code: judge.passed_on_this_code(&case),
            index: case.index,
        });
    }
    spare_unread_among_excused(&mut failed_jobs);
    failed_jobs.sort_by_key(|failed| failed.verdict);
    failed_jobs
}

/// A known issue cannot excuse a job whose log is not read in full, since the rest may hold another
/// failure.
fn known_issue(case: &Case, history: &History) -> Option<Evidence> {
    if case.log_unread {
        return None;
    }
    let matchers = history.known_issues.iter().map(|(_, matcher)| matcher);
    let (known, _) =
        &history.known_issues[KnownIssueMatcher::account_for(matchers, case.job, case.symptom)?];
    Some(Evidence::KnownIssue {
        id: known.id,
        issue: known.issue.clone(),
    })
}

/// If every log that was read gave an excuse, the jobs with unread logs are neither excused nor
/// blamed.
fn spare_unread_among_excused(failed_jobs: &mut [FailedJob]) {
    let mut read = failed_jobs
        .iter()
        .filter(|failed| !failed.log_unread)
        .peekable();
    if read.peek().is_some() && read.all(|failed| failed.verdict.excuses()) {
        for failed in failed_jobs
            .iter_mut()
            .filter(|failed| failed.verdict == Verdict::New)
        {
            failed.evidence = Evidence::doubt(None, Doubt::LogUnread);
            failed.verdict = failed.evidence.verdict();
        }
    }
}

/// The history of a run's failed jobs, indexed by job.
struct Judge<'a> {
    passed_elsewhere: Vec<bool>,
    same_commit: PastResults<'a>,
    bases: Bases<'a>,
    pulls: PastResults<'a>,
    machines: Machines<'a>,
    spread: Spread,
}

impl<'a> Judge<'a> {
    fn new(matrix: &'a Matrix, history: &'a History) -> Self {
        let same_commit = history.same_commit.iter().map(|run| &*run.digest);
        Self {
            passed_elsewhere: passed_in(&matrix.digest, same_commit),
            same_commit: PastResults::of(matrix, &history.same_commit),
            bases: Bases::new(matrix, history),
            pulls: PastResults::of(matrix, &history.pulls),
            machines: Machines::new(matrix, history),
            spread: Spread::of(matrix),
        }
    }

    fn passed_on_this_code(&self, case: &Case) -> bool {
        case.outcome.passed_earlier || self.passed_elsewhere[case.index]
    }

    fn evidence_for(&self, case: &Case) -> Evidence {
        let is_infrastructure = case.symptom.infrastructure;
        if self.passed_on_this_code(case) {
            return if is_infrastructure {
                Evidence::ErrorKind
            } else {
                Evidence::SameCommit
            };
        }
        let tries = case.tries(self.same_commit.of_job(case.index));
        let incidence = is_infrastructure.then(|| self.spread.incidence(case, &tries));
        let evidence = match incidence {
            Some(Incidence::ByChance) if tries.len() + 1 >= MAX_TRIES_BY_CHANCE => {
                self.lasting_outage(case, tries.len() + 1)
            }
            Some(Incidence::ByChance) => Evidence::ErrorKind,
            _ => self.by_history(case),
        };
        match evidence.verdict() {
            verdict if verdict.excuses() && case.log_unread => match evidence {
                Evidence::FailsOnBase { branch, .. } => {
                    Evidence::doubt(Some(&branch), Doubt::LogUnread)
                }
                _ => Evidence::doubt(None, Doubt::LogUnread),
            },
            verdict if verdict.excuses() && case.symptom.is_partial => {
                Evidence::doubt(None, Doubt::FailuresUnnamed)
            }
            Verdict::Flaky if tries.len() + 1 >= MAX_TRIES_BY_CHANCE => Evidence::doubt(
                None,
                Doubt::FailsEveryTry {
                    tries: tries.len() + 1,
                },
            ),
            Verdict::New | Verdict::Unknown if incidence == Some(Incidence::Doubtful) => {
                Evidence::doubt(None, Doubt::MayBeTheChange)
            }
            _ => evidence,
        }
    }

    /// An outage that outlasts every try hits other runs too. If other runs pass meanwhile, it is
    /// not an outage.
    fn lasting_outage(&self, case: &Case, tries: usize) -> Evidence {
        let bases = self.bases.of(case);
        let in_other_pulls = self.pulls.of_job(case.index).iter();
        let in_other_pulls = in_other_pulls.filter(|seen| seen.run.pr != case.matrix.run.pr);
        let elsewhere = bases
            .iter()
            .flat_map(|base| base.all())
            .chain(in_other_pulls);
        let (meanwhile, before): (Vec<_>, Vec<_>) =
            elsewhere.partition(|seen| seen.run.moment() > case.began);
        let just_before = before.into_iter().max_by_key(|seen| seen.run.moment());
        let is_alike = |outcome: &&Outcome| case.likeness(outcome) == Some(Likeness::Same);
        let mut around = meanwhile.iter().copied().chain(just_before);
        if around.any(|seen| seen.outcomes.iter().any(is_alike)) {
            return Evidence::ErrorKind;
        }
        let on_one_machine = self.machines.at_fault(case);
        match (on_one_machine, bases.first()) {
            (Some(evidence), _) => evidence,
            (None, Some(base)) if meanwhile.iter().any(|seen| seen.passed()) => {
                base.without_excuse(case)
            }
            (None, _) => Evidence::doubt(None, Doubt::FailsEveryTry { tries }),
        }
    }

    fn by_history(&self, case: &Case) -> Evidence {
        let bases = self.bases.of(case);
        let nearest = bases.first().copied();
        // Check the machine first: the base's run may have failed on it too, and then neither run
        // was tested.
        let excuse = self
            .machines
            .at_fault(case)
            .or_else(|| nearest?.same_failure(case))
            .or_else(|| case.earlier_flakes())
            .or_else(|| bases.iter().find_map(|base| base.intermittent(case)))
            .or_else(|| other_pulls::fail_alike(case, self.pulls.of_job(case.index), nearest));
        if let Some(evidence) = excuse {
            return evidence;
        }
        let Some(evidence) = nearest.map(|base| base.without_excuse(case)) else {
            return self.bases.no_result();
        };
        if evidence.verdict() != Verdict::New {
            return evidence;
        }
        bases
            .iter()
            .find_map(|base| base.often_fails(case))
            .unwrap_or(evidence)
    }
}
