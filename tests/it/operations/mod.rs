//! Running a server: access, limits, faults and upgrades.

pub mod access;
pub mod citus;
pub mod fair_shares;
pub mod faults;
pub mod limits;
pub mod operating;
pub mod replicas;
pub mod retention;
pub mod upgrades;
