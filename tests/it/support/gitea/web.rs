//! A user who is signed in to Gitea's pages, for what its API has no route for.

use super::{Gitea, PASSWORD};
use reqwest::{RequestBuilder, Response};
use std::collections::BTreeMap;

pub struct WebUser<'a> {
    gitea: &'a Gitea,
    cookies: BTreeMap<String, String>,
}

impl Gitea {
    pub async fn sign_in(&self, user: &str) -> WebUser<'_> {
        let mut web = WebUser {
            gitea: self,
            cookies: BTreeMap::new(),
        };
        web.get("/user/login").await;
        let signed_in = web
            .post(
                "/user/login",
                &[("user_name", user), ("password", PASSWORD)],
            )
            .await;
        assert!(signed_in.status().is_redirection());
        web.get("/user/settings").await;
        web
    }
}

impl WebUser<'_> {
    pub async fn get(&mut self, path: &str) -> Response {
        self.send(self.gitea.http.get(format!("{}{path}", self.gitea.url)))
            .await
    }

    pub async fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Response {
        let csrf = self.cookies.get("_csrf").map_or("", String::as_str);
        let request = self.gitea.http.post(format!("{}{path}", self.gitea.url));
        let response = self
            .send(request.form(&[fields, &[("_csrf", csrf)]].concat()))
            .await;
        assert!(
            response.status().as_u16() < 400,
            "{path}: {}",
            response.status()
        );
        response
    }

    async fn send(&mut self, request: RequestBuilder) -> Response {
        let cookies: Vec<String> = self
            .cookies
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let response = request
            .header("cookie", cookies.join("; "))
            .send()
            .await
            .unwrap();
        for line in response.headers().get_all("set-cookie") {
            let (name, value) = line
                .to_str()
                .unwrap()
                .split(';')
                .next()
                .unwrap()
                .split_once('=')
                .unwrap();
            self.cookies.insert(name.to_owned(), value.to_owned());
        }
        response
    }
}
