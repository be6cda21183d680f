//! Tells our comments and issues from other people's.

use super::payloads::Authorship;
use matrixlens_core::model::AppId;

/// Who our comments are by.
pub struct Author {
    pub login: String,
    pub app: Option<AppId>,
}

impl Author {
    /// Anyone can paste a marker, so the author must be us too.
    pub fn has_written(&self, by: &Authorship, body: Option<&str>, marker: &str) -> bool {
        let by_login = by
            .user
            .as_ref()
            .is_some_and(|user| user.login.eq_ignore_ascii_case(&self.login));
        // A person who writes through the App is not the App.
        let is_bot = by
            .user
            .as_ref()
            .is_none_or(|user| user.login.ends_with("[bot]"));
        let by_app = is_bot
            && self.app.is_some()
            && by.performed_via_github_app.map(|via| via.id) == self.app;
        (by_login || by_app) && body.is_some_and(|body| body.starts_with(marker))
    }
}
