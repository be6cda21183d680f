//! The default database: a private cluster, run from the system's `initdb` and `postgres`.

use anyhow::{Context, Result, bail, ensure};
use matrixlens_core::model::text::fingerprint;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User};
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const SOCKET: &str = ".s.PGSQL.5432";
const LONGEST_SOCKET_PATH: usize = 100;
/// Recovery after a crash can take a while.
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// Runs until it is dropped, and starts Postgres again if it dies.
pub struct Cluster {
    pub options: PgConnectOptions,
    supervisor: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
    _lock: File,
}

impl Cluster {
    /// How to reach the cluster that a server runs in `dir`, if one does.
    pub fn running_in(dir: &Path) -> Option<PgConnectOptions> {
        let sockets = socket_dir(&dir.canonicalize().ok()?);
        UnixStream::connect(sockets.join(SOCKET))
            .ok()
            .map(|_| options(&sockets))
    }

    pub async fn start(dir: &Path) -> Result<Self> {
        fs::create_dir_all(dir)
            .with_context(|| format!("cannot create the data directory {}", dir.display()))?;
        let dir = dir.canonicalize()?;
        let lock = File::create(dir.join("lock"))
            .with_context(|| format!("cannot write to {}", dir.display()))?;
        ensure!(
            lock.try_lock().is_ok(),
            "another matrixlens is already using the data directory {}. Stop it, or set another \
             MATRIXLENS_DATA_DIR",
            dir.display()
        );
        let postgres = Postgres::prepare(&dir)?;
        let (options, log) = (options(&postgres.sockets), postgres.log.clone());
        let (stop, stopped) = mpsc::channel();
        let cluster = Self {
            options,
            supervisor: Some((stop, thread::spawn(move || postgres.supervise(stopped)))),
            _lock: lock,
        };

        let deadline = Instant::now() + START_TIMEOUT;
        while let Err(error) = PgConnection::connect_with(&cluster.options).await {
            if Instant::now() > deadline
                || cluster
                    .supervisor
                    .as_ref()
                    .is_some_and(|(_, thread)| thread.is_finished())
            {
                let log = fs::read_to_string(&log).unwrap_or_default();
                bail!(
                    "Postgres did not start ({error}). Its log ends: {}",
                    log.lines().last().unwrap_or_default()
                );
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        Ok(cluster)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some((stop, supervisor)) = self.supervisor.take() {
            drop(stop);
            let _ = supervisor.join();
        }
    }
}

fn options(sockets: &Path) -> PgConnectOptions {
    PgConnectOptions::new_without_pgpass()
        .socket(sockets)
        .port(5432)
        .username("matrixlens")
        .database("postgres")
}

fn socket_dir(dir: &Path) -> PathBuf {
    match dir.join("socket") {
        near if near.join(SOCKET).as_os_str().len() <= LONGEST_SOCKET_PATH => near,
        _ => format!(
            "/tmp/matrixlens-{:x}",
            fingerprint([&*dir.to_string_lossy()])
        )
        .into(),
    }
}

/// The folder of Postgres's programs: of this major version if one is given, else the newest.
pub fn programs(version: Option<&str>) -> Result<PathBuf> {
    let patterns = [
        "/usr/lib/postgresql/*/bin",
        "/usr/pgsql-*/bin",
        "/opt/homebrew/opt/postgresql*/bin",
        "/usr/local/opt/postgresql*/bin",
    ];
    let mut usual: Vec<PathBuf> = patterns
        .iter()
        .flat_map(|pattern| glob::glob(pattern))
        .flatten()
        .flatten()
        .collect();
    usual.sort_by(|a, b| {
        matrixlens_core::model::text::natural_order(&b.to_string_lossy(), &a.to_string_lossy())
    });
    let on_path: Vec<PathBuf> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let fits = |folder: &PathBuf| {
        let Ok(output) = Command::new(folder.join("postgres"))
            .arg("--version")
            .output()
        else {
            return false;
        };
        let text = String::from_utf8_lossy(&output.stdout);
        let major = text
            .split(|c: char| !c.is_ascii_digit())
            .find(|digits| !digits.is_empty());
        folder.join("initdb").exists() && version.is_none_or(|version| major == Some(version))
    };
    // PATH may hold only links to a few of the programs.
    let real = |folder: PathBuf| {
        Some(
            folder
                .join("postgres")
                .canonicalize()
                .ok()?
                .parent()?
                .to_owned(),
        )
    };
    on_path
        .into_iter()
        .chain(usual)
        .filter_map(real)
        .find(fits)
        .with_context(|| {
            let (suffix, wanted) = version.map_or(Default::default(), |version| {
                (format!("-{version}"), format!(" {version}"))
            });
            format!(
                "cannot find the programs of Postgres{wanted}. Install them with `sudo apt-get \
             install postgresql{suffix}` \
             (Fedora: `sudo dnf install postgresql-server`; macOS: `brew install \
             postgresql@17`), or set DATABASE_URL"
            )
        })
}

struct Postgres {
    programs: PathBuf,
    data: PathBuf,
    sockets: PathBuf,
    log: PathBuf,
    /// The user who runs Postgres when we are root.
    user: Option<User>,
}

impl Postgres {
    fn prepare(dir: &Path) -> Result<Self> {
        let data = dir.join("postgres");
        let version = fs::read_to_string(data.join("PG_VERSION")).ok();
        let mut user = None;
        if Uid::effective().is_root() {
            let owner = fs::metadata(&data)
                .ok()
                .and_then(|data| User::from_uid(data.uid().into()).ok()?);
            let usual = || {
                ["postgres", "nobody"]
                    .into_iter()
                    .find_map(|name| User::from_name(name).ok()?)
            };
            user = Some(
                owner
                    .filter(|owner| !owner.uid.is_root())
                    .or_else(usual)
                    .context("no user to run Postgres as")?,
            );
            fs::set_permissions(
                dir,
                Permissions::from_mode(fs::metadata(dir)?.mode() | 0o011),
            )?;
        }
        let programs = programs(version.as_deref().map(str::trim))?;
        let postgres = Self {
            programs,
            data,
            sockets: socket_dir(dir),
            log: dir.join("postgres.log"),
            user,
        };
        postgres.private_dir(&postgres.sockets)?;
        if version.is_none() {
            postgres.initialise(dir)?;
        }
        Ok(postgres)
    }

    /// Whoever can reach the socket is trusted, so these folders are the only guard.
    fn private_dir(&self, dir: &Path) -> Result<()> {
        let owner = self.user.as_ref().map_or(Uid::effective(), |user| user.uid);
        if fs::create_dir(dir).is_ok() {
            chown(
                dir,
                Some(owner.as_raw()),
                self.user.as_ref().map(|user| user.gid.as_raw()),
            )?;
        }
        let found = fs::symlink_metadata(dir)
            .with_context(|| format!("cannot create {}", dir.display()))?;
        ensure!(
            found.is_dir() && found.uid() == owner.as_raw(),
            "{} belongs to another user",
            dir.display()
        );
        Ok(fs::set_permissions(dir, Permissions::from_mode(0o700))?)
    }

    /// Builds the cluster aside, so that an interrupted first start leaves nothing half made.
    fn initialise(&self, dir: &Path) -> Result<()> {
        let fresh = dir.join("postgres.new");
        let _ = fs::remove_dir_all(&fresh);
        self.private_dir(&fresh)?;
        let mut initdb = self.command("initdb");
        let output = initdb
            .args([
                "-E",
                "UTF8",
                "--locale=C",
                "-U",
                "matrixlens",
                "--auth=trust",
                "-D",
            ])
            .arg(&fresh)
            .output()?;
        let hint = self.user.as_ref().map_or(String::new(), |user| {
            format!(
                "\nPostgres runs as {}, who must be able to enter every folder above {}",
                user.name,
                dir.display()
            )
        });
        ensure!(
            output.status.success(),
            "initdb failed: {}{hint}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(fs::rename(fresh, &self.data)?)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        // With its own process group, Ctrl-C doesn't stop Postgres before the server has drained.
        command
            .env_clear()
            .env("LC_ALL", "C")
            .current_dir("/")
            .stdin(Stdio::null())
            .process_group(0);
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    fn spawn(&self) -> std::io::Result<Child> {
        let mut command = self.command("postgres");
        command
            .arg("-D")
            .arg(&self.data)
            .arg("-k")
            .arg(format!("\"{}\"", self.sockets.display()));
        command.args([
            "-c",
            "listen_addresses=",
            "-c",
            "port=5432",
            "-c",
            "max_connections=200",
            "-c",
            "log_min_error_statement=panic",
        ]);
        command
            .stdout(Stdio::null())
            .stderr(File::options().create(true).append(true).open(&self.log)?);
        #[cfg(target_os = "linux")]
        // SAFETY: one system call, which neither allocates nor locks. It ends Postgres even if we
        // are killed.
        unsafe {
            command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGINT)?));
        }
        command.spawn()
    }

    /// Needs a thread of its own, because the death signal follows the thread that spawned the
    /// child.
    fn supervise(self, stop: mpsc::Receiver<()>) {
        let is_up = || UnixStream::connect(self.sockets.join(SOCKET)).is_ok();
        let (mut child, mut was_up, mut starts) = (None::<Child>, false, 0);
        loop {
            child.take_if(|child| !matches!(child.try_wait(), Ok(None)));
            was_up = was_up || is_up();
            // A cluster that survived an earlier server is used as it is.
            if child.is_none() && !is_up() {
                starts += 1;
                if !was_up && starts > 50 {
                    return;
                }
                child = self
                    .spawn()
                    .inspect_err(|error| tracing::error!(%error, "cannot start Postgres"))
                    .ok();
            }
            if stop.recv_timeout(Duration::from_millis(200)) != Err(mpsc::RecvTimeoutError::Timeout)
            {
                break;
            }
        }
        let survivor = || {
            fs::read_to_string(self.data.join("postmaster.pid"))
                .ok()?
                .lines()
                .next()?
                .parse()
                .ok()
        };
        if let Some(pid) = child
            .as_ref()
            .map(|child| child.id() as i32)
            .or_else(|| is_up().then(survivor)?)
        {
            let _ = kill(Pid::from_raw(pid), Signal::SIGINT);
            child.map(|mut child| child.wait());
        }
    }
}
