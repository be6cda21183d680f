//! The forms that change a page's query, and the chips that show its filters.

use super::params::{MAX_OPTIONS, TAG};
use super::{Axes, Params};
use askama::Template;
use chrono::NaiveDate;
use matrixlens_core::model::{InputError, NO_VALUE};
use matrixlens_core::report::usage::date_range::{DEFAULT_DAYS, DateRange};
use std::collections::BTreeSet;

const MAX_TAG_FIELDS: usize = 24;
const PRESET_DAYS: [u64; 4] = [7, 30, 90, 365];

/// Sends its fields as the query, and keeps the rest of the query as it is.
#[derive(Template)]
#[template(path = "parts/form.html")]
pub struct Form {
    anchor: &'static str,
    /// The page's query, from its first row on.
    params: Params,
    fields: Vec<Field>,
    /// There may be many, so they are folded.
    tag_fields: Vec<Field>,
    presets: Vec<Preset>,
    chips: Vec<Chip>,
    mistake: Option<InputError>,
}

// The template escapes everything that it prints.
impl askama::filters::HtmlSafe for Form {}

struct Field {
    label: String,
    name: String,
    current: String,
    input: Input,
}

enum Input {
    Text,
    Date,
    OneOf(Vec<Choice>),
}

/// A link to the last few days.
struct Preset {
    days: u64,
    href: String,
    is_chosen: bool,
}

/// A filter that is in force.
struct Chip {
    text: String,
    /// The parameter and its value.
    pair: (String, String),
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
            tag_fields: Vec::new(),
            presets: Vec::new(),
            chips: Vec::new(),
            mistake: None,
        }
    }

    fn given(&self, name: &str) -> String {
        self.params.get(name).unwrap_or_default().to_owned()
    }

    fn field(mut self, label: &str, name: &str, current: String, input: Input) -> Self {
        self.fields.push(Field {
            label: label.to_owned(),
            name: name.to_owned(),
            current,
            input,
        });
        self
    }

    pub fn text(self, label: &str, name: &str) -> Self {
        let current = self.given(name);
        self.field(label, name, current, Input::Text)
    }

    pub fn choice(
        self,
        label: &str,
        name: &str,
        current: &str,
        choices: impl IntoIterator<Item = Choice>,
    ) -> Self {
        self.field(
            label,
            name,
            current.to_owned(),
            Input::OneOf(choices.into_iter().collect()),
        )
    }

    /// Shows the parameter as a chip, if it is given.
    pub fn chip(mut self, name: &str, text: impl Fn(&str) -> String) -> Self {
        let pairs = self.params.0.iter().filter(|(key, _)| key == name);
        self.chips.extend(pairs.map(|pair| Chip {
            text: text(&pair.1),
            pair: pair.clone(),
        }));
        self
    }

    fn filter(self, label: &str, name: &str, input: Input) -> Self {
        let current = self.given(name);
        self.field(label, name, current, input)
            .chip(name, |value| format!("{label}: {value}"))
    }

    pub fn text_filter(self, label: &str, name: &str) -> Self {
        self.filter(label, name, Input::Text)
    }

    pub fn date_filter(self, label: &str, name: &str) -> Self {
        self.filter(label, name, Input::Date)
    }

    pub fn choice_filter<'v>(
        self,
        label: &str,
        name: &str,
        values: impl IntoIterator<Item = &'v str>,
    ) -> Self {
        let choices = any_or(&self.given(name), values);
        self.filter(label, name, choices)
    }

    /// A choice among these owners, unless there are none.
    pub fn owner<'o>(self, owners: impl Iterator<Item = &'o String>) -> Self {
        let names: BTreeSet<&str> = owners.map(String::as_str).collect();
        if names.is_empty() && self.params.get("owner").is_none() {
            return self;
        }
        self.choice_filter("Owner", "owner", names)
    }

    /// The fields that `Params::range` reads. `latest` is the day of the latest run.
    pub fn range(mut self, latest: NaiveDate) -> Self {
        let (range, mistake) = self.params.range(latest);
        self.params = self.params.with("days", "");
        let undated = self.params.with("from", "").with("to", "");
        let preset = |days: u64| Preset {
            days,
            href: undated.with("days", &days.to_string()).link(self.anchor),
            is_chosen: range == DateRange::ending(latest, days),
        };
        self.presets = PRESET_DAYS.map(preset).into();
        let as_typed = |name: &str| {
            self.params
                .get(name)
                .filter(|_| mistake.is_some())
                .map(str::to_owned)
        };
        let from = as_typed("from").unwrap_or(range.first.to_string());
        let to = as_typed("to").unwrap_or(range.last.to_string());
        if mistake.is_none() && range != DateRange::ending(latest, DEFAULT_DAYS) {
            self.params = self.params.with_range(range);
        }
        self.field("From", "from", from, Input::Date)
            .field("To", "to", to, Input::Date)
            .mistake(mistake)
    }

    /// Says beside the form what was wrong with one of its fields.
    pub fn mistake(self, mistake: Option<InputError>) -> Self {
        Self {
            mistake: mistake.or(self.mistake),
            ..self
        }
    }

    /// A chip for each tag that is filtered by, and a choice for each tag that has several values.
    pub fn tag_filters(mut self, axes: &Axes) -> Self {
        let filter = self.params.filter();
        for term in &filter.0 {
            self = self.chip(&format!("{TAG}{}", term.tag), |value| {
                format!("{}: {value}", term.tag)
            });
        }
        for (tag, values) in &axes.0 {
            let term = filter.0.iter().find(|term| term.tag == *tag);
            let chosen = term.map_or(&[][..], |term| &term.values);
            let is_offered =
                (2..=MAX_OPTIONS).contains(&values.len()) && self.tag_fields.len() < MAX_TAG_FIELDS;
            if chosen.len() == 1 || (chosen.is_empty() && is_offered) {
                let current = chosen.first().cloned().unwrap_or_default();
                self.tag_fields.push(Field {
                    label: tag.clone(),
                    name: format!("{TAG}{tag}"),
                    input: any_or(
                        &current,
                        values.iter().map(String::as_str).chain([NO_VALUE]),
                    ),
                    current,
                });
            }
        }
        self
    }

    /// The part of the query that no field sends.
    fn kept(&self) -> Params {
        let fields = self.fields.iter().chain(&self.tag_fields);
        self.params
            .only(|name| fields.clone().all(|field| field.name != name))
    }

    fn link_without(&self, chips: &[Chip]) -> String {
        let mut rest = self.params.clone();
        rest.0
            .retain(|pair| chips.iter().all(|chip| chip.pair != *pair));
        rest.link(self.anchor)
    }

    fn is_mistaken(&self, field: &Field) -> bool {
        self.mistake
            .as_ref()
            .is_some_and(|mistake| mistake.field == field.name)
    }
}

/// Offers the current value even if it is not among `values`.
fn any_or<'v>(current: &str, values: impl IntoIterator<Item = &'v str>) -> Input {
    let mut choices = vec![Choice::new("", "any")];
    choices.extend(values.into_iter().take(MAX_OPTIONS + 1).map(Choice::plain));
    if choices.iter().all(|choice| choice.value != current) {
        choices.push(Choice::plain(current));
    }
    Input::OneOf(choices)
}
