//! What history keeps of each run, and of each day.

pub mod configuration;
pub mod counterparts;
pub mod digest;
pub mod job_ends;
pub mod pruned_details;
pub mod rollup;
pub mod shards;
pub mod spending;
pub mod test_lists;
