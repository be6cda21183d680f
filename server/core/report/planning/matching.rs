//! Finds the jobs of history that each entry of a matrix stands for.

use super::statistics::JobStatistics;
use crate::model::{Config, MatrixEntry, Tags};
use indexmap::IndexMap;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

/// Each set of keys costs a pass over the known jobs. Entries with further sets are matched by name
/// alone.
const MAX_SETS_OF_KEYS: usize = 64;
/// A job that was last listed this many runs before another job of the same name has been replaced
/// by that job.
const RUNS_APART: usize = 20;

/// Returns, for each entry, indexes into `known`. An empty list means that the entry has never run.
pub(super) fn find(
    entries: &[MatrixEntry],
    known: &[JobStatistics],
    config: &Config,
) -> Vec<Vec<usize>> {
    let identifying = |tags: &Tags| tags.only(|name| config.identifies(name));
    let tags: Vec<Tags> = entries.iter().map(|one| identifying(&one.tags())).collect();
    let name = |entry: usize| entries[entry].name.as_deref();
    let mut search = Search {
        known,
        found: vec![Vec::new(); entries.len()],
        is_claimed: vec![false; known.len()],
    };
    let all = || 0..entries.len();
    search.by(
        all(),
        |entry| Some((name(entry)?, tags[entry].clone())),
        |job| Some((&*job.job.name, identifying(&job.job.sent))),
    );
    search.by(
        all(),
        |entry| Some(tags[entry].clone()).filter(|tags| !tags.is_empty()),
        |job| Some(identifying(&job.job.sent)),
    );
    for (keys, members) in by_keys(&tags) {
        // A job may have sent more tags than its matrix has, or have got them from its name.
        let values_of = |tags: [&Tags; 2]| -> Option<Vec<String>> {
            let value = |key: &&str| Some(tags[0].get(key).or(tags[1].get(key))?.to_owned());
            keys.iter().map(value).collect()
        };
        let of_entry = |entry: usize| values_of([&tags[entry]; 2]);
        let of_job = |job: &JobStatistics| values_of([&job.job.sent, &job.job.tags]);
        search.by(
            members.iter().copied(),
            |entry| Some((name(entry)?, of_entry(entry)?)),
            |job| Some((&*job.job.name, of_job(job)?)),
        );
        let is_nameless = |&entry: &usize| name(entry) == entries[entry].tags().get("name");
        search.by(members.into_iter().filter(is_nameless), of_entry, of_job);
    }
    search.by(all().filter(|&entry| tags[entry].is_empty()), name, |job| {
        Some(&*job.job.name)
    });
    // For a job that only the forge reported, we know just the name.
    let bare_name = |job: &'_ JobStatistics| !job.job.sent.describe_the_job();
    search.by(all(), name, |job| bare_name(job).then_some(&*job.job.name));
    search.by(
        all(),
        |entry| {
            let tags = entries[entry].tags.as_ref()?;
            Some(sorted_values(tags.iter().map(|(_, value)| value)))
        },
        |job| bare_name(job).then(|| values_in(&job.job.name))?,
    );
    // An entry whose values are all empty is named like its siblings, without the parentheses.
    let sibling = search.found.iter().flatten().next();
    let stem = sibling.and_then(|&job| known[job].job.name.split_once(" ("));
    search.by(
        all().filter(|&entry| name(entry).is_none() && tags[entry].is_empty()),
        |_| Some(stem?.0),
        |job| Some(&*job.job.name),
    );
    search.found
}

/// Groups the entries by the names of their tags, the group with the most tags first.
fn by_keys(tags: &[Tags]) -> Vec<(Vec<&str>, Vec<usize>)> {
    let mut groups: IndexMap<Vec<&str>, Vec<usize>> = IndexMap::new();
    for (entry, tags) in tags.iter().enumerate().filter(|(_, tags)| !tags.is_empty()) {
        let keys = tags.iter().map(|(name, _)| name).collect();
        groups.entry(keys).or_default().push(entry);
    }
    groups.sort_by_cached_key(|keys, _| Reverse(keys.len()));
    groups.into_iter().take(MAX_SETS_OF_KEYS).collect()
}

/// GitHub names a leg `build (ubuntu, gcc)`, and a called workflow's `build (ubuntu, gcc) / test`.
fn values_in(name: &str) -> Option<Vec<&str>> {
    let (_, rest) = name.split_once(" (")?;
    let (values, _) = rest.split_once(") / ").or(rest.rsplit_once(')'))?;
    Some(sorted_values([values].into_iter()))
}

fn sorted_values<'a>(values: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut values: Vec<&str> = values
        .flat_map(|value| value.split(','))
        .map(str::trim)
        .filter(|value| !value.is_empty())
        .collect();
    values.sort_unstable();
    values
}

