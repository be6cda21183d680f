//! A real Gitea on loopback, with its own database, and with nothing that calls out.

pub mod runner;
pub mod web;

use super::{command, free_address, open_dir, stdout, until};
use nix::unistd::{Uid, User};
use reqwest::Method;
use serde_json::{Value, json};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

/// The site's administrator.
pub const BOSS: &str = "boss";
pub const PASSWORD: &str = "the-password-of-every-user";

pub struct Gitea {
    pub url: String,
    pub http: reqwest::Client,
    pub boss_token: String,
    process: Child,
    home: TempDir,
}

/// Gitea refuses to run as root.
fn system_user() -> User {
    let user = if Uid::effective().is_root() {
        User::from_name("nobody")
    } else {
        User::from_uid(Uid::effective())
    };
    user.unwrap().unwrap()
}

fn gitea(home: &Path, args: &str) -> Command {
    let user = system_user();
    let mut gitea = command("gitea");
    gitea
        .arg("--config")
        .arg(home.join("app.ini"))
        .args(args.split(' '));
    gitea
        .current_dir(home)
        .env("HOME", home)
        .env("USER", &user.name);
    if Uid::effective().is_root() {
        gitea.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    gitea
}

fn settings(home: &Path, port: u16, service: &str) -> String {
    let (home, user) = (home.display(), system_user().name);
    format!(
        "RUN_USER = {user}\nWORK_PATH = {home}\n\
         [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
         DISABLE_SSH = true\nOFFLINE_MODE = true\n\
         [database]\nDB_TYPE = sqlite3\nPATH = {home}/gitea.db\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 30000\n\
         [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
         [oauth2]\nJWT_SIGNING_ALGORITHM = HS256\n\
         [webhook]\nALLOWED_HOST_LIST = loopback\nDELIVER_TIMEOUT = 60\n\
         [queue]\nTYPE = channel\n\
         [indexer]\nISSUE_INDEXER_TYPE = db\n\
         [picture]\nDISABLE_GRAVATAR = true\n\
         [cron.update_checker]\nENABLED = false\n\
         [log]\nLEVEL = Warn\n\
         [service]\n{service}\n"
    )
}

impl Gitea {
    /// `service` holds more lines for that section of its settings.
    pub async fn start(service: &str) -> Self {
        let home = open_dir();
        let port = free_address().port();
        let file = home.path().join("app.ini");
        std::fs::write(&file, settings(home.path(), port, service)).unwrap();
        for path in [home.path(), &file] {
            std::os::unix::fs::chown(path, Some(system_user().uid.as_raw()), None).unwrap();
        }
        let run = |args: &str| {
            stdout(
                gitea(home.path(), args)
                    .output()
                    .expect("gitea is not on PATH"),
            )
        };
        run("migrate");
        let created = run(&format!(
            "admin user create --admin --username {BOSS} --password {PASSWORD} --email {BOSS}@example.com \
             --access-token --access-token-scopes all"
        ));
        let token = created
            .lines()
            .find(|line| line.starts_with("Access token"));
        let log = std::fs::File::create(home.path().join("log")).unwrap();
        let mut web = gitea(home.path(), "web");
        web.stdout(log).stderr(Stdio::null()).process_group(0);
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        let gitea = Self {
            url: format!("http://127.0.0.1:{port}"),
            http: http.build().unwrap(),
            boss_token: token.unwrap().rsplit(' ').next().unwrap().to_owned(),
            process: web.spawn().unwrap(),
            home,
        };
        let health = format!("{}/api/healthz", gitea.url);
        until("Gitea answers", async || {
            gitea.http.get(&health).send().await.is_ok()
        })
        .await;
        gitea
    }

    /// Sends a request such as `GET /user` as that user, and gives the status and the reply.
    pub async fn try_as(&self, user: &str, request: &str, body: Value) -> (u16, Value) {
        let (method, path) = request.split_once(' ').unwrap();
        let request = self.http.request(
            method.parse::<Method>().unwrap(),
            format!("{}/api/v1{path}", self.url),
        );
        let request = request.bearer_auth(&self.boss_token).header("sudo", user);
        let response = request.json(&body).send().await.unwrap();
        (
            response.status().as_u16(),
            response.json().await.unwrap_or_default(),
        )
    }

    pub async fn call_as(&self, user: &str, request: &str, body: Value) -> Value {
        let (status, reply) = self.try_as(user, request, body).await;
        assert!(status < 300, "{request}: {status} {reply}");
        reply
    }

    pub async fn call(&self, request: &str, body: Value) -> Value {
        self.call_as(BOSS, request, body).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}"), Value::Null).await
    }

    pub async fn add_user(&self, name: &str) {
        let user = json!({"username": name, "email": format!("{name}@example.com"), "password": PASSWORD, "must_change_password": false});
        self.call("POST /admin/users", user).await;
    }

    /// A token with only the scopes that our manual asks for.
    pub async fn token_of(&self, user: &str) -> String {
        let request = self
            .http
            .post(format!("{}/api/v1/users/{user}/tokens", self.url));
        let token = json!({"name": "matrixlens", "scopes": ["write:repository", "write:issue", "read:user"]});
        let response = request
            .basic_auth(user, Some(PASSWORD))
            .json(&token)
            .send()
            .await
            .unwrap();
        response.json::<Value>().await.unwrap()["sha1"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub fn git_url(&self, user: &str, secret: &str, repo: &str) -> String {
        format!(
            "{}/{repo}.git",
            self.url.replace("//", &format!("//{user}:{secret}@"))
        )
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let group = nix::unistd::Pid::from_raw(self.process.id() as i32);
        let _ = nix::sys::signal::killpg(group, nix::sys::signal::Signal::SIGKILL);
        let _ = self.process.wait();
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.home.path().join("log")).unwrap_or_default();
            log.lines().take(10).for_each(|line| eprintln!("{line}"));
        }
    }
}
