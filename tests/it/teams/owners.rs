//! Owners, from the config and from CODEOWNERS.

use super::*;

const CONFIG: &str = r#"
[alerts]
issues = true
[[owners]]
name = "@acme/windows"
tags = { os = "windows" }
[[owners]]
name = "Storage team"
tests = "Disk.*"
"#;

fn tests_job(failed: &[&str]) -> Value {
    let test = |name: &&str| json!({"name": name, "file": format!("gpu/{name}.cu")});
    let passes: Vec<Value> = ["Disk.Read", "Scan.Large"]
        .iter()
        .filter(|name| !failed.contains(name))
        .map(test)
        .collect();
    with(
        with_tests("unit", failed),
        json!({"tests": {"passes": passes, "failures": failed.iter().map(test).collect::<Vec<_>>()}}),
    )
}

async fn start() -> Project {
    let project = Project::on(Mode::Token).await;
    project.app.github.world().code_owners =
        Some("\u{feff}* @acme/all\r\n/gpu/ @acme/GPU\r\n".into());
    project.app.configure(CONFIG).await;
    project
}

async fn owners_in(app: &TestApp, list: &str) -> Value {
    app.items(list)
        .await
        .iter()
        .map(|item| item["owners"].clone())
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_config_wins_over_codeowners_and_lists_filter_by_owner() {
    let project = start().await;
    let app = &project.app;
    for failed in [&[][..], &["Scan.Large"], &[], &["Scan.Large"], &[]] {
        project.main(&[tests_job(failed), passed("docs")]).await;
    }
    app.hurry().await;
    assert_eq!(
        owners_in(app, "tests").await,
        json!([["@acme/GPU"], ["Storage team"]])
    );
    assert_eq!(
        owners_in(app, "tests?owner=acme/gpu").await,
        json!([["@acme/GPU"]])
    );
    assert_eq!(
        app.items("flaky?owner=@acme/gpu").await[0]["test"],
        "Scan.Large"
    );
    assert!(app.items("flaky?owner=Storage+team").await.is_empty());
    assert_eq!(
        app.report(2).await["failures"][0]["owners"],
        json!(["@acme/GPU"])
    );
    let jobs = app
        .text(&format!("/r/{REPO}/runs/2?owner=@acme/gpu&csv=jobs"))
        .await;
    assert!(jobs.contains("unit") && !jobs.contains("docs"), "{jobs}");

    app.github.world().code_owners = Some("*.cu @ann".into());
    project.main(&[tests_job(&[])]).await;
    app.hurry().await;
    assert_eq!(owners_in(app, "tests?q=scan").await, json!([["@ann"]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_incident_s_owners_are_named_in_its_issue_and_alerted_once_at_their_own_address() {
    let project = start().await;
    let app = &project.app;
    let replica = Server::start(app.serve(&[]));
    let url = app.github.chat_url();
    for (owner, query) in [
        ("acme/gpu", "gpu"),
        ("@acme/windows", "windows"),
        ("Storage team", "storage"),
    ] {
        let listed = app.admin(&[
            "repo",
            "set",
            REPO,
            "--alert-url",
            &format!("{url}?channel={query}"),
            "--owner",
            owner,
        ]);
        assert!(
            listed.contains("alerts:acme/gpu=on") && !listed.contains(&url),
            "{listed}"
        );
    }
    let on_windows = |job| with(job, json!({"tags": {"os": "windows"}}));
    project
        .main(&[passed("cuda"), on_windows(passed("msvc"))])
        .await;
    project.main(&[
        with_error("cuda", "/home/runner/work/widgets/widgets/gpu/scan.cu:3:1: error: ask @mallory about vector<int>"),
        on_windows(with_error("msvc", "gpu/sort.cu(4): error C2039: no member")),
    ]).await;
    app.hurry().await;
    let gpu = app.items("incidents?owner=acme/gpu").await;
    assert_eq!(json!([gpu.len(), gpu[0]["jobs"]]), json!([1, ["cuda"]]));
    assert_eq!(
        owners_in(app, "incidents?owner=acme/windows").await,
        json!([["@acme/windows"]])
    );

    let bodies: Vec<String> = app
        .github
        .world()
        .issues
        .iter()
        .map(|issue| issue["body"].as_str().unwrap().to_owned())
        .collect();
    let issue = bodies.iter().find(|body| body.contains("scan.cu")).unwrap();
    let outside_code: String = pulldown_cmark::Parser::new(issue)
        .filter_map(|event| match event {
            pulldown_cmark::Event::Text(text) => Some(text.to_string()),
            _ => None,
        })
        .collect();
    assert!(
        outside_code.contains("Owners: @acme/GPU") && !outside_code.contains("@mallory"),
        "{issue}"
    );

    let sent = alerts(app);
    assert_eq!(sent.len(), 2, "{sent:?}");
    assert!(
        sent[0].contains("vector<int>") && !sent[0].contains("C2039"),
        "{}",
        sent[0]
    );
    assert_eq!(app.github.world().alert_channels, ["gpu", "windows"]);

    project
        .main(&[passed("cuda"), on_windows(passed("msvc"))])
        .await;
    app.hurry().await;
    assert_eq!(alerts(app).len(), 4);
    assert!(!app.server.log().contains(&url) && !replica.log().contains(&url));
}
