//! The single terms that a condition can be made of, each with the jobs that it selects and what it costs to say.

use super::{Span, Term};
use crate::model::{PROJECT, RUNNER, Tags, text::natural_order};
use std::collections::BTreeMap;

/// A tag with more values of one stem holds ids, not versions.
const MOST_VERSIONS: usize = 64;
const MOST_TERMS: usize = 400;
/// In nats, like every cost here: what a range costs beyond a single value.
const RANGE_COST: f64 = 1.2;

/// A set of jobs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Bits(pub Vec<u64>);

impl Bits {
    pub fn of(size: usize, members: impl IntoIterator<Item = usize>) -> Self {
        let mut words = vec![0; size.div_ceil(64)];
        members.into_iter().for_each(|index| words[index / 64] |= 1 << (index % 64));
        Self(words)
    }

    pub fn has(&self, index: usize) -> bool {
        self.0[index / 64] >> (index % 64) & 1 == 1
    }

    pub fn and(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a & b).collect())
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a & !b).collect())
    }

    /// Counts over the shorter of the two.
    pub fn common(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).map(|(a, b)| (a & b).count_ones() as usize).sum()
    }

    pub fn count(&self) -> usize {
        self.common(self)
    }
}

pub struct Candidate<'a> {
    pub tag: &'a str,
    values: Vec<&'a str>,
    span: Span,
    pub jobs: Bits,
    pub cost: f64,
}

impl Candidate<'_> {
    /// Lists only the values that occur among the jobs that the whole condition selects.
    pub fn term(&self, selected: &[&Tags]) -> Term {
        let occurs = |value: &&&str| selected.iter().any(|tags| tags.get(self.tag) == Some(**value));
        let values: Vec<String> = self.values.iter().filter(occurs).map(|value| (*value).to_owned()).collect();
        let span = if values.len() > 1 { self.span.clone() } else { Span::Listed };
        Term { tag: self.tag.to_owned(), values, span }
    }

    pub fn is_range(&self) -> bool {
        self.values.len() > 1
    }
}

/// The first `hits` of `jobs` are those to explain. A term that holds fewer than two of them is of no use.
pub fn candidates<'a>(jobs: &[&'a Tags], hits: usize) -> Vec<Candidate<'a>> {
    let mut tags: BTreeMap<&str, BTreeMap<&str, Vec<usize>>> = BTreeMap::new();
    for (index, job) in jobs.iter().enumerate() {
        job.iter().for_each(|(name, value)| tags.entry(name).or_default().entry(value).or_default().push(index));
    }
    tags.retain(|_, values| values.values().next().is_some_and(|members| members.len() < jobs.len()));

    let mut found = Vec::new();
    for (&tag, values) in &tags {
        let hits_of = |value: &str| values[value].partition_point(|index| *index < hits);
        // Faults keep to one project more often than to one value of another tag, and to one runner more rarely.
        let choice_of_tag = match tag {
            PROJECT => 0.0,
            RUNNER => (tags.len() as f64).ln() + 1.0,
            _ => (tags.len() as f64).ln(),
        };
        let cost = choice_of_tag + (values.len().max(2) as f64).ln();
        let singles = values.keys().map(|value| (vec![*value], Span::Listed, cost));
        let ranges = ranges(values.keys().copied(), |value| hits_of(value) > 0);
        for (listed, span, cost) in singles.chain(ranges.into_iter().map(|(v, span)| (v, span, cost + RANGE_COST))) {
            let held: usize = listed.iter().map(|value| hits_of(value)).sum();
            if held >= 2 {
                found.push((held, tag, listed, span, cost));
            }
        }
    }
    found.sort_by(|a, b| (b.0 as f64 / b.2.len() as f64).total_cmp(&(a.0 as f64 / a.2.len() as f64)));
    found.truncate(MOST_TERMS);
    found.sort_by(|a, b| a.4.total_cmp(&b.4).then_with(|| a.1.cmp(b.1)));
    let candidate = |(_, tag, values, span, cost): (usize, &'a str, Vec<&'a str>, Span, f64)| {
        let jobs = Bits::of(jobs.len(), values.iter().flat_map(|value| tags[tag][value].iter().copied()));
        Candidate { tag, values, span, jobs, cost }
    };
    found.into_iter().map(candidate).collect()
}

/// The old and new ends, and the families, of values that differ only in version.
fn ranges<'a>(values: impl Iterator<Item = &'a str>, is_hit: impl Fn(&str) -> bool) -> Vec<(Vec<&'a str>, Span)> {
    let mut stems: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for value in values {
        if let Some(digit) = value.find(|c: char| c.is_ascii_digit()) {
            stems.entry(&value[..digit]).or_default().push(value);
        }
    }
    let mut ranges = Vec::new();
    for (stem, mut versions) in stems.into_iter().filter(|(_, versions)| (2..=MOST_VERSIONS).contains(&versions.len()))
    {
        versions.sort_by(|a, b| natural_order(a, b));
        ranges.push((versions.clone(), if stem.is_empty() { Span::Listed } else { Span::Family(format!("{stem}*")) }));
        for members in versions.chunk_by(|a, b| family(a, stem) == family(b, stem)) {
            if let Some(name) = family(members[0], stem).filter(|_| (2..versions.len()).contains(&members.len())) {
                ranges.push((members.to_vec(), Span::Family(name)));
            }
        }
        for edge in (1..versions.len() - 1).filter(|&edge| is_hit(versions[edge])) {
            ranges.push((versions[..=edge].to_vec(), Span::UpTo));
            ranges.push((versions[edge..].to_vec(), Span::From));
        }
    }
    ranges
}

fn family(value: &str, stem: &str) -> Option<String> {
    let version = &value[stem.len()..];
    match version.split_once('.') {
        Some((major, _)) => Some(format!("{stem}{major}.x")),
        None if version.len() >= 3 && version.is_ascii() => Some(format!("{}xx", &value[..value.len() - 2])),
        None => None,
    }
}
