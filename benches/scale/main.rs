//! `make bench`: measures the figures of `docs/methods/performance.md` on loopback, each beside its
//! baseline.

mod comments;
mod coordinator;
mod day;
mod history;
mod load;
mod logs;
mod neighbours;
mod offline;
mod reading;
mod side_by_side;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;
mod test_results;
mod writing;

use sqlx::ConnectOptions;
use support::{Mode, Setup, TestApp};

fn row(work: &str, measured: String, baseline: String, target: &str, is_met: bool) {
    let verdict = if target.is_empty() {
        ""
    } else if is_met {
        "met"
    } else {
        "missed"
    };
    println!("| {work} | {measured} | {baseline} | {target} | {verdict} |");
}

fn percentile(values: Vec<f64>, share: f64) -> f64 {
    matrixlens_core::report::quantile(values, share).unwrap()
}

/// This build's server, or else that of another binary.
async fn server(other_binary: Option<&str>) -> TestApp {
    let mut setup = Setup::new(Mode::App).await;
    setup.set(&[("POOL_SIZE", "16")]);
    let app = setup.start_with(|setup| {
        let mut serve = support::command(other_binary.unwrap_or(support::BINARY));
        serve.arg("serve").envs(setup.variables.iter().cloned());
        serve
    });
    let durability = "pg_settings where name in ('fsync', 'synchronous_commit', \
                      'full_page_writes') and setting = 'on'";
    assert_eq!(app.count(durability).await, 3, "durability must be on");
    app
}

async fn repo_id(app: &TestApp, name: &str) -> i64 {
    let query = sqlx::query_scalar("select id from repos where name = $1");
    query.bind(name).fetch_one(&app.db).await.unwrap()
}

/// On Citus, that of all nodes together.
async fn database_bytes(app: &TestApp) -> i64 {
    let name = app.db.connect_options().get_database().unwrap().to_owned();
    let mut bytes = 0;
    for node in app.postgres.nodes() {
        let query = sqlx::query_scalar::<_, i64>("select pg_database_size($1)").bind(&name);
        bytes += query
            .fetch_one(&mut node.connect().await.unwrap())
            .await
            .unwrap();
    }
    bytes
}

/// The most memory that a process has held, in megabytes. It takes Linux's `/proc`.
fn peak_megabytes(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(
        status
            .split("VmHWM:")
            .nth(1)?
            .split_whitespace()
            .next()?
            .parse::<f64>()
            .ok()?
            * 1024.0
            / 1e6,
    )
}

#[tokio::main(flavor = "multi_thread", worker_threads = 1)]
async fn main() {
    // `BENCH_ONLY=writing` or `BENCH_JOBS=1000000` give a quicker look.
    let wanted = |part: &str| std::env::var("BENCH_ONLY").map_or(true, |only| only.contains(part));
    let jobs = std::env::var("BENCH_JOBS").map_or(10_000_000, |jobs| jobs.parse().unwrap());
    println!("| Work | Measured | Baseline | Target | |\n|---|---|---|---|---|");
    if wanted("offline") {
        offline::measure();
        logs::measure().await;
    }
    if wanted("neighbours") {
        neighbours::measure().await;
    }
    if wanted("tests") {
        test_results::measure().await;
    }
    if wanted("day") {
        day::measure().await;
    }
    if wanted("coordinator") {
        coordinator::measure().await;
    }
    if let Ok(other_binary) = std::env::var("BENCH_BESIDE") {
        side_by_side::measure(&other_binary).await;
    }
    let app = server(None).await;
    if wanted("comments") {
        comments::measure(&app).await;
    }
    if wanted("reading") {
        reading::measure(&app, jobs).await;
    }
    if wanted("writing") {
        writing::measure(&app).await;
    }
    if let Some(peak) = peak_megabytes(app.server.process.id()) {
        row(
            "Server memory, at its peak",
            format!("{peak:.0} MB"),
            String::new(),
            "under 150 MB",
            peak < 150.0,
        );
    }
}
