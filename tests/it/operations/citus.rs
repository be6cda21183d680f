//! `matrixlens distribute`, and a server on a Citus cluster. Each test starts a cluster of its own.

use super::upgrades;
use crate::support::citus::{Citus, Node};
use crate::support::postgres::{distribute, execute};
use crate::support::*;
use matrixlens_app::{SHARDED_TABLES, as_migration_block};
use reqwest::Method;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

fn refusal(url: &str) -> String {
    stderr_of_failure(cli(&["distribute"], &[("DATABASE_URL", url)], b""))
}

fn run(repo: &str, id: usize) -> Value {
    let job = json!({"name": "a", "status": "failed", "tags": {"os": id % 3}, "error": {"line": "no scan"}});
    json!({"repo": repo, "id": id, "sha": format!("sha{id}"), "branch": "main", "finished": true, "jobs": [job]})
}

async fn texts(app: &Setup, query: &'static str) -> Vec<String> {
    sqlx::query_scalar(query).fetch_all(&app.db).await.unwrap()
}

const DISTRIBUTED: &str = "pg_dist_partition where partmethod = 'h'";

#[tokio::test(flavor = "multi_thread")]
async fn without_citus_distribute_refuses_and_changes_nothing() {
    has(&refusal(""), &["set DATABASE_URL"]);
    let app = Setup::new(Mode::NoGitHub)
        .await
        .with_private_cluster()
        .start();
    let url = app.another_private_database().await;
    has(
        &refusal(&url),
        &["does not run Citus", "shared_preload_libraries"],
    );
    let status = cli(&["status"], &[("DATABASE_URL", &url)], b"");
    has(&stderr_of_failure(status), &["no matrixlens database"]);
}

/// A new table with a `repo_id` must be added to one of the two lists.
#[tokio::test(flavor = "multi_thread")]
async fn every_table_of_a_repository_is_sharded_or_meant_to_stay_on_the_coordinator() {
    let app = TestApp::without_a_worker().await;
    let mut listed = [
        SHARDED_TABLES,
        &["imports", "owner_addresses", "refusals", "tokens"],
    ]
    .concat();
    listed.sort_unstable();
    let with_a_repo = "select table_name::text from information_schema.columns
                       where table_schema = 'public' and column_name = 'repo_id' order by table_name";
    assert_eq!(texts(&app, with_a_repo).await, listed);
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "citus-tests"), ignore = "needs Citus")]
async fn distribute_opens_each_released_dump_and_can_be_run_again() {
    let citus = Citus::start().await;
    for release in upgrades::releases() {
        let setup = Setup::empty(citus.postgres.clone()).await;
        upgrades::restore(setup.database_url(), &release);
        let tables = format!("Distributed {} tables", SHARDED_TABLES.len());
        has(
            &distribute(setup.database_url()),
            &[&tables, "holds the results of"],
        );
        has(&distribute(setup.database_url()), &["already distributed"]);
        let app = setup.start();
        upgrades::assert_opens_whole(&app, &release).await;
        app.upload(run(REPO, 900)).await;
        assert_eq!(app.report(900).await["totals"]["failed"], 1);

        assert_eq!(
            app.count("pg_dist_partition").await,
            SHARDED_TABLES.len() as i64
        );
        assert_eq!(
            app.count(&format!(
                "(select distinct colocationid from {DISTRIBUTED}) groups"
            ))
            .await,
            1
        );
        let left_behind = format!("{DISTRIBUTED} and pg_relation_size(logicalrelid) > 0");
        assert_eq!(app.count(&left_behind).await, 0);
    }
}

