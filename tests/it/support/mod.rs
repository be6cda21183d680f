//! The real binary on a database of its own, beside a fake GitHub.

pub mod browser;
pub mod citus;
pub mod day;
pub mod fake_github;
pub mod forges;
pub mod gitea;
pub mod network;
pub mod pages;
pub mod postgres;
pub mod project;
pub mod proxy;
pub mod queue;
pub mod scenario;
pub mod terminal;
pub mod visits;

use fake_github::FakeGitHub;
use hmac::{Hmac, KeyInit, Mac};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use postgres::Postgres;
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgPool};
use std::{
    io::{BufRead, BufReader, Write},
    os::unix::fs::PermissionsExt,
    process::{Child, Command, Output, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU16, Ordering},
    },
    time::{Duration, Instant},
};
use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

pub const BINARY: &str = env!("CARGO_BIN_EXE_matrixlens");
pub const ADMIN: &str = "the-administrator-s-token";
pub const SECRET: &str = "the-webhook-s-secret";
pub const REPO: &str = "acme/widgets";
pub const R: &str = "/api/v1/repos/acme/widgets";

/// Keeps the tests within Postgres's connections, however many cores there are.
static APPS: Semaphore = Semaphore::const_new(6);

/// A folder that Postgres's user can enter too.
pub fn open_dir() -> TempDir {
    tempfile::Builder::new()
        .permissions(std::fs::Permissions::from_mode(0o755))
        .tempdir()
        .unwrap()
}

/// With none of our variables, so that a developer's credentials never reach a test.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        // Nothing can listen there, so `exec` asks no developer's sccache for its counts.
        .env("SCCACHE_SERVER_PORT", "0")
        .current_dir(std::env::temp_dir());
    command
}

/// Installs `NAME@VERSION` once, and gives the folder that holds `node_modules`.
pub fn npm_package(package: &str) -> String {
    let folder = format!(
        "{}/{}",
        env!("CARGO_TARGET_TMPDIR"),
        package.replace('/', "-")
    );
    let done = format!("{folder}/installed");
    if !std::path::Path::new(&done).exists() {
        let mut npm = Command::new("npm");
        npm.args(["install", "--no-save", "--no-audit", "--ignore-scripts"]);
        npm.args(["--prefix", &folder, package]);
        stdout(npm.output().expect("npm: run `make test`"));
        std::fs::write(done, "").unwrap();
    }
    folder
}

pub fn cli(args: &[&str], variables: &[(&str, &str)], input: &[u8]) -> Output {
    let mut command = command(BINARY);
    command
        .args(args)
        .envs(variables.iter().copied())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input);
    child.wait_with_output().unwrap()
}

