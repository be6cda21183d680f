//! Two runs side by side.

use crate::support::{pages::*, *};
use serde_json::{Value, json};

/// A job that lists its 50 slowest targets, of which `scan.o` is one only if it is given.
fn build(noise_s: u32, scan_s: Option<u32>) -> Value {
    let target = |name: String, seconds| json!({"name": name, "duration_s": seconds});
    let mut targets = Vec::from_iter(scan_s.map(|seconds| target("scan.o".into(), seconds)));
    targets.extend((0..50).map(|n| target(format!("t{n}.o"), 80 - n + noise_s)));
    targets.truncate(50);
    json!({"name": "build", "status": "passed", "duration_s": 900, "targets": targets})
}

#[tokio::test(flavor = "multi_thread")]
async fn a_target_that_has_become_slow_leads_and_a_new_failing_job_is_newly_failing() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.upload(json!({"id": 1, "jobs": [build(0, None)]})).await;
    let added = json!({"name": "added", "status": "failed"});
    app.upload(json!({"id": 2, "jobs": [build(1, Some(400)), added]}))
        .await;
    let first = async |table: &str| {
        let mut rows = rows(&app, &format!("/compare?base=1&head=2&csv={table}")).await;
        rows.remove(0).remove(0)
    };
    assert_eq!(first("targets").await, "scan.o");
    assert_eq!(first("newly-failing").await, "added");
    has(
        &page_words(&app, "/compare?base=1&head=2").await,
        &["1 job newly failing", "The largest change is in scan.o"],
    );
}
