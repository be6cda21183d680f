//! The administrator's way from an empty server to the first comment at Gitea.

use crate::State;
use crate::forge::Forge;
use crate::forge::setup::steps::Steps;
use crate::http::Result;
use crate::pages::{Frame, Page};
use askama::Template;
use axum::response::Response;

#[derive(Template)]
#[template(path = "forge/setup_gitea.html")]
struct SetupPage<'a> {
    frame: Frame<'a>,
    gitea_url: Option<&'a str>,
    offers_signing_in: bool,
    steps: Steps<'a>,
}

pub async fn setup(app: State, page: Page) -> Result<Response> {
    page.viewer.require_admin()?;
    let gitea = &app.service.forges.gitea;
    let body = SetupPage {
        frame: page.frame(None),
        gitea_url: gitea.web_url.as_deref(),
        offers_signing_in: gitea.oauth_client.is_some(),
        steps: Steps::of(&app, Forge::Gitea).await?,
    };
    page.show(body, [])
}
