//! No repository or reader takes what another needs. `make bench` has the times and the memory.

use crate::support::{scenario::verdicts, *};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgTransaction};

/// Holds whatever these rows or tables are needed for, until it is dropped.
async fn hold(app: &TestApp, lock: &str) -> PgTransaction<'static> {
    let mut holder = app.db.begin().await.unwrap();
    sqlx::query(AssertSqlSafe(lock))
        .execute(&mut *holder)
        .await
        .unwrap();
    holder
}

fn passed(repo: &str, id: usize) -> Value {
    json!({
        "repo": repo, "id": id, "branch": "main", "finished": true,
        "jobs": [{"name": "a", "status": "passed"}],
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backlog_and_the_readers_who_wait_for_it_hold_up_no_other_repository() {
    let app = TestApp::start(Mode::Token).await;
    app.admin(&[
        "repo",
        "set",
        "acme/busy",
        "--public",
        "--default-branch",
        "main",
    ]);
    let digests = "select pg_advisory_xact_lock(hashtext('digests'), id::int) from repos";
    let holder = hold(&app, digests).await;
    for id in 0..20 {
        app.upload(passed("acme/busy", id)).await;
    }
    let paths: Vec<String> = (0..20)
        .map(|n| format!("/r/acme/busy/badge.svg?n={n}"))
        .collect();
    let readers = join_all(paths.iter().map(|path| app.status(path, None)));
    let the_other = async {
        app.until_blocked_in("advisory").await;
        app.github.push(7, "aaa");
        let mut run = passed(REPO, 1);
        run["pr"] = json!(7);
        run["branch"] = json!("change");
        app.upload(run).await;
        until("its comment", async || app.github.comments(7).len() == 1).await;
        has(&app.text("/r/acme/widgets/runs/1").await, &["passed"]);
        drop(holder);
    };
    let (statuses, ()) = tokio::join!(readers, the_other);
    assert_eq!(statuses, [200; 20]);
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_of_one_address_share_the_work_but_never_another_s_answer() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let names = (0..1500).map(|n| json!({"name": format!("{n:0200}"), "status": "passed"}));
    app.upload(json!({"id": 1, "jobs": names.collect::<Vec<_>>()}))
        .await;
    app.settle().await;
    let path = format!("{R}/runs/1");
    let holder = hold(&app, "lock table jobs").await;
    let readers = join_all((0..12).map(|_| app.get(&path)));
    let stranger = async {
        app.until_blocked_in("jobs").await;
        assert_eq!(app.status(&path, None).await, 404);
        let reading = "pg_stat_activity where datname = current_database()
                       and wait_event = 'relation' and query like '%jobs%'";
        assert_eq!(app.count(reading).await, 1);
        drop(holder);
    };
    let (documents, ()) = tokio::join!(readers, stranger);
    assert!(
        documents
            .iter()
            .all(|run| run["jobs"].as_array().unwrap().len() == 1500)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn agents_take_turns_like_other_readers() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload(passed(REPO, 1)).await;
    app.settle().await;
    let holder = hold(&app, "lock table jobs").await;
    let ask = |_| {
        crate::agents::post(&app, "run_report", json!({"repo": REPO, "run": 1}))
            .bearer_auth(ADMIN)
            .send()
    };
    let the_others = async {
        let reading =
            "pg_stat_activity where datname = current_database() and wait_event = 'relation'";
        until("both turns", async || app.count(reading).await >= 2).await;
        assert_eq!(app.status("/api/v1/repos", Some(ADMIN)).await, 200);
        assert_eq!(app.count(reading).await, 2);
        drop(holder);
    };
    let (answers, ()) = tokio::join!(join_all((0..20).map(ask)), the_others);
    for answer in answers {
        has(&answer.unwrap().text().await.unwrap(), &["1 job passed"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repository_is_deleted_cleanly_while_an_upload_holds_its_run() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload(passed(REPO, 1)).await;
    app.hurry().await;
    // The upload has its run, and is yet to refer to the repository.
    let holder = hold(&app, "lock table jobs").await;
    let more = json!({"id": 1, "jobs": [{"name": "b", "tags": {"os": "new"}}]});
    let deletion = async {
        app.until_blocked_in("jobs").await;
        let request = app.anonymous(Method::DELETE, R).bearer_auth(ADMIN).send();
        let both_wait = async {
            until("the deletion's wait", async || {
                app.waiting_for_locks().await >= 2
            })
            .await;
            drop(holder);
        };
        tokio::join!(request, both_wait).0.unwrap().status()
    };
    let (_, deleted) = tokio::join!(app.upload(more), deletion);
    assert_eq!(deleted, 204);
    app.settle().await;
    assert_eq!([app.count("runs").await, app.count("jobs").await], [0, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn tags_that_never_recur_are_left_out_so_that_jobs_have_a_history() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let run = |id: usize| {
        let job = |os: &str, status: &str| {
            let tags =
                json!({"os": os, "commit": format!("abc{id}"), "host": format!("{os}-{id}")});
            json!({"name": os, "status": status, "tags": tags, "error": {"line": "a.c:1: error: x"}})
        };
        json!({
            "id": id, "sha": format!("abc{id}"), "branch": "main", "finished": true,
            "jobs": [job("linux", "failed"), job("mac", "passed")],
        })
    };
    for id in 0..6 {
        app.upload(run(id)).await;
    }
    app.hurry().await;
    let mut change = run(6);
    change["pr"] = json!(1);
    change["branch"] = json!("change");
    app.upload(change).await;
    assert_eq!(
        verdicts(&app.report(6).await),
        ["linux: known, fails_on_base"]
    );
    let note = "History leaves out <code>commit</code>, <code>host</code>";
    has(&app.text("/r/acme/widgets/trends").await, &[note]);

    app.put_config(REPO, "[history]\ntags = ['os', 'host']")
        .await;
    app.hurry().await;
    assert!(
        !app.text("/r/acme/widgets/trends")
            .await
            .contains("leaves out")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_page_over_a_large_history_does_not_wait_for_its_finding_and_says_so() {
    // No worker renews it meanwhile.
    let setup = Setup::new(Mode::NoGitHub).await;
    let app = setup.start_with(|setup| setup.serve(&["--role", "web"]));
    let is_behind = async || {
        app.text("/r/acme/widgets/trends")
            .await
            .contains("have just ended")
    };
    app.upload(passed(REPO, 1)).await;
    assert!(!is_behind().await);
    app.upload(passed(REPO, 2)).await;
    assert!(!is_behind().await);
    app.sql("update runs set next_job = 100000").await;
    app.upload(passed(REPO, 3)).await;
    assert!(is_behind().await);
    app.get(&format!("{R}/regressions")).await;
    assert!(!is_behind().await);
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_who_share_a_large_run_s_matrix_see_every_change_at_once() {
    let app = TestApp::without_a_worker().await;
    let jobs = (0..5000)
        .map(|n| json!({"name": n, "status": "passed", "tags": {"a": 1, "b": 1, "c": 1, "d": 1}}));
    app.upload(json!({"id": 1, "jobs": jobs.collect::<Vec<_>>()}))
        .await;
    let failed = async || app.report(1).await["totals"]["failed"].take();
    assert_eq!(failed().await, 0);
    app.upload(json!({"id": 1, "jobs": [{"name": "late", "status": "failed"}]}))
        .await;
    assert_eq!(failed().await, 1);
    app.configure("[jobs]\nignore = ['late']").await;
    assert_eq!(failed().await, 0);

    // The page makes only the rows that it shows, but counts all of them.
    let page = "/r/acme/widgets/runs/1";
    has(&app.text(page).await, &["of 5000 rows"]);
    assert_eq!(
        app.text(&format!("{page}?csv=jobs")).await.lines().count(),
        5001
    );
}

/// An import makes days stale for as long as it lasts.
#[tokio::test(flavor = "multi_thread")]
async fn a_reader_does_not_wait_for_days_that_become_stale_while_it_reads() {
    let app = TestApp::without_a_worker().await;
    let jobs = json!([{"name": "a", "status": "passed", "duration_s": 3600}]);
    app.upload(json!({"id": 1, "created_at": "2026-01-05T10:00:00Z", "jobs": jobs}))
        .await;
    app.text("/r/acme/widgets/badge.svg").await;
    assert_eq!(app.count("stale_days").await, 1);

    let mut import = hold(&app, "select from stale_days where repo_id = 1 for update").await;
    let another_day = async {
        app.until_blocked_in("delete from%stale_days").await;
        let insert = sqlx::query("insert into stale_days values (1, '2026-01-06')");
        insert.execute(&mut *import).await.unwrap();
        import.commit().await.unwrap();
    };
    let (trends, ()) = tokio::join!(app.text("/r/acme/widgets/trends?csv=data"), another_day);
    has(&trends, &["2026-01-05,100"]);
    assert_eq!(app.count("stale_days").await, 1);
}
