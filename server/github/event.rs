//! A webhook delivery, narrowed to what we use. This is the form in which it waits in the database.

use super::payloads::{Id, PullRequest, Repository, WorkflowJob, WorkflowRun};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    /// From the `X-GitHub-Event` header.
    pub kind: String,
    pub action: Option<String>,
    pub repository: Option<Repository>,
    pub installation: Option<Id>,
    pub workflow_job: Option<WorkflowJob>,
    pub workflow_run: Option<WorkflowRun>,
    pub pull_request: Option<PullRequest>,
    pub issue: Option<Issue>,
    pub comment: Option<Id>,
    #[serde(alias = "repositories_added")]
    pub repositories: Option<Vec<Repository>>,
    pub repositories_removed: Option<Vec<Id>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Issue {
    pub number: i32,
}

impl Event {
    /// The error says why the delivery is of no use to us.
    pub fn parse(kind: &str, json: &[u8]) -> Result<Self, String> {
        let with_repository = ["workflow_job", "workflow_run", "pull_request", "issue_comment", "repository"];
        let without = ["installation", "installation_repositories", "installation_target"];
        if !with_repository.contains(&kind) && !without.contains(&kind) {
            return Err(if kind == "ping" { "the webhook works" } else { "ignored: not an event that we use" }.into());
        }
        let unusable = |why: &str| format!("unusable: {}", crate::model::text::clip(why, 200));
        let event: Self = serde_json::from_slice(json).map_err(|error| unusable(&error.to_string()))?;
        let has_subject = match kind {
            "workflow_job" => event.workflow_job.is_some(),
            "workflow_run" => event.workflow_run.is_some(),
            "pull_request" => event.pull_request.is_some(),
            "issue_comment" if event.action() != "deleted" => return Err("ignored: only deletions matter".into()),
            _ => true,
        };
        let has_place = if without.contains(&kind) { event.installation.is_some() } else { event.repository.is_some() };
        if has_subject && has_place {
            Ok(Self { kind: kind.to_owned(), ..event })
        } else {
            Err(unusable("its subject is missing"))
        }
    }

    pub fn action(&self) -> &str {
        self.action.as_deref().unwrap_or_default()
    }

    pub fn label(&self) -> String {
        let repo = self.repository.as_ref().map_or("", |repo| repo.full_name.as_str());
        let run = self.run_id().map_or(String::new(), |id| format!("run {id}"));
        format!("{} {} {repo} {run}", self.kind, self.action()).trim_end().to_owned()
    }

    pub fn run_id(&self) -> Option<i64> {
        self.workflow_job.as_ref().map(|job| job.run_id).or(self.workflow_run.as_ref().map(|run| run.id))
    }
}
