//! Problems: the failed jobs, grouped by how they failed. The comment, the pages and `show` all
//! print these.

mod causes;
pub mod culprits;
pub mod reproduction;
pub mod selections;
pub mod source;

use super::{Condition, Culprit, Evidence, FailedJob, Matrix, Verdict};
use crate::model::failures::signature::Signature;
use crate::model::text::fingerprint;
use crate::model::{Failure, Job, JobError, Location, RunId, Status, TestFailure};
use indexmap::{IndexMap, IndexSet};
use reproduction::Reproduction;
use selections::Selection;
use serde::{Deserialize, Serialize};
use source::SourceLine;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use utoipa::ToSchema;

/// Only the first problems get a search for their conditions.
const PROBLEMS_EXPLAINED: usize = 12;
const MAX_SELECTIONS: usize = 3;
const TESTS_NAMED: usize = 20;

/// Jobs that fail in the same way and have the same verdict. A `new` problem may also hold a few
/// `unknown` jobs with its cause. A problem with no jobs is a run that failed outside its jobs.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ReportProblem)]
pub struct Problem {
    /// A fingerprint of the failure. Problems with the same error and different verdicts share it.
    pub key: String,
    pub verdict: Verdict,
    /// The evidence that most of the jobs have.
    pub evidence: Evidence,
    /// How many of the jobs have that evidence.
    pub with_evidence: usize,
    /// A condition that selects most of the jobs, if there is one.
    pub when: Option<Condition>,
    /// The few conditions that together select the jobs.
    pub selections: Vec<Selection>,
    /// How many of the jobs no condition selects.
    pub unselected: usize,
    pub error: Option<JobError>,
    /// The first few failed tests.
    pub tests: Vec<TestFailure>,
    /// How many more distinct errors and failed tests the jobs have.
    pub more_failures: usize,
    /// The message that the jobs' different tests share, if that is what makes them one problem.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    pub step: Option<String>,
    pub timed_out: bool,
    /// How many of the jobs have an unread log, and are grouped here because similar jobs failed
    /// this way.
    pub presumed: usize,
    /// The address of a log that shows the problem.
    pub url: Option<String>,
    /// The line that the error, or else the first test's message, points at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLine>,
    /// Present if the config has a command for one of the jobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduce: Option<Reproduction>,
    pub jobs: Vec<String>,
    /// The owners of those jobs.
    #[serde(default)]
    pub owners: Vec<String>,
    /// The runs that the jobs are in, in the order of `jobs`.
    pub runs: Vec<JobsInRun>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobsInRun {
    pub run: RunId,
    pub workflow: Option<String>,
    /// The `index` of each job.
    pub indexes: Vec<usize>,
}

impl Problem {
    /// Sets the fields that follow from the jobs' evidence and from the selections.
    pub(crate) fn settle<'a>(&mut self, evidence: impl IntoIterator<Item = &'a Evidence>) {
        let mut alike: IndexMap<_, Vec<&Evidence>> = IndexMap::new();
        for one in evidence {
            alike.entry(one.grouping_key()).or_default().push(one);
        }
        if let Some(commonest) = alike.values().min_by_key(|all| Reverse(all.len())) {
            self.evidence = commonest[0].clone();
            self.with_evidence = commonest.len();
        }
        self.selections
            .sort_by_key(|selection| Reverse(selection.failed));
        let for_most = self
            .selections
            .first()
            .filter(|first| first.covers_most_of(self.jobs.len()));
        self.when = for_most.map(|selection| selection.when.clone());
    }

    pub(crate) fn severity(&self) -> impl Ord + use<> {
        (self.verdict, Reverse(self.jobs.len()))
    }

