//! What earlier releases stored, backups, and analysing stored runs again.

use crate::{client::published::path, dashboard::pages::matrix_run, support::*};
use postgres::Postgres;
use serde_json::{Value, json};

/// A client program of the newest Postgres that is installed.
fn client(program: &str) -> std::process::Command {
    command(
        matrixlens_app::cluster::programs(None)
            .unwrap()
            .join(program)
            .to_str()
            .unwrap(),
    )
}

/// Runs the manual's block of commands that holds `marker`, on the app's private cluster.
fn as_the_manual_says(app: &TestApp, marker: &str) {
    let manual = std::fs::read_to_string(path("docs/guides/operating.md")).unwrap();
    let blocks = manual
        .split("```sh")
        .filter_map(|rest| rest.split("```").next());
    let block = blocks.skip(1).find(|block| block.contains(marker)).unwrap();
    let programs = matrixlens_app::cluster::programs(None).unwrap();
    let mut shell = command("/bin/sh");
    shell.args(["-ec", &block.replace("DATA_DIR", "$PWD/data")]);
    stdout(
        shell
            .env("PATH", programs)
            .current_dir(app.files.path())
            .output()
            .unwrap(),
    );
}

async fn empty_private_cluster() -> TestApp {
    let setup = Setup::new(Mode::NoGitHub).await.with_private_cluster();
    setup.start_with(|setup| setup.serve(&["--role", "web"]))
}

/// A database as a release left it, with no server yet.
async fn stored_by(release: &str) -> Setup {
    let setup = Setup::empty(Postgres::shared().await).await;
    restore(setup.database_url(), release);
    setup
}

pub fn restore(url: &str, release: &str) {
    let dump = path(&format!("tests/dumps/{release}.sql"));
    stdout(
        client("psql")
            .args([url, "-qv", "ON_ERROR_STOP=1", "-f", &dump])
            .output()
            .unwrap(),
    );
}

async fn assert_whole(app: &TestApp, release: &str) {
    let expected = crate::client::published::read(&format!("tests/dumps/{release}.json"));
    // The trends' CSV of the first two releases has seconds under "Compute hours".
    let expected = expected.replace("120,120,210,30", "120,120,0.058,30");
    let expected: std::collections::BTreeMap<&str, Vec<String>> =
        serde_json::from_str(&expected).unwrap();
    for (route, parts) in expected {
        has(
            &app.text(route).await,
            &parts.iter().map(String::as_str).collect::<Vec<_>>(),
        );
    }
}

