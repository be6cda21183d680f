//! Failures that come and go, and machines that fail too often.

pub mod bad_machines;
pub mod flaky;
pub mod machines;
pub mod survey;