    /// Merges in the same problem from another run.
    pub(crate) fn absorb(&mut self, other: Problem) {
        for selection in other.selections {
            let has_room = self.selections.len() < MAX_SELECTIONS;
            match self
                .selections
                .iter_mut()
                .find(|known| known.when == selection.when)
            {
                Some(known) => {
                    known.failed += selection.failed;
                    known.failed_otherwise += selection.failed_otherwise;
                    known.of += selection.of;
                    known.untested += selection.untested;
                }
                None if has_room => self.selections.push(selection),
                None => self.unselected += selection.failed,
            }
        }
        for test in other.tests {
            if self.tests.len() < TESTS_NAMED
                && self.tests.iter().all(|known| known.name != test.name)
            {
                self.tests.push(test);
            }
        }
        self.unselected += other.unselected;
        self.more_failures = self.more_failures.max(other.more_failures);
        self.presumed += other.presumed;
        let commands = self.reproduce.take().into_iter().chain(other.reproduce);
        self.reproduce = commands.reduce(Reproduction::cheaper);
        self.owners = super::owners::distinct(self.owners.drain(..).chain(other.owners));
        self.jobs.extend(other.jobs);
        self.runs.extend(other.runs);
    }
}

/// What failed jobs are grouped by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum GroupKey<'a> {
    Signature(Signature),
    /// No error is known, so the job is grouped by its place in the matrix.
    Place {
        culprit: Option<usize>,
        step: Option<&'a str>,
        timed_out: bool,
    },
}

/// A failed job with its failures, the main failure first.
struct Member<'a> {
    failed: &'a FailedJob,
    job: &'a Job,
    failures: Vec<Failure<'a>>,
    culprit: Option<usize>,
    /// What the job has in common with others whose errors or tests are different.
    cause: Option<Signature>,
}

impl<'a> Member<'a> {
    fn of(
        failed: &'a FailedJob,
        job: &'a Job,
        culprit: Option<usize>,
        is_wanted: impl Fn(Signature) -> bool,
    ) -> Self {
        let own = Failure::with_signatures(job).into_iter();
        let own = own.filter(|(signature, _)| is_wanted(*signature));
        let mut failures: Vec<Failure> = own.map(|(_, failure)| failure).collect();
        failures.sort_by_key(|failure| failure.is_guess);
        Self {
            failed,
            job,
            failures,
            culprit,
            cause: None,
        }
    }

    fn group_key(&self) -> GroupKey<'a> {
        let main = self.failures.first().and_then(Failure::signature);
        match self.cause.or(main) {
            Some(signature) => GroupKey::Signature(signature),
            None => GroupKey::Place {
                culprit: self.culprit,
                step: self.job.failed_step.as_deref(),
                timed_out: self.job.status() == Status::TimedOut,
            },
        }
    }
}

/// Returns the problems, the most severe first. Each failed job is in exactly one.
pub fn find(matrix: &Matrix, failed_jobs: &[FailedJob], culprits: &[Culprit]) -> Vec<Problem> {
    let mut groups: Vec<_> = group(matrix, failed_jobs, culprits).into_iter().collect();
    groups.sort_by_key(|((verdict, _), members)| (*verdict, Reverse(members.len())));
    let mut problems = Vec::new();
    for ((verdict, group_key), mut members) in groups {
        members.sort_by_key(|member| member.failed.index);
        let key = match group_key {
            GroupKey::Signature(signature) => signature.0,
            GroupKey::Place {
                culprit,
                step,
                timed_out,
            } => {
                let when = culprit.map(|position| &culprits[position].when);
                fingerprint([
                    matrix.run.workflow(),
                    &format!("{when:?} {step:?} {timed_out}"),
                ])
            }
        };
        let mut problem = describe(matrix, key, verdict, &members);
        if problems.len() < PROBLEMS_EXPLAINED && members.len() > 1 {
            problem.selections = selections::find(matrix, &problem.runs[0].indexes, culprits);
            problem.selections.truncate(MAX_SELECTIONS);
        }
        let is_selected = |job: &Job| {
            problem
                .selections
                .iter()
                .any(|one| one.when.selects(&job.tags))
        };
        problem.unselected = members
            .iter()
            .filter(|member| !is_selected(member.job))
            .count();
        problem.settle(members.iter().map(|member| &member.failed.evidence));
        problems.push(problem);
    }
    if matrix.failed_itself {
        let key = fingerprint(["outside the jobs", matrix.run.workflow()]);
        let url = matrix.run.url.clone();
        problems.push(Problem {
            url,
            ..describe(matrix, key, Verdict::Unknown, &[])
        });
    }
    problems.sort_by_key(Problem::severity);
    problems
}

