//! Plans, the runs that follow them, and their score.

use crate::support::{fake_github::REPO_ID, scenario::Run, *};
use chrono::{DateTime, TimeDelta, Utc};
use reqwest::Method;
use serde_json::{Value, json};

/// Two projects with five compilers each.
pub fn names() -> Vec<String> {
    let of = |project| ["a", "b", "c", "d", "e"].map(|cc| format!("{project} {cc}"));
    [of("core"), of("app")].concat()
}

fn entry(name: &str) -> Value {
    let (project, cc) = name.split_once(' ').unwrap();
    json!({"name": name, "tags": {"project": project, "cc": cc}})
}

/// Each job takes 100 seconds, and a run begins each hour.
pub fn run(id: usize, pr: Option<usize>, ran: &[String], failed: &[&str]) -> Value {
    let job = |name: &String| {
        let mut job = entry(name);
        let fails = failed.contains(&name.as_str());
        job["status"] = json!(if fails { "failed" } else { "passed" });
        job["error"] =
            json!(fails.then(|| json!({"line": format!("error: no member named m{id}x")})));
        job["duration_s"] = json!(100);
        job
    };
    let first: DateTime<Utc> = "2026-03-01T00:00:00Z".parse().unwrap();
    json!({
        "id": id, "workflow": "ci", "sha": format!("sha{id}"), "pr": pr, "finished": true,
        "branch": if pr.is_some() { "change" } else { "main" },
        "created_at": first + TimeDelta::hours(id as i64),
        "jobs": ran.iter().map(job).collect::<Vec<_>>(),
    })
}

/// `core a` and `core b` fail together most often, `core a` once alone, and `app c` now and then.
async fn add_history(app: &TestApp) {
    for id in 1..=30 {
        let failed: &[&str] = match id {
            1 => &["core a"],
            _ if id % 3 == 0 => &["core a", "core b"],
            _ if id % 7 == 0 => &["app c"],
            _ => &[],
        };
        app.upload(run(id, Some(id), &names(), failed)).await;
    }
}

pub async fn with_history() -> TestApp {
    let app = TestApp::start(Mode::NoGitHub).await;
    add_history(&app).await;
    app
}

fn request(names: &[String], mut fields: Value) -> Value {
    fields["jobs"] = names.iter().map(|name| entry(name)).collect();
    fields
}

async fn chosen_of(app: &TestApp, names: &[String], fields: Value) -> Vec<String> {
    let (status, plan) = app.send(Method::POST, "plan", request(names, fields)).await;
    assert_eq!(status, 200, "{plan}");
    let [run, skip] = ["run", "skip"]
        .map(|list| serde_json::from_value::<Vec<usize>>(plan[list].clone()).unwrap());
    assert_eq!(run.len() + skip.len(), names.len());
    run.into_iter()
        .map(|position| names[position].clone())
        .collect()
}

