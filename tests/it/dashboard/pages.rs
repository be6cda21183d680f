//! What the pages say, without a browser.

use crate::support::*;
use reqwest::Method;
use serde_json::{Value, json};

/// Run 1, in which everything with `cxx=c3` fails.
pub fn matrix_run(jobs: usize, finished: bool) -> Value {
    let job = |n: usize| {
        let tags = json!({
            "project": format!("p{}", n % 5), "cxx": format!("c{}", n / 5 % 12),
            "std": 11 + n / 60 % 4 * 3, "sm": 70 + n / 240, "runner": format!("r{}", n % 3),
        });
        let at =
            |seconds: usize| chrono::DateTime::from_timestamp(1_760_000_000 + seconds as i64, 0);
        json!({
            "name": format!("{} / {:x} / build ({}, {})", tags["project"], n * 7919, tags["cxx"], tags["std"]),
            "status": if tags["cxx"] == "c3" { "failed" } else { "passed" }, "tags": tags,
            "cache": {"hits": n * 31 % 997, "misses": n % 89},
            "queued_at": at(0), "started_at": at(n * 37 % 600),
            "completed_at": at(900 + n * 101 % 3000),
        })
    };
    json!({
        "id": "1", "finished": finished, "branch": "main",
        "jobs": (0..jobs).map(job).collect::<Vec<_>>(),
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn the_page_of_1200_jobs_is_light_and_its_list_filters_and_sorts() {
    let app = TestApp::start(Mode::NoGitHub).await;
    has(
        &app.text("/").await,
        &["No repository has sent results yet", "href=\"/setup\""],
    );
    app.upload(matrix_run(1200, true)).await;
    let page = app
        .anonymous(Method::GET, "/r/acme/widgets/runs/1")
        .bearer_auth(ADMIN)
        .header("accept-encoding", "gzip");
    let on_the_wire = page
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap()
        .bytes()
        .await
        .unwrap()
        .len();
    assert!(on_the_wire < 100_000, "{on_the_wire}");

    let csv = app
        .text("/r/acme/widgets/runs/1?tag.cxx=c3&tag.std=11&tag.std=14&sort=duration&csv=jobs")
        .await;
    let durations: Vec<u32> = csv::Reader::from_reader(csv.as_bytes())
        .records()
        .map(|row| row.unwrap()[2].parse().unwrap())
        .collect();
    assert!(
        durations.len() == 50 && durations.is_sorted_by(|a, b| a >= b),
        "{durations:?}"
    );
    has(
        &app.text("/r/acme/widgets/badge.svg").await,
        &["100 of 1200 failing"],
    );
    has(
        &app.text("/r/acme/widgets?group=cxx&green=hide").await,
        &["11 always green and hidden"],
    );
    has(
        &app.text("/r/acme/widgets/trends?split=cxx&tag.runner=r1&tag.cxx=c3&csv=data")
            .await,
        &["2025-10-09 c3,0,"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn users_text_stays_text_on_pages_and_in_spreadsheets() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let text = "=1+\"><script>alert(1)</script>";
    let job = json!({
        "name": text, "status": "failed", "url": "javascript:alert(1)",
        "tags": {text: text, "project": text, "runner": text},
        "error": {"line": text, "excerpt": text}, "steps": [{"name": text}],
        "targets": [{"name": text}],
        "started_at": "2026-01-01T00:00:00Z", "completed_at": "2026-01-01T00:01:00Z",
    });
    for (id, pr) in [(1, None), (2, Some(7)), (3, Some(7))] {
        app.upload(json!({
            "id": id, "pr": pr, "branch": "main", "title": text, "sha": text, "workflow": text,
            "url": "javascript:alert(1)", "jobs": [job],
        }))
        .await;
    }
    let job = app
        .text("/r/acme/widgets/runs/2")
        .await
        .split('"')
        .find(|part| part.contains("/jobs/"))
        .unwrap()
        .replace("/r/acme/widgets", "");
    for page in [
        "",
        "/runs/2",
        &job,
        "/pulls/7",
        "/compare?base=1&head=2",
        "/trends?split=project",
        "/slow",
    ] {
        let html = app.text(&format!("/r/acme/widgets{page}")).await;
        assert!(
            html.contains("=1+")
                && !html.contains("<script>alert")
                && !html.contains("javascript:"),
            "{page}"
        );
    }
    let csv = app.text("/r/acme/widgets/runs/2?csv=jobs").await;
    let rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(csv.as_bytes())
        .into_records()
        .map(Result::unwrap);
    let cells: Vec<String> = rows
        .flat_map(|row| row.iter().map(str::to_owned).collect::<Vec<_>>())
        .collect();
    assert!(
        cells.contains(&format!("'{text}")) && cells.iter().all(|cell| !cell.starts_with('=')),
        "{csv}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pull_request_shows_what_each_push_fixed_and_broke() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let job = |name: &str, status: &str| json!({"name": name, "status": status});
    app.upload(json!({
        "id": 1, "pr": 7, "jobs": [job("a", "failed"), job("b", "passed"), job("old", "passed")],
    }))
    .await;
    app.upload(json!({
        "id": 2, "pr": 7, "jobs": [job("a", "passed"), job("b", "failed"), job("new", "passed")],
    }))
    .await;
    has(
        &app.text("/r/acme/widgets/pulls/7").await,
        &["Broke (1)", "Fixed (1)", "Failed (1)"],
    );
    for (table, row) in [
        ("newly-failing", "b,failed"),
        ("fixed", "a,passed"),
        ("added", "new,passed"),
        ("gone", "old,passed"),
    ] {
        has(
            &app.text(&format!(
                "/r/acme/widgets/compare?base=1&head=2&csv={table}"
            ))
            .await,
            &[row],
        );
    }
}

/// A schema on one line. A field that may be left out ends in `?`.
fn type_of(schema: &Value) -> String {
    let all = |list: &Value, between: &str| {
        list.as_array()
            .unwrap()
            .iter()
            .map(type_of)
            .collect::<Vec<_>>()
            .join(between)
    };
    let is_required = |name: &str| {
        schema["required"]
            .as_array()
            .is_some_and(|names| names.contains(&json!(name)))
    };
    if let Some(word) = schema.as_str().or(schema["$ref"].as_str()) {
        word.rsplit('/').next().unwrap().to_owned()
    } else if let Some(fields) = schema["properties"].as_object() {
        let field = |(name, inner): (&String, _)| {
            format!(
                "{name}{}: {}",
                if is_required(name) { "" } else { "?" },
                type_of(inner)
            )
        };
        format!(
            "{{{}}}",
            fields.iter().map(field).collect::<Vec<_>>().join(", ")
        )
    } else if let Some(choices) = schema.get("oneOf").or(schema.get("enum")) {
        all(choices, " | ")
    } else if let Some(parts) = schema.get("allOf") {
        all(parts, " & ")
    } else if let Some(items) = schema.get("items") {
        format!("[{}]", type_of(items))
    } else if schema["additionalProperties"].is_object() {
        format!("map of {}", type_of(&schema["additionalProperties"]))
    } else if schema["type"].is_array() {
        all(&schema["type"], " | ")
    } else {
        type_of(&schema["type"])
    }
}

/// Its parameters, its body and its successful replies.
fn signature_of(operation: &Value) -> String {
    let bodies = |part: &Value| -> Vec<String> {
        let kinds = part["content"].as_object().into_iter().flatten();
        kinds
            .map(|(kind, body)| format!("{kind} {}", type_of(&body["schema"])))
            .collect()
    };
    let parameters = operation["parameters"].as_array().into_iter().flatten();
    let mut takes: Vec<String> = parameters
        .map(|one| format!("{}: {}", type_of(&one["name"]), type_of(&one["schema"])))
        .collect();
    takes.extend(bodies(&operation["requestBody"]));
    let replies = operation["responses"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(status, _)| *status != "default");
    let gives: Vec<String> = replies
        .map(|(status, reply)| format!("{status} {}", bodies(reply).join(" or ")))
        .collect();
    format!("({}) -> {}", takes.join(", "), gives.join("; ").trim_end())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_openapi_document_changes_only_on_purpose() {
    let spec = TestApp::start(Mode::NoGitHub)
        .await
        .get("/api/openapi.json")
        .await;
    let mut lines = Vec::new();
    for (path, methods) in spec["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            lines.push(format!("{method} {path} {}", signature_of(operation)));
        }
    }
    for (name, schema) in spec["components"]["schemas"].as_object().unwrap() {
        lines.push(format!("{name} = {}", type_of(schema)));
    }
    insta::assert_snapshot!(lines.join("\n"));
}
