//! Every bound on what a run document or a config may hold. `docs/reference/limits.md` states them.

pub const DOCUMENT_BYTES: usize = 64 << 20;
/// Every attempt of a job counts.
pub const JOBS_PER_RUN: usize = 100_000;
/// A report holds the whole run in memory, however many documents brought it.
pub const RUN_BYTES: usize = 512 << 20;
pub const TAGS_PER_JOB: usize = 128;
pub const TAG_NAME_BYTES: usize = 256;
pub const TAG_NESTING: usize = 8;
pub const ID_BYTES: usize = 1024;
/// Names, titles, URLs, paths and tag values.
pub const TEXT_BYTES: usize = 4096;
/// Error lines, excerpts and test messages.
pub const MESSAGE_BYTES: usize = 64 << 10;
/// Steps, targets, further errors or failed tests of one job.
pub const DETAILS_PER_JOB: usize = 10_000;
pub const PASSES_PER_JOB: usize = 200_000;
pub const CHANGED_FILES: usize = 200_000;
pub const ATTEMPT: u64 = 10_000;
/// Keeps the sum over a full run inside 63 bits.
pub const COUNT: u64 = 1_000_000_000_000;
pub const SECONDS: f64 = 1e8;
pub const CONFIG_BYTES: usize = 256 << 10;
pub const CONFIG_PATTERNS: usize = 1000;
pub const COMPILED_PATTERN_BYTES: usize = 1 << 20;
pub const CONFIG_GLOBS: usize = 5000;

/// GitHub's API gives no larger file as JSON.
pub const CODE_OWNERS_BYTES: usize = 1_000_000;

pub const PLAN_BYTES: usize = 16 << 20;
pub const JOBS_PER_PLAN: usize = 20_000;

/// For each repository.
pub const KNOWN_ISSUES: usize = 1000;
/// The flaky tests that may be in quarantine by themselves, in each repository.
pub const QUARANTINED_TESTS: usize = 5000;
/// The longest text of a known issue or a search. Stored lines are no longer than this.
pub const SEARCH_TEXT_BYTES: usize = 2000;