/// Releases before 0.3.0 could not be distributed, so the later migrations of those are left out.
#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "citus-tests"), ignore = "needs Citus")]
async fn a_database_that_a_release_has_distributed_is_migrated() {
    let citus = Citus::start().await;
    for release in upgrades::releases() {
        if ["0.1.0", "0.2.0"].contains(&release.as_str()) {
            continue;
        }
        let setup = Setup::empty(citus.postgres.clone()).await;
        upgrades::restore(setup.database_url(), &release);
        // Leaving `probes` out makes it like a table that a later migration adds.
        let as_that_release_did = sqlx::query(
            "select create_distributed_table(name, 'repo_id') from unnest($1::text[]) name
             where to_regclass(name) is not null and name <> 'probes'",
        );
        as_that_release_did
            .bind(SHARDED_TABLES)
            .execute(&setup.db)
            .await
            .unwrap();
        let app = setup.start();
        assert_eq!(app.count(DISTRIBUTED).await, SHARDED_TABLES.len() as i64);
        upgrades::assert_opens_whole(&app, &release).await;
        // What migrations do.
        app.sql(&as_migration_block(
            "alter table runs add later integer not null default 1, drop other_prs;
             create index runs_by_later on runs (repo_id, later);
             create function doubled(number integer) returns integer immutable return 2 * number;
             update runs set later = doubled(later);",
        ))
        .await;
        assert_eq!(
            app.count("runs where later = 2").await,
            app.count("runs").await
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "citus-tests"), ignore = "needs Citus")]
async fn distribute_names_what_the_cluster_lacks() {
    let mut citus = Citus::start().await;
    has(
        &refusal(&citus.workers[0].url()),
        &["must name the coordinator"],
    );
    execute(&citus.postgres.options, "create database bare").await;
    let bare = postgres::url_of(&citus.postgres.options.clone().database("bare"));
    has(&refusal(&bare), &["create extension citus"]);
    execute(
        &citus.postgres.options.clone().database("bare"),
        "create extension citus",
    )
    .await;
    has(&refusal(&bare), &["no workers", "citus_add_node"]);
    citus.workers[1].kill();
    let silent = format!("127.0.0.1:{} does not answer", citus.workers[1].port);
    has(&refusal(&citus.coordinator.url()), &[&silent]);
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "citus-tests"), ignore = "needs Citus")]
async fn the_remedy_for_citus_s_own_certificate_works() {
    let node = Node::new().await;
    let with_tls = format!("{}?sslmode=require", node.url());
    let message = refusal(&with_tls);
    has(&message, &["X.509 version 1", "sslmode=disable"]);
    let remedy = message
        .split('`')
        .nth(1)
        .unwrap()
        .replace("HOST", "localhost");
    stdout(
        command("sh")
            .args(["-c", &remedy])
            .current_dir(node.data.path())
            .output()
            .unwrap(),
    );
    stdout(node.program("pg_ctl").arg("reload").output().unwrap());
    until("the new certificate", async || {
        refusal(&with_tls).contains("no workers")
    })
    .await;
}

/// A server on the cluster, and the name of a repository on each of its workers.
async fn one_repo_on_each_worker(citus: &Citus) -> (TestApp, [String; 2]) {
    let mut setup = Setup::empty(citus.postgres.clone()).await;
    distribute(setup.database_url());
    setup.set(&[("RECONCILE_SECONDS", "1"), ("KEEP_RUNS_DAYS", "400")]);
    let app = setup.start();
    for number in 0..8 {
        app.upload(run(&format!("acme/repo-{number}"), 0)).await;
    }
    let mut names = Vec::new();
    for worker in &citus.workers {
        let query = sqlx::query_scalar(
            "select name from repos join pg_dist_shard_placement
             on shardid = get_shard_id_for_distribution_column('runs', id) where nodeport = $1 limit 1",
        );
        names.push(
            query
                .bind(i32::from(worker.port))
                .fetch_one(&app.db)
                .await
                .unwrap(),
        );
    }
    (app, names.try_into().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "citus-tests"), ignore = "needs Citus")]
