//! From an HTTP request to the world and back: credentials, redirects, troubles and ETags.

use super::{Exchange, REPO_ID, TOKEN, USER_TOKEN, World, keys, moods::Quota, rest::Reply};
use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, HeaderName, Method, StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
};
use futures_util::{StreamExt, stream};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

pub async fn answer(
    State(world): State<Arc<Mutex<World>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    hang(&world, uri.path()).await;
    let is_a_write = method != Method::GET
        && ["/repos/", "/chat/"]
            .iter()
            .any(|part| uri.path().contains(part));
    let write = format!("{method} {uri} {body:?}");
    let response = respond(&mut world.lock().unwrap(), method, uri, headers, body);
    if is_a_write && swallows(&mut world.lock().unwrap(), write) {
        std::future::pending::<()>().await;
    }
    response
}

fn swallows(world: &mut World, write: String) -> bool {
    let Some(swallowed) = world
        .swallowed
        .as_mut()
        .filter(|swallowed| !swallowed.writes.contains(&write))
    else {
        return false;
    };
    swallowed.writes.push(write);
    swallowed.is_hanging = true;
    true
}

fn respond(
    world: &mut World,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let raw_query = uri.query().unwrap_or_default();
    let query = url::form_urlencoded::parse(raw_query.as_bytes())
        .into_owned()
        .collect();
    let token = headers
        .get("authorization")
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let Some(path) = uri.path().strip_prefix("/api/v3") else {
        return world.beside_the_api(uri.path(), &query, token, &body);
    };
    assert!(headers.contains_key("user-agent") && headers["x-github-api-version"] == "2022-11-28");
    if let Some(rest) = world
        .old_names
        .iter()
        .find_map(|name| path.strip_prefix(&format!("/repos/{name}")))
    {
        let status = if method == Method::GET {
            StatusCode::MOVED_PERMANENTLY
        } else {
            StatusCode::TEMPORARY_REDIRECT
        };
        let moved = format!("/api/v3/repositories/{REPO_ID}{rest}?{raw_query}");
        return (status, [("location", moved)]).into_response();
    }
    let by_name = format!("/repos/{}", world.repo["full_name"].as_str().unwrap());
    let request = Exchange {
        method,
        path: path.replace(&format!("/repositories/{REPO_ID}"), &by_name),
        query,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        status: 0,
        reply: Value::Null,
    };
    let mut reply = world.reply_or_trouble(&request, raw_query, token);
    world.add_etag(&request, &mut reply, &headers);
    match &mut world.quota {
        Some(quota) if request.path.starts_with("/repos/") => quota.charge(&mut reply),
        Some(_) => {}
        None => reply
            .headers
            .push(("x-ratelimit-remaining", "4321".to_owned())),
    }
    let body = match &reply.body {
        Value::Null => String::new(),
        Value::String(page) => page.clone(),
        json => json.to_string(),
    };
    world.exchanges.push(Exchange {
        status: reply.status,
        reply: reply.body,
        ..request
    });
    (
        StatusCode::from_u16(reply.status).unwrap(),
        HeaderMap::from_iter(
            reply
                .headers
                .into_iter()
                .map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap())),
        ),
        body,
    )
        .into_response()
}

