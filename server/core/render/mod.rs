//! A report as Markdown within a size budget, and the phrases that pages share.

pub mod alert;
pub mod briefing;
mod budget;
mod classic;
mod comment;
mod exclusions;
pub mod gaps;
pub mod incident;
mod inert;
mod links;
mod markdown;
pub mod probes;
mod problems;
mod quarantine;
pub mod reasons;
pub mod reruns;
pub mod speed;
pub mod story;
mod summary;
pub mod words;

pub use comment::{Comment, MARKER};
pub use exclusions::exclude_block;
pub use inert::web_url;
pub use links::Links;
pub use markdown::{COMMENT_BYTES, SUMMARY_BYTES, markdown, of_commit};
pub use reasons::with_reasons;
