//! Each kind of task, with its key, queue, crew and priority. What it does is its `run` in `tasks/`.

mod acting;
mod lanes;
mod results;

pub use acting::*;
pub use lanes::slots;
pub use results::*;
