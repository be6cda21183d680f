//! A CODEOWNERS file, applied to paths as compilers and test runners print them.

mod expressions;
mod globs;

use crate::model::failures::location::possible_paths;
use crate::model::text::built_in;
use expressions::Expressions;
use globs::Globs;
use regex::Regex;
use std::sync::LazyLock;

/// How a file writes its patterns.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type))]
#[cfg_attr(feature = "sqlx", sqlx(type_name = "text", rename_all = "snake_case"))]
pub enum Syntax {
    /// As in `.gitignore`. The last rule that matches wins.
    #[default]
    Globs,
    /// Regular expressions. Every rule that matches counts.
    Expressions,
}

#[derive(Clone, Debug, Default)]
pub struct CodeOwnersFile {
    pub source: String,
    pub syntax: Syntax,
}

pub struct CodeOwners {
    expressions: Expressions,
    /// People write globs even where their forge wants expressions. They count for the paths that
    /// no expression matches.
    globs: Globs,
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.split(['\n', '\r']).map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Splits a line at its spaces, up to a comment. A backslash keeps the next character in the word,
/// and stays there itself.
fn words(line: &str) -> Vec<&str> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| built_in(r"(?:\\.|\S)+"));
    let words = WORD.find_iter(line).map(|word| word.as_str());
    words.take_while(|word| !word.starts_with('#')).collect()
}

/// A user, a team or an e-mail address.
fn is_owner(word: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "@/._+-".contains(c);
    word.matches('@').count() == 1 && !word.ends_with('@') && word.chars().all(is_allowed)
}

impl CodeOwners {
    /// Like the forges, skips a line that is not valid.
    pub fn read(file: &CodeOwnersFile) -> Self {
        Self {
            expressions: match file.syntax {
                Syntax::Expressions => Expressions::read(&file.source),
                Syntax::Globs => Expressions::default(),
            },
            globs: Globs::read(&file.source),
        }
    }

    /// `checkout` is the name of the folder that CI usually clones the repository into.
    pub fn of(&self, printed: &str, checkout: &str) -> Vec<String> {
        let paths = possible_paths(printed, checkout);
        let owners = self.expressions.owners_of(&paths);
        if owners.is_empty() {
            self.globs.owners_of(&paths)
        } else {
            owners
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "# Teams\r\n* @all\r\n/docs/ not-an-owner @nobody\r\n/src/gpu/ @acme/gpu ann@example.com\r\n\
                        *.py @py # scripts\r\n/src/gpu/free.cu\r\n/include/ @headers\r\n";

    fn owners_in(source: &str, syntax: Syntax, path: &str) -> String {
        let source = source.to_owned();
        let file = CodeOwners::read(&CodeOwnersFile { source, syntax });
        file.of(path, "widgets").join(" ")
    }

    fn owners(path: &str) -> String {
        owners_in(FILE, Syntax::Globs, path)
    }

    #[test]
    fn a_name_may_have_dots_and_a_path_may_have_spaces() {
        let source = "/my\\ docs/ @ann.lee @acme.io/web_2";
        let owners = owners_in(source, Syntax::Globs, "my docs/a.md");
        assert_eq!(owners, "@ann.lee @acme.io/web_2");
    }

    #[test]
    fn every_expression_that_matches_counts() {
        let source = r"
            .*\\.cu @gpu # kernels
            src/.* @acme/core ann
            !(src|docs)/.* @other
            (unclosed @nobody
            /docs/ @writers";
        let owners = |path| owners_in(source, Syntax::Expressions, path);
        assert_eq!(owners("src/a.cu"), "@gpu @acme/core @ann");
        assert_eq!(owners("src/acu"), "@acme/core @ann");
        assert_eq!(owners("tools/a.py"), "@other");
        assert_eq!(owners("/workspace/acme/widgets/src/a.h"), "@acme/core @ann");
        assert_eq!(owners("/elsewhere/src/a.h"), "@acme/core @ann");
        assert_eq!(owners("docs/a.md"), "@writers");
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
