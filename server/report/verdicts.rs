//! Whose fault each failure is. Excusing a real failure is the worst outcome, so doubt never excuses.

use super::{Condition, History, Matrix, condition::explain};
use crate::model::{
    Job, JobError, TestFailure,
    digest::{Counterparts, Outcome, PastRun, passed_in},
    signature::{Likeness, Symptom},
};
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::HashSet;
use utoipa::ToSchema;

/// Only the first errors get a search for their condition.
const ERRORS_EXPLAINED: usize = 8;

/// In the order that they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    New,
    Unknown,
    Known,
    Flaky,
    Infrastructure,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        ["new", "unknown", "known", "flaky", "infrastructure"][self as usize]
    }

    pub fn excuses(self) -> bool {
        self > Self::Unknown
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Failure {
    pub job: String,
    pub verdict: Verdict,
    pub reason: String,
    pub error: Option<JobError>,
    pub url: Option<String>,
    /// The first few tests that failed.
    pub tests: Vec<TestFailure>,
    /// Its place in the matrix.
    #[serde(skip)]
    pub index: usize,
}

/// Failures with one error.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ErrorGroup {
    pub line: String,
    pub excerpt: Option<String>,
    /// The gravest among its jobs.
    pub verdict: Verdict,
    pub count: usize,
    pub when: Option<Condition>,
    pub jobs: Vec<String>,
    pub url: Option<String>,
    #[serde(skip)]
    pub indexes: Vec<usize>,
}

pub fn judge(matrix: &Matrix, history: &History) -> Vec<Failure> {
    let outcomes = &matrix.digest.outcomes;
    if outcomes.iter().all(|outcome| outcome.broke().is_none()) {
        return Vec::new();
    }
    let counterparts = Counterparts::of(outcomes);
    let mut on_base: Vec<Vec<(&PastRun, &Outcome)>> = vec![Vec::new(); outcomes.len()];
    for run in &history.baseline {
        for past in run.digest.outcomes.iter().filter(|past| past.status.is_result()) {
            for &index in counterparts.find(past).iter().take(100).filter(|&&index| outcomes[index].broke().is_some()) {
                on_base[index].push((run, past));
            }
        }
    }
    let passed_elsewhere = passed_in(&matrix.digest, history.same_commit.iter().map(|run| &run.digest));

    let judged = matrix.latest().zip(outcomes).enumerate().filter_map(|(index, (job, outcome))| {
        let symptom = &outcome.broke()?.symptom;
        let (verdict, reason) = if symptom.infrastructure {
            (Verdict::Infrastructure, "the error is the machine's or the network's, not the code's".to_owned())
        } else if outcome.passed_earlier || passed_elsewhere[index] {
            (Verdict::Flaky, "it passed in another try of this commit".to_owned())
        } else {
            against_history(outcome, symptom, &on_base[index], history)
        };
        let tests = job.failed_tests().iter().take(5).cloned().collect();
        Some(Failure {
            job: job.name.clone(),
            verdict,
            reason,
            error: job.error.clone(),
            url: job.url.clone(),
            tests,
            index,
        })
    });
    let mut failures: Vec<Failure> = judged.collect();
    failures.sort_by_key(|failure| failure.verdict);
    failures
}

