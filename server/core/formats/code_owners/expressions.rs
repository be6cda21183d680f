//! CODEOWNERS as Gitea reads it.

use super::{is_owner, lines, words};
use indexmap::IndexSet;
use regex::{Regex, RegexBuilder};

/// Each expression is compiled by itself, so both their number and their size are limited.
const MAX_RULES: usize = 2000;
const MAX_COMPILED_BYTES: usize = 100_000;

#[derive(Default)]
pub struct Expressions(Vec<Rule>);

struct Rule {
    pattern: Regex,
    /// The rule is for the paths that the pattern does not match.
    is_negated: bool,
    owners: Vec<String>,
}

impl Expressions {
    pub fn read(text: &str) -> Self {
        Self(lines(text).take(MAX_RULES).filter_map(Rule::read).collect())
    }

    /// `paths` are the places in the repository that one file may have.
    pub fn owners_of(&self, paths: &[String]) -> Vec<String> {
        let applies =
            |rule: &&Rule| paths.iter().any(|path| rule.pattern.is_match(path)) != rule.is_negated;
        let owners = self.0.iter().filter(applies).flat_map(|rule| &rule.owners);
        Vec::from_iter(owners.cloned().collect::<IndexSet<_>>())
    }
}

impl Rule {
    fn read(line: &str) -> Option<Self> {
        let words = words(line);
        let (pattern, names) = words.split_first()?;
        let pattern = unescaped(pattern);
        let negated = pattern.strip_prefix('!');
        let whole_path = format!("^{}$", negated.unwrap_or(&pattern));
        let owners = names.iter().map(|name| {
            if name.contains('@') {
                name.to_string()
            } else {
                format!("@{name}")
            }
        });
        Some(Self {
            pattern: RegexBuilder::new(&whole_path)
                .size_limit(MAX_COMPILED_BYTES)
                .build()
                .ok()?,
            is_negated: negated.is_some(),
            owners: owners.filter(|owner| is_owner(owner)).collect(),
        })
    }
}

/// Gitea takes one level of backslashes away before it reads the expression.
fn unescaped(word: &str) -> String {
    let pieces = word.split(r"\\").map(|piece| piece.replace('\\', ""));
    pieces.collect::<Vec<_>>().join(r"\")
}
