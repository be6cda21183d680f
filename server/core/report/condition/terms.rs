//! The terms that a condition can be made of, each with the jobs that it selects and its cost in
//! the search.

use crate::model::text::{built_in, natural_order};
use crate::model::{PROJECT, RUNNER, Tags};
use crate::report::{Range, Term};
use fixedbitset::FixedBitSet;
use regex::Regex;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// A tag that has more values with one prefix holds ids, not versions.
const MAX_VERSIONS: usize = 64;
const MAX_TERMS: usize = 400;
/// What a range costs beyond a single value. All costs are in nats.
const RANGE_COST: f64 = 1.2;

/// Numbers, and perhaps a short suffix, as in `90a`, `3.13t`, `13-rc1` or `3.14-dev`. In a name such
/// as `linux_x64_clang`, the number is no version.
static VERSION: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)^\d+(?:[._;,-]\d+)*(?:[a-z]\d?|[.-]?(?:x|rc|dev|alpha|beta|pre|preview)\.?\d*)?$",
    )
});

/// A set of positions among `size` jobs.
pub fn job_set(size: usize, members: impl IntoIterator<Item = usize>) -> FixedBitSet {
    let mut set = FixedBitSet::with_capacity(size);
    set.extend(members);
    set
}

pub struct Candidate<'a> {
    pub tag: &'a str,
    values: Vec<&'a str>,
    pub range: Option<Range>,
    hits: usize,
    pub jobs: FixedBitSet,
    pub cost: f64,
}

impl Candidate<'_> {
    /// Lists only the values that occur among the jobs that the whole condition selects.
    pub fn term(&self, selected: &[&Tags]) -> Term {
        let occurs = |value: &&str| {
            selected
                .iter()
                .any(|tags| tags.get(self.tag) == Some(value))
        };
        let values = self
            .values
            .iter()
            .copied()
            .filter(occurs)
            .map(str::to_owned)
            .collect();
        Term {
            tag: self.tag.to_owned(),
            values,
        }
    }

    pub fn is_range(&self) -> bool {
        self.values.len() > 1
    }

    fn hits_for_each_value(&self) -> f64 {
        self.hits as f64 / self.values.len() as f64
    }
}

/// Values of one tag that a term may name together.
struct Values<'a> {
    values: Vec<&'a str>,
    range: Option<Range>,
}

/// The first `hits` of `jobs` are the ones to explain. Terms that select fewer than two hits are
/// left out.
pub fn candidates<'a>(jobs: &[&'a Tags], hits: usize) -> Vec<Candidate<'a>> {
    let mut tags: BTreeMap<&str, BTreeMap<&str, Vec<usize>>> = BTreeMap::new();
    for (position, job) in jobs.iter().enumerate() {
        for (name, value) in job.iter() {
            tags.entry(name)
                .or_default()
                .entry(value)
                .or_default()
                .push(position);
        }
    }
    // A value that every job has cannot explain anything.
    tags.retain(|_, values| values.values().all(|members| members.len() < jobs.len()));

    let mut found = Vec::new();
    for (&tag, members) in &tags {
        let hits_of = |value: &str| members[value].partition_point(|position| *position < hits);
        let value_cost = cost_of_tag(tag, tags.len()) + (members.len().max(2) as f64).ln();
        let singles = members.keys().map(|value| Values {
            values: vec![value],
            range: None,
        });
        let ranges = ranges(members.keys().copied(), |value| hits_of(value) > 0);
        for Values { values, range } in singles.chain(ranges) {
            let hits: usize = values.iter().map(|value| hits_of(value)).sum();
            let cost = if values.len() > 1 {
                value_cost + RANGE_COST
            } else {
                value_cost
            };
            if hits >= 2 {
                found.push(Candidate {
                    tag,
                    values,
                    range,
                    hits,
                    cost,
                    jobs: FixedBitSet::new(),
                });
            }
        }
    }
    found.sort_by(|a, b| b.hits_for_each_value().total_cmp(&a.hits_for_each_value()));
    found.truncate(MAX_TERMS);
    found.sort_by(|a, b| a.cost.total_cmp(&b.cost).then_with(|| a.tag.cmp(b.tag)));
    // Build the sets only after the cut, because a tag of ids would need thousands of them.
    for candidate in &mut found {
        let members = candidate
            .values
            .iter()
            .flat_map(|value| &tags[candidate.tag][value]);
        candidate.jobs = job_set(jobs.len(), members.copied());
    }
    found
}

/// A fault is more often confined to one project than to one value of another tag, and less often
/// to one runner.
fn cost_of_tag(tag: &str, tags: usize) -> f64 {
    match tag {
        PROJECT => 0.0,
        RUNNER => (tags as f64).ln() + 1.0,
        _ => (tags as f64).ln(),
    }
}

/// Ranges over values that differ only in version: up to a version, from a version on, and a
/// family.
fn ranges<'a>(
    values: impl Iterator<Item = &'a str>,
    is_hit: impl Fn(&str) -> bool,
) -> Vec<Values<'a>> {
    let mut stems: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for value in values {
        let first_digit = value.find(|c: char| c.is_ascii_digit());
        if let Some(start) = first_digit.filter(|&start| VERSION.is_match(&value[start..])) {
            stems.entry(&value[..start]).or_default().push(value);
        }
    }
    stems.retain(|_, versions| (2..=MAX_VERSIONS).contains(&versions.len()));

    let mut ranges = Vec::new();
    let mut add = |values: &[&'a str], range| {
        ranges.push(Values {
            values: values.to_vec(),
            range,
        })
    };
    for (stem, mut versions) in stems {
        versions.sort_by(|a, b| natural_order(a, b));
        add(
            &versions,
            (!stem.is_empty()).then(|| Range::Family(format!("{stem}*"))),
        );
        for members in versions.chunk_by(|a, b| family(a, stem) == family(b, stem)) {
            if (2..versions.len()).contains(&members.len())
                && let Some(name) = family(members[0], stem)
            {
                add(members, Some(Range::Family(name)));
            }
        }
        for edge in (1..versions.len() - 1).filter(|&edge| is_hit(versions[edge])) {
            add(&versions[..=edge], Some(Range::UpTo));
            add(&versions[edge..], Some(Range::From));
        }
    }
    ranges
}

fn family(value: &str, stem: &str) -> Option<String> {
    let version = &value[stem.len()..];
    match version.split_once('.') {
        Some((major, _)) => Some(format!("{stem}{major}.x")),
        None if version.len() >= 3 && version.is_ascii() => {
            Some(format!("{}xx", &value[..value.len() - 2]))
        }
        None => None,
    }
}

#[cfg(test)]
mod tests {
    fn has_ranges(values: &[&str]) -> bool {
        !super::ranges(values.iter().copied(), |_| true).is_empty()
    }

    #[test]
    fn only_versions_make_ranges() {
        assert!(has_ranges(&["gcc-9", "gcc-10.2"]));
        assert!(has_ranges(&["90a", "100"]));
        assert!(has_ranges(&["3.13t", "3.14-dev"]));
        assert!(!has_ranges(&["linux_x64_bazel", "linux_x64_clang_asan"]));
        assert!(!has_ranges(&["k8s-tests", "k8s-upgrade"]));
    }
}
