//! The example repositories of `serve --demo`.

mod acting;
mod builders;
mod cases;
mod examples;
mod generated;
mod probing;
mod suite;
mod tour;

pub use examples::{load, note, position};
pub use tour::{Sight, tour};
