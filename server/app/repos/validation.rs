//! Checks the settings that the administrator's routes and the settings page take.

use crate::http::{HttpError, Result};
use matrixlens_core::model::{limits, owner_key};
use matrixlens_core::render::web_url;
use matrixlens_core::wire::RepoSettings;

pub fn check_text(field: &str, text: &str) -> Result<()> {
    let is_fine = text.len() <= limits::ID_BYTES && !text.contains(char::is_control);
    is_fine.then_some(()).ok_or_else(|| {
        HttpError::invalid(
            field,
            &format!("takes one line of up to {} bytes", limits::ID_BYTES),
        )
    })
}

pub fn check_settings(settings: &RepoSettings) -> Result<()> {
    if let Some(branch) = &settings.default_branch {
        check_text("default_branch", branch)?;
        if settings.follow_default_branch {
            return Err(HttpError::invalid(
                "default_branch",
                "cannot be set while the forge's is followed",
            ));
        }
        if branch.is_empty() || branch.trim() != branch {
            return Err(HttpError::invalid(
                "default_branch",
                "takes a branch's name, which is not empty and has no spaces around it",
            ));
        }
    }
    if let Some(owner) = &settings.owner {
        check_text("owner", owner)?;
        if owner_key(owner).is_empty() || settings.alert_url.is_none() {
            return Err(HttpError::invalid(
                "owner",
                "takes an owner's name, together with alert_url",
            ));
        }
    }
    if let Some(url) = settings.alert_url.as_deref().filter(|url| !url.is_empty()) {
        check_text("alert_url", url)?;
        web_url(url).ok_or_else(|| {
            HttpError::invalid("alert_url", "takes an http or https address, or nothing")
        })?;
    }
    Ok(())
}
