use super::lenient;
use crate::forge::Trigger;
use crate::model::{CommitSha, Job, Origin, PullNumber, RepoName, RunId, Status, Time};
use serde::{Deserialize, Serialize};

/// A run's own fields, or the part of them that a document gives.
#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "Option::is_none")],
    Option<Time> => #[serde(deserialize_with = "lenient::time")]
        #[schema(value_type = Option<String>, format = DateTime)],
    bool => #[serde(default, deserialize_with = "lenient::flag_or_false")]
        #[serde(skip_serializing_if = "std::ops::Not::not")],
    Vec => #[serde(default, deserialize_with = "lenient::details")]
        #[serde(skip_serializing_if = "Vec::is_empty")],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(expecting = "a run document: an object with repo and id")]
pub struct Run {
    pub repo: RepoName,
    #[serde(deserialize_with = "lenient::required_id")]
    pub id: RunId,
    #[serde(deserialize_with = "lenient::attempt")]
    pub attempt: Option<i32>,
    #[serde_with(skip_apply)]
    #[serde(default, deserialize_with = "lenient::flag_or_false")]
    pub finished: bool,
    /// How the CI system says that the run ended, which matters when no job shows it.
    #[serde(deserialize_with = "Status::read")]
    pub conclusion: Option<Status>,
    /// The run will not start until a maintainer approves it.
    pub awaits_approval: bool,
    /// Nobody finished the run, so the server has closed it as incomplete.
    pub abandoned: bool,
    /// The CI system retries single jobs, and each job counts its own attempts. No upload finishes
    /// such a run again, so a higher attempt leaves it finished. A job with a new id and no attempt
    /// is the next attempt of the job with the same name.
    pub retries_single_jobs: bool,
    /// A job started after the run had finished, and later stages may follow it.
    pub resumed: bool,
    /// Another pipeline started this run, perhaps beside others whose jobs have the same names. So
    /// the run neither replaces nor repeats another run of its commit.
    pub child: bool,
    /// The jobs tested the pull request's head as it is, and not its merge with the base branch.
    pub tests_head: bool,
    #[serde(deserialize_with = "lenient::text")]
    pub event: Option<String>,
    #[serde(deserialize_with = "lenient::flag")]
    pub fork: Option<bool>,
    pub created_at: Option<Time>,
    #[serde(deserialize_with = "lenient::id")]
    pub workflow: Option<String>,
    /// The workflow's key in history, if that is not its name. They differ if the workflow was
    /// renamed, or another has the same name.
    #[serde(deserialize_with = "lenient::id")]
    pub workflow_id: Option<String>,
    #[serde(deserialize_with = "lenient::id")]
    pub sha: Option<CommitSha>,
    /// The commit of the base branch that this run was built on.
    #[serde(deserialize_with = "lenient::id")]
    pub base_sha: Option<CommitSha>,
    /// The first attempt on this base, if earlier ones named another.
    #[serde(deserialize_with = "lenient::attempt")]
    pub rebased_in_attempt: Option<i32>,
    #[serde(deserialize_with = "lenient::id")]
    pub branch: Option<String>,
    #[serde(deserialize_with = "lenient::id")]
    pub base_branch: Option<String>,
    #[serde(deserialize_with = "lenient::pull_number")]
    pub pr: Option<PullNumber>,
    /// Further pull requests with the same head, any of which the run may be for.
    pub other_prs: Vec<PullNumber>,
    /// Who opened the pull request.
    #[serde(deserialize_with = "lenient::id")]
    pub author: Option<String>,
    #[serde(deserialize_with = "lenient::text")]
    pub title: Option<String>,
    /// Who wrote the commit.
    #[serde(deserialize_with = "lenient::text")]
    pub commit_author: Option<String>,
    #[serde(deserialize_with = "lenient::text")]
    pub url: Option<String>,
    #[serde(deserialize_with = "lenient::paths")]
    pub changed_files: Option<Vec<String>>,
    #[serde(skip)]
    pub origin: Origin,
}

impl Run {
    pub fn attempt(&self) -> i32 {
        self.attempt.unwrap_or(1)
    }

