//! The prefix that most of a list's job names share, which pages fold so that the rest shows.

use std::collections::HashMap;

/// A shorter prefix takes no more room than its folded form.
const MIN_BYTES: usize = 16;
const MAX_BYTES: usize = 200;
/// What CI systems put between a calling workflow and its jobs.
const SEPARATORS: [&str; 4] = [" / ", " :: ", ": ", " - "];

/// The prefix up to a separator that the most names have, and the longest of those. It is empty
/// unless more than half of them have it.
pub fn shared_prefix<'a>(names: impl IntoIterator<Item = &'a str>) -> &'a str {
    let mut names: Vec<&str> = names.into_iter().collect();
    names.sort_unstable();
    names.dedup();
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for name in &names {
        let start = &name[..name.floor_char_boundary(MAX_BYTES)];
        let mut ends: Vec<usize> = SEPARATORS
            .iter()
            .flat_map(|separator| {
                start
                    .match_indices(separator)
                    .map(|(at, found)| at + found.len())
            })
            .filter(|end| (MIN_BYTES..name.len()).contains(end))
            .collect();
        ends.sort_unstable();
        ends.dedup();
        for end in ends {
            *counts.entry(&name[..end]).or_default() += 1;
        }
    }
    let shared = counts
        .into_iter()
        .filter(|(_, count)| *count > 1 && 2 * count > names.len());
    shared
        .max_by_key(|(prefix, count)| (*count, prefix.len()))
        .map_or("", |(prefix, _)| prefix)
}

/// A sentence that names jobs, with an ellipsis in place of their shared prefix.
pub fn fold_in(sentence: &str, prefix: &str) -> String {
    if prefix.is_empty() {
        return sentence.to_owned();
    }
    sentence.replace(prefix, "…\u{a0}")
}

#[cfg(test)]
mod tests {
    use super::shared_prefix;

    #[test]
    fn only_a_long_prefix_of_most_names_is_folded() {
        let names = [
            "ci-on-every-push / build / a",
            "ci-on-every-push / test / a",
            "ci-on-every-push / test / b",
            "ci-on-every-push / test / c",
            "summary",
        ];
        assert_eq!(shared_prefix(names), "ci-on-every-push / ");
        assert_eq!(shared_prefix([names[0], names[0]]), "");
        assert_eq!(shared_prefix(["core / gcc", "core / clang"]), "");
    }
}
