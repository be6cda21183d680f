//! Reading pages as a browser does, with a cookie.

use super::{ADMIN, TestApp};
use reqwest::{Method, Response};

/// The one that the response sets, as a request sends it.
pub fn cookie(response: &Response) -> String {
    let line = response.headers()["set-cookie"].to_str().unwrap();
    line.split(';').next().unwrap().to_owned()
}

pub fn form_token(page: &str) -> String {
    let value = page.split("name=\"csrf\" value=\"").nth(1).unwrap();
    value.split('"').next().unwrap().to_owned()
}

impl TestApp {
    pub async fn visit(&self, path: &str, cookie: &str) -> Response {
        let request = self.anonymous(Method::GET, path).header("cookie", cookie);
        request.send().await.unwrap()
    }

    /// Sends a form of `page`, as the holder of the cookie.
    pub async fn submit(
        &self,
        page: &str,
        action: &str,
        cookie: &str,
        fields: &[(&str, &str)],
    ) -> Response {
        let csrf = form_token(&self.visit(page, cookie).await.text().await.unwrap());
        let request = self
            .anonymous(Method::POST, action)
            .header("cookie", cookie);
        request
            .form(&[fields, &[("csrf", &csrf)]].concat())
            .send()
            .await
            .unwrap()
    }

    /// Gives the session's cookie.
    pub async fn sign_in_as_admin(&self) -> String {
        let form = self.visit("/login", "").await;
        let request = self
            .anonymous(Method::POST, "/login")
            .header("cookie", cookie(&form));
        let csrf = form_token(&form.text().await.unwrap());
        cookie(
            &request
                .form(&[("csrf", &*csrf), ("token", ADMIN)])
                .send()
                .await
                .unwrap(),
        )
    }
}
