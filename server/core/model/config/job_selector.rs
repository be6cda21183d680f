//! The config's way to name jobs by their name or by their tags.

use super::pattern::NamePattern;
use crate::model::Tags;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum JobSelector {
    /// Matches the name, or a tag written as `os=windows`.
    Pattern(NamePattern),
    /// Each of these tags must match one of its patterns.
    Tags(BTreeMap<String, Vec<NamePattern>>),
}

impl JobSelector {
    /// Only a pattern with `=` matches tags. Otherwise "*gcc*" would match far too many jobs.
    pub(super) fn goes_by_tags(&self) -> bool {
        match self {
            Self::Pattern(pattern) => pattern.as_written().contains('='),
            Self::Tags(_) => true,
        }
    }

    pub fn selects(&self, name: &str, tags: &Tags) -> bool {
        match self {
            Self::Pattern(pattern) => {
                let by_tag = |(tag, value)| pattern.matches(&format!("{tag}={value}"));
                pattern.matches(name) || (self.goes_by_tags() && tags.iter().any(by_tag))
            }
            Self::Tags(wanted) => wanted.iter().all(|(tag, patterns)| {
                tags.get(tag)
                    .is_some_and(|value| NamePattern::any(patterns, value))
            }),
        }
    }
}

impl TryFrom<toml::Value> for JobSelector {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::String(pattern) => pattern.try_into().map(Self::Pattern),
            toml::Value::Table(tags) if !tags.is_empty() => tags
                .into_iter()
                .map(|(tag, values)| Ok((tag, patterns(values)?)))
                .collect::<Result<_, String>>()
                .map(Self::Tags),
            _ => Err(r#"takes a name pattern, "tag=value" or {tag = "value"}"#.to_owned()),
        }
    }
}

fn patterns(values: toml::Value) -> Result<Vec<NamePattern>, String> {
    let pattern = |value| match value {
        toml::Value::String(text) => text.try_into(),
        toml::Value::Integer(number) => number.to_string().try_into(),
        toml::Value::Boolean(flag) => flag.to_string().try_into(),
        _ => Err("takes a tag's value in quotes".to_owned()),
    };
    match values {
        toml::Value::Array(values) => values.into_iter().map(pattern).collect(),
        value => Ok(vec![pattern(value)?]),
    }
}

#[cfg(test)]
mod tests {
    use crate::model::{Config, Tags};

    #[test]
    fn a_job_is_selected_by_its_name_by_one_tag_or_by_all_of_a_table() {
        let tags: Tags = [("os", "windows"), ("std", "20")].into_iter().collect();
        let keeps = |selector: &str| {
            let config = Config::parse(&format!("[plan]\nalways = [{selector}]")).unwrap();
            config.plan.always[0].selects("build 7", &tags)
        };
        for selector in ["'build*'", "'os=win*'", "{os = 'windows', std = [17, 20]}"] {
            assert!(keeps(selector), "{selector}");
        }
        for selector in ["'*win*'", "'os=linux'", "{os = 'windows', std = 17}"] {
            assert!(!keeps(selector), "{selector}");
        }
    }
}
