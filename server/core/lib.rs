//! The model, the readers, the analyses and the renderers. Nothing here does I/O.
//!
//! This is no public API. It serves the `matrixlens` binary, and changes without notice.

pub mod forge;
pub mod formats;
pub mod model;
pub mod render;
pub mod report;
pub mod wire;
