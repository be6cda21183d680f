//! Durable background tasks. A task is added in the transaction that makes it necessary.

mod lanes;
mod tables;
mod task;
mod waking;
pub mod worker;

pub use lanes::{Lane, Workers};
pub use tables::*;
pub use task::{Outcome, Priority, StoredTask, Task, TaskKind, default_key, time_until};
