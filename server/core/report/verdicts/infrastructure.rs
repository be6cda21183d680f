//! Whether an infrastructure error struck by chance, or follows the change.

use super::base::OnBase;
use super::case::Case;
use crate::model::failures::signature::Signature;
use crate::model::text::built_in;
use crate::model::{FailedAttempt, RUNNER};
use crate::report::condition::{Subject, explain};
use crate::report::failure_history::JobResult;
use crate::report::{Condition, Doubt, Evidence, Matrix};
use regex::Regex;
use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

/// Tags that say where a job runs, and not what it builds.
const MACHINE_TAGS: [&str; 4] = [RUNNER, "os", "arch", "gpu"];
/// Two jobs often share a tag by chance.
const MIN_JOBS_OF_A_PATTERN: usize = 3;
const MAX_ERRORS_EXPLAINED: usize = 4;
/// An error that can come by chance no longer excuses a job that has failed this many tries.
const MAX_TRIES_BY_CHANCE: usize = 3;

/// A change can use up memory or disk. It seldom breaks a network.
static EXHAUSTION: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)memory|\bkilled\b|\boom|heap space|no space|enough space|quota|\b137\b|signal:? 9\b|C10(?:60|76)",
    )
});

#[derive(Clone, Copy, PartialEq)]
pub enum Incidence {
    ByChance,
    /// The error can come by chance, but it came in every one of many tries.
    Lasting {
        tries: usize,
    },
    Doubtful,
    /// The error recurs on another try, so it is judged like any other error.
    WithTheChange,
}

/// The jobs whose infrastructure error follows what they build, on whatever machine.
pub struct Spread(HashSet<usize>);

impl Spread {
    pub fn of(matrix: &Matrix) -> Self {
        let outcomes = &matrix.digest.outcomes;
        let mut by_error: BTreeMap<Vec<Signature>, Vec<usize>> = BTreeMap::new();
        for (index, outcome) in outcomes.iter().enumerate() {
            if let Some(failure) = outcome
                .broke()
                .filter(|failure| failure.symptom.infrastructure)
            {
                by_error
                    .entry(failure.symptom.signatures().collect())
                    .or_default()
                    .push(index);
            }
        }
        let mut groups: Vec<Vec<usize>> = by_error.into_values().collect();
        groups.retain(|group| {
            let machine = outcomes[group[0]].machine;
            let is_one_machine = machine.is_some()
                && group
                    .iter()
                    .all(|&index| outcomes[index].machine == machine);
            group.len() >= MIN_JOBS_OF_A_PATTERN && !is_one_machine
        });
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        Self(
            groups
                .iter()
                .take(MAX_ERRORS_EXPLAINED)
                .flat_map(|group| patterned(matrix, group))
                .collect(),
        )
    }

    /// `tries` are the other failed tries of this code. `None` unless the job's errors are
    /// infrastructure errors.
    pub fn incidence(&self, case: &Case, tries: &[&FailedAttempt]) -> Option<Incidence> {
        if !case.symptom.infrastructure {
            return None;
        }
        if case.job.never_started() {
            return Some(Incidence::ByChance);
        }
        let mut tries = tries.to_vec();
        tries.retain(|other| case.attempt.fails_like(other));
        let on_another_machine = |other: &&FailedAttempt| {
            other.machine.is_none() || other.machine != case.attempt.machine
        };
        let repeats = tries.iter().any(on_another_machine);
        let has_pattern = self.0.contains(&case.index);
        let mut lines = case
            .job
            .all_errors()
            .filter_map(|error| error.line.as_deref());
        let is_exhaustion = lines.any(|line| EXHAUSTION.is_match(line));
        Some(if repeats && (is_exhaustion || has_pattern) {
            Incidence::WithTheChange
        } else if (is_exhaustion && has_pattern) || case.symptom.has_tests() {
            Incidence::Doubtful
        } else if tries.len() + 1 >= MAX_TRIES_BY_CHANCE {
            let tries = tries.len() + 1;
            Incidence::Lasting { tries }
        } else {
            Incidence::ByChance
        })
    }
}

/// An outage that outlasts every try hits other runs too. If other runs pass meanwhile, it is not
/// an outage. `results` are the job's results in other runs, oldest first.
pub fn lasting_outage(
    case: &Case,
    results: &[&JobResult],
    on_base: Option<OnBase>,
    tries: usize,
) -> Evidence {
    let on_base_since = on_base.into_iter().flat_map(|base| base.since);
    let elsewhere = results.iter().copied().chain(on_base_since);
    let elsewhere =
        elsewhere.filter(|one| one.run.pr.is_none() || one.run.pr != case.matrix.run.pr);
    let (meanwhile, before): (Vec<_>, Vec<_>) =
        elsewhere.partition(|one| one.run.moment() > case.history.began);
    let just_before = before.into_iter().max_by_key(|one| one.run.moment());
    let around = meanwhile.iter().copied().chain(just_before);
    let mut failures = around
        .flat_map(|one| &one.outcomes)
        .filter_map(|one| one.broke());
    if failures.any(|other| case.attempt.has_the_error_of(other)) {
        return Evidence::ErrorKind;
    }
    let blame = || on_base?.without_excuse(case, &case.seek(case.symptom.failures.first()?));
    let others_pass = meanwhile.iter().any(|one| !one.has_failed());
    let evidence = if others_pass { blame() } else { None };
    evidence.unwrap_or(Evidence::doubt(None, Doubt::FailsEveryTry { tries }))
}

/// The jobs of the sorted `group` that are selected, without any passing job, by a condition on
/// what they build.
fn patterned(matrix: &Matrix, group: &[usize]) -> Vec<usize> {
    let job = |index: usize| &matrix.jobs[index].job;
    let compared: Vec<usize> = (0..matrix.jobs.len())
        .filter(|&index| job(index).passed() || group.binary_search(&index).is_ok())
        .collect();
    let subjects: Vec<Subject> = compared
        .iter()
        .map(|&index| Subject {
            tags: &job(index).tags,
            is_hit: !job(index).passed(),
        })
        .collect();
    let is_of_machines = |when: &Condition| {
        when.0
            .iter()
            .all(|term| MACHINE_TAGS.contains(&term.tag.as_str()))
    };
    let mut selected = Vec::new();
    for found in explain(&subjects) {
        let is_exact = found.members.iter().all(|&member| subjects[member].is_hit);
        let may_be_machines =
            is_of_machines(&found.when) || found.alternatives.iter().any(is_of_machines);
        if is_exact && !may_be_machines && found.members.len() >= MIN_JOBS_OF_A_PATTERN {
            selected.extend(found.members.iter().map(|&member| compared[member]));
        }
    }
    selected
}
