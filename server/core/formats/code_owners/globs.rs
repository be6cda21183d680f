//! CODEOWNERS as GitHub reads it.

use super::{is_owner, lines, words};
use codeowners_rs::{Rule, RuleSet};

/// The matcher's work grows steeply with the number of `**` in a pattern.
const MAX_WILD_FOLDERS: usize = 3;
const MAX_PATTERN_BYTES: usize = 1000;

pub struct Globs {
    patterns: RuleSet,
    /// For each pattern. The matcher's own parser refuses names with dots, which Gitea allows.
    owners: Vec<Vec<String>>,
}

impl Globs {
    pub fn read(text: &str) -> Self {
        let (patterns, owners) = lines(text).filter_map(rule).unzip();
        Self {
            patterns: RuleSet::new(patterns),
            owners,
        }
    }

    /// `paths` are the places in the repository that one file may have.
    pub fn owners_of(&self, paths: &[String]) -> Vec<String> {
        let rules = paths
            .iter()
            .flat_map(|path| self.patterns.all_matching_rules(path));
        let last = rules.map(|(position, _)| position).max();
        last.map_or(Vec::new(), |last| self.owners[last].clone())
    }
}

fn rule(line: &str) -> Option<(Rule, Vec<String>)> {
    let words = words(line);
    let (pattern, owners) = words.split_first()?;
    let is_tame =
        pattern.matches("**").count() <= MAX_WILD_FOLDERS && pattern.len() <= MAX_PATTERN_BYTES;
    if !is_tame || !owners.iter().all(|owner| is_owner(owner)) {
        return None;
    }
    let mut parsed = codeowners_rs::parse(pattern);
    let rule = parsed.rules.pop().filter(|_| parsed.errors.is_empty())?;
    Some((
        rule.into(),
        owners.iter().map(|owner| owner.to_string()).collect(),
    ))
}
