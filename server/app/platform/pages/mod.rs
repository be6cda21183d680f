//! What pages are made of. A handler gathers tables and charts, and its template words them.

pub mod assets;
mod cell;
mod chart;
mod comment_preview;
mod error_page;
mod form;
mod job_links;
pub mod job_names;
pub mod page;
mod params;
mod problem_cards;
mod sort;
mod table;
pub mod tables;
mod times;
mod tone;

pub use cell::Cell;
pub use chart::{Chart, Mark, MarkKind, Series, TimeAxis, Unit};
pub use comment_preview::{CommentPreview, Posting};
pub use error_page::error_page;
pub use form::{Choice, Form};
pub use job_links::JobLinks;
pub use page::{Frame, Page};
pub use params::{Axes, Params};
pub use problem_cards::{LinksByRun, ProblemCards};
pub use sort::Sort;
pub use table::{Column, Table};
pub use times::Ago;
pub use tone::Tone;
