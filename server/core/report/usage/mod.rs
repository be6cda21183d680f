//! Runner time, money and trends over a period.

pub mod bill;
pub mod costs;
pub mod trends;
