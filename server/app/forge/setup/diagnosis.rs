//! What is wrong with the way in which the forges are set up.

use super::refused_deliveries::{Cause, Refused};
use crate::Service;
use crate::database::Result;
use crate::forge::Forge;
use crate::forge::github::app::stored::{SEALED, StoredApp};
use matrixlens_core::model::TimeSpan;

#[derive(Default)]
pub struct SetupDiagnosis {
    pub problems: Vec<String>,
    /// One of the problems keeps deliveries out.
    pub refuses_deliveries: bool,
    /// Whether a retry has refused deliveries to catch up on.
    pub has_refused_some: bool,
    /// When deliveries were refused, if that has ended and nobody has caught up on them.
    pub missed: Option<TimeSpan>,
}

pub async fn diagnose_setup(service: &Service) -> Result<SetupDiagnosis> {
    let mut found = SetupDiagnosis::default();
    if let StoredApp::Sealed = service.stored_app() {
        found.problems.push(SEALED.into());
    }
    for forge in service.forges_in_use() {
        if service.webhook_secret(forge).is_none() {
            found.refuses_deliveries = true;
            found.problems.push(format!(
                "{} is not set, so webhooks are refused. Set it, and give the webhook the same \
                 secret in {forge}'s settings.",
                forge.setting("WEBHOOK_SECRET")
            ));
        }
        if !service.forges.has_credentials(forge) {
            found.problems.push(without_credentials(forge).into());
        }
    }
    for forge in Forge::ALL {
        for refused in service.refused_deliveries(forge).await? {
            found.has_refused_some = true;
            if refused.has_ended {
                let span = TimeSpan {
                    start: refused.first_at,
                    end: refused.last_at,
                };
                found.missed = Some(found.missed.map_or(span, |known| known.covering(span)));
            } else if let Some(warning) = warning(service, forge, &refused) {
                found.refuses_deliveries = true;
                found.problems.push(warning);
            }
        }
    }
    Ok(found)
}

/// `None` where another problem already says it.
fn warning(service: &Service, forge: Forge, refused: &Refused) -> Option<String> {
    let (what, remedy) = match refused.cause {
        Cause::NoSecret => return None,
        Cause::Unsigned => (
            "had no signature".to_owned(),
            format!("The webhook has no secret. Give it this server's in {forge}'s settings"),
        ),
        Cause::BadlySigned => (
            "had a wrong signature".to_owned(),
            format!("Compare the secrets here and at {forge}"),
        ),
        Cause::Misdirected => (
            format!("from {forge} went to the wrong address"),
            format!("Send them to {}", service.url(&forge.webhook_path())),
        ),
    };
    let deliveries = if refused.count == 1 {
        "delivery"
    } else {
        "deliveries"
    };
    let last_at = refused.last_at.format("%F %R UTC");
    Some(format!(
        "{} {deliveries} {what}, the last at {last_at}. {remedy}. This warning ends with the next delivery that is accepted.",
        refused.count
    ))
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