/// Describes these jobs as one problem, using the failures that have these signatures.
pub(crate) fn of_jobs(
    matrix: &Matrix,
    failed_jobs: &[&FailedJob],
    signatures: &HashSet<Signature>,
) -> Problem {
    let mut members = Vec::new();
    for failed in failed_jobs {
        let job = &matrix.jobs[failed.index].job;
        let member = Member::of(failed, job, None, |one| signatures.contains(&one));
        members.push(if member.failures.is_empty() {
            Member::of(failed, job, None, |_| true)
        } else {
            member
        });
    }
    let mut problem = describe(matrix, 0, Verdict::Unknown, &members);
    if members.len() > 1 {
        problem.selections = selections::find(matrix, &problem.runs[0].indexes, &[]);
    }
    problem.settle([]);
    problem
}

fn group<'a>(
    matrix: &'a Matrix,
    failed_jobs: &'a [FailedJob],
    culprits: &[Culprit],
) -> IndexMap<(Verdict, GroupKey<'a>), Vec<Member<'a>>> {
    let mut culprit_of: HashMap<usize, usize> = HashMap::new();
    for (position, culprit) in culprits.iter().enumerate().rev() {
        culprit_of.extend(culprit.indexes.iter().map(|&index| (index, position)));
    }
    let member = |failed: &'a FailedJob| {
        Member::of(
            failed,
            &matrix.jobs[failed.index].job,
            culprit_of.get(&failed.index).copied(),
            // The failures that have a milder verdict are not part of this problem.
            |signature| failed.is_due_to(signature),
        )
    };
    let mut members: Vec<Member> = failed_jobs.iter().map(member).collect();
    causes::find_shared(matrix, &mut members);

    // Only some logs of a broad failure are read. If those agree, the unread jobs join their group.
    let mut keys_read: HashMap<(Verdict, Option<usize>), IndexSet<GroupKey>> = HashMap::new();
    for read in members
        .iter()
        .filter(|member| !member.failed.log_unread && member.culprit.is_some())
    {
        keys_read
            .entry((read.failed.verdict, read.culprit))
            .or_default()
            .insert(read.group_key());
    }
    let mut groups: IndexMap<_, Vec<Member>> = IndexMap::new();
    for member in members {
        let verdict = member.failed.verdict;
        let is_blank = member.failed.log_unread && member.failures.is_empty();
        let group_key = match keys_read.get(&(verdict, member.culprit)) {
            Some(keys) if is_blank && keys.len() == 1 => keys[0],
            _ => member.group_key(),
        };
        groups.entry((verdict, group_key)).or_default().push(member);
    }
    join_undecided_to_their_cause(&mut groups);
    groups
}

/// A cause that is new in most of its jobs is one problem, though some jobs' own history is unclear.
fn join_undecided_to_their_cause(groups: &mut IndexMap<(Verdict, GroupKey), Vec<Member>>) {
    let is_undecided = |(verdict, _): &&(Verdict, GroupKey)| *verdict == Verdict::Unknown;
    let undecided: Vec<_> = groups.keys().filter(is_undecided).copied().collect();
    for key in undecided {
        let (few, new) = (&groups[&key], (Verdict::New, key.1));
        let has_a_cause = few.iter().all(|member| member.cause.is_some());
        if has_a_cause && groups.get(&new).is_some_and(|most| most.len() > few.len()) {
            let few = std::mem::take(&mut groups[&key]);
            groups[&new].extend(few);
        }
    }
    groups.retain(|_, members| !members.is_empty());
}

