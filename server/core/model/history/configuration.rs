//! What stays the same about a job from run to run.

use crate::model::{Config, PROJECT, Tags, text};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// A repository's configurations, or some of them.
pub type Configurations = HashMap<ConfigurationId, Configuration>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ConfigurationId(#[serde(with = "postcard::fixint::le")] pub i64);

impl ConfigurationId {
    /// The id that a workflow's jobs share if their identifying tags are equal.
    pub fn of_family(workflow: &str, tags: &Tags, config: &Config) -> Self {
        let identifying = tags.iter().filter(|(name, _)| config.identifies(name));
        let words = identifying.flat_map(|(name, value)| [name, value]);
        Self(text::fingerprint([workflow].into_iter().chain(words)))
    }

    /// One job of a family, by the hash of its key.
    pub(crate) fn with_name(self, key_hash: i32) -> Self {
        Self(self.0 ^ i64::from(key_hash).wrapping_mul(0x2545_f491_4f6c_dd1d))
    }
}

/// What stays the same about a job from run to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Configuration {
    pub workflow: Option<String>,
    #[serde(deserialize_with = "Tags::stored")]
    pub tags: Tags,
    /// Set only if the tags don't tell the job from its siblings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The name that the job had in its latest run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
}

impl Configuration {
    /// The job's name or, if no stored run gives it, the values of its tags.
    pub fn label(&self) -> String {
        let project = self.tags.get(PROJECT);
        let rest = self
            .tags
            .iter()
            .filter(|(name, _)| *name != PROJECT)
            .map(|(_, value)| value);
        self.job.clone().or(self.name.clone()).unwrap_or_else(|| {
            project
                .into_iter()
                .chain(rest)
                .collect::<Vec<_>>()
                .join(" · ")
        })
    }
}

impl ConfigurationId {
    /// As a page's address gives it.
    pub fn in_address(self) -> String {
        format!("c{:016x}", self.0)
    }
}
