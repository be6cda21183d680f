//! Which tests a job ran. Most jobs run the same tests as yesterday, so each list is stored once.

use crate::model::failures::signature::Signature;
use crate::model::number_id;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::ops::Range;

number_id! {
    /// Counts up as a repository's tests are first seen, so that those of one job are neighbours.
    TestId(i32)
}

/// A hash of the names of the tests that ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestListId(#[serde(with = "postcard::fixint::le")] pub i64);

/// A set of tests as ranges of ids. A list that has lost or gained a few tests takes a few bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Gaps", into = "Gaps")]
pub struct TestList(Vec<Range<i32>>);

/// The stored form. Each range is its distance from the one before, doubled. An odd number is
/// followed by the range's length, so a scattered test takes one small number.
#[derive(Serialize, Deserialize)]
struct Gaps(Vec<u32>);

impl From<TestList> for Gaps {
    fn from(list: TestList) -> Self {
        let (mut numbers, mut end) = (Vec::new(), 0);
        for range in list.0 {
            let is_long = range.len() > 1;
            numbers.push(2 * range.start.abs_diff(end) + u32::from(is_long));
            numbers.extend(is_long.then(|| range.end.abs_diff(range.start)));
            end = range.end;
        }
        Self(numbers)
    }
}

impl From<Gaps> for TestList {
    fn from(gaps: Gaps) -> Self {
        let (mut ranges, mut end) = (Vec::new(), 0_i32);
        let mut numbers = gaps.0.into_iter();
        while let Some(gap) = numbers.next() {
            let length = if gap % 2 == 1 { numbers.next() } else { None };
            let start = end.saturating_add_unsigned(gap / 2);
            end = start.saturating_add_unsigned(length.unwrap_or(1));
            ranges.push(start..end);
        }
        Self(ranges)
    }
}

impl FromIterator<TestId> for TestList {
    fn from_iter<I: IntoIterator<Item = TestId>>(ids: I) -> Self {
        let mut ids: Vec<i32> = ids.into_iter().map(|id| id.0).collect();
        ids.sort_unstable();
        ids.dedup();
        let neighbours = ids.chunk_by(|a, b| a + 1 == *b);
        Self(
            neighbours
                .map(|ids| ids[0]..ids[ids.len() - 1] + 1)
                .collect(),
        )
    }
}

impl TestList {
    /// `ranges` must be in the order of their starts.
    pub fn union(ranges: impl IntoIterator<Item = Range<i32>>) -> Self {
        let mut joined: Vec<Range<i32>> = Vec::new();
        for range in ranges {
            match joined.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => joined.push(range),
            }
        }
        Self(joined)
    }

    pub fn contains(&self, test: TestId) -> bool {
        let position = self.0.partition_point(|range| range.end <= test.0);
        let range = self.0.get(position);
        range.is_some_and(|range| range.contains(&test.0))
    }

    pub fn ranges(&self) -> &[Range<i32>] {
        &self.0
    }
}

/// The lists and the tests that an analysis asks about.
#[derive(Default)]
pub struct TestLists {
    pub lists: HashMap<TestListId, TestList>,
    pub ids: HashMap<Signature, TestId>,
}

impl TestLists {
    /// Whether a job with these lists ran the test. `None` if we don't know which tests it ran.
    pub fn have(&self, lists: &[TestListId], test: Signature) -> Option<bool> {
        let test = *self.ids.get(&test)?;
        let known = lists.iter().filter_map(|id| self.lists.get(id));
        known.map(|list| list.contains(test)).max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(ids: impl Iterator<Item = i32> + Clone) -> usize {
        let list: TestList = ids.clone().map(TestId).collect();
        let bytes = postcard::to_stdvec(&list).unwrap();
        let read: TestList = postcard::from_bytes(&bytes).unwrap();
        let found = (0..30_000).filter(|id| read.contains(TestId(*id)));
        assert!(found.eq(ids));
        bytes.len()
    }

    #[test]
    fn a_list_takes_a_few_bytes_and_a_scattered_shard_one_byte_a_test() {
        assert!(stored((1..20_000).filter(|id| ![7, 900].contains(id))) < 12);
        assert!(stored((1..20_000).step_by(10)) < 2010);
    }
}
