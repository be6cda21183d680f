//! What it is worth to run each job: the chance that it catches a failure that no other does.

use super::{
    Record,
    cover::{Gain, Offer},
    record::JobRecord,
};
use crate::{
    model::{PROJECT, Tags},
    report::stats::median,
};
use indexmap::{IndexMap, IndexSet};

/// Beside the failures that history has seen, we expect this share as many of other kinds.
const UNSEEN_FAILURES: f64 = 0.25;
/// As if every job had also passed this often, so that one failure in one try is no certainty.
const PASSES_ASSUMED: f64 = 2.0;
/// A job with fewer tries than about these may well have a weakness that has not shown yet.
const TRIES_OF_A_KNOWN_JOB: f64 = 20.0;

/// A job to run or to leave out.
pub(super) struct Candidate<'a> {
    pub tags: Tags,
    /// One entry of a matrix may start several jobs, such as a build and its test.
    pub known: Vec<&'a JobRecord>,
    /// From 0 to 1: how far the change is likely to reach it.
    pub relevance: f64,
}

impl Candidate<'_> {
    pub fn tries(&self) -> f64 {
        self.known.iter().map(|job| job.tries).fold(0.0, f64::max)
    }

    fn seconds(&self) -> Option<f64> {
        let timed = self.known.iter().filter_map(|job| job.seconds);
        timed.reduce(|sum, seconds| sum + seconds)
    }
}

/// What a failure of a kind that we have not seen may depend on.
#[derive(PartialEq, Eq, Hash)]
enum Hunch<'a> {
    Job(usize),
    Tag {
        /// `None` for a failure in any project.
        project: Option<&'a str>,
        tag: &'a str,
        value: &'a str,
    },
}

fn hunches<'a>(position: usize, tags: &'a Tags) -> impl Iterator<Item = Hunch<'a>> {
    let projects = [None].into_iter().chain(tags.get(PROJECT).map(Some));
    let of_project = move |project| {
        tags.iter().map(move |(tag, value)| Hunch::Tag {
            project,
            tag,
            value,
        })
    };
    projects.flat_map(of_project).chain([Hunch::Job(position)])
}

/// An offer for each candidate, whose cost is in seconds.
pub(super) fn offers(candidates: &[Candidate], record: &Record) -> Vec<Offer> {
    let mut all_hunches = IndexSet::new();
    let mut hunches_of = Vec::new();
    for (position, candidate) in candidates.iter().enumerate() {
        let numbered = hunches(position, &candidate.tags).map(|one| all_hunches.insert_full(one).0);
        hunches_of.push(numbered.collect::<Vec<usize>>());
    }
    let worth_of_a_hunch = UNSEEN_FAILURES * record.failure_rate / all_hunches.len() as f64;
    // A job that was never timed must not look free.
    let usual_s = median(candidates.iter().filter_map(Candidate::seconds)).unwrap_or(1.0);

    let offer = |(candidate, hunches): (&Candidate, Vec<usize>)| {
        let mut worths: IndexMap<usize, f64> = IndexMap::new();
        for job in &candidate.known {
            for &failure in &job.caught {
                let chance = record.failures[failure] / (job.tries + PASSES_ASSUMED);
                worths.entry(failure).or_insert(chance);
            }
        }
        let doubt = 1.0 + TRIES_OF_A_KNOWN_JOB / (candidate.tries() + PASSES_ASSUMED);
        for hunch in hunches {
            worths.insert(record.failures.len() + hunch, worth_of_a_hunch * doubt);
        }
        let gain = |(need, worth)| Gain {
            need,
            worth: worth * candidate.relevance,
        };
        Offer {
            cost: candidate.seconds().unwrap_or(usual_s).max(0.001),
            gains: worths.into_iter().map(gain).collect(),
        }
    };
    candidates.iter().zip(hunches_of).map(offer).collect()
}

/// For each project, the candidates that run its tests, or all of its own if we can't tell.
pub(super) fn tests_by_project<'a>(candidates: &'a [Candidate]) -> IndexMap<&'a str, Vec<usize>> {
    let mut projects: IndexMap<&str, Vec<usize>> = IndexMap::new();
    for (position, candidate) in candidates.iter().enumerate() {
        if let Some(project) = candidate.tags.get(PROJECT) {
            projects.entry(project).or_default().push(position);
        }
    }
    let is_test = |&at: &usize| candidates[at].known.iter().any(|known| known.job.is_test);
    for members in projects.values_mut() {
        if members.iter().any(is_test) {
            members.retain(is_test);
        }
    }
    projects
}
