//! Makes the links of a Markdown report.

use super::inert::{self, code, link};
use super::reasons::Markup;
use super::words;
use crate::model::{IncidentId, PullNumber, RepoName, Run, RunId};
use crate::report::Witness;
use crate::wire::{error_path, incident_path, pull_path, run_path, test_path};

#[derive(Clone, Copy)]
pub struct Links<'a> {
    /// The server's address. A report that is made offline has none.
    pub server: Option<&'a str>,
    pub repo: &'a RepoName,
    /// The page with the full report.
    pub page: Option<&'a str>,
}

impl<'a> Links<'a> {
    /// `page` is the address of the run's page.
    pub fn of_run(repo: &'a RepoName, id: &RunId, page: Option<&'a str>) -> Self {
        let server = page.and_then(|page| page.strip_suffix(&run_path(repo, id)));
        Self { server, repo, page }
    }

    /// The name of the run's workflow, linked to the run.
    pub fn workflow(&self, run: &Run) -> String {
        let queue = if run.is_merge_queue() {
            " in the merge queue"
        } else {
            ""
        };
        link(
            &code(run.workflow_label().unwrap_or(&run.id)),
            self.run(&run.id).as_deref(),
        ) + queue
    }

    /// The whole address of one of our pages.
    pub fn to(&self, path: &str) -> Option<String> {
        Some(format!("{}{path}", self.server?))
    }

    /// An error line, linked to the error's history.
    pub fn error(&self, line: &str) -> String {
        link(
            &code(line),
            error_path(self.repo, line)
                .and_then(|path| self.to(&path))
                .as_deref(),
        )
    }

    /// A test's name, linked to the test's history.
    pub fn test(&self, name: &str) -> String {
        link(&code(name), self.to(&test_path(self.repo, name)).as_deref())
    }

    pub fn run(&self, id: &RunId) -> Option<String> {
        Some(format!("{}{}", self.server?, run_path(self.repo, id)))
    }
}

impl Markup for Links<'_> {
    fn name(&self, text: &str) -> String {
        inert::cell(text)
    }

    fn commit(&self, witness: &Witness) -> String {
        let label = match &witness.sha {
            Some(sha) => code(&words::short_sha(sha)),
            None => format!("run {}", code(&witness.run)),
        };
        link(&label, self.run(&witness.run).as_deref())
    }

    fn incident(&self, id: IncidentId) -> String {
        link(
            &format!("incident {id}"),
            self.to(&incident_path(self.repo, id)).as_deref(),
        )
    }

    fn known_issue(&self, url: &str) -> String {
        link("a known issue", Some(url))
    }

    /// The number has no `#`, which would leave a cross-reference in that pull request.
    fn pull(&self, number: PullNumber) -> String {
        let page = self
            .server
            .map(|server| format!("{server}{}", pull_path(self.repo, number)));
        link(&number.to_string(), page.as_deref())
    }
}
