//! The administrator's requests and replies.

use crate::model::{PullNumber, RepoName, Time, number_id};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

number_id! { TokenId(i64) }

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RepoSummary {
    pub name: RepoName,
    pub public: bool,
    pub default_branch: String,
    /// Whether we may call the repository's forge, which may be Gitea too.
    pub github: bool,
    /// `GitHub` or `Gitea`, once a forge has told us of the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forge: Option<String>,
    /// Whether the repository has an address for alerts. The address is never shown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub alerts: bool,
    /// The owners that have an alert address of their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alerted_owners: Vec<String>,
    /// The tags whose values never recur, and so are not used to identify a configuration.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub one_off_tags: Vec<String>,
    /// There was no repository of this name before the request.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_new: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// The repository is created if it is new. Without one, a `read` token reads every repository.
    pub repo: Option<RepoName>,
    #[serde(default)]
    pub role: Role,
    #[serde(default)]
    pub name: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    pub id: String,
    /// The token is shown only this once.
    pub token: String,
    /// There was no repository of this name before the request.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repo_is_new: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Diagnosis {
    /// The settings that prevent comments from being written.
    pub setup: Vec<String>,
    pub troubles: Vec<Trouble>,
    pub failed_tasks: Vec<FailedTask>,
    pub deliveries: Vec<Delivery>,
}

/// What the administrator may set. A field that is left out stays as it is.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Settings)]
pub struct RepoSettings {
    pub public: Option<bool>,
    pub default_branch: Option<String>,
    /// Forgets the `default_branch` that was set, so that the forge's counts again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follow_default_branch: bool,
    /// With false, we never call the repository's forge.
    pub github: Option<bool>,
    /// Where alerts are posted. An empty string turns them off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert_url: Option<String>,
    /// With this, `alert_url` is that owner's, and gets the alerts of its incidents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type))]
#[cfg_attr(feature = "sqlx", sqlx(type_name = "text", rename_all = "lowercase"))]
pub enum Role {
    Read,
    #[default]
    Write,
    Admin,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: String,
    pub repo: Option<String>,
    pub role: Role,
    pub name: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    pub revoked: bool,
}

/// Why a pull request has no comment or check run, or why a repository's config was not applied.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Trouble {
    pub repo: String,
    pub pr: Option<PullNumber>,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct FailedTask {
    pub id: String,
    pub task: String,
    pub repo: Option<String>,
    pub tries: i16,
    /// The task has used up its tries, and runs again only if the administrator asks.
    pub set_aside: bool,
    pub error: String,
    #[schema(value_type = String, format = DateTime)]
    pub failed_at: Time,
}

impl FailedTask {
    pub fn state(&self) -> &'static str {
        if self.set_aside {
            "set aside"
        } else {
            "will be tried again"
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type))]
#[cfg_attr(feature = "sqlx", sqlx(type_name = "text", rename_all = "snake_case"))]
pub enum DeliveryState {
    #[default]
    Waiting,
    Applied,
    /// The delivery is of no use to us.
    PassedOver,
    /// The delivery cannot be applied, and waits for the administrator.
    SetAside,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Delivery {
    pub guid: String,
    /// The event, its action and its repository.
    pub label: String,
    #[schema(value_type = String, format = DateTime)]
    pub received_at: Time,
    #[serde(default)]
    pub state: DeliveryState,
    /// The state and its reason, in words.
    pub outcome: String,
}
