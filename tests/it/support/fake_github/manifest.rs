//! GitHub's side of the manifest flow.

use super::{Exchange, World, private_key, rest::Reply};
use crate::support::SECRET;
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::{Value, json};
use std::collections::HashMap;

pub const CLIENT_SECRET: &str = "the-client-s-secret";

/// An App whose form was sent, and whose code has yet to be used.
pub struct NewApp {
    /// The form's path, which names the organisation.
    pub path: String,
    pub manifest: Value,
    is_converted: bool,
}

impl World {
    pub(super) fn take_manifest(
        &mut self,
        path: &str,
        query: &HashMap<String, String>,
        form: &[u8],
    ) -> Response {
        let mut fields = url::form_urlencoded::parse(form);
        let (_, manifest) = fields.find(|(name, _)| name == "manifest").unwrap();
        let manifest: Value = serde_json::from_str(&manifest).unwrap();
        let back = url::Url::parse_with_params(
            manifest["redirect_url"].as_str().unwrap(),
            [("code", "made"), ("state", &query["state"])],
        );
        self.new_app = Some(NewApp {
            path: path.to_owned(),
            manifest,
            is_converted: false,
        });
        Redirect::to(back.unwrap().as_str()).into_response()
    }

    pub(super) fn convert(&mut self, request: &Exchange) -> Reply {
        let is_its_code = request.path == "/app-manifests/made/conversions";
        let Some(app) = self
            .new_app
            .as_mut()
            .filter(|app| is_its_code && !app.is_converted)
        else {
            return Reply::refusal(404, "Not Found");
        };
        app.is_converted = true;
        self.is_app = true;
        self.permissions = Some(app.manifest["default_permissions"].clone());
        let made = json!({
            "id": 77, "slug": "lens", "html_url": format!("{}/apps/lens", self.url), "client_id": "client",
            "owner": {"id": 31, "login": "acme"},
            "client_secret": CLIENT_SECRET, "pem": private_key(), "webhook_secret": SECRET,
        });
        Reply::new(201, made)
    }

    /// Installs at once. The test sends the event.
    pub(super) fn install(&self) -> Response {
        let manifest = &self.new_app.as_ref().unwrap().manifest;
        let back = manifest["setup_url"].as_str().unwrap();
        Redirect::to(&format!("{back}?installation_id=5&setup_action=install")).into_response()
    }
}
