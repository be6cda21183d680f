use super::{Origin, RepoName, Status, Time, lenient};
use serde::{Deserialize, Serialize};

/// A run's own fields, or the part of them that a document gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(expecting = "a run document: an object with repo and id")]
pub struct Run {
    pub repo: RepoName,
    #[serde(deserialize_with = "lenient::required_id")]
    pub id: String,
    #[serde(default, deserialize_with = "lenient::attempt", skip_serializing_if = "Option::is_none")]
    pub attempt: Option<i32>,
    #[serde(default, deserialize_with = "lenient::flag_or_false")]
    pub finished: bool,
    /// How the CI system says the run ended, which matters when no job shows it.
    #[serde(default, deserialize_with = "Status::read", skip_serializing_if = "Option::is_none")]
    pub conclusion: Option<Status>,
    #[serde(default, deserialize_with = "lenient::text", skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    #[serde(default, deserialize_with = "lenient::flag", skip_serializing_if = "Option::is_none")]
    pub fork: Option<bool>,
    #[serde(default, deserialize_with = "lenient::time", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub created_at: Option<Time>,
    #[serde(default, deserialize_with = "lenient::id", skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    #[serde(default, deserialize_with = "lenient::id", skip_serializing_if = "Option::is_none")]
    pub sha: Option<String>,
    #[serde(default, deserialize_with = "lenient::id", skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(default, deserialize_with = "lenient::id", skip_serializing_if = "Option::is_none")]
    pub base_branch: Option<String>,
    #[serde(default, deserialize_with = "lenient::pull_number", skip_serializing_if = "Option::is_none")]
    pub pr: Option<i32>,
    #[serde(default, deserialize_with = "lenient::text", skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, deserialize_with = "lenient::text", skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default, deserialize_with = "lenient::paths", skip_serializing_if = "Option::is_none")]
    pub changed_files: Option<Vec<String>>,
    #[serde(skip)]
    pub origin: Origin,
}

impl Run {
    pub fn attempt(&self) -> i32 {
        self.attempt.unwrap_or(1)
    }

    pub fn workflow(&self) -> &str {
        self.workflow.as_deref().unwrap_or_default()
    }

    pub fn is_merge_queue(&self) -> bool {
        self.event.as_deref() == Some("merge_group")
    }

    /// The pull request that a merge queue's or a gate's branch is named after, and the base branch if it tells.
    pub fn pull_in_branch(event: &str, branch: &str) -> Option<(i32, Option<String>)> {
        let branch = branch.trim_start_matches("refs/heads/");
        let (number, base) = match event {
            "merge_group" => {
                let (base, entry) = branch.strip_prefix("gh-readonly-queue/")?.rsplit_once("/pr-")?;
                (entry.split('-').next()?, Some(base.to_owned()))
            }
            "push" => (branch.strip_prefix("pull-request/")?, None),
            _ => return None,
        };
        Some((number.parse().ok().filter(|number| *number > 0)?, base))
    }

    /// Whether its results say how its branch itself is doing.
    pub fn is_baseline(&self) -> bool {
        let event = self.event.as_deref().unwrap_or_default();
        // These events may name the default branch while they test someone's change.
        let tests_a_change = event.starts_with("pull_request")
            || matches!(event, "merge_group" | "merge_request_event" | "issue_comment" | "workflow_run");
        let own_commit = match self.origin {
            // Job events alone don't say whether the branch is a fork's.
            Origin::GitHub => self.fork == Some(false) && (self.pr.is_none() || event == "push"),
            Origin::Upload => self.fork != Some(true) && self.pr.is_none(),
            Origin::Untrusted => false,
        };
        own_commit && !tests_a_change && self.branch.is_some()
    }

    /// Fills in what a reader of the stored run should not have to assume.
    pub fn with_defaults(mut self, first_seen: Option<Time>) -> Self {
        self.attempt = Some(self.attempt());
        self.fork = Some(self.fork.unwrap_or_default());
        self.created_at = self.created_at.or(first_seen);
        self
    }
}