    /// The workflow's identity, which stays when its name changes.
    pub fn workflow(&self) -> &str {
        self.workflow_id.as_deref().unwrap_or(self.workflow_name())
    }

    pub fn workflow_name(&self) -> &str {
        self.workflow.as_deref().unwrap_or_default()
    }

    /// The workflow's name, with its file's name if another workflow has the same.
    pub fn workflow_label(&self) -> Option<&str> {
        let name = self.workflow.as_deref()?;
        let with_file = self
            .workflow_id
            .as_deref()
            .filter(|id| id.starts_with(&format!("{name} (")));
        with_file.or(Some(name))
    }

    pub fn trigger(&self) -> Option<Trigger> {
        self.event.as_deref().map(Trigger::of)
    }

    pub fn is_push(&self) -> bool {
        self.trigger() == Some(Trigger::Push)
    }

    pub fn is_pull_request(&self) -> bool {
        self.trigger() == Some(Trigger::PullRequest)
    }

    /// Whether the forge has run a pull request's workflow on a merge with the base branch as it was
    /// then.
    pub fn tests_a_merge(&self) -> bool {
        self.origin == Origin::Forge && self.is_pull_request() && !self.tests_head
    }

    /// Whether the forge can start the run again without giving it a higher attempt. Then nothing in
    /// two reports of the run's state tells which is later, and only the forge's API can settle it.
    pub fn restarts_in_place(&self) -> bool {
        self.origin == Origin::Forge && self.retries_single_jobs
    }

    /// Every pull request that the run is for, or may be for.
    pub fn pulls(&self) -> impl Iterator<Item = PullNumber> + '_ {
        self.pr.into_iter().chain(self.other_prs.iter().copied())
    }

    /// Takes the first link as the run's pull request, and the rest as others that the run may be
    /// for.
    pub fn link_to(&mut self, pulls: Vec<PullLink>) {
        let mut pulls = pulls.into_iter();
        if let Some(first) = pulls.next() {
            self.pr = first.number.valid();
            self.base_branch = first.base_branch;
            self.other_prs = pulls.filter_map(|other| other.number.valid()).collect();
        }
    }

    /// Whether the CI system itself says that the run succeeded, so that no job can have been lost
    /// unnoticed.
    pub fn is_vouched_for(&self) -> bool {
        self.conclusion == Some(Status::Passed)
    }

    /// A forge may show `continue-on-error` only by a run that succeeds although the job failed.
    pub fn continued_past(&self, job: &Job) -> bool {
        let is_the_forges_word = self.origin == Origin::Forge && job.origin == Origin::Forge;
        is_the_forges_word
            // There the success may be older than the job's failure.
            && !self.restarts_in_place()
            && self.conclusion == Some(Status::Passed)
            && job.status() == Status::Failed
            && !job.quarantined
    }

    pub fn is_merge_queue(&self) -> bool {
        self.trigger() == Some(Trigger::MergeQueue)
    }

    pub fn is_probe(&self) -> bool {
        self.trigger() == Some(Trigger::Probe)
    }

    /// Whether the run's results show the state of its branch itself.
    pub fn is_baseline(&self) -> bool {
        let tests_its_branch = self.trigger().is_none_or(Trigger::tests_its_branch);
        let own_commit = match self.origin {
            // Job events alone don't say whether the branch is a fork's.
            Origin::Forge => self.fork == Some(false) && (self.pr.is_none() || self.is_push()),
            Origin::Upload => self.fork != Some(true) && self.pr.is_none(),
            Origin::Untrusted => false,
        };
        own_commit && tests_its_branch && self.branch.is_some()
    }

    /// Fills in what a reader of the stored run should not have to assume.
    pub fn with_defaults(mut self, date: Option<Time>) -> Self {
        self.attempt = Some(self.attempt());
        self.fork = Some(self.fork.unwrap_or_default());
        self.created_at = date.or(self.created_at);
        self
    }
}

/// The pull request that a run is for.
#[derive(Clone, Debug, PartialEq)]
pub struct PullLink {
    pub number: PullNumber,
    pub base_branch: Option<String>,
}
