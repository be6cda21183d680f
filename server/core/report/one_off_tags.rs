//! Tags whose values never recur, such as a commit or a throwaway host. While such a tag is part of
//! a configuration's identity, no job has a history.

use crate::model::{Configurations, PROJECT, PastRun};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;

/// Ignoring a real axis would merge different jobs, so the evidence must span this many commits.
pub const COMMITS_FOR_ANY_TAG: usize = 20;
/// Fewer commits are enough if the same jobs come back with new values that look generated.
const COMMITS_FOR_A_GENERATED_TAG: usize = 5;

/// Whether enough commits have run, and a workflow's configurations mostly don't recur.
pub fn may_be_in(runs: &[PastRun]) -> bool {
    by_workflow(runs).values().any(|runs| {
        let mut configurations = Recurrences::default();
        for run in runs {
            for outcome in &run.digest.outcomes {
                configurations.add(outcome.configuration(), run);
            }
        }
        configurations.commits.len() >= COMMITS_FOR_A_GENERATED_TAG
            && !configurations.mostly_recur()
    })
}

/// Returns the tags sorted by name. A tag that recurs in any workflow is left out.
pub fn find(runs: &[PastRun], configurations: &Configurations) -> Vec<String> {
    let mut one_off = Vec::new();
    let mut recurring = HashSet::from([PROJECT]);
    for runs in by_workflow(runs).values() {
        let mut jobs = Recurrences::default();
        let mut tags: HashMap<&str, Recurrences<&str>> = HashMap::new();
        for run in runs {
            for outcome in &run.digest.outcomes {
                jobs.add(outcome.key_hash, run);
                let configuration = configurations.get(&outcome.configuration());
                for (tag, value) in configuration.iter().flat_map(|known| known.tags.iter()) {
                    tags.entry(tag).or_default().add(value, run);
                }
            }
        }
        let are_the_same_jobs = jobs.mostly_recur();
        for (tag, values) in tags {
            let needed =
                if are_the_same_jobs && values.seen.keys().all(|value| looks_generated(value)) {
                    COMMITS_FOR_A_GENERATED_TAG
                } else {
                    COMMITS_FOR_ANY_TAG
                };
            if !values.hardly_recur() {
                recurring.insert(tag);
            } else if values.commits.len() >= needed {
                one_off.push(tag);
            }
        }
    }
    one_off.retain(|tag| !recurring.contains(tag));
    one_off.sort_unstable();
    one_off.dedup();
    one_off.into_iter().map(str::to_owned).collect()
}

fn looks_generated(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit())
}

fn by_workflow(runs: &[PastRun]) -> BTreeMap<Option<&str>, Vec<&PastRun>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for run in runs {
        groups.entry(run.workflow.as_deref()).or_default().push(run);
    }
    groups
}

/// Which things were seen with more than one commit.
struct Recurrences<'a, T> {
    seen: HashMap<T, Seen<'a>>,
    commits: HashSet<&'a str>,
}

struct Seen<'a> {
    first_commit: &'a str,
    has_recurred: bool,
    times: usize,
}

impl<T> Default for Recurrences<'_, T> {
    fn default() -> Self {
        Self {
            seen: HashMap::new(),
            commits: HashSet::new(),
        }
    }
}

impl<'a, T: Eq + Hash> Recurrences<'a, T> {
    fn add(&mut self, thing: T, run: &'a PastRun) {
        let commit = run.sha.as_deref().unwrap_or(run.id.as_str());
        self.commits.insert(commit);
        let seen = self.seen.entry(thing).or_insert(Seen {
            first_commit: commit,
            has_recurred: false,
            times: 0,
        });
        seen.has_recurred |= seen.first_commit != commit;
        seen.times += 1;
    }

    fn recurring(&self) -> impl Iterator<Item = &Seen<'a>> {
        self.seen.values().filter(|seen| seen.has_recurred)
    }

    fn mostly_recur(&self) -> bool {
        2 * self.recurring().count() > self.seen.len()
    }

    /// A few values may recur by chance, or as "unknown". Count occurrences and not values, since
    /// one steady value, such as "stable" beside a dated nightly, makes a real axis.
    fn hardly_recur(&self) -> bool {
        let recurring: usize = self.recurring().map(|seen| seen.times).sum();
        let all: usize = self.seen.values().map(|seen| seen.times).sum();
        10 * recurring < all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Config, Job, Run};
    use crate::report::examples::past;

    /// Each commit runs two jobs. `value` gives a job's tag `x` from the commit's number and its own.
    fn found(commits: usize, value: impl Fn(usize, usize) -> String) -> Vec<String> {
        let mut configurations = Configurations::new();
        let mut runs = Vec::new();
        for commit in 0..commits {
            let jobs = [0, 1].map(|number| Job {
                name: format!("job {number}"),
                tags: [
                    ("os", ["linux", "mac"][number]),
                    ("x", &value(commit, number)),
                ]
                .into_iter()
                .collect(),
                ..Job::default()
            });
            let run = past(&format!("sha{commit}"), jobs.clone());
            for (outcome, job) in run.outcomes().zip(&jobs) {
                let described = outcome.describe(&Run::default(), job, &Config::default());
                configurations.insert(outcome.configuration(), described);
            }
            runs.push(run);
        }
        let found = find(&runs, &configurations);
        assert!(found.is_empty() || may_be_in(&runs));
        found
    }

    #[test]
    fn a_value_for_each_run_or_each_job_is_noticed_after_five_commits() {
        assert_eq!(found(5, |commit, _| format!("abc{commit}")), ["x"]);
        assert_eq!(
            found(5, |commit, job| format!("host-{commit}-{job}")),
            ["x"]
        );
        assert!(found(4, |commit, _| format!("abc{commit}")).is_empty());
    }

    #[test]
    fn words_take_longer_and_an_axis_that_rotates_or_has_one_moving_value_stays() {
        let word = |commit: usize, _| "a".repeat(commit + 1);
        assert!(found(19, word).is_empty());
        assert_eq!(found(20, word), ["x"]);
        assert!(found(30, |commit, _| format!("gcc-{}", commit % 9)).is_empty());
        assert!(found(40, |commit, job| format!("rust-{}", commit * job)).is_empty());
    }
}
