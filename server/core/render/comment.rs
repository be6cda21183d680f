//! A pull request's one comment, over all the workflows of a commit.

use super::budget::Draft;
use super::inert::{code, link};
use super::links::Links;
use super::markdown::{self, COMMENT_BYTES};
use super::{gaps, reruns, words};
use crate::model::{CommitSha, Style};
use crate::report::CommitSummary;

/// The first line of our comment, by which we find it again.
pub const MARKER: &str = "<!-- matrixlens -->";

pub struct Comment<'a> {
    pub summary: &'a CommitSummary<'a>,
    pub style: Style,
    /// The commit that the reports are for.
    pub sha: Option<&'a CommitSha>,
    pub head_sha: Option<&'a CommitSha>,
    pub config_error: Option<&'a str>,
    /// `links.page` is the pull request's page.
    pub links: Links<'a>,
}

impl Comment<'_> {
    pub fn render(&self) -> String {
        let mut draft = Draft::default();
        draft.fixed(format!("{MARKER}\n"));
        let commit = |sha: &str| link(&code(&words::short_sha(sha)), self.links.page);
        let mut notices = Vec::new();
        if let Some((sha, head)) = self.sha.zip(self.head_sha)
            && !head.starts_with(sha.as_str())
        {
            let (sha, head) = (commit(sha), commit(head));
            notices.push(format!(
                "These results are for commit {sha}. The pull request is now at {head}."
            ));
        }
        if let Some(error) = self.config_error {
            let notice = "⚠️ `matrixlens.toml` has an error, so its last good version is in force";
            notices.push(format!("{notice}: {}", code(error)));
        }
        let workflow = |run: &_| self.links.workflow(run);
        notices.extend(
            reruns::sentences(self.summary, code, workflow)
                .into_iter()
                .map(|sentence| format!("🔁 {sentence}")),
        );
        if !notices.is_empty() {
            draft.fixed(format!("> {}\n\n", notices.join(" ")));
        }

        let mut run_page = None;
        if let [report] = self.summary.reports[..] {
            draft.fixed(if report.run.is_merge_queue() {
                "In the merge queue:\n\n"
            } else {
                ""
            });
            run_page = self.links.run(&report.run.id);
        }
        let links = Links {
            page: run_page.as_deref().or(self.links.page),
            ..self.links
        };
        markdown::write(&mut draft, self.summary, self.style, links);

        // The other styles say whether the change can merge in their summary.
        if matches!(self.style, Style::Classic | Style::Counts)
            && let Some(line) = gaps::markdown_line(self.summary)
        {
            draft.fixed(format!("\n{line}\n"));
        }
        let about = self
            .sha
            .map_or(String::new(), |sha| format!("Commit {} · ", commit(sha)));
        draft.fixed(format!(
            "\n<sub>{about}{}</sub>\n",
            link("matrixlens", self.links.page)
        ));
        draft.fit(COMMENT_BYTES, links.page)
    }
}
