//! The forms that change a page's query.

use super::params::{MAX_OPTIONS, PERIOD_DAYS, TAG};
use super::{Axes, Params};
use askama::Template;
use std::collections::BTreeSet;

const MAX_FILTERS: usize = 24;

/// Sends its fields as the query, and keeps the rest of the query as it is.
#[derive(Template)]
#[template(path = "parts/form.html")]
pub struct Form {
    anchor: &'static str,
    params: Params,
    fields: Vec<Field>,
}

// The template escapes everything that it prints.
impl askama::filters::HtmlSafe for Form {}

struct Field {
    label: String,
    name: String,
    current: String,
    /// A field with no choices is a text field.
    choices: Vec<Choice>,
}

pub struct Choice {
    value: String,
    label: String,
}

impl Choice {
    pub fn new(value: &str, label: &str) -> Self {
        Self {
            value: value.to_owned(),
            label: label.to_owned(),
        }
    }

    /// A choice that is labelled with its value.
    pub fn plain(value: impl AsRef<str>) -> Self {
        Self::new(value.as_ref(), value.as_ref())
    }
}

impl Form {
    pub fn new(params: &Params, anchor: &'static str) -> Self {
        Self {
            anchor,
            params: params.with("cursor", ""),
            fields: Vec::new(),
        }
    }

    pub fn text(self, label: &str, name: &str) -> Self {
        let current = self.params.get(name).unwrap_or_default().to_owned();
        self.choice(label, name, &current, [])
    }

    pub fn choice(
        mut self,
        label: &str,
        name: &str,
        current: &str,
        choices: impl IntoIterator<Item = Choice>,
    ) -> Self {
        self.params = self.params.with(name, "");
        self.fields.push(Field {
            label: label.to_owned(),
            name: name.to_owned(),
            current: current.to_owned(),
            choices: choices.into_iter().collect(),
        });
        self
    }

    /// A choice among these owners, unless there are none.
    pub fn owner<'o>(self, owners: impl Iterator<Item = &'o String>) -> Self {
        let current = self.params.get("owner").unwrap_or_default().to_owned();
        let names: BTreeSet<&String> = owners.collect();
        if names.is_empty() && current.is_empty() {
            return self;
        }
        let others = names
            .into_iter()
            .filter(|name| **name != current)
            .take(MAX_OPTIONS);
        let chosen = (!current.is_empty()).then(|| Choice::plain(&current));
        let choices = [Choice::new("", "anyone")]
            .into_iter()
            .chain(chosen)
            .chain(others.map(Choice::plain));
        self.choice("Owner", "owner", &current, choices)
    }

    /// The choice that `Params::days` reads.
    pub fn period(self) -> Self {
        let current = self.params.days().to_string();
        let choices = PERIOD_DAYS.map(|days| match days {
            365 => Choice::new("365", "a year"),
            _ => Choice::new(&days.to_string(), &format!("{days} days")),
        });
        self.choice("Period", "days", &current, choices)
    }

    /// One choice for each tag that has several values, or that is filtered by.
    pub fn tag_filters(mut self, axes: &Axes) -> Self {
        let filter = self.params.filter();
        for (tag, values) in &axes.0 {
            let chosen = filter
                .0
                .iter()
                .find(|term| term.tag == *tag)
                .map_or(&[][..], |term| &term.values);
            let is_offered =
                (2..=MAX_OPTIONS).contains(&values.len()) && self.fields.len() < MAX_FILTERS;
            if chosen.len() == 1 || (chosen.is_empty() && is_offered) {
                let offered = values
                    .iter()
                    .take(MAX_OPTIONS)
                    .filter(|value| !chosen.contains(value));
                let choices = [Choice::new("", "any")]
                    .into_iter()
                    .chain(chosen.iter().chain(offered).map(Choice::plain));
                let current = chosen.first().map_or("", String::as_str);
                self = self.choice(tag, &format!("{TAG}{tag}"), current, choices);
            }
        }
        self
    }
}
