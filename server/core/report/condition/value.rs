//! A condition over tags, and its JSON form.

use crate::model::{PROJECT, Tags};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::collections::BTreeMap;

/// Selects the jobs that meet all its terms. With none it selects every job.
#[derive(Clone, Debug, Default, PartialEq, utoipa::ToSchema)]
#[schema(value_type = BTreeMap<String, Vec<String>>)]
pub struct Condition(pub Vec<Term>);

#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub tag: String,
    /// In natural order.
    pub values: Vec<String>,
}

/// How a term's values are related, if they form a range.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Range {
    /// Every version up to the last one.
    UpTo,
    /// Every version from the first one on.
    From,
    /// Every value with this prefix, written as `gfx11xx` or `12.x`.
    Family(String),
}

/// For each tag whose term is a range, the kind of range.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Ranges(pub BTreeMap<String, Range>);

impl Condition {
    pub fn new(mut terms: Vec<Term>) -> Self {
        terms.sort_by(|a, b| (a.tag != PROJECT, &a.tag).cmp(&(b.tag != PROJECT, &b.tag)));
        Self(terms)
    }

    pub fn exactly(tags: &Tags) -> Self {
        let terms = tags.iter().map(|(tag, value)| Term {
            tag: tag.into(),
            values: vec![value.into()],
        });
        Self::new(terms.collect())
    }

    pub fn selects(&self, tags: &Tags) -> bool {
        let meets = |term: &Term| {
            let value = tags.get(&term.tag).unwrap_or(crate::model::NO_VALUE);
            term.values.iter().any(|wanted| wanted == value)
        };
        self.0.iter().all(meets)
    }
}

impl Serialize for Condition {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(self.0.iter().map(|term| (&term.tag, &term.values)))
    }
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let terms = BTreeMap::<String, Vec<String>>::deserialize(input)?;
        Ok(Self::new(
            terms
                .into_iter()
                .map(|(tag, values)| Term { tag, values })
                .collect(),
        ))
    }
}
