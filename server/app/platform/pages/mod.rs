//! What pages are made of. A handler gathers tables and charts, and its template words them.

pub mod assets;
mod cell;
mod chart;
mod comment_preview;
mod form;
mod job_links;
pub mod page;
mod params;
mod problem_cards;
mod sort;
mod table;
pub mod tables;

pub use cell::Cell;
pub use chart::{Chart, ChartPeriod, Mark, Measure};
pub use comment_preview::{CommentPreview, Posting};
pub use form::{Choice, Form};
pub use job_links::JobLinks;
pub use page::{Frame, Page, error_page};
pub use params::{Axes, NO_VALUE, Params};
pub use problem_cards::{LinksByRun, ProblemCards};
pub use sort::Sort;
pub use table::{Column, Table};
