//! `[[owners]]`: who owns which jobs and tests.

use super::job_selector::JobSelector;
use super::pattern::NamePattern;
use crate::model::Tags;
use serde::{Deserialize, Deserializer};

const NAME_BYTES: usize = 200;

#[derive(Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct OwnerRule {
    pub name: String,
    jobs: Vec<JobSelector>,
    tests: Vec<NamePattern>,
    pub(crate) goes_by_tags: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    #[serde(default, deserialize_with = "one_or_many")]
    jobs: Vec<JobSelector>,
    #[serde(default, deserialize_with = "one_or_many")]
    tests: Vec<NamePattern>,
    #[serde(default, deserialize_with = "one_or_many")]
    tags: Vec<JobSelector>,
}

pub(super) fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    let values = match toml::Value::deserialize(input)? {
        toml::Value::Array(values) => values,
        value => vec![value],
    };
    let read = |value: toml::Value| {
        value
            .try_into()
            .map_err(|error| serde::de::Error::custom(error.message()))
    };
    values.into_iter().map(read).collect()
}

impl TryFrom<Written> for OwnerRule {
    type Error = String;

    fn try_from(
        Written {
            name,
            mut jobs,
            tests,
            tags,
        }: Written,
    ) -> Result<Self, String> {
        let name = name.trim().to_owned();
        if owner_key(&name).is_empty() || name.len() > NAME_BYTES || name.contains(char::is_control)
        {
            return Err(format!(
                "an owner's name takes one line of up to {NAME_BYTES} bytes"
            ));
        }
        if !tags.iter().all(JobSelector::goes_by_tags) {
            return Err(r#"an owner's tags take {tag = "value"} or "tag=value""#.to_owned());
        }
        jobs.extend(tags);
        if jobs.is_empty() && tests.is_empty() {
            return Err(format!("{name} owns nothing: give jobs, tests or tags"));
        }
        Ok(Self {
            goes_by_tags: jobs.iter().any(JobSelector::goes_by_tags),
            name,
            jobs,
            tests,
        })
    }
}

impl OwnerRule {
    pub fn owns_job(&self, name: &str, tags: &Tags) -> bool {
        self.jobs
            .iter()
            .any(|selector| selector.selects(name, tags))
    }

    pub fn owns_test(&self, name: &str) -> bool {
        NamePattern::any(&self.tests, name)
    }
}

/// Equal for every spelling of one owner, such as `@Acme/GPU` and `acme/gpu`.
pub fn owner_key(name: &str) -> String {
    name.trim().trim_start_matches('@').to_lowercase()
}
