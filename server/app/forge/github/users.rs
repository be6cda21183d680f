//! What GitHub lets a signed-in user see.

use super::rest::client::GitHub;
use super::rest::credentials::Bearer;
use crate::forge::rest::payloads::{Id, User};
use crate::forge::{Result, VisibleRepo};
use matrixlens_core::model::InstallationId;
use serde::Deserialize;

impl GitHub {
    pub async fn login_of_user(&self, token: &str) -> Result<String> {
        let bearer = Bearer {
            token: token.to_owned(),
            meter: None,
        };
        Ok(self.get::<User>(&bearer, "/user").await?.login)
    }

    /// The repositories that both the user and the App can see.
    pub async fn repos_of_user(&self, token: &str) -> Result<Vec<VisibleRepo>> {
        #[derive(Deserialize)]
        struct Installations {
            installations: Vec<Id<InstallationId>>,
        }
        #[derive(Deserialize)]
        struct Repositories {
            repositories: Vec<VisibleRepo>,
        }
        let bearer = Bearer {
            token: token.to_owned(),
            meter: None,
        };
        let installations = self.pages(
            &bearer,
            "/user/installations?per_page=100",
            |page: Installations| Some(page.installations),
        );
        let mut visible = Vec::new();
        for Id { id } in installations.await? {
            let path = format!("/user/installations/{id}/repositories?per_page=100");
            let repos = self
                .pages(&bearer, &path, |page: Repositories| Some(page.repositories))
                .await?;
            visible.extend(repos);
        }
        Ok(visible)
    }
}
