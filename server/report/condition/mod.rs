//! Conditions over tags, and the search for the few that account for a set of jobs.

mod search;
mod terms;

pub use search::explain;

use crate::model::{PROJECT, Tags};
use serde::{Deserialize, Serialize, Serializer};

/// Selects the jobs that meet all its terms. With none it selects every job.
#[derive(Clone, Debug, Default, PartialEq, utoipa::ToSchema)]
#[schema(value_type = std::collections::BTreeMap<String, Vec<String>>)]
pub struct Condition(pub Vec<Term>);

#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub tag: String,
    /// In natural order.
    pub values: Vec<String>,
    pub span: Span,
}

/// How a term's values hang together.
#[derive(Clone, Debug, PartialEq)]
pub enum Span {
    Listed,
    UpTo,
    From,
    /// Every value that starts so, written as `gfx11xx` or `12.x`.
    Family(String),
}

impl Condition {
    pub fn new(mut terms: Vec<Term>) -> Self {
        terms.sort_by(|a, b| (a.tag != PROJECT, &a.tag).cmp(&(b.tag != PROJECT, &b.tag)));
        Self(terms)
    }

    pub fn exactly(tags: &Tags) -> Self {
        let term =
            |(tag, value): (&str, &str)| Term { tag: tag.into(), values: vec![value.into()], span: Span::Listed };
        Self::new(tags.iter().map(term).collect())
    }

    pub fn selects(&self, tags: &Tags) -> bool {
        self.0.iter().all(|term| tags.get(&term.tag).is_some_and(|value| term.values.iter().any(|v| v == value)))
    }
}

impl Serialize for Condition {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(self.0.iter().map(|term| (&term.tag, &term.values)))
    }
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let terms = indexmap::IndexMap::<String, Vec<String>>::deserialize(input)?;
        Ok(Self(terms.into_iter().map(|(tag, values)| Term { tag, values, span: Span::Listed }).collect()))
    }
}

/// A condition that accounts for some of the jobs asked about.
pub struct Explanation {
    pub when: Condition,
    /// Every job that it selects, as indexes into the jobs given.
    pub members: Vec<usize>,
    /// Other conditions for exactly the same jobs.
    pub alternatives: Vec<Condition>,
}