#[track_caller]
pub fn stdout(output: Output) -> String {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn stderr_of_failure(output: Output) -> String {
    assert!(
        !output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stdout)
    );
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
pub fn has(text: &str, parts: &[&str]) {
    parts
        .iter()
        .for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

/// Answers on a port of loopback for as long as the test runs. Gives the address.
pub async fn serve_on_loopback(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

/// For a program that must know its address before it listens. The port is below those that the
/// system hands out, so that no other test's socket gets it in the meantime.
pub fn free_address() -> std::net::SocketAddr {
    static NEXT_PORT: AtomicU16 = AtomicU16::new(20_000);
    loop {
        let port = NEXT_PORT.fetch_add(1, Ordering::Relaxed);
        // A child that another test is just starting would inherit a listening socket for a moment.
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        if socket.bind(([127, 0, 0, 1], port).into()).is_ok() {
            return socket.local_addr().unwrap();
        }
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "it never came to this: {what}"
        );
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
}

pub struct Server {
    pub process: Child,
    pub url: String,
    /// What it printed before it listened.
    pub greeting: String,
    log: tempfile::NamedTempFile,
}

fn has_worker(serve: &Command) -> bool {
    // An earlier release, which the benchmark may run, does not say when its worker has started.
    if std::env::var_os("BENCH_BESIDE").is_some_and(|other| other == serve.get_program()) {
        return false;
    }
    let values = serve.get_envs().filter_map(|(_, value)| value);
    !serve.get_args().chain(values).any(|word| word == "web")
}

impl Server {
    pub fn start(mut command: Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut process = command
            .stdout(Stdio::piped())
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        let mut greeting = String::new();
        for line in BufReader::new(process.stdout.as_mut().unwrap())
            .lines()
            .map(Result::unwrap)
        {
            if let Some(url) = line.strip_prefix("matrixlens is listening on ") {
                let server = Self {
                    url: url.to_owned(),
                    process,
                    greeting,
                    log,
                };
                if has_worker(&command) {
                    server.wait_for_worker();
                }
                return server;
            }
            greeting += &format!("{line}\n");
        }
        process.wait().unwrap();
        panic!(
            "the server did not start: {}",
            std::fs::read_to_string(log.path()).unwrap()
        );
    }

    /// A worker begins by queueing a search for missed runs. Until it has, an idle queue means
    /// nothing, and requests that the test counts would race with that search's.
    fn wait_for_worker(&self) {
        let started = Instant::now();
        while !self.log().contains("the worker has started") {
            assert!(started.elapsed() < Duration::from_secs(120), "no worker");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        self.process.wait().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            self.log()
                .lines()
                .filter(|line| !line.contains("\"INFO\""))
                .take(20)
                .for_each(|line| eprintln!("{line}"));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    NoGitHub,
    Token,
    App,
}

/// All that a server needs, before one is started.
pub struct Setup {
    pub github: FakeGitHub,
    pub variables: Vec<(String, String)>,
    pub db: PgPool,
    pub files: TempDir,
    pub postgres: Arc<Postgres>,
    database: String,
    _turn: SemaphorePermit<'static>,
}

impl Setup {
    pub async fn new(mode: Mode) -> Self {
        let setup = Self::without_a_database(Postgres::shared().await, mode).await;
        setup.postgres.create(&setup.database).await;
        setup
    }

    /// With a database that has none of our tables, even on Citus.
    pub async fn empty(postgres: Arc<Postgres>) -> Self {
        let setup = Self::without_a_database(postgres, Mode::NoGitHub).await;
        setup.postgres.create_empty(&setup.database).await;
        setup
    }

    pub fn database_url(&self) -> &str {
        &self.variables[0].1
    }

    async fn without_a_database(postgres: Arc<Postgres>, mode: Mode) -> Self {
        let (_turn, files, github) = (
            APPS.acquire().await.unwrap(),
            open_dir(),
            FakeGitHub::start(mode).await,
        );
        let database = format!("matrixlens_test_{:x}", rand::random::<u64>());
        let options = postgres.options.clone().database(&database);
        let url = postgres::url_of(&options);
        let db = sqlx::postgres::PgPoolOptions::new()
            .max_connections(2)
            .connect_lazy_with(options);
        let mut setup = Self {
            variables: vec![("DATABASE_URL".into(), url)],
            github,
            db,
            files,
            postgres,
            database,
            _turn,
        };

        let (api, issuer) = (
            format!("{}/api/v3", setup.github.url),
            format!("{}/oidc", setup.github.url),
        );
        setup.set(&[
            ("LISTEN", "127.0.0.1:0"),
            ("ADMIN_TOKEN", ADMIN),
            ("POOL_SIZE", "6"),
            ("GITHUB_WEBHOOK_SECRET", SECRET),
        ]);
        setup.set(&[("GITHUB_API_URL", &api), ("GITHUB_OIDC_ISSUER", &issuer)]);
        match mode {
            Mode::NoGitHub => {}
            Mode::Token => setup.set(&[("GITHUB_TOKEN", fake_github::TOKEN)]),
            Mode::App => {
                let key = setup.file("app.pem", fake_github::private_key());
                setup.set(&[("GITHUB_APP_ID", "77"), ("GITHUB_PRIVATE_KEY_FILE", &key)]);
                setup.set(&[
                    ("GITHUB_CLIENT_ID", "client"),
                    ("GITHUB_CLIENT_SECRET", fake_github::manifest::CLIENT_SECRET),
                ]);
            }
        }
        setup
    }

    /// The names go without `MATRIXLENS_`.
    pub fn set(&mut self, settings: &[(&str, &str)]) {
        self.variables.extend(
            settings
                .iter()
                .map(|(name, value)| (format!("MATRIXLENS_{name}"), (*value).to_owned())),
        );
    }

    /// Lets the server run a cluster of its own.
    pub fn with_private_cluster(mut self) -> Self {
        let dir = self.files.path().join("data");
        self.variables.retain(|(name, _)| name != "DATABASE_URL");
        self.set(&[("DATA_DIR", dir.to_str().unwrap())]);
        self
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.files.path().join(name), content).unwrap();
        self.files.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn serve(&self, args: &[&str]) -> Command {
        let mut serve = command(BINARY);
        serve
            .arg("serve")
            .args(args)
            .envs(self.variables.iter().cloned());
        serve
    }

    pub fn start(self) -> TestApp {
        self.start_with(|setup| setup.serve(&[]))
    }

    pub fn start_with(self, command: impl FnOnce(&Self) -> Command) -> TestApp {
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap();
        TestApp {
            server: Server::start(command(&self)),
            setup: self,
            http,
        }
    }
}

impl Drop for Setup {
    fn drop(&mut self) {
        let drop_it = self.postgres.drop_database(&self.database);
        tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(drop_it));
    }
}

pub struct TestApp {
    pub server: Server,
    pub setup: Setup,
    pub http: reqwest::Client,
}

impl std::ops::Deref for TestApp {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.setup
    }
}

pub fn signature(body: &[u8]) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes())
        .unwrap()
        .chain_update(body);
    format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
}

impl TestApp {
    pub async fn start(mode: Mode) -> Self {
        Setup::new(mode).await.start()
    }

    /// For a replay, whose readers bring history up to date themselves.
    pub async fn without_a_worker() -> Self {
        Setup::new(Mode::NoGitHub)
            .await
            .start_with(|setup| setup.serve(&["--role", "web"]))
    }

    /// Gives the address of a new, empty database in the private cluster, which never runs Citus.
    pub async fn another_private_database(&self) -> String {
        let socket = self.files.path().join("data/socket");
        let url = |name| {
            format!(
                "postgres://matrixlens@localhost/{name}?host={}",
                socket.display()
            )
        };
        postgres::execute(&url("postgres").parse().unwrap(), "create database other").await;
        url("other")
    }

    pub fn restart(&mut self) {
        self.server.kill();
        self.server = Server::start(self.setup.serve(&[]));
    }

    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}{path}", self.server.url))
    }

    pub async fn status(&self, path: &str, token: Option<&str>) -> u16 {
        let request = token.into_iter().fold(
            self.anonymous(Method::GET, path),
            RequestBuilder::bearer_auth,
        );
        request.send().await.unwrap().status().as_u16()
    }

    pub async fn text(&self, path: &str) -> String {
        let response = self
            .anonymous(Method::GET, path)
            .bearer_auth(ADMIN)
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), 200, "{path}");
        response.text().await.unwrap()
    }

    pub async fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path).await).unwrap()
    }

    /// One page of one of our repository's lists.
    pub async fn items(&self, below: &str) -> Vec<Value> {
        serde_json::from_value(self.get(&format!("{R}/{below}")).await["items"].take()).unwrap()
    }

    /// Gives the status and the reply.
    pub async fn send(&self, method: Method, below: &str, body: Value) -> (u16, Value) {
        let request = self
            .anonymous(method, &format!("{R}/{below}"))
            .bearer_auth(ADMIN);
        let response = request.json(&body).send().await.unwrap();
        (
            response.status().as_u16(),
            response.json().await.unwrap_or_default(),
        )
    }

    pub async fn report(&self, run: impl std::fmt::Display) -> Value {
        self.get(&format!("{R}/runs/{run}/report")).await
    }

    pub async fn post(&self, token: &str, body: impl Into<reqwest::Body>) -> Response {
        self.anonymous(Method::POST, "/api/v1/runs")
            .bearer_auth(token)
            .body(body)
            .send()
            .await
            .unwrap()
    }

    /// `repo` defaults to ours.
    pub async fn upload(&self, mut document: Value) -> Value {
        document["repo"] = document.get("repo").cloned().unwrap_or(json!(REPO));
        let response = self.post(ADMIN, document.to_string()).await;
        assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
        response.json().await.unwrap()
    }

    pub async fn put_config(&self, repo: &str, toml: &str) -> Response {
        let request = self.anonymous(Method::PUT, &format!("/api/v1/repos/{repo}/config"));
        request
            .bearer_auth(ADMIN)
            .body(toml.to_owned())
            .send()
            .await
            .unwrap()
    }

    /// Creates our repository if it is new, and gives it this config.
    pub async fn configure(&self, toml: &str) {
        self.send(Method::PATCH, "", json!({})).await;
        assert!(self.put_config(REPO, toml).await.status().is_success());
    }

    pub fn admin(&self, args: &[&str]) -> String {
        stdout(cli(
            args,
            &[
                ("MATRIXLENS_URL", &self.server.url),
                ("MATRIXLENS_TOKEN", ADMIN),
            ],
            b"",
        ))
    }

    pub fn delivery(&self, event: &str, guid: &str, body: Vec<u8>) -> RequestBuilder {
        let request = self
            .anonymous(Method::POST, "/webhooks/github")
            .header("x-hub-signature-256", signature(&body));
        request
            .header("x-github-event", event)
            .header("x-github-delivery", guid)
            .body(body)
    }

    pub async fn deliver(&self, event: &str, payload: Value) {
        let body = self.github.envelope(payload).to_string().into_bytes();
        let response = self
            .delivery(event, &rand::random::<u64>().to_string(), body)
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), 202);
    }

    pub async fn sql(&self, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql))
            .execute(&self.db)
            .await
            .unwrap();
    }

    pub async fn count(&self, from: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(format!("select count(*) from {from}")))
            .fetch_one(&self.db)
            .await
            .unwrap()
    }
}

pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid as i32), signal).unwrap();
}

/// Returns once all threads of our child have stopped. On a busy machine they run on for a moment.
pub fn freeze(pid: u32) {
    use nix::sys::wait::{WaitPidFlag, waitpid};
    signal(pid, Signal::SIGSTOP);
    waitpid(Pid::from_raw(pid as i32), Some(WaitPidFlag::WUNTRACED)).unwrap();
}
