//! What the Postgres at `DATABASE_URL` spends on each piece of work. On Citus that is the coordinator,
//! which more workers do not relieve.

use crate::{load::Until, row, support::*, writing};
use std::collections::HashMap;
use std::time::Instant;

const TASKS: usize = 5000;

pub async fn measure() {
    let app = crate::server(None).await;
    cpu_row(&app, "a delivery", async {
        writing::webhooks(&app, 0).await.requests
    })
    .await;
    cpu_row(&app, "a one-job upload", async {
        writing::one_by_one(&app, 0, Until::TimeIsUp).await.requests
    })
    .await;
    cpu_row(&app, "a whole 372-job run", async {
        writing::whole_runs(&app, "acme/whole").await.requests
    })
    .await;
    cpu_row(&app, "a task that has nothing to do", idle_tasks(&app)).await;
}

/// Each is for a repository that does not exist, so only the queue is measured.
async fn idle_tasks(app: &TestApp) -> usize {
    let started = Instant::now();
    app.sql(&format!(
        "select graphile_worker.add_job('matrixlens', json_build_object('task', 'digest_all', 'repo', -n), 'lane ' || n % 50)
         from generate_series(1, {TASKS}) n"
    ))
    .await;
    app.settle().await;
    let rate = TASKS as f64 / started.elapsed().as_secs_f64();
    row(
        "Tasks through the queue, on one server",
        format!("{rate:.0} a second"),
        String::new(),
        "",
        true,
    );
    TASKS
}

/// `work` gives its number of pieces, once all that follows from them is done.
async fn cpu_row(app: &TestApp, piece: &str, work: impl Future<Output = usize>) {
    let before = cpu_seconds(app).await;
    let pieces = work.await;
    let after = cpu_seconds(app).await;
    let spent = after
        .iter()
        .map(|(pid, seconds)| seconds - before.get(pid).unwrap_or(&0.0));
    let each_s = spent.sum::<f64>() / pieces as f64;
    let measured = format!(
        "{:.2} ms, or {:.0} a second on a core",
        1000.0 * each_s,
        1.0 / each_s
    );
    row(
        &format!("Postgres's CPU for {piece}, with all that follows"),
        measured,
        String::new(),
        "",
        true,
    );
}

/// By the process id of each of the server's connections. Postgres must run on this machine, on Linux.
async fn cpu_seconds(app: &TestApp) -> HashMap<i32, f64> {
    let query = sqlx::query_scalar(
        "select pid from pg_stat_activity where datname = current_database() and application_name = 'matrixlens'",
    );
    let pids: Vec<i32> = query.fetch_all(&app.db).await.unwrap();
    let seconds = |pid: i32| {
        let counters = std::fs::read_to_string(format!("/proc/{pid}/schedstat")).ok()?;
        let nanoseconds: f64 = counters.split(' ').next()?.parse().ok()?;
        Some((pid, nanoseconds / 1e9))
    };
    pids.into_iter().filter_map(seconds).collect()
}
