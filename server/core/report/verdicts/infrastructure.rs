//! Whether an infrastructure error struck by chance, or follows the change.

use super::case::Case;
use crate::model::failures::signature::Signature;
use crate::model::text::built_in;
use crate::model::{FailedAttempt, RUNNER};
use crate::report::condition::{Subject, explain};
use crate::report::{Condition, Matrix};
use regex::Regex;
use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

/// Tags that say where a job runs, and not what it builds.
const MACHINE_TAGS: [&str; 4] = [RUNNER, "os", "arch", "gpu"];
/// Two jobs often share a tag by chance.
const MIN_JOBS_OF_A_PATTERN: usize = 3;
const MAX_ERRORS_EXPLAINED: usize = 4;

/// A change can use up memory or disk. It seldom breaks a network.
static EXHAUSTION: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)memory|\bkilled\b|\boom|heap space|no space|enough space|quota|\b137\b|signal:? 9\b|C10(?:60|76)",
    )
});

#[derive(Clone, Copy, PartialEq)]
pub enum Incidence {
    ByChance,
    Doubtful,
    /// The error recurs on another try, so it is judged like any other error.
    WithTheChange,
}

/// The jobs whose infrastructure error follows what they build, on whatever machine.
pub struct Spread(HashSet<usize>);

impl Spread {
    pub fn of(matrix: &Matrix) -> Self {
        let outcomes = &matrix.digest.outcomes;
        let mut by_error: BTreeMap<&[Signature], Vec<usize>> = BTreeMap::new();
        for (index, outcome) in outcomes.iter().enumerate() {
            if let Some(failure) = outcome
                .broke()
                .filter(|failure| failure.symptom.infrastructure)
            {
                by_error
                    .entry(&failure.symptom.errors)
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

    /// `tries` are the other tries of this commit that failed in the same way.
    pub fn incidence(&self, case: &Case, tries: &[&FailedAttempt]) -> Incidence {
        let on_another_machine = |other: &&FailedAttempt| {
            other.machine.is_none() || other.machine != case.failure.machine
        };
        let repeats = tries.iter().any(on_another_machine);
        let has_pattern = self.0.contains(&case.index);
        let mut lines = case
            .job
            .all_errors()
            .filter_map(|error| error.line.as_deref());
        let is_exhaustion = lines.any(|line| EXHAUSTION.is_match(line));
        if repeats && (is_exhaustion || has_pattern) {
            Incidence::WithTheChange
        } else if (is_exhaustion && has_pattern) || !case.symptom.tests.is_empty() {
            Incidence::Doubtful
        } else {
            Incidence::ByChance
        }
    }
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
