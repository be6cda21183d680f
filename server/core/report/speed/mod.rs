//! Why a run was slow.

pub mod duration_model;
pub mod expected_duration;
pub mod holdups;
pub mod slowdowns;
pub mod usual;
