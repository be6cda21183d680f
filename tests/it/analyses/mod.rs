//! What we conclude from a history of runs.

pub mod advice;
pub mod costs;
pub mod failures;
pub mod figures;
pub mod incidents;
mod needs;
pub mod plans;
pub mod real_plans;
pub mod simulations;
pub mod slowdowns;
