//! Statistics of sccache and ccache, as text or JSON.

use super::{FormatError, lines, plain_line};
use crate::model::{Cache, limits};
use serde_json::Value;
use std::collections::HashMap;

/// What one format calls its counts.
struct Labels {
    /// The labels of the hit counts, which are added up.
    hits: &'static [&'static str],
    misses: &'static str,
}

const LABELS: &[Labels] = &[
    Labels {
        hits: &["cache hits"],
        misses: "cache misses",
    },
    Labels {
        hits: &["direct_cache_hit", "preprocessed_cache_hit"],
        misses: "cache_miss",
    },
    Labels {
        hits: &["cache hit (direct)", "cache hit (preprocessed)"],
        misses: "cache miss",
    },
    Labels {
        hits: &["hits"],
        misses: "misses",
    },
];

/// Where a file holds several printouts, the last one counts.
pub fn read(text: &str) -> Result<Cache, FormatError> {
    let counts = match json_in(text) {
        Some(json) => json_counts(&json),
        None => text_counts(text),
    };
    for labels in LABELS {
        let hits = labels
            .hits
            .iter()
            .filter_map(|label| counts.get(*label).copied())
            .reduce(u64::saturating_add);
        match (hits, counts.get(labels.misses)) {
            (Some(hits), Some(&misses)) if hits.max(misses) <= limits::COUNT => {
                return Ok(Cache { hits, misses });
            }
            (Some(_), Some(_)) => {
                return Err(FormatError(format!("a count is above {}", limits::COUNT)));
            }
            (Some(_), None) => {
                return Err(FormatError(
                    "the statistics are cut off before the misses".into(),
                ));
            }
            (None, _) => {}
        }
    }
    // ccache 4 leaves out the counters that are zero.
    if text.contains("Local storage:") || text.contains("Primary storage:") {
        return Ok(Cache::default());
    }
    Err(FormatError("found no sccache or ccache statistics".into()))
}

/// Whether these are the statistics of an sccache server that no compiler has called.
pub fn is_of_an_unused_server(text: &str) -> bool {
    match json_in(text) {
        Some(json) => json["stats"]["compile_requests"] == 0,
        None => lines(text).any(|line| line.split_whitespace().eq(["Compile", "requests", "0"])),
    }
}

fn json_in(text: &str) -> Option<Value> {
    let lines: Vec<_> = lines(text)
        .map(plain_line)
        .skip_while(|line| !line.trim_start().starts_with('{'))
        .collect();
    let json = lines.join("\n");
    let values = serde_json::Deserializer::from_str(&json)
        .into_iter::<Value>()
        .map_while(Result::ok);
    values.filter(|value| !json_counts(value).is_empty()).last()
}

fn json_counts(json: &Value) -> HashMap<String, u64> {
    // Tools such as jq may have written 4 as 4.0.
    let count = |value: &Value| {
        value
            .as_f64()
            .filter(|number| *number >= 0.0)
            .map(|number| number as u64)
    };
    let by_language = |name: &str| {
        let counts = json["stats"][name]["counts"].as_object()?;
        Some((
            name.replace('_', " "),
            counts
                .values()
                .try_fold(0, |sum: u64, value| Some(sum.saturating_add(count(value)?)))?,
        ))
    };
    let flat = |name: &str| Some((name.to_owned(), count(&json[name])?));
    let sccache = ["cache_hits", "cache_misses"]
        .into_iter()
        .filter_map(by_language);
    sccache
        .chain(
            ["direct_cache_hit", "preprocessed_cache_hit", "cache_miss"]
                .into_iter()
                .filter_map(flat),
        )
        .collect()
}

fn text_counts(text: &str) -> HashMap<String, u64> {
    let mut counts = HashMap::new();
    // ccache repeats "Hits" and "Misses" for each storage, with other numbers.
    let mut in_storage = false;
    for line in lines(text) {
        let line = plain_line(line).to_lowercase();
        let words: Vec<&str> = line.split_whitespace().collect();
        let number_at = words
            .iter()
            .position(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        let label = words[..number_at.unwrap_or(words.len())].join(" ");
        let label = label.trim_end_matches(':');
        match label {
            "cacheable calls" | "summary" => in_storage = false,
            "cache hits" => drop(counts.remove("cache misses")),
            _ => in_storage |= label.ends_with(" storage"),
        }
        let count = number_at.and_then(|at| words[at].replace(',', "").parse().ok());
        let wanted = LABELS
            .iter()
            .any(|known| known.hits.contains(&label) || known.misses == label);
        let is_of_a_storage = in_storage && matches!(label, "hits" | "misses");
        if wanted
            && !is_of_a_storage
            && let Some(count) = count
        {
            counts.insert(label.to_owned(), count);
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_the_same_counts() {
        for text in [
            "+ sccache -s\r\nCache hits   30\r\nCache hits (CUDA) 9\r\nCache misses  12\r\nCache \
             hits rate 71.43 %\r\n",
            "Cache hits 0\nCache misses 0\n\n2026-01-02T03:04:05.1Z Cache hits \
             30\n2026-01-02T03:04:05.2Z Cache misses 12",
            r#"{"stats": {"cache_hits": {"counts": {"C": 20, "CUDA": 10}}, "cache_misses": {"counts": {"C": 12}}}}"#,
            "Cacheable calls: 42 / 50\n  Hits: 30 / 42\n  Misses: 12 / 42\nLocal storage:\n  \
             Hits: 1 / 42\n  Misses: 41",
            "Cacheable calls: 42\r  Hits: 30\r  Misses: 12\rLocal storage:\r",
            r#"{"stats": {"cache_hits": {"counts": {"C": 30.0}}, "cache_misses": {"counts": {"C": 12.0}}}}"#,
            "cache hit (direct)  25\ncache hit (preprocessed)  5\ncache miss  12\ncache hit rate \
             71.43 %",
            "direct_cache_hit\t25\ndirect_cache_miss\t17\npreprocessed_cache_hit\t5\ncache_miss\t12",
            "noise\n{\n \"cache_miss\": 12,\n \"direct_cache_hit\": 25,\n \"preprocessed_cache_hit\": 5\n}",
        ] {
            assert_eq!(
                read(text),
                Ok(Cache {
                    hits: 30,
                    misses: 12
                }),
                "{text}"
            );
        }
    }

    #[test]
    fn missing_misses_are_unknown_and_not_zero() {
        assert!(
            read("Cache hits 1\nCache misses 2\nCache hits 30\n")
                .unwrap_err()
                .0
                .contains("cut off")
        );
        assert!(read("hello").is_err());
    }
}
