//! A GitHub that remembers, and that can be told to misbehave.

use super::{Mode, REPO};
use aws_lc_rs::{encoding::AsDer, rsa};
use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
};
use base64::prelude::*;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, jwk::Jwk};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock, Mutex, MutexGuard},
};

pub const TOKEN: &str = "the-github-token";
pub const REPO_ID: i64 = 4242;
const USER_TOKEN: &str = "the-user-s-token";

pub fn private_key() -> &'static str {
    static PEM: LazyLock<String> = LazyLock::new(|| {
        let der = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap().as_der().unwrap();
        format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", BASE64_STANDARD.encode(der.as_ref()))
    });
    &PEM
}

fn keys() -> (EncodingKey, Jwk) {
    let key = EncodingKey::from_rsa_pem(private_key().as_bytes()).unwrap();
    let mut public = Jwk::from_encoding_key(&key, Algorithm::RS256).unwrap();
    public.common.key_id = Some("k1".into());
    (key, public)
}

pub fn signed(claims: &Value) -> String {
    jsonwebtoken::encode(&Header { kid: Some("k1".into()), ..Header::new(Algorithm::RS256) }, claims, &keys().0)
        .unwrap()
}

#[derive(Clone, Debug)]
pub struct Exchange {
    pub method: Method,
    pub path: String,
    pub query: HashMap<String, String>,
    pub body: Value,
    pub status: u16,
    pub reply: Value,
}

/// An answer in place of the usual one, for requests whose "METHOD path?query" holds `matching`.
#[derive(Default)]
pub struct Trouble {
    pub matching: &'static str,
    pub times: usize,
    pub status: u16,
    pub message: &'static str,
    pub headers: Vec<(&'static str, String)>,
    /// The request takes effect, and only its reply is lost.
    pub after_effect: bool,
}

#[derive(Default)]
pub struct World {
    pub is_app: bool,
    pub repo: Value,
    /// Names that redirect to the repository's present one.
    pub old_names: Vec<String>,
    pub config: Option<String>,
    pub pulls: BTreeMap<i64, Value>,
    pub files: Vec<String>,
    pub runs: BTreeMap<i64, Value>,
    pub jobs: BTreeMap<i64, Value>,
    pub logs: HashMap<i64, String>,
    pub notes: HashMap<i64, &'static str>,
    pub artifacts: Vec<(String, Vec<u8>)>,
    /// By id: the pull request's number, and the comment.
    pub comments: BTreeMap<i64, (i64, Value)>,
    pub checks: Vec<Value>,
    pub user_sees: Vec<i64>,
    pub job_token: String,
    pub troubles: Vec<Trouble>,
    pub exchanges: Vec<Exchange>,
    url: String,
    last_id: i64,
}

pub struct FakeGitHub {
    pub url: String,
    world: Arc<Mutex<World>>,
}

impl FakeGitHub {
    pub async fn start(mode: Mode) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let repo = json!({"id": REPO_ID, "full_name": REPO, "private": false, "default_branch": "main"});
        let world =
            Arc::new(Mutex::new(World { is_app: mode == Mode::App, repo, url: url.clone(), ..World::default() }));
        tokio::spawn(
            axum::serve(listener, axum::Router::new().fallback(answer).with_state(world.clone())).into_future(),
        );
        Self { url, world }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn envelope(&self, mut payload: Value) -> Value {
        let world = self.world();
        payload["repository"] = payload.get("repository").unwrap_or(&world.repo).clone();
        if world.is_app {
            payload["installation"] = json!({"id": 5});
        }
        payload
    }

