//! Retention, metrics, backups and upgrades.

use crate::{
    pages::matrix_run,
    published::path,
    support::{scenario::Run, *},
};
use matrixlens::cluster;
use serde_json::{Value, json};

/// A client program of the newest Postgres that is installed.
fn client(program: &str) -> std::process::Command {
    command(cluster::programs(None).unwrap().join(program).to_str().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn by_default_results_stay_and_retention_keeps_the_roll_ups() {
    let mut setup = Setup::new(Mode::NoGitHub).await;
    setup.set(&[("RECONCILE_SECONDS", "1")]);
    let mut app = setup.start();
    for days in [5, 50, 200] {
        let job =
            json!({"name": "a", "status": "passed", "duration_s": 3600, "steps": [{"name": "Build", "duration_s": 1}]});
        app.upload(json!({"id": days, "created_at": chrono::Utc::now() - chrono::TimeDelta::days(days), "finished": true, "jobs": [job]})).await;
    }
    app.deliver("ping", json!({})).await;
    app.sql("update deliveries set received_at = now() - interval '8 days'").await;
    until("pruned deliveries", async || app.count("deliveries").await == 0).await;
    assert_eq!(app.count("jobs where details is not null").await, 3);

    let year = app.text("/r/acme/widgets/trends?days=365&csv=data").await;
    app.setup.set(&[("KEEP_DETAILS_DAYS", "30"), ("KEEP_RUNS_DAYS", "100")]);
    app.restart();
    until("pruned runs", async || {
        [app.count("jobs").await, app.count("jobs where details is not null").await] == [2, 1]
    })
    .await;
    app.put_config(REPO, "# a change").await;
    assert_eq!((year.lines().count(), app.text("/r/acme/widgets/trends?days=365&csv=data").await), (4, year));
}

#[tokio::test(flavor = "multi_thread")]
async fn metrics_and_logs_tell_how_it_is_doing() {
    let app = TestApp::start(Mode::Token).await;
    Run::on_branch("ci", "main", "aaa").play(&app).await;
    let names = [
        "queue_depth ",
        "queue_age_seconds ",
        "delivery_lag_seconds 0",
        "github_rate_limit_remaining 4321",
        "route=\"/webhooks/github\",status=\"202\"} 1",
    ];
    has(&app.text("/metrics").await, &names);
    let id = app.anonymous(reqwest::Method::GET, "/healthz").send().await.unwrap().headers()["x-request-id"]
        .to_str()
        .unwrap()
        .to_owned();
    let lines: Vec<Value> = app.server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["request_id"] == id && line["path"] == "/healthz" && line["status"] == 200));
    assert!([SECRET, fake_github::TOKEN].iter().all(|secret| !app.server.log().contains(secret)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_private_cluster_is_backed_up_while_it_runs_and_restored() {
    let app = Setup::new(Mode::NoGitHub).await.with_private_cluster().start();
    app.upload(matrix_run(60, true)).await;
    let (report, dump) = (app.report(1).await, app.file("backup", ""));
    let as_documented = |app: &TestApp, program: &str, args: &[&str]| {
        stdout(
            client(program)
                .arg("-h")
                .arg(app.files.path().join("data/socket"))
                .args(["-U", "matrixlens", "-d", "postgres"])
                .args(args)
                .output()
                .unwrap(),
        )
    };
    as_documented(&app, "pg_dump", &["-Fc", "-f", &dump]);
    let dump = std::fs::read(dump).unwrap();
    drop(app);

    let mut fresh =
        Setup::new(Mode::NoGitHub).await.with_private_cluster().start_with(|setup| setup.serve(&["--role", "web"]));
    as_documented(
        &fresh,
        "pg_restore",
        &["--clean", "--if-exists", "--no-owner", "--single-transaction", &fresh.file("backup", dump)],
    );
    fresh.restart();
    assert_eq!(fresh.report(1).await, report);
    // The commands need no token where they can open the data.
    has(
        &stdout(cli(&["repo", "list", "--data-dir", fresh.files.path().join("data").to_str().unwrap()], &[], b"")),
        &[REPO],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_can_be_partitioned_as_the_manual_says() {
    let mut app = TestApp::start(Mode::NoGitHub).await;
    let run =
        |repo: &str, status: &str| json!({"repo": repo, "id": 1, "jobs": [{"name": "a", "id": 1, "status": status}]});
    for repo in [REPO, "acme/second", "acme/third"] {
        app.upload(run(repo, "running")).await;
    }
    let manual = std::fs::read_to_string(path("docs/operating.md")).unwrap();
    app.server.kill();
    app.sql(manual.split("```sql").nth(1).unwrap().split("```").next().unwrap()).await;
    app.restart();
    app.upload(run(REPO, "passed")).await;
    app.settle().await;
    assert_eq!(app.report(1).await["totals"]["passed"], 1);
    assert_eq!([app.count("jobs").await, app.count("(select distinct tableoid from jobs) used").await], [3, 2]);
}

/// Each release adds its own dump to `tests/dumps`; CONTRIBUTING.md says how.
#[tokio::test(flavor = "multi_thread")]
async fn what_each_release_stored_opens_whole() {
    let dumps: Vec<_> = glob::glob(&path("tests/dumps/*.sql")).unwrap().flatten().collect();
    assert!(!dumps.is_empty());
    for dump in dumps {
        let setup = Setup::new(Mode::NoGitHub).await;
        stdout(
            client("psql").args([&setup.variables[0].1, "-qv", "ON_ERROR_STOP=1", "-f"]).arg(&dump).output().unwrap(),
        );
        let app = setup.start();
        app.settle().await;
        let expected: Value = serde_json::from_slice(&std::fs::read(dump.with_extension("json")).unwrap()).unwrap();
        for (route, parts) in expected.as_object().unwrap() {
            has(
                &app.text(route).await,
                &parts.as_array().unwrap().iter().map(|part| part.as_str().unwrap()).collect::<Vec<_>>(),
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_from_a_newer_release_is_refused() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.sql("insert into _sqlx_migrations (version, description, success, checksum, execution_time) values (9999, 'later', true, '', 0)").await;
    has(&stderr_of_failure(app.serve(&[]).output().unwrap()), &["newer than this matrixlens"]);
}

#[test]
fn without_postgres_s_programs_the_command_that_installs_them_is_named() {
    let dir = open_dir();
    std::fs::create_dir(dir.path().join("postgres")).unwrap();
    std::fs::write(dir.path().join("postgres/PG_VERSION"), "99\n").unwrap();
    let output = cli(&["serve", "--listen", "127.0.0.1:0", "--data-dir", dir.path().to_str().unwrap()], &[], b"");
    has(&stderr_of_failure(output), &["apt-get install postgresql-99"]);
}