async fn until_analysed_again(app: &TestApp) {
    let behind = format!(
        "runs where analysis_version < {}",
        matrixlens_core::model::ANALYSIS_VERSION
    );
    until("the new analysis", async || app.count(&behind).await == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_private_cluster_is_backed_up_while_it_runs_and_restored() {
    let app = Setup::new(Mode::NoGitHub)
        .await
        .with_private_cluster()
        .start();
    app.upload(matrix_run(60, true)).await;
    let report = app.report(1).await;
    as_the_manual_says(&app, "pg_dump");
    let backup = std::fs::read(app.files.path().join("backup.dump")).unwrap();
    drop(app);

    let mut fresh = empty_private_cluster().await;
    fresh.file("backup.dump", backup);
    as_the_manual_says(&fresh, "pg_restore");
    fresh.restart();
    assert_eq!(fresh.report(1).await, report);
    // The commands need no token where they can open the data.
    let data = fresh.files.path().join("data");
    has(
        &stdout(cli(
            &["repo", "list", "--data-dir", data.to_str().unwrap()],
            &[],
            b"",
        )),
        &[REPO],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_older_release_s_backup_is_restored_into_a_newer_database() {
    let old = empty_private_cluster().await;
    let url = old.another_private_database().await;
    restore(&url, "0.1.0");
    let backup = client("pg_dump")
        .args([&url, "-Fc"])
        .output()
        .unwrap()
        .stdout;
    drop(old);
    let as_0_1_0_documented = |app: &TestApp| {
        let mut restore = client("pg_restore");
        restore.arg("-h").arg(app.files.path().join("data/socket"));
        restore.args([
            "-U",
            "matrixlens",
            "-d",
            "postgres",
            "--clean",
            "--if-exists",
            "--no-owner",
            "--single-transaction",
        ]);
        stdout(
            restore
                .arg(app.files.path().join("backup.dump"))
                .output()
                .unwrap(),
        );
    };
    let ways: [&dyn Fn(&TestApp); 2] = [
        &|app| as_the_manual_says(app, "pg_restore"),
        &as_0_1_0_documented,
    ];
    for restore in ways {
        let mut app = empty_private_cluster().await;
        app.file("backup.dump", &backup);
        restore(&app);
        app.restart();
        let hooked = "/api/v1/repos/acme/hooked/runs/3";
        until("the waiting delivery", async || {
            app.status(hooked, Some(ADMIN)).await == 200
        })
        .await;
        assert_whole(&app, "0.1.0").await;
    }
}

/// Each release adds its own dump to `tests/dumps`; CONTRIBUTING.md says how.
pub fn releases() -> Vec<String> {
    let dumps = glob::glob(&path("tests/dumps/*.sql")).unwrap().flatten();
    let releases: Vec<String> = dumps
        .map(|dump| dump.file_stem().unwrap().to_str().unwrap().to_owned())
        .collect();
    assert!(!releases.is_empty());
    releases
}

/// Before and after its runs are analysed again.
pub async fn assert_opens_whole(app: &TestApp, release: &str) {
    app.settle().await;
    assert_whole(app, release).await;
    until_analysed_again(app).await;
    app.settle().await;
    assert_whole(app, release).await;
    assert_eq!(
        app.count("failures where test = 'Race.Two' or line like '%C2065%'")
            .await,
        3
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn what_each_release_stored_opens_whole() {
    for release in releases() {
        let setup = stored_by(&release).await;
        if setup.postgres.is_citus() {
            postgres::distribute(setup.database_url());
        }
        assert_opens_whole(&setup.start(), &release).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn format_1_is_read_before_any_worker_has_run_and_its_strings_become_columns() {
    let setup = stored_by("0.1.0").await;
    let as_after_some_use = "
        update runs set examined = '{log 1 55, notes 2 56, artifact 57}', details_pruned = true
            where external_id = '1';
        update jobs set details = null where run_id = (select id from runs where external_id = '1');
        insert into deliveries (guid, github_repo_id, label, event, outcome) values
            ('a', 1, 'x', '', 'set aside: why'), ('b', 1, 'x', '', 'ignored: so'), ('c', 1, 'x',
                '', 'applied')";
    sqlx::raw_sql(as_after_some_use)
        .execute(&setup.db)
        .await
        .unwrap();
    let mut app = setup.start_with(|setup| setup.serve(&["--role", "web"]));
    let deliveries = app.get("/api/v1/status").await["deliveries"].take();
    let outcomes: Vec<&Value> = deliveries
        .as_array()
        .unwrap()
        .iter()
        .map(|one| &one["outcome"])
        .collect();
    assert_eq!(
        outcomes,
        ["set aside: why", "applied", "ignored: so", "waiting"]
    );
    let examined = "examinations where (kind, attempt, github_id)
                    in (('log', 1, 55), ('notes', 2, 56), ('artifact', 2, 57))";
    assert_eq!(app.count(examined).await, 3);

    let verdict = format!("{R}/runs/2/report");
    has(
        &app.text(&verdict).await,
        &["with the same error, at least since aaa"],
    );
    app.restart();
    until_analysed_again(&app).await;
    has(
        &app.text(&verdict).await,
        &["with the same error, at least since aaa"],
    );
    has(&app.text(&format!("{R}/flaky")).await, &["Race.Two"]);
}

/// To the stored runs, this is what a release with a higher analysis version looks like.
const RAISE_THE_VERSION: &str = "update runs set analysis_version = analysis_version - 1";

#[tokio::test(flavor = "multi_thread")]
async fn history_follows_a_raised_analysis_version_newest_first() {
    let mut setup = Setup::new(Mode::NoGitHub).await;
    setup.set(&[("RECONCILE_SECONDS", "1")]);
    let app = setup.start();
    for (day, status) in [(2, "failed"), (1, "passed"), (3, "failed")] {
        let job = json!({"name": "a", "status": status, "error": {"line": "no scan"}});
        let created_at = format!("2026-01-0{day}T00:00:00Z");
        app.upload(json!({
            "id": day, "branch": "main", "created_at": created_at, "finished": true, "jobs": [job],
        }))
        .await;
    }
    app.settle().await;
    let verdict = async || app.report(3).await["failures"][0]["verdict"].take();
    let trends = app.text("/r/acme/widgets/trends?csv=data").await;

    // The older analysis took every run for a pass.
    app.sql(
        "update digests set body = (select body from digests join runs using (repo_id)
         where repo_id = 1 and id = run_id and external_id = '1') where repo_id = 1;
         delete from failures; delete from rollups",
    )
    .await;
    assert_eq!(verdict().await, "new");
    app.sql(RAISE_THE_VERSION).await;
    until_analysed_again(&app).await;
    assert_eq!(verdict().await, "known");
    assert_eq!(app.count("failures").await, 2);
    assert_eq!(app.text("/r/acme/widgets/trends?csv=data").await, trends);
    let by_transaction = "select external_id from runs order by xmin::text::bigint";
    let order: Vec<String> = sqlx::query_scalar(by_transaction)
        .fetch_all(&app.db)
        .await
        .unwrap();
    assert_eq!(order, ["3", "2", "1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_raised_analysis_version_carries_pruned_details_over() {
    let app = crate::operations::retention::with_a_pruned_run().await;
    app.sql(RAISE_THE_VERSION).await;
    until_analysed_again(&app).await;
    crate::operations::retention::assert_the_pruned_run_still_tells(&app).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_from_a_newer_release_is_refused() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.sql(
        "insert into _sqlx_migrations (version, description, success, checksum,
             execution_time) values (9999, 'later', true, '', 0)",
    )
    .await;
    has(
        &stderr_of_failure(app.serve(&[]).output().unwrap()),
        &["newer than this matrixlens"],
    );
}
