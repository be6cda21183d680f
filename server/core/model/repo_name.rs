use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// `owner/name`, safe to put in a URL's path as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String")]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
#[schema(
    value_type = String,
    example = "acme/widgets",
    pattern = "^[A-Za-z0-9._-]{1,100}/[A-Za-z0-9._-]{1,140}$"
)]
pub struct RepoName(String);

impl RepoName {
    /// Also takes GitLab's nested groups: `group/team/project` is `group/team--project`.
    pub fn from_path(path: &str) -> Result<Self, &'static str> {
        match path.trim().split_once('/') {
            Some((owner, rest)) if !rest.split('/').any(|part| matches!(part, "" | "." | "..")) => {
                format!("{owner}/{}", rest.replace('/', "--")).parse()
            }
            _ => path.parse(),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn owner(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    /// The part after the owner, which is also the folder that a clone gets.
    pub fn without_owner(&self) -> &str {
        self.as_str().rsplit('/').next().unwrap_or_default()
    }

    pub fn is_demo(&self) -> bool {
        self.owner().eq_ignore_ascii_case("_demo")
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl FromStr for RepoName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let valid = |part: &str, longest| {
            (1..=longest).contains(&part.len())
                && !matches!(part, "." | "..")
                && part
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        match name.trim().split_once('/') {
            Some((owner, repo)) if valid(owner, 100) && valid(repo, 140) => {
                Ok(Self(name.trim().to_owned()))
            }
            _ => Err("takes owner/name, each made of letters, digits, '.', '_' and '-'"),
        }
    }
}

impl TryFrom<String> for RepoName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.parse()
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
