//! What is wrong with the way in which GitHub is set up.

use super::app::stored::{SEALED, StoredApp};
use crate::App;

pub fn refuses_deliveries(app: &App) -> bool {
    app.service.webhook_secret().is_none()
        || app.metrics.unsigned_deliveries.get() > 0
        || app.metrics.bad_signatures.get() > 0
}

pub fn setup_problems(app: &App) -> Vec<String> {
    let mut setup = Vec::new();
    if let StoredApp::Sealed = app.service.stored_app() {
        setup.push(SEALED.into());
    }
    if app.service.webhook_secret().is_none() {
        setup.push(
            "MATRIXLENS_GITHUB_WEBHOOK_SECRET is not set, so webhooks are refused. Set it, and give \
             the webhook the same secret in GitHub's settings."
                .into(),
        );
    }
    if !app.service.forges.github.has_credentials() {
        setup.push(
            "Neither a GitHub token nor an App is set, so no comment is written. Make an App at /setup, or set \
             MATRIXLENS_GITHUB_TOKEN, or MATRIXLENS_GITHUB_APP_ID and its key."
                .into(),
        );
    }
    let unsigned = app.metrics.unsigned_deliveries.get();
    if unsigned > 0 {
        setup.push(format!(
            "{unsigned} deliveries had no signature since this server started: the webhook has no \
             secret. Give it this server's in GitHub's settings."
        ));
    }
    let refused = app.metrics.bad_signatures.get();
    if refused > 0 {
        setup.push(format!(
            "{refused} deliveries had a wrong signature since this server started. \
             Compare the secrets."
        ));
    }
    setup
}
