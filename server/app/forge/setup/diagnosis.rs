//! What is wrong with the way in which the forges are set up.

use crate::Service;
use crate::forge::Forge;
use crate::forge::github::app::stored::{SEALED, StoredApp};

pub fn refuses_deliveries(service: &Service) -> bool {
    let lacks_a_secret = |forge: &Forge| service.webhook_secret(*forge).is_none();
    let has_refused = |forge: &Forge| service.forges.refusals(*forge).any();
    service.forges_in_use().iter().any(lacks_a_secret) || Forge::ALL.iter().any(has_refused)
}

pub fn setup_problems(service: &Service) -> Vec<String> {
    let mut problems = Vec::new();
    if let StoredApp::Sealed = service.stored_app() {
        problems.push(SEALED.into());
    }
    for forge in service.forges_in_use() {
        if service.webhook_secret(forge).is_none() {
            problems.push(format!(
                "{} is not set, so webhooks are refused. Set it, and give the webhook the same \
                 secret in {forge}'s settings.",
                forge.setting("WEBHOOK_SECRET")
            ));
        }
        if !service.forges.has_credentials(forge) {
            problems.push(without_credentials(forge).into());
        }
    }
    for forge in Forge::ALL {
        let refused = service.forges.refusals(forge);
        let causes = [
            (
                &refused.unsigned,
                format!(
                    "had no signature since this server started: the webhook has no secret. Give it this server's in {forge}'s settings."
                ),
            ),
            (
                &refused.badly_signed,
                format!(
                    "had a wrong signature since this server started. Compare the secrets here and at {forge}."
                ),
            ),
            (
                &refused.misdirected,
                format!(
                    "from {forge} went to the wrong address since this server started. Send them to {}.",
                    service.url(&forge.webhook_path())
                ),
            ),
        ];
        let seen = causes.iter().filter(|(count, _)| count.get() > 0);
        problems.extend(seen.map(|(count, cause)| format!("{} deliveries {cause}", count.get())));
    }
    problems
}

fn without_credentials(forge: Forge) -> &'static str {
    match forge {
        Forge::GitHub => {
            "Neither a GitHub token nor an App is set, so no comment is written. Make an App at /setup, or set \
             MATRIXLENS_GITHUB_TOKEN, or MATRIXLENS_GITHUB_APP_ID and its key."
        }
        Forge::Gitea => {
            "MATRIXLENS_GITEA_TOKEN is not set, so no comment or status is written at Gitea, and no \
             log is read. /setup/gitea says what the token needs."
        }
    }
}
