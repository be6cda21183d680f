//! A pull request's one comment, over all the workflows of a commit.

use super::{
    COMMENT_BYTES,
    budget::{Draft, Worth},
    inert::{self, code, link},
    words,
};
use crate::{
    model::Style,
    report::{Report, Standing},
};

/// The first line of our comment, by which we find it again.
pub const MARKER: &str = "<!-- matrixlens -->";
/// Further workflows get one line each.
const WORKFLOWS_IN_FULL: usize = 10;

pub struct Comment<'a> {
    /// Each with the address of its run's page.
    pub reports: Vec<(&'a Report, String)>,
    pub style: Style,
    pub sha: Option<&'a str>,
    pub head_sha: &'a str,
    pub config_error: Option<&'a str>,
    /// The pull request's page.
    pub page: &'a str,
}

impl Comment<'_> {
    pub fn render(mut self) -> String {
        let mut draft = Draft::default();
        draft.fixed(format!("{MARKER}\n"));
        let commit = |sha: &str| code(&words::short_sha(sha));
        let moved_on = self.sha.filter(|sha| !self.head_sha.starts_with(sha));
        if let Some(sha) = moved_on {
            let (sha, head) = (commit(sha), commit(self.head_sha));
            draft.fixed(format!("> These results are for commit {sha}. The pull request is now at {head}.\n\n"));
        }
        if let Some(error) = self.config_error {
            let problem = "⚠️ `.github/matrixlens.toml` has an error, so its last good version is in force";
            draft.fixed(format!("> {problem}: {}\n\n", code(error)));
        }

        let page = if let [(report, page)] = &self.reports[..] {
            draft.fixed(if report.run.is_merge_queue() { "In the merge queue:\n\n" } else { "" });
            super::write(&mut draft, report, self.style, Some(page));
            page.clone()
        } else {
            self.workflows(&mut draft);
            self.page.to_owned()
        };
        let about = self.sha.map_or(String::new(), |sha| format!("Commit {} · ", commit(sha)));
        draft.fixed(format!("\n<sub>{about}{}</sub>\n", link("matrixlens", Some(self.page))));
        draft.fit(COMMENT_BYTES, Some(&page))
    }

    fn workflows(&mut self, draft: &mut Draft) {
        let rank = |standing| {
            [Standing::Failed, Standing::Mixed, Standing::Running, Standing::NoResult]
                .iter()
                .position(|s| *s == standing)
                .unwrap_or(4)
        };
        self.reports.sort_by_key(|(report, _)| (rank(report.standing()), report.run.workflow()));
        let reports = || self.reports.iter().map(|(report, _)| *report);
        let (jobs, failed) =
            reports().fold((0, 0), |sum, report| (sum.0 + report.totals.jobs, sum.1 + report.totals.failed));
        let standing = match reports().next().map(Report::standing) {
            Some(Standing::Failed) if reports().any(|report| report.totals.passed > 0) => Standing::Mixed,
            // A workflow whose jobs were all skipped spoils nothing.
            Some(Standing::NoResult) if reports().all(is_fine) && reports().any(|r| r.totals.passed > 0) => {
                Standing::Passed
            }
            worst => worst.unwrap_or(Standing::NoResult),
        };
        let progress = if reports().all(|report| report.run.finished) { "CI finished" } else { "CI is still running" };
        let (jobs, workflows) = (words::count(jobs, "job"), self.reports.len());
        let tally = if failed > 0 { format!("{failed} of {jobs} failed") } else { format!("{jobs}, none failed") };
        draft.fixed(format!("## {} {progress}: {tally}, in {workflows} workflows\n\n", words::mark(standing)));

        for (place, (report, page)) in self.reports.iter().enumerate() {
            let name = code(report.run.workflow.as_deref().unwrap_or(&report.run.id));
            let name = format!(
                "{}{}",
                link(&name, Some(page)),
                if report.run.is_merge_queue() { " in the merge queue" } else { "" }
            );
            if place < WORKFLOWS_IN_FULL
                && !(self.style == Style::Brief && is_fine(report) && report.slowdowns.is_empty())
            {
                draft.fixed(format!("---\n\n**Workflow** {name}\n\n"));
                super::write(draft, report, self.style, None);
                draft.fixed("\n");
            } else {
                let line = format!(
                    "{} {name}: {}\n\n",
                    words::mark(report.standing()),
                    inert::one_line(&words::headline(report))
                );
                draft.optional(if is_fine(report) { Worth::GreenWorkflow } else { Worth::Workflow }, line);
            }
        }
    }
}

fn is_fine(report: &Report) -> bool {
    let all_skipped = report.run.finished && report.totals.skipped == report.totals.jobs && report.totals.jobs > 0;
    report.standing() == Standing::Passed || all_skipped
}