    pub fn comments(&self, pr: i64) -> Vec<String> {
        self.world()
            .comments
            .values()
            .filter(|(on, _)| *on == pr)
            .map(|(_, comment)| comment["body"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn only_comment(&self, pr: i64) -> String {
        let mut comments = self.comments(pr);
        assert_eq!(comments.len(), 1, "{comments:#?}");
        comments.remove(0)
    }

    /// How many requests had this in their "METHOD path".
    pub fn requests(&self, matching: &str) -> usize {
        self.world().exchanges.iter().filter(|seen| format!("{} {}", seen.method, seen.path).contains(matching)).count()
    }

    pub fn writes(&self) -> usize {
        self.world()
            .exchanges
            .iter()
            .filter(|seen| seen.method != Method::GET && seen.path.starts_with("/repos/"))
            .count()
    }

    pub fn fail(&self, matching: &'static str, times: usize, status: u16, message: &'static str) {
        self.world().troubles.push(Trouble { matching, times, status, message, ..Trouble::default() });
    }
}

async fn answer(
    State(world): State<Arc<Mutex<World>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut world = world.lock().unwrap();
    let query: HashMap<String, String> =
        url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    let token = headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let Some(path) = uri.path().strip_prefix("/api/v3") else {
        return world.beside_the_api(uri.path(), &query, token, &body);
    };
    assert!(headers.contains_key("user-agent") && headers["x-github-api-version"] == "2022-11-28");

    if let Some(rest) = world.old_names.iter().find_map(|name| path.strip_prefix(&format!("/repos/{name}"))) {
        let status = if method == Method::GET { StatusCode::MOVED_PERMANENTLY } else { StatusCode::TEMPORARY_REDIRECT };
        return (
            status,
            [("location", format!("/api/v3/repositories/{REPO_ID}{rest}?{}", uri.query().unwrap_or_default()))],
        )
            .into_response();
    }
    let path = path
        .replace(&format!("/repositories/{REPO_ID}"), &format!("/repos/{}", world.repo["full_name"].as_str().unwrap()));
    let mut seen = Exchange {
        method,
        path,
        query,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        status: 0,
        reply: Value::Null,
    };
    let line = format!("{} {}?{}", seen.method, seen.path, uri.query().unwrap_or_default());
    let trouble =
        world.troubles.iter_mut().find(|trouble| trouble.times > 0 && line.contains(trouble.matching)).map(|trouble| {
            trouble.times -= 1;
            (trouble.status, trouble.message, trouble.headers.clone(), trouble.after_effect)
        });

    let mut extra = vec![("x-ratelimit-remaining", "4321".to_owned())];
    if trouble.as_ref().is_none_or(|trouble| trouble.3) {
        let reply = if world.accepts(&seen.path, token) {
            world.api(&seen, &mut extra)
        } else {
            Some((401, json!({"message": "Bad credentials"})))
        };
        (seen.status, seen.reply) = reply.unwrap_or((404, json!({"message": "Not Found"})));
    }
    if let Some((status, message, headers, _)) = trouble {
        (seen.status, seen.reply, extra) = (status, json!({"message": message}), headers);
    }
    if seen.method == Method::GET && seen.status == 200 {
        let etag = format!("W/\"{:x}\"", matrixlens::model::text::fingerprint([&*seen.reply.to_string()]));
        if headers.get("if-none-match").is_some_and(|known| *known == etag) {
            (seen.status, seen.reply) = (304, Value::Null);
        }
        extra.push(("etag", etag));
    }
    let body = if seen.reply.is_null() { String::new() } else { seen.reply.to_string() };
    let response =
        (StatusCode::from_u16(seen.status).unwrap(), axum::response::AppendHeaders(extra), body).into_response();
    world.exchanges.push(seen);
    response
}

impl World {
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

    fn beside_the_api(
        &self,
        path: &str,
        query: &HashMap<String, String>,
        token: Option<&str>,
        body: &[u8],
    ) -> Response {
        let number = |text: &str| text.parse::<i64>().unwrap();
        let json = |value: Value| axum::Json(value).into_response();
        match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["blob", ..] if token.is_some() => StatusCode::BAD_REQUEST.into_response(),
            ["blob", "log", job] => self.logs[&number(job)].clone().into_response(),
            ["blob", "artifact", id] => self.artifacts[number(id) as usize].1.clone().into_response(),
            ["oidc", ".well-known", "openid-configuration"] => {
                json(json!({"jwks_uri": format!("{}/oidc/keys", self.url)}))
            }
            ["oidc", "keys"] => json(json!({"keys": [keys().1]})),
            ["oidc", "token"] if query.contains_key("audience") && token == Some("runner") => {
                json(json!({"value": self.job_token}))
            }
            ["login", "oauth", "authorize"] => {
                let back =
                    url::Url::parse_with_params(&query["redirect_uri"], [("code", "good"), ("state", &query["state"])]);
                Redirect::to(back.unwrap().as_str()).into_response()
            }
            ["login", "oauth", "access_token"] if String::from_utf8_lossy(body).contains("code=good") => {
                json(json!({"access_token": USER_TOKEN}))
            }
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    }

    fn api(&mut self, request: &Exchange, headers: &mut Vec<(&'static str, String)>) -> Option<(u16, Value)> {
        let ok = |value: Value| Some((200, value));
        let user = json!({"login": if self.is_app { "lens[bot]" } else { "lens-user" }});
        let path: Vec<&str> = request.path.split('/').skip(1).collect();
        let below = match path[..] {
            ["user"] => return ok(user),
            ["app"] => return ok(json!({"id": 77, "slug": "lens"})),
            ["app", "installations", "5", "access_tokens"] => {
                return Some((
                    201,
                    json!({"token": "installation-token", "expires_at": chrono::Utc::now() + chrono::TimeDelta::hours(1)}),
                ));
            }
            ["user", "installations"] => return ok(json!({"installations": [{"id": 5}]})),
            ["user", "installations", "5", "repositories"] => {
                return ok(
                    json!({"repositories": self.user_sees.iter().map(|id| json!({"id": id})).collect::<Vec<_>>()}),
                );
            }
            ["repos", owner, name, ..] if self.repo["full_name"] == format!("{owner}/{name}") => &path[3..],
            _ => return None,
        };
        let number = |text: &str| text.parse::<i64>().ok();
        let (url, query) = (self.url.clone(), &request.query);
        let mut page = |items: Vec<Value>| {
            let given = |name: &str, default: usize| query.get(name).map_or(default, |value| value.parse().unwrap());
            let (size, page) = (given("per_page", 30).min(100), given("page", 1));
            if page * size < items.len() {
                let others = query.iter().filter(|(name, _)| *name != "page");
                let next = url::Url::parse_with_params(
                    &format!("{url}/api/v3/repositories/{REPO_ID}/{}?page={}", below.join("/"), page + 1),
                    others,
                );
                headers.push(("link", format!("<{}>; rel=\"next\"", next.unwrap())));
            }
            Value::from_iter(items.into_iter().skip((page - 1) * size).take(size))
        };
        match (request.method.as_str(), below) {
            ("GET", []) => ok(self.repo.clone()),
            ("GET", ["installation"]) => ok(json!({"id": 5})),
            ("GET", ["contents", ".github", "matrixlens.toml"]) if query.is_empty() => {
                let text = self.config.as_ref()?;
                ok(json!({"type": "file", "size": text.len(), "content": BASE64_STANDARD.encode(text) + "\n"}))
            }
            ("GET", ["pulls"]) => {
                ok(page(self.pulls.values().filter(|pull| pull["head"]["label"] == *query["head"]).cloned().collect()))
            }
            ("GET", ["pulls", pr]) => ok(self.pulls.get(&number(pr)?)?.clone()),
            ("GET", ["pulls", _, "files"]) => {
                ok(page(self.files.iter().map(|file| json!({"filename": file})).collect()))
            }
            ("GET", ["actions", "runs"]) => {
                let (from, to) = query["created"].split_once("..")?;
                let within =
                    self.runs.values().rev().filter(|run| (from..=to).contains(&run["created_at"].as_str().unwrap()));
                let runs: Vec<Value> = within.cloned().collect();
                ok(json!({"total_count": runs.len(), "workflow_runs": page(runs.into_iter().take(1000).collect())}))
            }
            ("GET", ["actions", "runs", run]) => ok(self.runs.get(&number(run)?)?.clone()),
            ("GET", ["actions", "runs", run, "attempts", attempt, "jobs"]) => {
                let of_attempt = |job: &&Value| {
                    job["run_id"].as_i64() == number(run) && job["run_attempt"].as_i64() == number(attempt)
                };
                let jobs: Vec<Value> = self.jobs.values().filter(of_attempt).cloned().collect();
                ok(json!({"total_count": jobs.len(), "jobs": page(jobs)}))
            }
            ("GET", ["actions", "runs", _, "artifacts"]) => {
                let listed = |(id, (name, bytes)): (usize, &(String, Vec<u8>))| json!({"id": id, "name": name, "size_in_bytes": bytes.len(), "expired": false});
                ok(json!({"artifacts": page(self.artifacts.iter().enumerate().map(listed).collect())}))
            }
            ("GET", ["actions", "artifacts", id, "zip"]) => {
                headers.push(("location", format!("{url}/blob/artifact/{id}")));
                Some((302, Value::Null))
            }
            ("GET", ["actions", "jobs", job, "logs"]) => self.logs.contains_key(&number(job)?).then(|| {
                headers.push(("location", format!("{url}/blob/log/{job}")));
                (302, Value::Null)
            }),
            ("GET", ["check-runs", job, "annotations"]) => {
                ok(self.notes.get(&number(job)?).iter().map(|note| json!({"message": note})).collect())
            }
            ("GET", ["issues", pr, "comments"]) => ok(page(
                self.comments
                    .values()
                    .filter(|(on, _)| Some(*on) == number(pr))
                    .map(|(_, comment)| comment.clone())
                    .collect(),
            )),
            (_, ["issues", ..]) if request.body["body"].as_str().is_some_and(|body| body.len() > 65_536) => {
                Some((422, json!({"message": "Validation Failed"})))
            }
            ("POST", ["issues", pr, "comments"]) => {
                self.last_id += 1;
                let comment = json!({"id": 9000 + self.last_id, "body": request.body["body"], "user": user});
                self.comments.insert(9000 + self.last_id, (number(pr)?, comment.clone()));
                Some((201, comment))
            }
            ("PATCH", ["issues", "comments", id]) => {
                let (_, comment) = self.comments.get_mut(&number(id)?)?;
                comment["body"] = request.body["body"].clone();
                ok(comment.clone())
            }
            ("DELETE", ["issues", "comments", id]) => self.comments.remove(&number(id)?).map(|_| (204, Value::Null)),
            ("POST", ["check-runs"]) if self.is_app => {
                self.checks.push(request.body.clone());
                Some((201, json!({"id": self.checks.len()})))
            }
            ("PATCH", ["check-runs", id]) => {
                self.checks.get_mut(number(id)? as usize - 1)?["output"]["summary"] =
                    request.body["output"]["summary"].clone();
                ok(json!({"id": number(id)}))
            }
            _ => None,
        }
    }
}
