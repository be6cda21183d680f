//! A report as Markdown, within a size budget.

mod budget;
mod classic;
mod comment;
mod findings;
mod inert;
pub(crate) mod words;

pub(crate) use comment::{Comment, MARKER};
pub(crate) use inert::web_url;

use crate::{model::Style, report::Report};
use budget::Draft;

/// Under GitHub's limits for a comment and for a check run's summary.
pub const COMMENT_BYTES: usize = 65_000;
/// Under GitHub's limit for a step summary.
pub const SUMMARY_BYTES: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, clap::ValueEnum, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Md,
    Json,
}

/// `page` is the address of the run's page, if there is one.
pub fn markdown(report: &Report, style: Style, page: Option<&str>, bytes: usize) -> String {
    let mut draft = Draft::default();
    write(&mut draft, report, style, page);
    draft.fit(bytes, page)
}

fn write(draft: &mut Draft, report: &Report, style: Style, page: Option<&str>) {
    match style {
        Style::Full => {
            findings::write(draft, report, true, page);
            classic::write(draft, report, classic::Figures::Rates);
        }
        Style::Brief => findings::write(draft, report, false, page),
        Style::Classic => classic::write(draft, report, classic::Figures::Rates),
        Style::Counts => classic::write(draft, report, classic::Figures::Counts),
    }
}
