//! The addresses of chats, posting to them, and the alerts on the fleet. An incident's alerts are in
//! `incidents/`.

pub mod posting;
mod store;
pub mod watch_fleet;

pub use store::*;
pub use watch_fleet::WatchFleet;

use crate::Feature;

pub fn feature() -> Feature {
    Feature::default().task::<WatchFleet>()
}