async fn hang(world: &Mutex<World>, path: &str) {
    let hangs_on = || world.lock().unwrap().hangs_on;
    while hangs_on().is_some_and(|part| path.contains(part)) {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}

impl World {
    fn add_etag(&self, request: &Exchange, reply: &mut Reply, headers: &HeaderMap) {
        if request.method != Method::GET || reply.status != 200 || reply.body.is_string() {
            return;
        }
        let hash = matrixlens_core::model::text::fingerprint([&*reply.body.to_string()]);
        let hour = self.quota.as_ref().map_or(0, |quota| quota.hour);
        let etag = format!("W/\"{hash:x}-{hour}\"");
        if headers
            .get("if-none-match")
            .is_some_and(|known| *known == etag)
        {
            reply.status = 304;
            reply.body = Value::Null;
            reply.headers.clear();
        }
        reply.headers.push(("etag", etag));
    }
    fn reply_or_trouble(
        &mut self,
        request: &Exchange,
        raw_query: &str,
        token: Option<&str>,
    ) -> Reply {
        let line = format!("{} {}?{raw_query}", request.method, request.path);
        let trouble = self
            .troubles
            .iter_mut()
            .find(|trouble| trouble.times > 0 && line.contains(trouble.matching));
        let trouble = trouble.map(|trouble| {
            trouble.times -= 1;
            trouble.clone()
        });
        let Some(trouble) = trouble.or_else(|| self.bad_hour.as_mut()?.strike()) else {
            return self.reply(request, token);
        };
        if trouble.after_effect {
            self.reply(request, token);
        }
        let mut refusal = Reply::refusal(trouble.status, trouble.message);
        refusal.headers = trouble.headers;
        if trouble.is_html {
            refusal.body = json!("<html><h1>The proxy says no</h1></html>");
            refusal
                .headers
                .push(("content-type", "text/html".to_owned()));
        }
        refusal
    }

    fn reply(&mut self, request: &Exchange, token: Option<&str>) -> Reply {
        if request.path == "/user" && token == Some(USER_TOKEN) {
            return Reply::ok(json!({"login": "reader"}));
        }
        if request.path.starts_with("/app-manifests/") && token.is_none() {
            return self.convert(request);
        }
        if !self.accepts(&request.path, token) {
            return Reply::refusal(401, "Bad credentials");
        }
        let name = request
            .path
            .strip_prefix("/repos/")
            .map(|below| below.split('/').take(2).collect::<Vec<_>>().join("/"));
        if name.is_some()
            && let Some(refusal) = self.quota.as_mut().and_then(Quota::refusal)
        {
            return refusal;
        }
        let reply = match name.and_then(|name| self.neighbours.get(&name)) {
            Some(neighbour) => neighbour.lock().unwrap().api(request),
            None => self.api(request),
        };
        reply.unwrap_or(Reply::refusal(404, "Not Found"))
    }

    fn accepts(&self, path: &str, token: Option<&str>) -> bool {
        let token = token.unwrap_or_default();
        if path.starts_with("/app") || path.ends_with("/installation") {
            let claims = jsonwebtoken::decode::<Value>(
                token,
                &DecodingKey::from_jwk(&keys().1).unwrap(),
                &Validation::new(Algorithm::RS256),
            );
            return claims.is_ok_and(|token| token.claims["iss"] == "77");
        }
        token
            == if path.starts_with("/user/") {
                USER_TOKEN
            } else if self.is_app {
                "installation-token"
            } else {
                TOKEN
            }
    }

    fn log(&mut self, job: i64) -> Response {
        let of_a_neighbour = || {
            let mut all = self.neighbours.values();
            all.find_map(|world| world.lock().unwrap().logs.get(&job).cloned())
        };
        let log = self
            .logs
            .get(&job)
            .cloned()
            .or_else(of_a_neighbour)
            .unwrap();
        let Some(times) = self
            .downloads_break_off
            .get_mut(&job)
            .filter(|times| **times > 0)
        else {
            return log.into_response();
        };
        *times -= 1;
        let first_line = log.split_inclusive('\n').next().unwrap().to_owned();
        let breaking_off = async {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            Err(std::io::Error::other("the connection is lost"))
        };
        let chunks = stream::iter([Ok(first_line)]).chain(stream::once(breaking_off));
        axum::body::Body::from_stream(chunks).into_response()
    }

    fn beside_the_api(
        &mut self,
        path: &str,
        query: &HashMap<String, String>,
        token: Option<&str>,
        body: &[u8],
    ) -> Response {
        let number = |text: &str| text.parse::<i64>().unwrap();
        let json = |value: Value| axum::Json(value).into_response();
        match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["blob", ..] if token.is_some() => StatusCode::BAD_REQUEST.into_response(),
            ["blob", "log", job] => self.log(number(job)),
            ["blob", "artifact", id] => self.artifacts[number(id) as usize]
                .1
                .clone()
                .into_response(),
            ["oidc", ".well-known", "openid-configuration"] => {
                json(json!({"jwks_uri": format!("{}/oidc/keys", self.url)}))
            }
            [.., "settings", "apps", "new"] => self.take_manifest(path, query, body),
            ["apps", "lens", "installations", "new"] => self.install(),
            ["chat", secret] => self.chat(secret, query.get("channel"), body),
            ["oidc", "keys"] => json(json!({"keys": [keys().1]})),
            ["oidc", "token"] if query.contains_key("audience") && token == Some("runner") => {
                json(json!({"value": self.job_token}))
            }
            ["login", "oauth", "authorize"] => {
                let back = url::Url::parse_with_params(
                    &query["redirect_uri"],
                    [("code", "good"), ("state", &query["state"])],
                );
                Redirect::to(back.unwrap().as_str()).into_response()
            }
            ["login", "oauth", "access_token"] if self.sign_in_error.is_some() => {
                json(json!({"error": self.sign_in_error}))
            }
            ["login", "oauth", "access_token"]
                if String::from_utf8_lossy(body).contains("code=good") =>
            {
                json(json!({"access_token": USER_TOKEN}))
            }
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    }
}
