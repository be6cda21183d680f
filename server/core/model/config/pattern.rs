//! The config's three kinds of pattern. Each compiles while the TOML is read, so that an error has
//! its line.

use crate::model::limits;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use std::cell::Cell;
use std::thread::LocalKey;

thread_local! {
    // What the config being read has compiled so far. serde has no other way to carry a budget.
    static PATTERNS: Cell<usize> = const { Cell::new(0) };
    static GLOBS: Cell<usize> = const { Cell::new(0) };
}

pub fn start_config() {
    PATTERNS.set(0);
    GLOBS.set(0);
}

fn spend(spent: &'static LocalKey<Cell<usize>>, more: usize) -> Result<(), String> {
    spent.set(spent.get() + more);
    if PATTERNS.get() > limits::CONFIG_PATTERNS || GLOBS.get() > limits::CONFIG_GLOBS {
        return Err(format!(
            "a config takes at most {} patterns and {} globs",
            limits::CONFIG_PATTERNS,
            limits::CONFIG_GLOBS
        ));
    }
    Ok(())
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Expression(pub Regex);

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        // A large expression spends more of the budget, so that many of them cannot fill the
        // memory.
        let small = limits::COMPILED_PATTERN_BYTES / 32;
        let build = |bytes| {
            RegexBuilder::new(&source)
                .size_limit(bytes)
                .dfa_size_limit(bytes)
                .build()
        };
        let built = match build(small) {
            Err(regex::Error::CompiledTooBig(_)) => {
                spend(&PATTERNS, 10).map(|()| build(limits::COMPILED_PATTERN_BYTES))
            }
            built => spend(&PATTERNS, 1).map(|()| built),
        };
        built?.map(Self).map_err(|error| error.to_string())
    }
}

/// A whole name with `*` and `?`, or a regular expression if it is written like one.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct NamePattern {
    expression: Expression,
    source: String,
}

impl NamePattern {
    /// Compiles a pattern outside a config, with a budget of its own.
    pub fn alone(source: &str) -> Result<Self, String> {
        start_config();
        Self::try_from(source.to_owned())
    }

    pub fn matches(&self, name: &str) -> bool {
        self.expression.0.is_match(name)
    }

    pub fn as_written(&self) -> &str {
        &self.source
    }

    pub fn any(patterns: &[Self], name: &str) -> bool {
        patterns.iter().any(|pattern| pattern.matches(name))
    }
}

impl TryFrom<String> for NamePattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let glob = format!(
            "(?s)^{}$",
            regex::escape(&source)
                .replace(r"\*", ".*")
                .replace(r"\?", ".")
        );
        let expression = if source.starts_with('^') || source.ends_with('$') {
            source.clone()
        } else if source.contains(".*") && regex_syntax_ok(&source) {
            format!("^(?:{source})$|{glob}")
        } else {
            glob
        };
        Ok(Self {
            expression: expression.try_into()?,
            source,
        })
    }
}

fn regex_syntax_ok(source: &str) -> bool {
    !matches!(
        RegexBuilder::new(source).size_limit(0).build(),
        Err(regex::Error::Syntax(_))
    )
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Globs(pub GlobSet);

impl TryFrom<Vec<String>> for Globs {
    type Error = String;

    fn try_from(sources: Vec<String>) -> Result<Self, String> {
        spend(&GLOBS, sources.len())?;
        let mut set = GlobSetBuilder::new();
        for source in sources {
            if source.len() > limits::ID_BYTES {
                return Err(format!("a glob takes at most {} bytes", limits::ID_BYTES));
            }
            let source = if source.ends_with('/') {
                format!("{source}**")
            } else {
                source
            };
            let glob = GlobBuilder::new(source.trim_start_matches("./"))
                .literal_separator(true)
                .build();
            set.add(glob.map_err(|error| error.to_string())?);
        }
        set.build().map(Self).map_err(|error| error.to_string())
    }
}
