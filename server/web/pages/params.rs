//! A page's query, which holds all of its state, and the forms that change it.

use crate::{
    model::{Tags, text::natural_order},
    report::{Condition, Span, Term},
};
use askama::Template;
use std::collections::{BTreeMap, BTreeSet};

/// `tag.os=linux` filters by a tag. Given twice, it takes either value.
const TAG: &str = "tag.";
const MOST_OPTIONS: usize = 200;
const MOST_FILTERS: usize = 24;

#[derive(Clone, Default)]
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn parse(query: &str) -> Self {
        Self(
            url::form_urlencoded::parse(query.as_bytes()).into_owned().filter(|(_, value)| !value.is_empty()).collect(),
        )
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// An empty value removes it.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let others = self.0.iter().filter(|(key, _)| key != name).cloned();
        Self(others.chain((!value.is_empty()).then(|| (name.to_owned(), value.to_owned()))).collect())
    }

    pub fn with_tag(&self, name: &str, value: &str) -> Self {
        self.with(&format!("{TAG}{name}"), value)
    }

    pub fn selecting(when: &Condition) -> Self {
        Self(
            when.0
                .iter()
                .flat_map(|term| term.values.iter().map(|value| (format!("{TAG}{}", term.tag), value.clone())))
                .collect(),
        )
    }

    pub fn filter(&self) -> Condition {
        let mut values: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (tag, value) in self.0.iter().filter_map(|(key, value)| Some((key.strip_prefix(TAG)?, value))) {
            values.entry(tag).or_default().push(value.clone());
        }
        Condition::new(
            values.into_iter().map(|(tag, values)| Term { tag: tag.to_owned(), values, span: Span::Listed }).collect(),
        )
    }

    /// A link to this page with this query, at the element `anchor`.
    pub fn link(&self, anchor: &str) -> String {
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish();
        if anchor.is_empty() { format!("?{query}") } else { format!("?{query}#{anchor}") }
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
        self.0.keys().map(String::as_str).take(MOST_OPTIONS)
    }

    pub fn known<'a>(&self, tag: Option<&'a str>) -> Option<&'a str> {
        tag.filter(|tag| self.0.contains_key(*tag))
    }
}

/// Sends its fields as the query, and keeps the rest of the query as it is.
#[derive(Template)]
#[template(path = "parts/form.html")]
pub struct Form {
    anchor: &'static str,
    params: Params,
    fields: Vec<Field>,
}

struct Field {
    label: String,
    name: String,
    current: String,
    /// Values and their labels. With none, it is a text field.
    options: Vec<(String, String)>,
}

impl Form {
    pub fn new(params: &Params, anchor: &'static str) -> Self {
        Self { anchor, params: params.with("cursor", ""), fields: Vec::new() }
    }

    pub fn text(self, label: &str, name: &str) -> Self {
        let current = self.params.get(name).unwrap_or_default().to_owned();
        self.choice(label, name, &current, [])
    }

    pub fn choice<'a>(
        mut self,
        label: &str,
        name: &str,
        current: &str,
        options: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        self.params = self.params.with(name, "");
        let options = options.into_iter().map(|(value, label)| (value.to_owned(), label.to_owned())).collect();
        self.fields.push(Field {
            label: label.to_owned(),
            name: name.to_owned(),
            current: current.to_owned(),
            options,
        });
        self
    }

    /// One choice for each tag that has several values, or that is filtered by.
    pub fn tag_filters(mut self, axes: &Axes) -> Self {
        let filter = self.params.filter();
        for (tag, values) in &axes.0 {
            let chosen = filter.0.iter().find(|term| term.tag == *tag).map_or(&[][..], |term| &term.values);
            let is_offered = (2..=MOST_OPTIONS).contains(&values.len()) && self.fields.len() < MOST_FILTERS;
            if chosen.len() == 1 || (chosen.is_empty() && is_offered) {
                let offered = values.iter().take(MOST_OPTIONS).filter(|value| !chosen.contains(value));
                let options =
                    [("", "any")].into_iter().chain(chosen.iter().chain(offered).map(|value| (&**value, &**value)));
                self = self.choice(tag, &format!("{TAG}{tag}"), chosen.first().map_or("", |value| value), options);
            }
        }
        self
    }
}
