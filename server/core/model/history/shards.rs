//! Recognises the jobs that share one suite between them. A test may land in any of them, so its
//! history spans them all.

use crate::model::text::{built_in, fingerprint};
use crate::model::{Config, Counted};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::LazyLock;

/// Only the last few numbers of a name are tried.
const NUMBERS_TRIED: usize = 6;
/// More jobs than this are numbered cases and not shards, unless their names give the count.
const MAX_UNCOUNTED: usize = 100;

static SHARD_TAG: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i)shard|^(?:\w+[_-])?(?:partition|chunk|split|slice)s?(?:[_-]\w+)?$|node_(?:index|total)",
    )
});
/// A number that stands alone or numbers a shard, and is no part of a word or a version.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"(?i)(?:^|[^[:alnum:].]|shard|part)(\d{1,3})(?:\b|_)(\.\d)?"));
static SAYS_SHARD_OF: LazyLock<Regex> = LazyLock::new(|| built_in(r"^(?: ?/ ?|[ _-]of[ _-])$"));

/// A hash of what all shards of a job have in common, whatever their number. Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ShardGroup(#[serde(with = "postcard::fixint::le")] i32);

struct Number {
    bytes: Range<usize>,
    value: usize,
}

fn numbers(name: &str) -> Vec<Number> {
    let number = |found: regex::Captures| {
        let digits = found.get(1)?;
        let is_a_version = found.get(2).is_some();
        let (bytes, value) = (digits.range(), digits.as_str().parse().ok()?);
        (!is_a_version).then_some(Number { bytes, value })
    };
    let mut numbers: Vec<Number> = NUMBER.captures_iter(name).filter_map(number).collect();
    numbers.split_off(numbers.len().saturating_sub(NUMBERS_TRIED))
}

/// The text of the name before and after a number.
fn around<'a>(name: &'a str, number: &Number) -> (&'a str, &'a str) {
    (&name[..number.bytes.start], &name[number.bytes.end..])
}

/// For each job, the group of shards that it belongs to.
pub(crate) fn find(jobs: &[Counted], config: &Config) -> Vec<Option<ShardGroup>> {
    let numbered: Vec<Vec<Number>> = jobs.iter().map(|one| numbers(&one.job.name)).collect();
    let mut siblings: HashMap<(&str, &str), BTreeSet<usize>> = HashMap::new();
    for (counted, numbers) in jobs.iter().zip(&numbered) {
        for number in numbers {
            let rest = around(&counted.job.name, number);
            siblings.entry(rest).or_default().insert(number.value);
        }
    }
    let group = |(counted, numbers): (&Counted, &Vec<Number>)| {
        let name = &counted.job.name;
        let count_at = |number: &Number| {
            let values = &siblings[&around(name, number)];
            let (first, last) = (*values.first()?, *values.last()?);
            (first <= 1 && values.len() == last - first + 1).then_some(values.len())
        };
        let shard = shard_in_name(name, numbers, count_at);
        by_tags(counted, config).or_else(|| Some(by_name(counted, shard?, config)))
    };
    jobs.iter().zip(&numbered).map(group).collect()
}

/// Finds the shard's number, and the count of shards if that follows it. `count_at` says how many
/// jobs count up from 0 or 1 at a number.
fn shard_in_name<'a>(
    name: &str,
    numbers: &'a [Number],
    count_at: impl Fn(&Number) -> Option<usize>,
) -> Option<&'a [Number]> {
    let with_count = numbers.windows(2).find(|pair| {
        let (shard, count) = (&pair[0], &pair[1]);
        let between = &name[shard.bytes.end..count.bytes.start];
        let is_spelled_out = SAYS_SHARD_OF.is_match(between) && shard.value <= count.value;
        is_spelled_out || count_at(shard) == Some(count.value)
    });
    let counts_up = |alone: &&[Number]| {
        count_at(&alone[0]).is_some_and(|count| (2..=MAX_UNCOUNTED).contains(&count))
    };
    with_count.or_else(|| numbers.chunks(1).rfind(counts_up))
}

