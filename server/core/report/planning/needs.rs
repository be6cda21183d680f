//! Which jobs must run for a job to be able to run.

use super::choice::Candidate;
use super::statistics::JobStatistics;
use indexmap::IndexSet;
use std::collections::HashMap;

/// The most pairs of a job and one that it needs, directly or not, that we plan with.
pub const MAX_NEEDS: usize = 500_000;
pub const TOO_MANY_NEEDS: &str = "its jobs have more than 500,000 needs between them";

/// Finds jobs by a name in `needs`. A matrix or a called workflow stands for all of its jobs.
#[derive(Default)]
pub(super) struct JobsByName<'a>(HashMap<&'a str, Vec<usize>>);

impl<'a> JobsByName<'a> {
    pub fn add(&mut self, name: &'a str, job: usize) {
        let stems = [" (", " / "].map(|separator| Some(name.split_once(separator)?.0));
        for name in stems.into_iter().flatten().chain([name]) {
            self.0.entry(name).or_default().push(job);
        }
    }

    pub fn find(&self, names: &[String]) -> impl Iterator<Item = usize> {
        let found = names.iter().filter_map(|name| self.0.get(name.as_str()));
        found.flatten().copied()
    }
}

/// For each candidate, all the others that it needs, directly or not. `None` if they are too many.
pub(super) fn of_candidates(
    candidates: &[Candidate],
    known: &[JobStatistics],
) -> Option<Vec<Vec<usize>>> {
    let graph = Graph::of(candidates, known);
    let mut steps_left = 10 * MAX_NEEDS;
    let mut needs = Vec::new();
    let mut total = 0;
    for candidate in 0..candidates.len() {
        let found = graph.reach_from(candidate, &mut steps_left)?;
        total += found.len();
        needs.push((total <= MAX_NEEDS).then_some(found)?);
    }
    assume_common_needs(candidates, &mut needs);
    (needs.iter().map(Vec::len).sum::<usize>() <= MAX_NEEDS).then_some(needs)
}

/// Its nodes are the candidates, and then the known jobs. A known job that is not in the matrix
/// still passes on what it needs.
struct Graph<'a> {
    candidates: &'a [Candidate<'a>],
    known: &'a [JobStatistics],
    by_name: JobsByName<'a>,
    /// For each known job, the candidate that starts it, or else the job itself.
    node_of: Vec<usize>,
}

impl<'a> Graph<'a> {
    fn of(candidates: &'a [Candidate], known: &'a [JobStatistics]) -> Self {
        let mut by_name = JobsByName::default();
        let mut node_of: Vec<usize> = (candidates.len()..).take(known.len()).collect();
        for (node, candidate) in candidates.iter().enumerate() {
            candidate
                .known
                .iter()
                .for_each(|job| node_of[job.position] = node);
            if let Some(name) = candidate.entry.and_then(|entry| entry.name.as_deref()) {
                by_name.add(name, node);
            }
        }
        for (job, &node) in known.iter().zip(&node_of) {
            by_name.add(&job.job.name, node);
        }
        Self {
            candidates,
            known,
            by_name,
            node_of,
        }
    }

    fn next(&self, node: usize) -> Box<dyn Iterator<Item = usize> + '_> {
        let of_job =
            |job: &'a JobStatistics| job.needs.iter().flatten().map(|&at| self.node_of[at]);
        let Some(candidate) = self.candidates.get(node) else {
            return Box::new(of_job(&self.known[node - self.candidates.len()]));
        };
        match candidate.given_needs() {
            // A gate waits for everything, and runs with whatever there is.
            _ if candidate.is_gate() => Box::new(std::iter::empty()),
            Some(names) => Box::new(self.by_name.find(names)),
            None => Box::new(candidate.known.iter().copied().flat_map(of_job)),
        }
    }

    fn reach_from(&self, start: usize, steps_left: &mut usize) -> Option<Vec<usize>> {
        let mut reached = IndexSet::from([start]);
        let mut visited = 0;
        while let Some(&node) = reached.get_index(visited) {
            for next in self.next(node) {
                *steps_left = steps_left.checked_sub(1)?;
                reached.insert(next);
            }
            visited += 1;
        }
        let others = reached.into_iter().skip(1);
        Some(
            others
                .filter(|&node| node < self.candidates.len())
                .collect(),
        )
    }
}

/// A job of which nothing is known probably needs what most of the other jobs need.
fn assume_common_needs(candidates: &[Candidate], needs: &mut [Vec<usize>]) {
    let is_in_doubt = |candidate: &Candidate| {
        let is_known = candidate.known.iter().any(|job| job.needs.is_some());
        !is_known && candidate.given_needs().is_none() && !candidate.is_gate()
    };
    let mut needed_by = vec![0; candidates.len()];
    needs
        .iter()
        .flatten()
        .for_each(|&need| needed_by[need] += 1);
    let others = candidates.iter().filter(|one| !is_in_doubt(one)).count();
    let common: Vec<usize> = (0..candidates.len())
        .filter(|&at| 2 * needed_by[at] > others)
        .collect();
    for (position, candidate) in candidates.iter().enumerate() {
        if is_in_doubt(candidate) && needed_by[position] == 0 {
            needs[position].clone_from(&common);
        }
    }
}