async fn a_killed_worker_loses_nothing_and_stops_only_its_own_repositories() {
    let mut citus = Citus::start().await;
    let (app, [stopped, going]) = one_repo_on_each_worker(&citus).await;
    let next_id = AtomicUsize::new(1);
    let upload_until_refused = async || {
        let mut acknowledged = Vec::new();
        loop {
            let id = next_id.fetch_add(1, Relaxed);
            match app
                .post(ADMIN, run(&stopped, id).to_string())
                .await
                .status()
                .as_u16()
            {
                200 => acknowledged.push(id),
                status => break (status, acknowledged),
            }
        }
    };
    let kill = async {
        until("some uploads", async || next_id.load(Relaxed) > 40).await;
        citus.workers[0].kill();
    };
    let uploads = futures_util::future::join_all((0..4).map(|_| upload_until_refused()));
    let (uploads, ()) = tokio::join!(uploads, kill);
    assert_eq!(
        uploads
            .iter()
            .map(|(status, _)| *status)
            .collect::<Vec<_>>(),
        [503; 4]
    );
    for path in ["/r/{}", "/r/{}/runs/0", "/api/v1/repos/{}/runs/0/report"] {
        assert_eq!(
            app.status(&path.replace("{}", &stopped), Some(ADMIN)).await,
            503
        );
        assert_eq!(
            app.status(&path.replace("{}", &going), Some(ADMIN)).await,
            200
        );
    }

    // Background work and retention go on for the others.
    let mut old = run(&going, 1);
    old["created_at"] = json!("2020-01-01T00:00:00Z");
    app.upload(old).await;
    let old = format!("/api/v1/repos/{going}/runs/1");
    until("retention", async || {
        app.status(&old, Some(ADMIN)).await == 404
    })
    .await;
    has(
        &app.text("/").await,
        &["cannot be read just now", "unavailable", "is failing in"],
    );
    has(&app.admin(&["status"]), &[&stopped, "does not answer"]);
    app.text("/setup").await;

    citus.workers[0].start().await;
    // Citus does this by itself within a minute.
    app.sql("select recover_prepared_transactions()").await;
    for id in uploads
        .into_iter()
        .flat_map(|(_, acknowledged)| acknowledged)
    {
        let path = format!("/api/v1/repos/{stopped}/runs/{id}");
        until("the worker", async || {
            app.status(&path, Some(ADMIN)).await != 503
        })
        .await;
        assert_eq!(app.get(&path).await["jobs"][0]["error"]["line"], "no scan");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "citus-tests"), ignore = "needs Citus")]
async fn an_upload_and_a_repository_s_pages_touch_one_shard() {
    let citus = Citus::start().await;
    let setup = Setup::empty(citus.postgres.clone()).await;
    distribute(setup.database_url());
    // A statement with tasks for several shards is then refused.
    execute(
        &citus.postgres.options,
        "alter system set citus.multi_task_query_log_level = error",
    )
    .await;
    // Postgres would also try a plan without the values, which it then drops.
    execute(
        &citus.postgres.options,
        "alter system set plan_cache_mode = force_custom_plan",
    )
    .await;
    execute(&citus.postgres.options, "select pg_reload_conf()").await;
    until("the setting", async || {
        sqlx::query("select from runs")
            .execute(&setup.db)
            .await
            .is_err()
    })
    .await;
    let app = setup.start_with(|setup| setup.serve(&["--role", "web"]));
    app.upload(run(REPO, 1)).await;
    let mut of_a_pull = run(REPO, 2);
    (of_a_pull["pr"], of_a_pull["branch"]) = (json!(7), json!("change"));
    app.upload(of_a_pull).await;
    let (status, _) = app
        .send(
            Method::POST,
            "plan",
            json!({"pr": 7, "jobs": [{"name": "a"}]}),
        )
        .await;
    assert_eq!(status, 200);
    let pages = "runs runs/2 pulls pulls/7 compare?base=1&head=2 incidents failures tests flaky known machines \
                 trends costs slow advice settings badge.svg";
    app.text(&format!("/r/{REPO}")).await;
    for page in pages.split_whitespace() {
        app.text(&format!("/r/{REPO}/{page}")).await;
    }
}
