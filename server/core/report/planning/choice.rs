//! The value of running each job: the chance that it catches a failure which no other job does.

use super::cover::{Gain, Offer};
use super::statistics::JobStatistics;
use super::{Statistics, needs};
use crate::model::{MatrixEntry, PROJECT, Tags};
use crate::report::stats::median;
use indexmap::{IndexMap, IndexSet};

/// For each failure that history has seen, we expect this many failures of unseen kinds.
const UNSEEN_FAILURES: f64 = 0.25;
/// Every job is assumed to have also passed this often, so that one failure in one try is not a
/// certainty.
const PASSES_ASSUMED: f64 = 2.0;
/// A job with fewer tries than about this many may have a weakness that has not shown yet.
const TRIES_OF_A_KNOWN_JOB: f64 = 20.0;

/// A job to run or to leave out.
pub(super) struct Candidate<'a> {
    /// `None` for advice, whose candidates come from history.
    pub entry: Option<&'a MatrixEntry>,
    pub tags: Tags,
    /// One entry of a matrix may start several jobs, such as a build and its test.
    pub known: Vec<&'a JobStatistics>,
    /// How likely the change is to affect the job, from 0 to 1.
    pub relevance: f64,
}

impl Candidate<'_> {
    pub fn tries(&self) -> f64 {
        self.known.iter().map(|job| job.tries).fold(0.0, f64::max)
    }

    pub fn given_needs(&self) -> Option<&[String]> {
        self.entry?.needs.as_deref()
    }

    pub fn is_gate(&self) -> bool {
        self.known.iter().any(|known| known.job.is_gate)
    }

    /// What it takes on average, since its own condition may skip it.
    fn seconds(&self) -> Option<f64> {
        let timed = self
            .known
            .iter()
            .filter_map(|job| Some(job.seconds? * job.chance_to_run()));
        timed.reduce(|sum, seconds| sum + seconds)
    }
}

/// What a failure of an unseen kind may depend on.
#[derive(PartialEq, Eq, Hash)]
enum Risk<'a> {
    Job(usize),
    Tag {
        /// `None` for a failure in any project.
        project: Option<&'a str>,
        tag: &'a str,
        value: &'a str,
    },
}

fn risks<'a>(position: usize, tags: &'a Tags) -> impl Iterator<Item = Risk<'a>> {
    let projects = [None].into_iter().chain(tags.get(PROJECT).map(Some));
    let of_project = move |project| {
        tags.iter().map(move |(tag, value)| Risk::Tag {
            project,
            tag,
            value,
        })
    };
    projects.flat_map(of_project).chain([Risk::Job(position)])
}

/// Makes an offer for each candidate, with its cost in seconds. `None` if they need too many others.
pub(super) fn offers(candidates: &[Candidate], statistics: &Statistics) -> Option<Vec<Offer>> {
    let needs = needs::of_candidates(candidates, &statistics.jobs)?;
    let mut all_risks = IndexSet::new();
    let mut risks_of = Vec::new();
    for (position, candidate) in candidates.iter().enumerate() {
        let numbered = risks(position, &candidate.tags).map(|one| all_risks.insert_full(one).0);
        risks_of.push(numbered.collect::<Vec<usize>>());
    }
    let worth_of_a_risk = UNSEEN_FAILURES * statistics.failure_rate / all_risks.len() as f64;
    // A job that was never timed must not look free.
    let usual_s = median(candidates.iter().filter_map(Candidate::seconds)).unwrap_or(1.0);

    let offer = |((candidate, risks), needs): ((&Candidate, Vec<usize>), _)| {
        let mut worths: IndexMap<usize, f64> = IndexMap::new();
        for job in &candidate.known {
            for &failure in &job.caught {
                let chance = job.chance_to_run() * statistics.failures[failure]
                    / (job.tries + PASSES_ASSUMED);
                worths.entry(failure).or_insert(chance);
            }
        }
        let doubt = 1.0 + TRIES_OF_A_KNOWN_JOB / (candidate.tries() + PASSES_ASSUMED);
        for risk in risks {
            worths.insert(statistics.failures.len() + risk, worth_of_a_risk * doubt);
        }
        let gain = |(goal, worth)| Gain {
            goal,
            worth: worth * candidate.relevance,
        };
        Offer {
            cost: candidate.seconds().unwrap_or(usual_s).max(0.001),
            gains: worths.into_iter().map(gain).collect(),
            needs,
        }
    };
    Some(
        candidates
            .iter()
            .zip(risks_of)
            .zip(needs)
            .map(offer)
            .collect(),
    )
}

/// For each project, the candidates that run its tests, or all of its candidates if none is known
/// to run tests.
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
