//! What a team does with what we know: quarantine, owners, corrections and alerts on the fleet.

mod corrections;
mod fleet;
mod owners;
mod quarantine;
mod quarantine_with_pytest;
mod real_history;

use crate::support::project::*;
use crate::support::*;
use reqwest::Method;
use serde_json::{Value, json};

/// The texts that have been posted to the chat.
fn alerts(app: &TestApp) -> Vec<String> {
    app.github.world().alerts.clone()
}
