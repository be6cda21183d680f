//! Failures that come and go on a branch, though nobody runs the commit again.

use crate::model::{
    ConfigurationId, FailedAttempt, Flake, PastFlake, PastRun, failures::signature::Signature,
};
use std::collections::HashMap;

/// A breakage can be mended and come back once. What comes a third time is a flake.
const EPISODES_OF_A_FLAKE: usize = 3;
/// Nobody mends a breakage by the very next run twice.
const BRIEF_EPISODES_OF_A_FLAKE: usize = 2;

/// `episodes` holds how many runs each stretch of one failure lasted that a pass ended.
pub fn is_a_flake(episodes: &[usize]) -> bool {
    let brief = episodes.iter().filter(|runs| **runs == 1).count();
    episodes.len() >= EPISODES_OF_A_FLAKE || brief >= BRIEF_EPISODES_OF_A_FLAKE
}

struct Failed<'a> {
    run: &'a PastRun,
    attempt: &'a FailedAttempt,
}

/// One way in which one configuration fails.
#[derive(PartialEq, Eq, Hash)]
struct Way<'a> {
    configuration: ConfigurationId,
    errors: &'a [Signature],
    tests: &'a [Signature],
}

/// Each such failure in one workflow's runs of a branch, which go oldest first.
pub fn find<'a>(runs: impl IntoIterator<Item = &'a PastRun>) -> Vec<PastFlake> {
    let mut open: HashMap<ConfigurationId, HashMap<Way, Vec<Failed>>> = HashMap::new();
    let mut episodes: HashMap<Way, Vec<Vec<Failed>>> = HashMap::new();
    for run in runs {
        for outcome in &run.digest.outcomes {
            let configuration = outcome.configuration();
            if let Some(attempt) = outcome
                .broke()
                .filter(|attempt| !attempt.symptom.infrastructure)
            {
                let way = Way {
                    configuration,
                    errors: &attempt.symptom.errors,
                    tests: &attempt.symptom.tests,
                };
                open.entry(configuration)
                    .or_default()
                    .entry(way)
                    .or_default()
                    .push(Failed { run, attempt });
            } else if outcome.passed() {
                for (way, episode) in open.remove(&configuration).unwrap_or_default() {
                    episodes.entry(way).or_default().push(episode);
                }
            }
        }
    }
    let mut flakes = Vec::new();
    for (way, episodes) in episodes {
        if !is_a_flake(&episodes.iter().map(Vec::len).collect::<Vec<_>>()) {
            continue;
        }
        // A long stretch may be a breakage, so each counts once.
        for Failed { run, attempt } in episodes.iter().filter_map(|episode| episode.last()) {
            let flake = Flake {
                configuration: way.configuration,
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