fn by_name(counted: &Counted, shard: &[Number], config: &Config) -> ShardGroup {
    let name = &counted.job.name;
    let (before, _) = around(name, &shard[0]);
    let (_, after) = around(name, &shard[shard.len() - 1]);
    let is_of_the_shard = |value: &str| shard.iter().any(|one| value.parse() == Ok(one.value));
    let tags = counted.sent.iter();
    let tags = tags.filter(|(tag, value)| config.identifies(tag) && !is_of_the_shard(value));
    let words = tags.flat_map(|(tag, value)| [tag, value]);
    ShardGroup(fingerprint([before, after].into_iter().chain(words)) as i32)
}

fn by_tags(counted: &Counted, config: &Config) -> Option<ShardGroup> {
    let is_of_the_shard = |(tag, value): &(&str, &str)| {
        value.starts_with(|c: char| c.is_ascii_digit()) && SHARD_TAG.is_match(tag)
    };
    counted.identity.iter().find(is_of_the_shard)?;
    let tags = counted.identity.iter();
    let tags = tags.filter(|tag| config.identifies(tag.0) && !is_of_the_shard(tag));
    // Two suites may be sharded over the same tags, and only their names tell them apart.
    let name = counted.job.name.split(|c: char| !c.is_alphabetic());
    let words = name.filter(|word| !word.is_empty());
    let words = words.chain(tags.flat_map(|(tag, value)| [tag, value]));
    Some(ShardGroup(fingerprint(words) as i32))
}

#[cfg(test)]
mod tests {
    use crate::model::Job;
    use crate::report::examples::{matrix, passed};

    /// Whether the first jobs of two runs are shards of one job.
    fn are_shards(runs: [&[&str]; 2]) -> bool {
        let [one, other] = runs.map(|names| {
            let matrix = matrix(names.iter().map(|name| passed(name)));
            let first = matrix.latest().position(|job| job.name == names[0]);
            matrix.digest.outcomes[first.unwrap()].shards
        });
        one.is_some() && one == other
    }

    #[test]
    fn shards_are_one_group_whatever_their_count() {
        let two = ["t (cpu, 1, 2, big)", "t (cpu, 2, 2, big)"];
        let three = [
            "t (cpu, 3, 3, big)",
            "t (cpu, 1, 3, big)",
            "t (cpu, 2, 3, big)",
        ];
        assert!(are_shards([&two, &three]));
        assert!(are_shards([&two, &["t (cpu, 1, 1, big)"]]));
        assert!(are_shards([&["rspec 2/4"], &["rspec 5/6"]]));
        assert!(are_shards([
            &["e2e (shard 1 of 2)"],
            &["e2e (shard 3 of 3)"]
        ]));
        assert!(are_shards([&["LoRA 0", "LoRA 1"], &["LoRA 2", "LoRA 1"]]));
        assert!(are_shards([
            &["t-shard1", "t-shard2"],
            &["t-shard2", "t-shard1"]
        ]));
    }

    #[test]
    fn versions_and_other_suites_are_no_shards_of_each_other() {
        for [one, other] in [
            ["t (gcc, 12)", "t (gcc, 13)"],
            ["t (3.1)", "t (3.2)"],
            ["t (-O1)", "t (-O2)"],
            ["linux 1/2", "macos 2/2"],
        ] {
            assert!(!are_shards([&[one, other], &[other, one]]), "{one}");
        }
    }

    #[test]
    fn a_tag_can_number_the_shards() {
        let group = |os: &str, shard: &str| {
            let job = Job {
                tags: [("os", os), ("shard", shard)].into_iter().collect(),
                ..passed(&format!("test {shard}"))
            };
            matrix([job]).digest.outcomes[0].shards.unwrap()
        };
        assert_eq!(group("linux", "3"), group("linux", "7"));
        assert_ne!(group("linux", "3"), group("macos", "3"));
    }
}