struct Search<'a> {
    known: &'a [JobStatistics],
    found: Vec<Vec<usize>>,
    is_claimed: Vec<bool>,
}

impl<'a> Search<'a> {
    /// Pairs the unmatched entries with the jobs that no closer match has claimed.
    fn by<K: Hash + Eq>(
        &mut self,
        entries: impl Iterator<Item = usize>,
        of_entry: impl Fn(usize) -> Option<K>,
        of_job: impl Fn(&'a JobStatistics) -> Option<K>,
    ) {
        let open = entries.filter(|&entry| self.found[entry].is_empty());
        let open: Vec<(usize, K)> = open.filter_map(|at| Some((at, of_entry(at)?))).collect();
        if open.is_empty() {
            return;
        }
        let mut alike: HashMap<K, Vec<usize>> = HashMap::new();
        for (index, job) in self.known.iter().enumerate() {
            if !self.is_claimed[index]
                && let Some(likeness) = of_job(job)
            {
                alike.entry(likeness).or_default().push(index);
            }
        }
        // Of entries that cannot be told apart, only the first is matched. The others count as new,
        // and always run.
        for (entry, likeness) in open {
            let mut jobs = alike.remove(&likeness).unwrap_or_default();
            jobs.iter().for_each(|&job| self.is_claimed[job] = true);
            let runs_ago = |job: usize| self.known[job].runs_ago.unwrap_or(usize::MAX);
            let latest = jobs.iter().map(|&job| runs_ago(job)).min().unwrap_or(0);
            jobs.retain(|&job| runs_ago(job) - latest <= RUNS_APART);
            self.found[entry] = jobs;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Job;
    use crate::report::examples::{matrix, passed, pull};
    use crate::report::planning::{KnownJobs, Statistics, judge};

    /// Jobs and entries are written as JSON. Gives the names that each entry is matched with.
    fn matched(jobs: &str, entries: &str) -> Vec<String> {
        let mut jobs: Vec<Job> = serde_json::from_str(jobs).unwrap();
        jobs.iter_mut()
            .for_each(|job| job.status = passed("").status);
        let (runs, config) = ([pull(1, jobs.clone())], Config::default());
        let mut known_jobs = KnownJobs::of(&runs.each_ref());
        known_jobs.learn(&matrix(jobs), &config);
        let statistics = Statistics::of(&judge(&runs, &[], "main"), &known_jobs);
        let entries: Vec<MatrixEntry> = serde_json::from_str(entries).unwrap();
        let names = |found: Vec<usize>| {
            let names: Vec<&str> = found
                .iter()
                .map(|&at| &*statistics.jobs[at].job.name)
                .collect();
            names.join(" + ")
        };
        let found = find(&entries, &statistics.jobs, &config);
        found.into_iter().map(names).collect()
    }

    #[test]
    fn an_entry_is_found_by_its_name_its_tags_or_the_values_in_github_s_name() {
        let jobs = r#"[
            {"name": "build", "tags": {"os": "a"}}, {"name": "test", "tags": {"os": "a"}},
            {"name": "asan", "tags": {"os": "a", "san": "x"}},
            {"name": "more", "tags": {"os": "b", "extra": "1"}},
            {"name": "lint", "tags": {"tool": "t"}}, {"name": "ci (c, 17)"}]"#;
        let entries = r#"[{"tags": {"os": "a"}}, {"tags": {"os": "a", "san": "x"}},
            {"tags": {"os": "b"}}, {"name": "lint"}, {"tags": {"standard": 17, "system": "c"}}]"#;
        assert_eq!(
            matched(jobs, entries),
            ["build + test", "asan", "more", "lint", "ci (c, 17)"]
        );
    }

    #[test]
    fn an_entry_with_empty_values_is_found_by_the_name_of_its_siblings() {
        let jobs = r#"[{"name": "lint"}, {"name": "build"}, {"name": "build (-O2)"}]"#;
        let entries = r#"[{"tags": {"flags": ""}}, {"tags": {"flags": "-O2"}}]"#;
        assert_eq!(matched(jobs, entries), ["build", "build (-O2)"]);
    }

    #[test]
    fn a_new_job_is_not_taken_for_one_that_it_only_resembles() {
        let jobs = r#"[{"name": "build", "tags": {"os": "a", "cc": "x"}}]"#;
        let entries = r#"[{"name": "build", "tags": {"os": "b", "cc": "x"}},
            {"name": "docs", "tags": {"os": "a"}}]"#;
        assert_eq!(matched(jobs, entries), ["", ""]);
    }
}
