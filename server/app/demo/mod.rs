//! The example repositories of `serve --demo`.

mod acting;
mod builders;
mod cases;
mod examples;
mod generated;

pub use examples::{load, note};
