//! What git says of the checkout that we are in.

use crate::ci::path_in_remote;
use matrixlens_core::model::{PullNumber, RepoName};
use std::process::{Command, Stdio};

const SERVER_KEY: &str = "matrixlens.server";

/// `None` if git is missing or fails.
fn git(args: &[&str]) -> Option<String> {
    let output = Command::new("git")
        .args(args)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    output.status.success().then_some(text)
}

pub struct Checkout {
    /// The remotes' repositories. In a clone of a fork, the pull requests are those of `upstream`.
    pub repos: Vec<RepoName>,
    pub head: String,
    /// `None` if HEAD is on no branch.
    pub branch: Option<String>,
    /// The remote branch that it follows: its own copy, perhaps under another name, or its base.
    pub followed: Option<String>,
    /// Known if the branch follows a pull request's ref, as after `gh pr checkout`.
    pub pr: Option<PullNumber>,
}

impl Checkout {
    pub fn here() -> Option<Self> {
        let head = git(&["rev-parse", "--verify", "HEAD"])?;
        let remotes = git(&["remote"])?;
        let mut remotes = Vec::from_iter(remotes.lines());
        remotes.sort_by_key(|remote| (*remote != "upstream", *remote != "origin"));
        let repo_of = |remote: &&str| {
            let address = git(&["remote", "get-url", "--", remote])?;
            RepoName::from_path(&path_in_remote(&address)?).ok()
        };
        let branch = git(&["symbolic-ref", "--quiet", "--short", "HEAD"]);
        let followed = branch
            .as_ref()
            .and_then(|name| git(&["config", &format!("branch.{name}.merge")]));
        let number = followed
            .as_deref()
            .and_then(|name| name.strip_prefix("refs/pull/")?.strip_suffix("/head"));
        Some(Self {
            repos: remotes.iter().filter_map(repo_of).collect(),
            head,
            pr: number.and_then(|number| PullNumber::typed(number).ok()),
            followed: followed.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned())),
            branch,
        })
    }

    /// Whether the checkout's history includes the commit.
    pub fn includes(&self, sha: &str) -> bool {
        let is_a_commit_id = sha.chars().all(|digit| digit.is_ascii_hexdigit());
        is_a_commit_id && git(&["merge-base", "--is-ancestor", sha, "HEAD"]).is_some()
    }

    pub fn remembered_server(&self) -> Option<String> {
        git(&["config", SERVER_KEY])
    }

    /// An address with a password in it is not kept.
    pub fn remember_server(&self, server: &str) {
        if !server.contains('@') && self.remembered_server().as_deref() != Some(server) {
            git(&["config", "--local", SERVER_KEY, server]);
        }
    }
}
