//! A report as Markdown within a size budget, and the phrases that pages share.

pub(crate) mod alert;
mod budget;
mod classic;
mod comment;
mod exclusions;
pub(crate) mod gaps;
pub(crate) mod incident;
mod inert;
mod links;
mod markdown;
mod problems;
pub(crate) mod reasons;
pub(crate) mod reruns;
mod speed;
pub(crate) mod story;
mod summary;
pub(crate) mod words;

pub(crate) use comment::{Comment, MARKER};
pub(crate) use exclusions::exclude_block;
pub(crate) use inert::web_url;
pub(crate) use links::Links;
pub(crate) use markdown::of_commit;
pub use markdown::{COMMENT_BYTES, Format, SUMMARY_BYTES, markdown};
pub use reasons::with_reasons;