/// Describes a problem, leaving its conditions and evidence empty.
fn describe(matrix: &Matrix, key: i64, verdict: Verdict, members: &[Member]) -> Problem {
    let shown = members
        .iter()
        .find(|member| !member.failures.is_empty())
        .or(members.first());
    let lead = shown.and_then(|member| member.failures.first());
    let error = lead
        .filter(|lead| lead.test.is_none())
        .map(|lead| JobError {
            line: lead.line.map(str::to_owned),
            excerpt: lead.excerpt.map(str::to_owned),
            kind: Some(lead.kind),
            guess: lead.is_guess,
            test: None,
        });

    let failures = || members.iter().flat_map(|member| &member.failures);
    let mut tests: IndexMap<&str, Option<&str>> = IndexMap::new();
    for failure in failures() {
        if let Some(test) = failure.test {
            tests.entry(test).or_insert(failure.excerpt);
        }
    }
    // A log also names each failed test in an error, so count either the tests or the errors.
    let more_failures = if tests.is_empty() {
        failures()
            .filter_map(Failure::signature)
            .collect::<IndexSet<_>>()
            .len()
            .saturating_sub(1)
    } else {
        tests.len().saturating_sub(TESTS_NAMED)
    };
    let test = |(name, message): (&str, Option<&str>)| TestFailure::new(name, message);
    let without_error = members.iter().filter(|member| member.failures.is_empty());
    let location = match &error {
        Some(error) => Location::of(error),
        None => lead.and_then(|test| Location::first_in(test.excerpt?)),
    };
    Problem {
        source: location.and_then(|location| SourceLine::at(location, &matrix.run)),
        reproduce: None,
        key: format!("{key:016x}"),
        verdict,
        evidence: Evidence::NO_HISTORY,
        owners: Vec::new(),
        with_evidence: 0,
        when: None,
        selections: Vec::new(),
        unselected: 0,
        error,
        tests: tests.into_iter().take(TESTS_NAMED).map(test).collect(),
        more_failures,
        message: shown.and_then(causes::shared_message),
        step: shown.and_then(|member| member.job.failed_step.clone()),
        timed_out: shown.is_some()
            && members
                .iter()
                .all(|member| member.job.status() == Status::TimedOut),
        presumed: if lead.is_some() {
            without_error.count()
        } else {
            0
        },
        url: shown.and_then(|member| member.job.url.clone()),
        jobs: members
            .iter()
            .map(|member| member.job.name.clone())
            .collect(),
        runs: vec![JobsInRun {
            run: matrix.run.id.clone(),
            workflow: matrix.run.workflow_label().map(str::to_owned),
            indexes: members.iter().map(|member| member.failed.index).collect(),
        }],
    }
}

#[cfg(test)]
mod tests {
    use crate::report::examples::*;
    use crate::report::{History, Verdict};

    #[test]
    fn one_error_is_one_problem_with_its_condition_and_evidence() {
        let history = history([past("abc", grid(passed))]);
        let problems = report(old_compilers_fail(), &history).problems;
        let [problem] = &problems[..] else {
            panic!("{problems:#?}")
        };
        assert_eq!(
            (problem.verdict, problem.jobs.len(), problem.with_evidence),
            (Verdict::New, 12, 12)
        );
        assert_eq!(
            problem.when.as_ref().unwrap().0[0].values,
            ["gcc-7", "gcc-8", "gcc-9"]
        );
    }

    #[test]
    fn jobs_with_no_error_go_by_their_culprit_and_strays_stand_together() {
        let jobs = grid(|name| {
            let fails = name.starts_with("clang") || ["gcc-8 os2", "gcc-10 os3"].contains(&name);
            if fails {
                failed(name, "")
            } else {
                passed(name)
            }
        });
        let problems = report(jobs, &History::default()).problems;
        let sizes: Vec<_> = problems
            .iter()
            .map(|one| (one.jobs.len(), one.when.is_some()))
            .collect();
        assert_eq!(sizes, [(4, true), (2, false)]);
    }

    #[test]
    fn what_the_base_has_too_does_not_lead() {
        let (old, new) = ("a.c:1:1: error: old", "b.c:1:1: error: fresh");
        let mut job = failed("build", old);
        job.errors
            .extend(failed("build", new).error.map(|error| *error));
        let problems = report([job], &history([past("abc", [failed("build", old)])])).problems;
        assert_eq!(
            problems[0].error.as_ref().unwrap().line.as_deref(),
            Some(new)
        );
    }
}
