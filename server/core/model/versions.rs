//! Which rules made what is derived from runs.

/// Raise this when the same run would give another digest or other failures. Stored runs are then
/// analysed again in the background.
pub const ANALYSIS_VERSION: i32 = 8;

/// The analysis version that last changed how signatures are made.
pub const SIGNATURE_VERSION: i32 = 1;

const _: () = assert!(SIGNATURE_VERSION <= ANALYSIS_VERSION);
