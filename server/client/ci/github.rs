//! GitHub Actions, and the variables that Gitea Actions has taken over from it.

use super::{CiEnvironment, LegNames, OwnJob, variable};
use matrixlens_core::forge::Trigger;
use matrixlens_core::forge::github::pull_in_branch;
use matrixlens_core::model::{CommitSha, PullNumber, Run, text};
use serde::Deserialize;
use serde_json::Value;

pub(super) fn read() -> CiEnvironment {
    CiEnvironment {
        repo: variable("GITHUB_REPOSITORY"),
        run: Run {
            id: variable("GITHUB_RUN_ID").unwrap_or_default().into(),
            url: run_page("GITHUB_RUN_ID"),
            ..Workflow::read().run()
        },
        job: OwnJob {
            name: variable("GITHUB_JOB"),
            leg_names: Some(LegNames::AsWritten),
            machine: variable("RUNNER_NAME"),
            ..OwnJob::default()
        },
        has_forge: true,
    }
}

/// `key` is the variable that tells the run from others in the address of its page.
pub(super) fn run_page(key: &str) -> Option<String> {
    let server = variable("GITHUB_SERVER_URL")?;
    let (repo, key) = (variable("GITHUB_REPOSITORY")?, variable(key)?);
    Some(format!(
        "{}/{repo}/actions/runs/{key}",
        server.trim_end_matches('/')
    ))
}

/// What GitHub Actions tells a job of its run. Elsewhere it is empty.
struct Workflow {
    event_name: Option<String>,
    /// The event's pull request, or null.
    pull: Value,
    reference: String,
}

impl Workflow {
    fn read() -> Self {
        let file = variable("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
        let event: Value =
            serde_json::from_str(&text::decode(&file.unwrap_or_default())).unwrap_or_default();
        // A probe's run names the default branch, but tests the commit in its inputs.
        let is_a_probe = ["probe", "sha"].iter().all(|input| {
            event["inputs"][input]
                .as_str()
                .is_some_and(|text| !text.is_empty())
        });
        Self {
            event_name: match is_a_probe {
                true => Trigger::Probe.name().map(str::to_owned),
                false => variable("GITHUB_EVENT_NAME"),
            },
            pull: event["pull_request"].clone(),
            reference: variable("GITHUB_REF").unwrap_or_default(),
        }
    }

    fn run(self) -> Run {
        let branch = variable("GITHUB_HEAD_REF")
            .or_else(|| self.in_pull("/head/ref"))
            .or_else(|| variable("GITHUB_REF_NAME"))
            .or_else(|| {
                self.reference
                    .strip_prefix("refs/heads/")
                    .map(str::to_owned)
            });
        let trigger = Trigger::of(self.event_name.as_deref().unwrap_or_default());
        let named = pull_in_branch(trigger, branch.as_deref().unwrap_or_default());
        // On a pull request GITHUB_SHA is the merge commit, which is not the run's.
        let is_for_pull = trigger == Trigger::PullRequest || self.pull.is_object();
        let sha = if is_for_pull {
            self.in_pull("/head/sha")
        } else {
            variable("GITHUB_SHA")
        };
        Run {
            attempt: variable("GITHUB_RUN_ATTEMPT").and_then(|attempt| attempt.parse().ok()),
            workflow: variable("GITHUB_WORKFLOW"),
            sha: sha.map(CommitSha::from),
            branch,
            pr: self
                .pull_number()
                .or(named.as_ref().map(|named| named.number)),
            base_branch: variable("GITHUB_BASE_REF")
                .or_else(|| self.in_pull("/base/ref"))
                .or(named.and_then(|named| named.base_branch)),
            fork: self.is_from_a_fork(),
            author: self.in_pull("/user/login"),
            title: self.in_pull("/title"),
            event: self.event_name,
            ..Run::default()
        }
    }

    fn in_pull(&self, pointer: &str) -> Option<String> {
        self.pull.pointer(pointer)?.as_str().map(str::to_owned)
    }

    fn pull_number(&self) -> Option<PullNumber> {
        let in_event = PullNumber::deserialize(&self.pull["number"]).ok();
        in_event.or_else(|| {
            self.reference
                .strip_prefix("refs/pull/")?
                .split('/')
                .next()?
                .parse()
                .ok()
        })
    }

    fn is_from_a_fork(&self) -> Option<bool> {
        let head = self.pull.pointer("/head/repo")?;
        let base = self.pull.pointer("/base/repo")?;
        Some(head["id"] != base["id"] || head["full_name"] != base["full_name"])
    }
}
