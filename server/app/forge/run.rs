//! A run as a forge lists it, and how we tell which pull request it is for.

use super::ForgePull;
use crate::repos::Repo;
use matrixlens_core::forge::github::conventions::{DISPATCH, probe_in_title};
use matrixlens_core::model::{
    CommitSha, Document, ForgeRepoId, ForgeRunId, Origin, ProbeId, PullLink, PullNumber, Run, Time,
};

pub struct ForgeRun {
    pub id: ForgeRunId,
    /// The fields that need no knowledge of the repository.
    pub run: Run,
    /// The forge has stopped working on the run, though it may only be waiting for approval.
    pub is_completed: bool,
    /// When the run was created or, if the forge does not say, when it last started.
    pub began_at: Option<Time>,
    pub workflow_id: Option<i64>,
    pub workflow_file: Option<String>,
    pub head_repo: Option<ForgeRepoId>,
    pub head_owner: Option<String>,
    /// Who started the run.
    pub actor: Option<String>,
    /// The pull request that the forge itself says the run is for.
    pub stated_pull: Option<PullNumber>,
    /// The pull requests that the forge associates with the run's branch.
    pub pulls: Vec<ForgePull>,
    /// The pull request that the branch's name refers to, as a merge queue's does.
    pub pull_in_branch: Option<PullLink>,
}

impl ForgeRun {
    pub fn document(&self, repo: &Repo) -> Document {
        let repo_id = repo.forge_id.unwrap_or_default();
        let mut run = Run {
            repo: repo.name.clone(),
            base_sha: self.merged_base(repo_id),
            fork: Some(self.is_from_a_fork(repo_id)),
            ..self.run.clone()
        };
        run.link_to(self.named_pulls(repo_id, &repo.default_branch));
        let jobs = Vec::new();
        Document { run, jobs }.sent_by(Origin::Forge)
    }

    /// Tells this workflow from the repository's others, whatever their names.
    pub fn workflow_source(&self) -> Option<String> {
        let id = self.workflow_id.map(|id| id.to_string());
        id.or(self.workflow_file.clone())
    }

    /// The name of the workflow's file, without its folder.
    pub fn workflow_file_name(&self) -> Option<&str> {
        self.workflow_file.as_deref()?.rsplit('/').next()
    }

    /// Whether the run was started through the API or by hand.
    pub fn is_dispatched(&self) -> bool {
        self.run.event.as_deref() == Some(DISPATCH)
    }

    /// The probe that the run says it is.
    pub fn named_probe(&self) -> Option<ProbeId> {
        let mut titles = self.run.title.iter().chain(&self.run.workflow);
        let id = titles.find_map(|title| probe_in_title(title))?;
        // Anyone can give a commit or a pull request such a title.
        self.is_dispatched().then_some(id)
    }

    /// The base commit that a pull request's run was merged with, or an earlier one.
    fn merged_base(&self, repo_id: ForgeRepoId) -> Option<CommitSha> {
        let pull = *self.pick(&self.pulls, repo_id).first()?;
        let is_this_push =
            self.run.is_pull_request() && !self.run.tests_head && pull.head.sha == self.run.sha;
        if is_this_push {
            pull.base.sha.clone()
        } else {
            None
        }
    }

    fn is_from_a_fork(&self, repo_id: ForgeRepoId) -> bool {
        // A deleted fork leaves no head repository.
        self.head_repo
            .map_or(self.run.is_pull_request(), |head| head != repo_id)
    }

    /// The pull requests that the run may be for, as far as its own fields tell.
    fn named_pulls(&self, repo_id: ForgeRepoId, default_branch: &str) -> Vec<PullLink> {
        if let Some(number) = self.stated_pull {
            let known = self.pulls.iter().find(|pull| pull.number == number);
            let base_branch = known.and_then(|pull| pull.base.branch.clone());
            return vec![PullLink {
                number,
                base_branch,
            }];
        }
        let Some(branch) = &self.run.branch else {
            return Vec::new();
        };
        // A fork can name its branch anything.
        let is_own = !self.is_from_a_fork(repo_id);
        if is_own && let Some(named) = self.pull_in_branch.clone() {
            return vec![named];
        }
        let is_own_push = is_own && self.run.is_push() && branch != default_branch;
        if !is_own_push && !self.run.is_pull_request() {
            return Vec::new();
        }
        let listed = self.pick(&self.pulls, repo_id);
        listed.into_iter().map(ForgePull::link).collect()
    }

    /// Picks the pull request that the run is for. Returns several, oldest first, where one branch
    /// is proposed to several bases.
    pub fn pick<'a>(&self, pulls: &'a [ForgePull], repo_id: ForgeRepoId) -> Vec<&'a ForgePull> {
        let fits = |pull: &&ForgePull| {
            let was_open = self.run.created_at.is_none_or(|at| {
                pull.created_at <= Some(at) && pull.closed_at.is_none_or(|end| end >= at)
            });
            let head_repos = pull.head.repo.zip(self.head_repo);
            let has_our_repos = pull.base.repo == Some(repo_id)
                && head_repos.is_none_or(|(theirs, ours)| theirs == ours);
            let has_our_branch = pull.head.branch == self.run.branch && was_open;
            has_our_repos && (pull.head.sha == self.run.sha || has_our_branch)
        };
        let rank = |pull: &&ForgePull| {
            (
                pull.head.branch == self.run.branch,
                pull.head.sha == self.run.sha,
                pull.closed_at.is_none(),
            )
        };
        let mut fitting: Vec<&ForgePull> = pulls.iter().filter(fits).collect();
        let best = fitting.iter().map(rank).max();
        fitting.retain(|pull| Some(rank(pull)) == best);
        fitting.sort_by_key(|pull| pull.number);
        if fitting.iter().any(|pull| pull.closed_at.is_some()) {
            fitting.truncate(1);
        }
        fitting
    }
}
