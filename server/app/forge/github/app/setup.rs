//! The administrator's way from an empty server to the first comment.

use super::manifest::manifest;
use super::store;
use super::stored::{SEALED, StoredApp};
use crate::forge::Forge;
use crate::forge::setup::steps::Steps;
use crate::http::{HttpError, Result, content_policy};
use crate::pages::{Frame, Page};
use crate::{App, State, access};
use askama::Template;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use matrixlens_core::render::web_url;
use matrixlens_core::wire::encoded;

#[derive(Template)]
#[template(path = "forge/setup.html")]
struct SetupPage<'a> {
    frame: Frame<'a>,
    organisation: &'a str,
    /// Where the button leads, if an App can be created.
    creation: Option<Creation>,
    /// What prevents creating or using an App.
    obstacle: Option<String>,
    /// The GitHub page of the App that was created here.
    app_url: Option<String>,
    steps: Steps<'a>,
}

struct Creation {
    address: String,
    /// Matches only the organisation that `address` is for, so that no other can be sent unconfirmed.
    pattern: String,
    public_manifest: String,
    private_manifest: String,
}

pub async fn setup(app: State, page: Page) -> Result<Response> {
    page.viewer.require_admin()?;
    let service = &app.service;
    service.load_credentials().await?;
    if service.forges_in_use() == [Forge::Gitea]
        && page.params.get("again").is_none()
        && !matches!(service.stored_app(), StoredApp::Sealed)
    {
        return crate::forge::gitea::setup::setup(app, page).await;
    }
    let stored = service.stored_app();
    let organisation = page.params.get("org").unwrap_or_default().trim();
    let wants_one = match &stored {
        _ if service.forges.github.site.has_own_credentials => false,
        StoredApp::None => true,
        _ => page.params.get("again").is_some(),
    };
    let mut obstacle = matches!(stored, StoredApp::Sealed).then(|| SEALED.to_owned());
    let mut creation = None;
    if wants_one {
        match sealing_keys(&app) {
            Ok(_) => creation = Some(Creation::begin(&app, organisation).await?),
            Err(why) => obstacle = Some(why),
        }
    }
    let body = SetupPage {
        frame: page.frame(None),
        organisation,
        creation,
        obstacle,
        app_url: match stored {
            StoredApp::Open(made) => web_url(&made.html_url),
            _ => None,
        },
        steps: Steps::of(&app, Forge::GitHub).await?,
    };
    let mut response = page.show(body, [])?;
    let policy = content_policy::with_forms_to(&service.forges.github.site.web_url);
    let policy = HeaderValue::try_from(policy).map_err(HttpError::internal)?;
    response
        .headers_mut()
        .insert(header::CONTENT_SECURITY_POLICY, policy);
    Ok(response)
}

fn sealing_keys(app: &App) -> Result<Vec<String>, String> {
    let keys = &app.service.settings.sealing_keys;
    keys.for_sealing().map_err(|error| {
        format!(
            "The App's secrets would have no key: cannot write {} ({error}). Set \
             MATRIXLENS_SECRET_KEY to a long random text, the same on every replica.",
            keys.file.display()
        )
    })
}

impl Creation {
    async fn begin(app: &App, organisation: &str) -> Result<Self> {
        let service = &app.service;
        let state = access::new_secret().replace("mxl_", "");
        store::add_state(&app.pool, &state).await?;
        let owner = match organisation {
            "" => String::new(),
            name => format!("/organizations/{}", encoded(name)),
        };
        Ok(Self {
            address: format!(
                "{}{owner}/settings/apps/new?state={state}",
                service.forges.github.site.web_url
            ),
            pattern: organisation
                .chars()
                .map(|letter| format!("\\u{{{:x}}}", u32::from(letter)))
                .collect(),
            public_manifest: manifest(&service.settings.public_url, true).to_string(),
            private_manifest: manifest(&service.settings.public_url, false).to_string(),
        })
    }
}

/// Where GitHub sends the administrator once it has made the App.
pub async fn callback(app: State, page: Page) -> Result<Response> {
    page.viewer.require_admin()?;
    let service = &app.service;
    let [state, code] = ["state", "code"].map(|name| page.params.get(name).unwrap_or_default());
    if !store::has_state(&service.pool, state).await? {
        return Err(HttpError::forbidden(
            "This link is used up, or was not started here. Start again at /setup.",
        ));
    }
    let keys = sealing_keys(&app).map_err(|why| HttpError::new(StatusCode::CONFLICT, why))?;
    let mut made = match service.forges.github.app_for_code(code).await {
        Err(refusal) if refusal.is_final() => {
            return Err(HttpError::forbidden(
                "GitHub no longer takes this link, which lasts an hour. Delete the App in GitHub's \
                 settings, and start again at /setup.",
            ));
        }
        made => made?,
    };
    let githubs_secret = made.webhook_secret.clone();
    made.webhook_secret.get_or_insert_with(access::new_secret);
    service.store_app(&made, &keys).await?;
    if let Some(ours) = service.webhook_secret(Forge::GitHub)
        && Some(&ours) != githubs_secret.as_ref()
        && let Err(error) = service.forges.github.set_webhook_secret(&ours).await
    {
        // The status page will then report wrong signatures.
        tracing::warn!("cannot give the App this server's webhook secret: {error}");
    }
    Ok(Redirect::to("/setup").into_response())
}
