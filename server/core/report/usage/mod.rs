//! Runner time, money and trends over a period.

pub mod bill;
pub mod costs;
pub mod date_range;
pub mod figures;
pub mod trends;
pub mod week;
