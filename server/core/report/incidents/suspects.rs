//! The commits between a good one and a bad one, and which of them is the likeliest cause.

use super::Description;
use crate::model::text::built_in;
use crate::model::{CommitSha, Project, PullNumber};
use crate::report::{changed_file, changes};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::sync::LazyLock;
use utoipa::ToSchema;

/// A commit that may have caused an incident. This is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Suspect {
    pub sha: CommitSha,
    pub title: Option<String>,
    pub author: Option<String>,
    pub pr: Option<PullNumber>,
    /// The commit's page on the forge.
    pub url: Option<String>,
    /// The clues that point at the commit, the strongest first.
    pub clues: Vec<Clue>,
}

/// A reason to suspect a commit, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Clue {
    FailedInItsPull,
    TouchesTheFile,
    TouchesTheProject,
}

impl Suspect {
    /// A merge commit usually names its pull request in the title.
    pub fn titled(sha: CommitSha, message: Option<&str>) -> Self {
        static PULL: LazyLock<Regex> =
            LazyLock::new(|| built_in(r"^Merge (?:pull request |[\w./-]+)#(\d+)|\(#(\d+)\)$"));
        let title = message
            .and_then(|message| message.lines().next())
            .map(str::trim);
        let found = title.and_then(|title| PULL.captures(title));
        let number = found.and_then(|found| found.get(1).or(found.get(2))?.as_str().parse().ok());
        Self {
            sha,
            title: title.map(|title| crate::model::text::clip(title, 300)),
            pr: number.and_then(PullNumber::valid),
            ..Self::default()
        }
    }

    /// Sorts by the strength of the clues. Equal suspects keep their order.
    pub fn rank(suspects: &mut [Self]) {
        let weight = |clue: &Clue| match clue {
            Clue::FailedInItsPull => 4,
            Clue::TouchesTheFile => 2,
            Clue::TouchesTheProject => 1,
        };
        suspects.sort_by_key(|suspect| Reverse(suspect.clues.iter().map(weight).sum::<u8>()));
    }
}

/// The facts of an incident that a commit can be matched against.
pub struct Clues<'a> {
    /// The files that the error and the failed tests name.
    files: Vec<&'a str>,
    projects: Vec<&'a String>,
    configured: &'a [Project],
    /// The pull requests that had this failure before the branch did.
    pulls_failing_alike: Vec<PullNumber>,
}

impl<'a> Clues<'a> {
    pub fn of(
        incident: &'a Description,
        configured: &'a [Project],
        pulls_failing_alike: Vec<PullNumber>,
    ) -> Self {
        static PATH: LazyLock<Regex> = LazyLock::new(|| built_in(r"[\w./\\+-]*\w\.[A-Za-z]\w*"));
        let line = incident
            .error
            .iter()
            .filter_map(|error| error.line.as_deref());
        let tests = incident
            .tests
            .iter()
            .flat_map(|test| [Some(&test.name), test.message.as_ref()])
            .flatten();
        let texts = line.chain(tests.map(String::as_str));
        Self {
            files: texts
                .flat_map(|text| PATH.find_iter(text))
                .map(|found| found.as_str())
                .take(50)
                .collect(),
            projects: incident.projects.iter().collect(),
            configured,
            pulls_failing_alike,
        }
    }

    /// For a slowdown, which names no file.
    pub fn by_projects(
        projects: impl IntoIterator<Item = &'a String>,
        configured: &'a [Project],
    ) -> Self {
        Self {
            files: Vec::new(),
            projects: projects.into_iter().collect(),
            configured,
            pulls_failing_alike: Vec::new(),
        }
    }

    pub fn about(&self, pr: Option<PullNumber>, changed_files: &[String]) -> Vec<Clue> {
        let clues = [
            (
                Clue::FailedInItsPull,
                pr.is_some_and(|pr| self.pulls_failing_alike.contains(&pr)),
            ),
            (
                Clue::TouchesTheFile,
                self.files
                    .iter()
                    .any(|file| changed_file(file, changed_files).is_some()),
            ),
            (
                Clue::TouchesTheProject,
                self.touches_a_project(changed_files),
            ),
        ];
        clues
            .into_iter()
            .filter_map(|(clue, holds)| holds.then_some(clue))
            .collect()
    }

    /// Without `[[projects]]`, a project is the folder of its name.
    fn touches_a_project(&self, changed_files: &[String]) -> bool {
        let is_failing = |name: &str| {
            self.projects
                .iter()
                .any(|project| project.eq_ignore_ascii_case(name))
        };
        if self.configured.is_empty() {
            return changed_files
                .iter()
                .flat_map(|file| file.rsplit('/').skip(1))
                .any(is_failing);
        }
        let mut changes = changes::find(self.configured, Some(changed_files))
            .into_iter()
            .zip(self.configured);
        changes.any(|(change, project)| {
            change.modified && (is_failing(&change.name) || is_failing(project.id.get_ref()))
        })
    }
}
