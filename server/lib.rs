//! The inside of the `matrixlens` binary. It is no API: what is public here serves the binary, the tests and the
//! benchmark, and changes without notice.
#![doc(hidden)]

pub mod formats;
pub mod model;
pub mod report;
pub mod render;
pub mod store;
