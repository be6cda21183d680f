//! A GitHub that remembers, and that can be told to misbehave.

mod acting;
mod http;
pub mod manifest;
pub mod moods;
mod rest;

use super::{Mode, REPO};
use aws_lc_rs::{encoding::AsDer, rsa};
use axum::http::Method;
use base64::prelude::*;
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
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
        let der = rsa::KeyPair::generate(rsa::KeySize::Rsa2048)
            .unwrap()
            .as_der()
            .unwrap();
        format!(
            "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n",
            BASE64_STANDARD.encode(der.as_ref())
        )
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
    jsonwebtoken::encode(
        &Header {
            kid: Some("k1".into()),
            ..Header::new(Algorithm::RS256)
        },
        claims,
        &keys().0,
    )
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
#[derive(Clone, Default)]
pub struct Trouble {
    pub matching: &'static str,
    pub times: usize,
    pub status: u16,
    pub message: &'static str,
    pub headers: Vec<(&'static str, String)>,
    /// The request takes effect, and only its reply is lost.
    pub after_effect: bool,
    /// The answer is a proxy's page, and not GitHub's JSON.
    pub is_html: bool,
}

#[derive(Default)]
pub struct World {
    pub is_app: bool,
    pub repo: Value,
    /// Names that redirect to the repository's present one.
    pub old_names: Vec<String>,
    pub config: Option<String>,
    /// In the last of the places where GitHub looks for it.
    pub code_owners: Option<String>,
    pub pulls: BTreeMap<i64, Value>,
    pub files: Vec<String>,
    pub runs: BTreeMap<i64, Value>,
    pub jobs: BTreeMap<i64, Value>,
    pub logs: HashMap<i64, String>,
    /// By job: how many more downloads of its log break off after the first line.
    pub downloads_break_off: HashMap<i64, usize>,
    /// How many more lists of jobs lack the failed ones.
    pub short_job_lists: usize,
    pub workflow_names: HashMap<i64, String>,
    /// By head commit: the commit at which it left its base.
    pub merge_bases: HashMap<String, Value>,
    pub notes: HashMap<i64, &'static str>,
    pub artifacts: Vec<(String, Vec<u8>)>,
    /// By id: the pull request's number, and the comment.
    pub comments: BTreeMap<i64, (i64, Value)>,
    pub checks: Vec<Value>,
    pub user_sees: Vec<i64>,
    /// The logins that may write.
    pub writers: Vec<&'static str>,
    /// The default branch's, oldest first.
    pub commits: Vec<Value>,
    /// The first has the number `FIRST_ISSUE`.
    pub issues: Vec<Value>,
    /// The id of the run, for each re-run that was started.
    pub reruns: Vec<i64>,
    /// The files of the workflows that can be dispatched.
    pub dispatchable: Vec<&'static str>,
    /// The run and the inputs of each dispatch.
    pub dispatches: Vec<(super::scenario::Run, Value)>,
    /// What the chat was sent, and the statuses that it refuses the next messages with.
    pub alerts: Vec<String>,
    /// The `channel` in the query of each alert that has one.
    pub alert_channels: Vec<String>,
    pub chat_refusals: Vec<u16>,
    /// If set, each new write takes effect and gets no answer.
    pub swallowed: Option<Swallowed>,
    pub job_token: String,
    pub troubles: Vec<Trouble>,
    /// Requests whose path holds this get no answer for as long as it is set.
    pub hangs_on: Option<&'static str>,
    pub bad_hour: Option<moods::BadHour>,
    pub quota: Option<moods::Quota>,
    /// What an installation's tokens may do, if they are to say so.
    pub permissions: Option<Value>,
    pub failed_deliveries: Vec<Value>,
    pub new_app: Option<manifest::NewApp>,
    /// What signing in fails with.
    pub sign_in_error: Option<&'static str>,
    /// The installation's other repositories, by name. Only this world sees requests and troubles.
    neighbours: HashMap<String, Arc<Mutex<World>>>,
    pub exchanges: Vec<Exchange>,
    url: String,
    last_id: i64,
}

#[derive(Default)]
pub struct Swallowed {
    pub writes: Vec<String>,
    /// Someone waits for an answer.
    pub is_hanging: bool,
}

pub struct FakeGitHub {
    pub url: String,
    world: Arc<Mutex<World>>,
}

impl FakeGitHub {
    pub async fn start(mode: Mode) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let repo =
            json!({"id": REPO_ID, "full_name": REPO, "private": false, "default_branch": "main"});
        let world = Arc::new(Mutex::new(World {
            is_app: mode == Mode::App,
            repo,
            url: url.clone(),
            ..World::default()
        }));
        tokio::spawn(
            axum::serve(
                listener,
                axum::Router::new()
                    .fallback(http::answer)
                    .with_state(world.clone()),
            )
            .into_future(),
        );
        Self { url, world }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// Another repository, `acme/repo-NUMBER`.
    pub fn neighbour(&self, number: i64) -> Self {
        let name = format!("acme/repo-{number}");
        let mut ours = self.world();
        let world = Arc::new(Mutex::new(World {
            is_app: ours.is_app,
            repo: json!({
                "id": 100_000 + number, "full_name": name, "private": false, "default_branch": "main",
            }),
            url: self.url.clone(),
            ..World::default()
        }));
        ours.neighbours.insert(name, world.clone());
        Self {
            url: self.url.clone(),
            world,
        }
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
        self.world()
            .exchanges
            .iter()
            .filter(|seen| format!("{} {}", seen.method, seen.path).contains(matching))
            .count()
    }

    pub fn writes(&self) -> usize {
        self.world()
            .exchanges
            .iter()
            .filter(|seen| seen.method != Method::GET && seen.path.starts_with("/repos/"))
            .count()
    }

    pub fn fail(&self, matching: &'static str, times: usize, status: u16, message: &'static str) {
        self.world().troubles.push(Trouble {
            matching,
            times,
            status,
            message,
            ..Trouble::default()
        });
    }
}