fn against_history(
    outcome: &Outcome,
    symptom: &Symptom,
    on_base: &[(&PastRun, &Outcome)],
    history: &History,
) -> (Verdict, String) {
    let base = &history.base_branch;
    let likeness = |past: &Outcome| past.failure.as_ref().map(|failure| symptom.compare(&failure.symptom));
    let fails_alike = |past: &Outcome| likeness(past).is_some_and(|likeness| likeness != Likeness::Different);
    // A lost runner on the base branch says nothing about its code.
    let is_evidence = |past: &Outcome| !past.failure.as_ref().is_some_and(|failure| failure.symptom.infrastructure);
    let results: Vec<_> = on_base.iter().filter(|(_, past)| is_evidence(past)).collect();
    // Jobs that nothing tells apart have several results in one run, and all must agree.
    let runs: Vec<_> = results.chunk_by(|a, b| std::ptr::eq(a.0, b.0)).collect();
    let streak = runs.iter().take_while(|run| run.iter().all(|(_, past)| fails_alike(past))).count();

    if let Some(first) = streak.checked_sub(1).map(|oldest| runs[oldest][0].0) {
        let same = if likeness(runs[0][0].1) == Some(Likeness::Same) { " with the same error" } else { "" };
        let since = if streak == runs.len() { "at least since" } else { "since" };
        return (Verdict::Known, format!("it fails on {base} too{same}, {since} {}", commit(first)));
    }
    let own_flakes = history.flakes.iter().filter(|flake| flake.configuration == outcome.configuration());
    let alike = own_flakes.clone().filter(|flake| symptom.compare(&flake.symptom) == Likeness::Same).count();
    if alike > 0 {
        let times = if alike == 1 { "once".to_owned() } else { format!("{alike} times") };
        return (Verdict::Flaky, format!("this error came and went on an unchanged commit {times} lately"));
    }
    let Some(latest) = runs.first() else {
        let reason = match base.as_str() {
            "" => "there is no history to compare with".to_owned(),
            base => format!("it has no result on {base} to compare with"),
        };
        return (Verdict::Unknown, reason);
    };
    let there = if latest.iter().any(|(_, past)| past.passed()) { "passes" } else { "fails differently" };
    let caveat = match (own_flakes.count(), symptom.is_known()) {
        (0, _) => "",
        (_, true) => "; it has been flaky, but never with this error",
        (_, false) => "; it has been flaky, but this failure's error is not known",
    };
    (Verdict::New, format!("it {there} on {base} at {}{caveat}", commit(latest[0].0)))
}

fn commit(run: &PastRun) -> String {
    run.sha.as_ref().map_or_else(|| format!("run {}", run.id), |sha| sha.chars().take(12).collect())
}

pub fn group_errors(matrix: &Matrix, failures: &[Failure]) -> Vec<ErrorGroup> {
    let mut groups: IndexMap<i64, ErrorGroup> = IndexMap::new();
    for failure in failures {
        let Some(symptom) = matrix.digest.outcomes[failure.index].broke().map(|broke| &broke.symptom) else { continue };
        let from_log = symptom
            .error
            .zip(failure.error.as_ref())
            .and_then(|(signature, error)| Some((signature, error.line.clone()?, error.excerpt.clone())));
        let from_test = || {
            let test = failure.tests.first()?;
            Some((
                crate::model::text::fingerprint([&*test.name]),
                format!("{} failed", test.name),
                test.message.clone(),
            ))
        };
        let Some((signature, line, excerpt)) = from_log.or_else(from_test) else { continue };
        let (verdict, url) = (failure.verdict, failure.url.clone());
        let group = groups.entry(signature).or_insert_with(|| ErrorGroup {
            line,
            excerpt,
            verdict,
            url,
            count: 0,
            when: None,
            jobs: Vec::new(),
            indexes: Vec::new(),
        });
        group.count += 1;
        group.jobs.push(failure.job.clone());
        group.indexes.push(failure.index);
    }
    let mut groups: Vec<ErrorGroup> = groups.into_values().collect();
    groups.sort_by_key(|group| (group.verdict, std::cmp::Reverse(group.count)));
    for group in groups.iter_mut().filter(|group| group.count > 1).take(ERRORS_EXPLAINED) {
        group.when = condition_of(matrix, &group.indexes.iter().copied().collect());
    }
    groups
}

/// One condition for most of these jobs. Jobs that failed otherwise may never have got this far, so they are left out.
fn condition_of(matrix: &Matrix, indexes: &HashSet<usize>) -> Option<Condition> {
    let tells = |(index, job): &(usize, &Job)| job.passed() || indexes.contains(index);
    let marked: Vec<_> = matrix.latest().enumerate().filter(tells).map(|(_, job)| (&job.tags, !job.passed())).collect();
    let best = explain(&marked).into_iter().next()?;
    let held = best.members.iter().filter(|&&member| marked[member].1).count();
    let says_too_much =
        best.when.0.is_empty() && marked.len() < matrix.latest().filter(|job| job.status().is_result()).count();
    (5 * held >= 4 * indexes.len() && !says_too_much).then_some(best.when)
}
