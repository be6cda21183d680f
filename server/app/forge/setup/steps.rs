//! The steps from an empty server to the first comment, each ticked off as it comes true.

use super::progress::{self, Progress};
use crate::forge::Forge;
use crate::http::Result;
use crate::pages::Page;
use crate::{App, State, queue};
use askama::Template;
use axum::response::Response;

#[derive(Template)]
#[template(path = "forge/setup_steps.html")]
pub struct Steps<'a> {
    forge: Forge,
    pub url: &'a str,
    is_reachable: bool,
    pub has_credentials: bool,
    /// Why the forge does not take our credentials, if it has said so.
    credentials_refusal: Option<String>,
    has_secret: bool,
    imports_history: bool,
    pub progress: Progress,
}

// The template escapes everything that it prints.
impl askama::filters::HtmlSafe for Steps<'_> {}

impl<'a> Steps<'a> {
    pub async fn of(app: &'a App, forge: Forge) -> Result<Self> {
        let service = &app.service;
        let (forges, url) = (&service.forges, &service.settings.public_url);
        let progress = progress::of(&service.pool, forge).await?;
        let failed_tasks = queue::failed(&service.pool).await?;
        let forge_url = match forge {
            Forge::GitHub => Some(&forges.github.site.web_url),
            Forge::Gitea => forges.gitea.web_url.as_ref(),
        };
        let is_out_of_reach = is_local(url) && forge_url.is_some_and(|url| !is_local(url));
        Ok(Self {
            forge,
            url,
            is_reachable: progress.has_delivery
                || (!is_out_of_reach && forges.github.can_reach(url).await),
            has_credentials: forges.has_credentials(forge),
            credentials_refusal: failed_tasks
                .into_iter()
                .map(|task| task.error)
                .find(|error| forge.has_refused_credentials_in(error)),
            has_secret: service.webhook_secret(forge).is_some(),
            imports_history: service.settings.import_days > 0,
            progress,
        })
    }

    fn has_an_app(&self) -> bool {
        self.forge == Forge::GitHub
    }
}

fn is_local(address: &str) -> bool {
    url::Url::parse(address).is_ok_and(|url| match url.host() {
        Some(url::Host::Ipv4(ip)) => ip.is_loopback(),
        Some(url::Host::Ipv6(ip)) => ip.is_loopback(),
        host => host == Some(url::Host::Domain("localhost")),
    })
}

/// The open page polls this route for the state of each step.
pub async fn of_github(app: State, page: Page) -> Result<Response> {
    page.viewer.require_admin()?;
    page.show(Steps::of(&app, Forge::GitHub).await?, [])
}

pub async fn of_gitea(app: State, page: Page) -> Result<Response> {
    page.viewer.require_admin()?;
    page.show(Steps::of(&app, Forge::Gitea).await?, [])
}
