//! Failures that come and go on a branch, even though no commit is run twice.

use crate::model::failures::signature::Signature;
use crate::model::{ConfigurationId, FailedAttempt, Flake, PastFlake, PastRun};
use std::collections::HashMap;

/// A real failure can be fixed and come back once. A failure that comes a third time is a flake.
const STREAKS_OF_A_FLAKE: usize = 3;
/// Real failures are rarely fixed by the very next run twice.
const BRIEF_STREAKS_OF_A_FLAKE: usize = 2;

/// `streaks` holds the length, in runs, of each streak of one failure that ended in a pass.
pub fn is_a_flake(streaks: &[usize]) -> bool {
    let brief = streaks.iter().filter(|runs| **runs == 1).count();
    streaks.len() >= STREAKS_OF_A_FLAKE || brief >= BRIEF_STREAKS_OF_A_FLAKE
}

struct Failed<'a> {
    run: &'a PastRun,
    attempt: &'a FailedAttempt,
}

/// One way in which one configuration fails.
#[derive(PartialEq, Eq, Hash)]
struct FailureKind<'a> {
    configuration: ConfigurationId,
    errors: &'a [Signature],
    tests: &'a [Signature],
}

/// Finds the intermittent failures in one workflow's runs of a branch, given oldest first.
pub fn find<'a>(runs: impl IntoIterator<Item = &'a PastRun>) -> Vec<PastFlake> {
    let mut open: HashMap<ConfigurationId, HashMap<FailureKind, Vec<Failed>>> = HashMap::new();
    let mut streaks: HashMap<FailureKind, Vec<Vec<Failed>>> = HashMap::new();
    for run in runs {
        for outcome in &run.digest.outcomes {
            let configuration = outcome.configuration();
            if let Some(attempt) = outcome
                .broke()
                .filter(|attempt| !attempt.symptom.infrastructure)
            {
                let kind = FailureKind {
                    configuration,
                    errors: &attempt.symptom.errors,
                    tests: &attempt.symptom.tests,
                };
                open.entry(configuration)
                    .or_default()
                    .entry(kind)
                    .or_default()
                    .push(Failed { run, attempt });
            } else if outcome.passed() {
                for (kind, streak) in open.remove(&configuration).unwrap_or_default() {
                    streaks.entry(kind).or_default().push(streak);
                }
            }
        }
    }
    let mut flakes = Vec::new();
    for (kind, streaks) in streaks {
        if !is_a_flake(&streaks.iter().map(Vec::len).collect::<Vec<_>>()) {
            continue;
        }
        // A long streak may be a real failure, so each streak counts only once.
        for Failed { run, attempt } in streaks.iter().filter_map(|streak| streak.last()) {
            let flake = Flake {
                configuration: kind.configuration,
                symptom: attempt.symptom.clone(),
                tests: attempt.tests.clone(),
                wasted_s: attempt.duration_s.into(),
            };
            flakes.push(PastFlake {
                run: run.id.clone(),
                created_at: run.created_at,
                flake,
            });
        }
    }
    flakes
}
