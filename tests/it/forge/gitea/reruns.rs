//! Asking Gitea for re-runs, which it takes from version 1.26 on.

use crate::forge::stories::{SHAKY, SOURCE, green_project, passing_at_the_third_try};
use crate::support::forges::Forge;
use crate::support::forges::on_gitea::OnGitea;
use crate::support::{REPO, has, proxy, serve_on_loopback};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use reqwest::Method;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

/// Stands for a later Gitea, which no registry of ours has. It hands each request for a re-run to
/// the test, and answers once the test has pressed the real one's button.
async fn later_version(forge: &OnGitea) -> (String, mpsc::UnboundedReceiver<oneshot::Sender<()>>) {
    let (http, real) = (forge.gitea.http.clone(), forge.gitea.url.clone());
    let (sender, requests) = mpsc::unbounded_channel();
    let answer = async move |request: Request| match request.uri().path() {
        "/api/v1/version" => axum::Json(json!({"version": "1.26.0"})).into_response(),
        path if path.ends_with("/rerun-failed-jobs") => {
            let (done, pressed) = oneshot::channel();
            sender.send(done).unwrap();
            pressed.await.unwrap();
            StatusCode::CREATED.into_response()
        }
        _ => proxy::forward(&http, &real, request).await.unwrap(),
    };
    let url = serve_on_loopback(axum::Router::new().fallback(answer)).await;
    (url, requests)
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "gitea-tests"), ignore = "needs Gitea")]
async fn they_are_offered_only_by_a_version_that_takes_them() {
    let mut forge: OnGitea = green_project(passing_at_the_third_try(), "").await;
    forge.push("shaky", "Add a part", &[(SOURCE, SHAKY)]).await;
    let pull = forge.open_pull("shaky").await;
    let run = forge.run_jobs().await;
    let comment = forge.until_said(pull, "failure", "first trouble").await;
    assert!(!comment.body.contains("/matrixlens rerun"));
    let (page, route) = (format!("/r/{REPO}/runs/{run}"), format!("runs/{run}/rerun"));
    let session = forge.app.sign_in_as_admin().await;
    let has_button = async |forge: &OnGitea| {
        forge
            .app
            .visit(&page, &session)
            .await
            .text()
            .await
            .unwrap()
            .contains(&route)
    };
    assert!(!has_button(&forge).await);
    let (status, refusal) = forge.app.send(Method::POST, &route, json!({})).await;
    assert_eq!(status, 409);
    has(&refusal.to_string(), &["Gitea", "1.26"]);
    forge.add_comment(pull, "/matrixlens rerun").await;
    forge.until_said(pull, "failure", "1.26").await;

    let (url, mut requests) = later_version(&forge).await;
    forge.app.setup.set(&[("GITEA_URL", &url)]);
    forge.start_server().await;
    for (state, text) in [("failure", "second trouble"), ("success", "passed")] {
        assert!(has_button(&forge).await);
        let listed = forge.runs().await.remove(0);
        let press = async {
            let done = requests.recv().await.unwrap();
            forge.rerun_failed_jobs_of(&listed).await;
            done.send(()).unwrap();
        };
        let ((status, reply), ()) =
            tokio::join!(forge.app.send(Method::POST, &route, json!({})), press);
        assert_eq!((status, &reply["state"]), (202, &json!("started")));
        forge.run_jobs().await;
        forge.until_said(pull, state, text).await;
    }
    assert!(requests.is_empty());
}
