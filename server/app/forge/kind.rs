//! The forges that we know, and how their repositories are told apart.

use matrixlens_core::forge::{gitea, github};
use matrixlens_core::model::ForgeRepoId;
use std::fmt;
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Forge {
    GitHub,
    Gitea,
}

impl Forge {
    pub(super) const ALL: [Self; 2] = [Self::GitHub, Self::Gitea];

    /// Gitea's ids are stored negated. So wherever ids are compared, as for events, sessions and
    /// the tokens of jobs, one forge's can never match the other's.
    pub fn of(id: ForgeRepoId) -> Self {
        if id.0 < 0 { Self::Gitea } else { Self::GitHub }
    }

    pub(super) fn stored_ids(self) -> RangeInclusive<i64> {
        match self {
            Self::GitHub => 0..=i64::MAX,
            Self::Gitea => i64::MIN..=-1,
        }
    }

    /// The forge's name in our addresses.
    pub(super) fn slug(self) -> &'static str {
        match self {
            Self::GitHub => "github",
            Self::Gitea => "gitea",
        }
    }

    /// The name of one of the forge's settings.
    pub(super) fn setting(self, name: &str) -> String {
        format!("MATRIXLENS_{}_{name}", self.slug().to_uppercase())
    }

    pub fn webhook_path(self) -> String {
        format!("/webhooks/{}", self.slug())
    }

    pub fn login_path(self) -> String {
        format!("/login/{}", self.slug())
    }

    pub fn config_path(self) -> &'static str {
        match self {
            Self::GitHub => github::CONFIG_PATH,
            Self::Gitea => gitea::CONFIG_PATH,
        }
    }
}

impl fmt::Display for Forge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::GitHub => "GitHub",
            Self::Gitea => "Gitea",
        })
    }
}