pub async fn chosen(app: &TestApp, fields: Value) -> Vec<String> {
    chosen_of(app, &names(), fields).await
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_that_fail_together_count_once_and_a_plan_is_never_empty() {
    let app = with_history().await;
    assert_eq!(
        chosen(&app, json!({"workflow": "ci"})).await,
        ["core a", "app c"]
    );
    assert_eq!(chosen(&app, json!({"budget": 0})).await, ["core a"]);
    for everything in [
        json!({"budget": 1}),
        json!({"workflow": "another"}),
        json!({"event": "merge_group", "pr": 5}),
        json!({"branch": "main"}),
    ] {
        assert_eq!(chosen(&app, everything).await, names());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_last_push_the_changed_projects_the_config_and_new_jobs_weigh_in() {
    let app = with_history().await;
    app.upload(run(31, Some(77), &names(), &["app e"])).await;
    // A push that did not run it has not mended it.
    app.upload(run(32, Some(77), &names()[..2], &[])).await;
    assert_eq!(chosen(&app, json!({"pr": 77})).await, ["core a", "app e"]);

    let with_a_new_one = [names(), vec!["app z".to_owned()]].concat();
    assert_eq!(
        chosen_of(&app, &with_a_new_one, json!({})).await,
        ["core a", "app z"]
    );

    let projects = "projects = [{id = 'core', paths = ['src/']}, {id = 'app', paths = ['ui/']}]";
    app.put_config(REPO, projects).await;
    assert_eq!(
        chosen(&app, json!({"changed_files": ["ui/main.cpp"]})).await,
        ["app c", "app e"]
    );

    app.put_config(
        REPO,
        "[plan]\nalways = ['core e', {project = 'app', cc = 'd'}]",
    )
    .await;
    assert_eq!(chosen(&app, json!({})).await, ["core a", "core e", "app d"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn flakes_and_what_main_already_had_are_no_catches() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let with_errors = |id: usize, pr, failed: &[&str]| {
        let mut document = run(id, pr, &names(), failed);
        document["jobs"][0]["error"] = json!({"line": "error: broken on main"});
        document["jobs"][1]["error"] = json!({"line": "error: a race"});
        document
    };
    app.upload(with_errors(1, None, &["core a", "core b"]))
        .await;
    let mut again = with_errors(1, None, &["core a"]);
    again["attempt"] = json!(2);
    app.upload(again).await;
    for id in 2..=30 {
        let failed: &[&str] = if id % 4 == 0 {
            &["core a", "app d"]
        } else {
            &["core a", "core b"]
        };
        app.upload(with_errors(id, Some(id), failed)).await;
        if id == 8 {
            let (_, plan) = app
                .send(Method::POST, "plan", request(&names(), json!({})))
                .await;
            assert_eq!(plan["skip"], json!([]));
            has(plan["reason"].as_str().unwrap(), &["too little history"]);
        }
    }
    assert_eq!(chosen(&app, json!({"budget": 0.1})).await, ["app d"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_planned_run_says_so_and_the_advice_page_keeps_the_score() {
    let app = with_history().await;
    let planned = chosen(&app, json!({"pr": 50})).await;
    app.upload(run(31, Some(50), &planned, &[])).await;
    let sentence = "2 of 10 jobs were chosen. Nothing is known of the 8 that did not run.";
    for path in [
        format!("{R}/pulls/50/report?format=md"),
        format!("{R}/runs/31/report?format=md&style=classic"),
        format!("/r/{REPO}/runs/31"),
        format!("/r/{REPO}/pulls/50"),
    ] {
        has(&app.text(&path).await, &[sentence]);
    }

    // The plan first, and then the rest.
    chosen(&app, json!({"pr": 51, "run_id": 32})).await;
    app.upload(run(32, Some(51), &names(), &["app a"])).await;
    assert_eq!(app.report(32).await["plan"]["not_run"], 0);
    let planned = chosen(&app, json!({"pr": 52})).await;
    app.upload(run(33, Some(52), &planned, &["core a"])).await;
    let mut nightly = run(34, None, &names(), &["core e"]);
    nightly["workflow"] = json!("nightly");
    app.upload(nightly).await;
    assert_eq!(app.report(34).await["plan"], Value::Null);

    let score = app.get(&format!("{R}/advice")).await["plans"].take();
    assert_eq!(
        [&score["runs"], &score["saved_s"], &score["caught"]],
        [&json!(3), &json!(1600.0), &json!(1)]
    );
    let missed = score["missed"].as_array().unwrap().iter();
    assert_eq!(
        missed
            .map(|one| json!([one["job"], one["found_in"], one["pulls"]]))
            .collect::<Vec<_>>(),
        [
            json!(["core e", "default_branch", [52, 51, 50]]),
            json!(["app a", "same_run", [51]])
        ]
    );
    has(
        &app.text(&format!("/r/{REPO}/advice")).await,
        &["Runner hours saved", "the rest of its own run"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_was_left_out_keeps_its_record() {
    let app = with_history().await;
    // `app d` fails in fewer of its runs than `app c` did, but it has many more of them.
    let ran = ["core a".to_owned(), "app d".to_owned()];
    for id in 31..=90 {
        let failed: &[&str] = if id % 15 == 0 { &["app d"] } else { &[] };
        app.upload(run(id, Some(id), &ran, failed)).await;
    }
    let chosen = chosen(&app, json!({})).await;
    assert!(chosen.contains(&"app c".to_owned()), "{chosen:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_or_a_fork_gets_a_plan_and_only_a_running_run_keeps_a_stranger_s() {
    let app = TestApp::start(Mode::Token).await;
    // History counts back from the latest run.
    let running =
        Run::of("ci", &app.github.push(7, "the-head")).with("created_at", "2026-03-03T00:00:00Z");
    let running = running.job("plan", "in_progress");
    let running = running.send(&app).await;
    app.settle().await;
    add_history(&app).await;
    let ask = async |token: Option<String>, fields: Value| {
        let post = app.anonymous(Method::POST, &format!("{R}/plan"));
        let post = token
            .into_iter()
            .fold(post, reqwest::RequestBuilder::bearer_auth);
        post.json(&request(&names(), fields))
            .send()
            .await
            .unwrap()
            .status()
    };
    let job_of = |repository_id: i64| {
        Some(fake_github::signed(&json!({
            "iss": format!("{}/oidc", app.github.url), "aud": app.server.url,
            "exp": Utc::now().timestamp() + 300, "repository_id": repository_id.to_string(), "run_id": "900",
        })))
    };
    app.admin(&["repo", "set", REPO, "--private"]);
    assert_eq!(ask(None, json!({})).await, 404);
    assert_eq!(ask(job_of(REPO_ID + 1), json!({})).await, 404);
    assert_eq!(
        ask(job_of(REPO_ID), json!({"pr": 8, "run_id": 901})).await,
        200
    );
    app.admin(&["repo", "set", REPO, "--public"]);
    assert_eq!(ask(None, json!({"pr": 3, "run_id": 3})).await, 200);
    assert_eq!(app.count("plans").await, 0);

    ask(job_of(REPO_ID), json!({"pr": 8, "run_id": 900})).await;
    ask(None, json!({"pr": 7, "run_id": running.id})).await;
    assert_eq!(app.count("plans").await, 2);
    assert_eq!(app.report(running.id).await["plan"]["chosen"], 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_request_names_its_field() {
    let app = with_history().await;
    for (body, field) in [
        (json!({"jobs": []}), "jobs"),
        (json!({"jobs": [{"name": "a"}, {}]}), "jobs[1]"),
        (json!({"jobs": [{"name": "a"}], "budget": 20}), "budget"),
        (
            json!({"jobs": vec![json!({"name": "a"}); 20_001]}),
            "at most 20000",
        ),
    ] {
        let (status, refusal) = app.send(Method::POST, "plan", body).await;
        assert_eq!(status / 100, 4);
        has(refusal["detail"].as_str().unwrap(), &[field]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_gives_the_entries_back_and_everything_if_there_is_no_server() {
    let mut app = with_history().await;
    let matrix = "\u{feff}{\"project\": [\"core\", \"app\"],\r\n \"cc\": [\"a\", \"b\", \"c\", \"d\", \"e\"]}";
    let file = app.file("matrix.json", matrix);
    let args = ["plan", "--repo", REPO, "--budget", "0.2", &file];
    let plan: Value = serde_json::from_str(&app.admin(&args)).unwrap();
    assert_eq!(
        plan["run"],
        json!([{"project": "core", "cc": "a"}, {"project": "app", "cc": "c"}])
    );

    app.server.kill();
    let plan: Value = serde_json::from_str(&app.admin(&args)).unwrap();
    assert_eq!(
        (plan["run"].as_array().unwrap().len(), &plan["skip"]),
        (10, &json!([]))
    );
    has(plan["reason"].as_str().unwrap(), &["cannot reach"]);
    has(
        &stderr_of_failure(cli(&["plan", "-"], &[], b"{\"os\": 1}")),
        &["os takes a list"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_history_is_prepared_for_a_first_plan_only_if_that_could_leave_a_job_out() {
    let app = with_history().await;
    let mut of_a_green_workflow = run(31, Some(31), &names(), &[]);
    of_a_green_workflow["workflow"] = json!("docs");
    app.upload(of_a_green_workflow).await;
    app.settle().await;

    app.sql("update runs set next_job = 100000").await;
    app.upload(run(32, Some(32), &names(), &[])).await;
    app.hurry().await;

    let prepared = sqlx::query_scalar("select subject from findings where kind = 'statistics'");
    let prepared: Vec<String> = prepared.fetch_all(&app.db).await.unwrap();
    assert_eq!(prepared, ["ci"]);
}
