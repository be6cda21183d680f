//! Failures that come and go, and machines that fail too often.

pub mod flaky;
pub mod intermittent;
pub mod machines;
