//! A CODEOWNERS file, applied to paths as compilers and test runners print them.

use codeowners_rs::{Rule, RuleSet};

/// The matcher's work grows steeply with both of these.
const MAX_WILD_FOLDERS: usize = 3;
const MAX_DEPTH: usize = 32;
/// Files in such folders are not the repository's, even if the rest of their path looks like it.
const FOREIGN_FOLDERS: [&str; 7] = [
    "/usr/include/",
    "/usr/lib",
    "/usr/local/",
    "/site-packages/",
    "/node_modules/",
    "/.cargo/",
    "/Program Files",
];

pub struct CodeOwners(RuleSet);

impl CodeOwners {
    /// Like GitHub, skips a line that is not valid.
    pub fn read(text: &str) -> Self {
        let lines = text
            .split(['\n', '\r'])
            .map(codeowners_rs::parse)
            .filter(|line| line.errors.is_empty());
        let rules = lines.flat_map(|line| line.rules).map(Rule::from);
        let is_tame = |rule: &Rule| {
            rule.pattern.matches("**").count() <= MAX_WILD_FOLDERS && rule.pattern.len() <= 1000
        };
        Self(RuleSet::new(rules.filter(is_tame).collect()))
    }

    /// `checkout` is the name of the folder that CI usually clones the repository into.
    pub fn of(&self, printed: &str, checkout: &str) -> Vec<String> {
        let path = printed.replace('\\', "/");
        if FOREIGN_FOLDERS.iter().any(|folder| path.contains(folder)) {
            return Vec::new();
        }
        let parts: Vec<&str> = path
            .split('/')
            .filter(|part| !matches!(*part, "" | "." | ".."))
            .collect();
        let parts = &parts[parts.len().saturating_sub(MAX_DEPTH)..];
        let is_absolute = path.starts_with('/') || path.get(1..3) == Some(":/");
        let starts = match parts
            .iter()
            .position(|part| part.eq_ignore_ascii_case(checkout))
        {
            _ if !is_absolute => 0..1,
            // GitHub's runners have two folders of that name, one within the other.
            Some(at) if parts.get(at + 1) == Some(&parts[at]) => at + 2..at + 3,
            Some(at) => at + 1..at + 2,
            None => 0..parts.len(),
        };
        let rules = starts.flat_map(|start| self.0.all_matching_rules(parts[start..].join("/")));
        let last = rules.max_by_key(|(position, _)| *position);
        last.iter()
            .flat_map(|(_, rule)| &rule.owners)
            .map(|owner| owner.value.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "# Teams\r\n* @all\r\n/docs/ not-an-owner @nobody\r\n/src/gpu/ @acme/gpu ann@example.com\r\n\
                        *.py @py # scripts\r\n/src/gpu/free.cu\r\n/include/ @headers\r\n";

    fn owners(path: &str) -> String {
        CodeOwners::read(FILE).of(path, "widgets").join(" ")
    }

    #[test]
    fn the_last_valid_rule_that_matches_wins() {
        assert_eq!(owners("src/gpu/a.cu"), "@acme/gpu ann@example.com");
        assert_eq!(owners("src/gpu/a.py"), "@py");
        assert_eq!(owners("src/gpu/free.cu"), "");
        assert_eq!(owners("docs/a.md"), "@all");
        assert_eq!(owners("vendor/src/gpu/a.cu"), "@all");
    }

    #[test]
    fn a_printed_path_is_found_in_the_repository() {
        for path in [
            "../../include/a.h",
            "/home/runner/work/widgets/widgets/include/a.h",
            r"D:\a\Widgets\include\a.h",
            "/workspace/include/a.h",
        ] {
            assert_eq!(owners(path), "@headers", "{path}");
        }
        assert_eq!(owners("/builds/widgets/vendor/include/a.h"), "@all");
        assert_eq!(owners("/usr/include/c++/12/vector.h"), "");
    }
}
