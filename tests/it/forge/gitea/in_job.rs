//! The client and the action inside a job of Gitea Actions.

use crate::client::published::path;
use crate::forge::stories::{GOOD, NEEDS_C99, SOURCE, compiling};
use crate::support::forges::Forge;
use crate::support::forges::on_gitea::OnGitea;
use crate::support::{BINARY, R, REPO, serve_on_loopback};
use serde_json::json;

/// A folder with a release's files. Gives its address and the client's checksum.
async fn mirror() -> (String, String) {
    let program = format!("#!/bin/sh\nexec '{BINARY}' \"$@\"\n");
    let checksum = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&program));
    let url = serve_on_loopback(axum::Router::new().fallback(async || program)).await;
    (url, checksum)
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "gitea-tests"), ignore = "needs Gitea")]
async fn what_a_job_reports_joins_the_job_that_gitea_lists() {
    let mut forge = OnGitea::start(compiling()).await;
    let (url, token) = (
        forge.app.server.url.clone(),
        forge.app.admin(&["token", "create", REPO]),
    );
    let (token, (mirror, checksum)) = (token.trim(), mirror().await);
    let matrix = r#"{"std": "${{ matrix.std }}", "opt": "${{ matrix.opt }}"}"#;
    let action = path("scripts/action/main.js");
    forge.workflow.script = format!(
        "if [ ${{{{ matrix.opt }}}} = O0 ]; then
            MATRIXLENS_URL={url} MATRIXLENS_TOKEN={token} '{BINARY}' exec --matrix '{matrix}' --tag by=exec -- {compile}
        else
            {compile} && status=success || status=failure
            # Without a token, the report becomes an artifact.
            test $status = success && token={token} || token=
            env INPUT_URL={url} INPUT_TOKEN=$token INPUT_MATRIX='{matrix}' INPUT_TAGS=by=action INPUT_STATUS=$status \\
                INPUT_STRICT=true INPUT_DOWNLOAD-URL={mirror} INPUT_SHA256={checksum} node {action:?}
            test $status = success
        fi",
        compile = forge.workflow.script,
    );
    forge.push_first("", &[(SOURCE, GOOD)]).await;
    forge.run_jobs().await;
    forge
        .push("loop", "Count the parts", &[(SOURCE, NEEDS_C99)])
        .await;
    let pull = forge.open_pull("loop").await;
    let run = forge.run_jobs().await;
    forge.until_said(pull, "failure", "2 of 4").await;
    forge.press(&forge.runs().await[0], "rerun").await;
    forge.run_jobs().await;
    forge
        .until("the second attempts", async |forge| {
            forge
                .app
                .count("jobs where attempt = 2 and status = 3")
                .await
                == 2
        })
        .await;
    let collected = "examinations where kind = 'artifact'";
    forge
        .until("the artifacts", async |forge| {
            forge.app.count(collected).await == 2
        })
        .await;
    assert_eq!(forge.report(run).await["totals"]["jobs"], 4);

    assert_eq!(forge.app.items("runs").await.len(), 2);
    let stored = forge.app.get(&format!("{R}/runs/{run}")).await;
    assert_eq!(
        [&stored["pr"], &stored["workflow"]],
        [&json!(pull), &json!("CI")]
    );
    let jobs = stored["jobs"].as_array().unwrap();
    assert_eq!(jobs.len(), 8, "{stored:#}");
    for job in jobs {
        let [std, opt, by] =
            ["std", "opt", "by"].map(|tag| job["tags"][tag].as_str().unwrap_or_default());
        assert_eq!(job["name"], format!("build ({opt}, {std})"), "{stored:#}");
        assert_eq!(by, if opt == "O0" { "exec" } else { "action" });
    }
}
