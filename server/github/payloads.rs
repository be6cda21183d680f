//! The few fields that we read of GitHub's objects. All that can be missing may be.

use crate::model::{RepoName, Time, limits, text};
use serde::{Deserialize, Deserializer, Serialize};

/// Text that can be stored, whatever GitHub sent.
fn storable<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let given = Option::<String>::deserialize(input)?.filter(|text| !text.is_empty());
    Ok(given.map(|given| text::clip(&text::without_nul(given), limits::ID_BYTES)))
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// A time that makes no sense, such as the year 1, is no time.
fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    use chrono::{Datelike, SubsecRound};
    let time = serde_json::Value::deserialize(input)?.as_str().and_then(|text| text.parse::<Time>().ok());
    Ok(time.filter(|time| (1970..=9998).contains(&time.year())).map(|time| time.trunc_subsecs(6)))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    pub id: i64,
    pub full_name: RepoName,
    pub private: Option<bool>,
    #[serde(default, deserialize_with = "storable")]
    pub default_branch: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Id {
    pub id: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    pub login: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkflowJob {
    pub id: i64,
    pub run_id: i64,
    pub run_attempt: Option<i32>,
    #[serde(default, deserialize_with = "storable")]
    pub name: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub workflow_name: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub head_sha: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub head_branch: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub html_url: Option<String>,
    pub status: Option<String>,
    pub conclusion: Option<String>,
    #[serde(default, deserialize_with = "time")]
    pub created_at: Option<Time>,
    #[serde(default, deserialize_with = "time")]
    pub started_at: Option<Time>,
    #[serde(default, deserialize_with = "time")]
    pub completed_at: Option<Time>,
    #[serde(default, deserialize_with = "or_default")]
    pub labels: Vec<String>,
    pub runner_id: Option<i64>,
    #[serde(default, deserialize_with = "storable")]
    pub runner_name: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    #[serde(default, deserialize_with = "storable")]
    pub name: Option<String>,
    pub conclusion: Option<String>,
    #[serde(default, deserialize_with = "time")]
    pub started_at: Option<Time>,
    #[serde(default, deserialize_with = "time")]
    pub completed_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkflowRun {
    pub id: i64,
    pub run_attempt: Option<i32>,
    #[serde(default, deserialize_with = "storable")]
    pub name: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub display_title: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub event: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub head_sha: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub head_branch: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub html_url: Option<String>,
    pub status: Option<String>,
    pub conclusion: Option<String>,
    #[serde(default, deserialize_with = "time")]
    pub created_at: Option<Time>,
    pub head_repository: Option<HeadRepository>,
    #[serde(default, deserialize_with = "or_default")]
    pub pull_requests: Vec<Option<PullRequest>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeadRepository {
    pub id: i64,
    pub owner: Option<User>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: i32,
    pub head: Tip,
    pub base: Tip,
    pub changed_files: Option<usize>,
    #[serde(default, deserialize_with = "time")]
    pub created_at: Option<Time>,
    #[serde(default, deserialize_with = "time")]
    pub closed_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tip {
    #[serde(rename = "ref", default, deserialize_with = "storable")]
    pub branch: Option<String>,
    #[serde(default, deserialize_with = "storable")]
    pub sha: Option<String>,
    pub repo: Option<Id>,
}

impl Tip {
    pub fn repo_id(&self) -> Option<i64> {
        self.repo.map(|repo| repo.id)
    }
}

#[derive(Debug, Deserialize)]
pub struct Comment {
    pub id: i64,
    pub body: Option<String>,
    pub user: Option<User>,
    pub performed_via_github_app: Option<Id>,
}

#[derive(Debug, Deserialize)]
pub struct Artifact {
    pub id: i64,
    pub name: String,
    #[serde(default)]
    pub size_in_bytes: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub expired: bool,
}
