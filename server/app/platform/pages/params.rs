//! A page's query, which holds all of its state.

use chrono::NaiveDate;
use matrixlens_core::model::text::natural_order;
use matrixlens_core::model::{InputError, Tags};
use matrixlens_core::report::usage::date_range::{DEFAULT_DAYS, DateRange, WantedRange};
use matrixlens_core::report::{Condition, Term};
use std::collections::{BTreeMap, BTreeSet};

/// `tag.os=linux` filters by a tag. Given twice, it takes either value.
pub const TAG: &str = "tag.";
pub const MAX_OPTIONS: usize = 200;

#[derive(Clone, Default)]
pub struct Params(pub Vec<(String, String)>);

impl Params {
    pub fn parse(query: &str) -> Self {
        Self(
            url::form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .filter(|(_, value)| !value.is_empty())
                .collect(),
        )
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    /// The chosen days. After a mistake, the default range comes with what was wrong.
    pub fn range(&self, latest: NaiveDate) -> (DateRange, Option<InputError>) {
        let wanted = WantedRange {
            from: self.get("from"),
            to: self.get("to"),
            days: self.get("days"),
        };
        match DateRange::read(wanted, latest) {
            Ok(range) => (range, None),
            Err(mistake) => (DateRange::ending(latest, DEFAULT_DAYS), Some(mistake)),
        }
    }

    pub fn with_range(&self, range: DateRange) -> Self {
        self.with("days", "")
            .with("from", &range.first.to_string())
            .with("to", &range.last.to_string())
    }

    /// Where a page begins in a list of so many items. It is 0 if the parameter names none of them.
    pub fn first_item(&self, name: &str, items: usize) -> usize {
        let first = self.get(name).and_then(|first| first.parse().ok());
        first.filter(|first| *first < items).unwrap_or(0)
    }

    /// Whether a table is wanted whole, on the page or as CSV.
    pub fn wants_a_whole_table(&self) -> bool {
        self.get("csv").or(self.get("all")).is_some()
    }

    /// Keeps only these parameters.
    pub fn only(&self, is_kept: impl Fn(&str) -> bool) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(name, _)| is_kept(name))
                .cloned()
                .collect(),
        )
    }

    pub fn only_tags(&self) -> Self {
        self.only(|name| name.starts_with(TAG))
    }

    /// An empty value removes the parameter.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let others = self.0.iter().filter(|(key, _)| key != name).cloned();
        Self(
            others
                .chain((!value.is_empty()).then(|| (name.to_owned(), value.to_owned())))
                .collect(),
        )
    }

    pub fn with_tag(&self, name: &str, value: &str) -> Self {
        self.with(&format!("{TAG}{name}"), value)
    }

    pub fn selecting(when: &Condition) -> Self {
        Self(
            when.0
                .iter()
                .flat_map(|term| {
                    term.values
                        .iter()
                        .map(|value| (format!("{TAG}{}", term.tag), value.clone()))
                })
                .collect(),
        )
    }

    pub fn filter(&self) -> Condition {
        let mut values: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (tag, value) in self
            .0
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix(TAG)?, value)))
        {
            values.entry(tag).or_default().push(value.clone());
        }
        Condition::new(
            values
                .into_iter()
                .map(|(tag, values)| Term {
                    tag: tag.to_owned(),
                    values,
                })
                .collect(),
        )
    }

    /// `path` with this query, if there is one.
    pub fn after(&self, path: &str) -> String {
        format!("{path}{}", self.link("").trim_end_matches('?'))
    }

    /// A link to this page with this query, at the element `anchor`.
    pub fn link(&self, anchor: &str) -> String {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&self.0)
            .finish();
        if anchor.is_empty() {
            format!("?{query}")
        } else {
            format!("?{query}#{anchor}")
        }
    }
}

/// Each tag's values, in natural order.
pub struct Axes(pub BTreeMap<String, Vec<String>>);

impl Axes {
    pub fn of<'a>(jobs: impl IntoIterator<Item = &'a Tags>) -> Self {
        let mut axes: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for (tag, value) in jobs.into_iter().flat_map(Tags::iter) {
            axes.entry(tag).or_default().insert(value);
        }
        let sorted = |(tag, values): (&str, BTreeSet<&str>)| {
            let mut values: Vec<String> = values.into_iter().map(str::to_owned).collect();
            values.sort_by(|a, b| natural_order(a, b));
            (tag.to_owned(), values)
        };
        Self(axes.into_iter().map(sorted).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).take(MAX_OPTIONS)
    }

    pub fn known<'a>(&self, tag: Option<&'a str>) -> Option<&'a str> {
        tag.filter(|tag| self.0.contains_key(*tag))
    }
}
