//! The calls about files, permissions and artifacts that both forges answer alike.

use super::Rest;
use super::payloads::Artifact;
use crate::forge::{Error, Forge, ForgePull, Result, unless_missing};
use base64::prelude::*;
use matrixlens_core::formats::code_owners::{CodeOwnersFile, Syntax};
use matrixlens_core::model::{ArtifactId, ForgeRunId, limits, text};
use matrixlens_core::wire::encoded;
use reqwest::{Method, Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Duration;
use url::Url;

/// GitHub lists at most this many files of a pull request.
const MAX_FILES_LISTED: usize = 3000;
pub const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);

/// The text of a file, or why it cannot be read. Without a `ref` in the path, it is the default
/// branch's.
pub async fn file(api: &impl Rest, path: &str, max_bytes: usize) -> Result<Result<String, String>> {
    let file: Value = api.get(&format!("/contents/{path}")).await?;
    if file["size"].as_u64() > Some(max_bytes as u64) {
        return Ok(Err(format!("it is larger than {max_bytes} bytes")));
    }
    let content = file["content"]
        .as_str()
        .map(|content| content.replace(['\n', '\r'], ""));
    let bytes = content.and_then(|content| BASE64_STANDARD.decode(content).ok());
    Ok(bytes
        .map(|bytes| text::decode(&bytes).into_owned())
        .ok_or_else(|| "it is not a file".to_owned()))
}

/// The CODEOWNERS file at the first of these places that has one.
pub async fn code_owners<R: Rest>(
    api: &R,
    places: &[(&str, Syntax)],
) -> Result<Result<CodeOwnersFile, String>> {
    for &(path, syntax) in places {
        if let Some(found) = unless_missing(file(api, path, limits::CODE_OWNERS_BYTES).await)? {
            let source = found.map(text::without_nul);
            return Ok(source.map(|source| CodeOwnersFile { source, syntax }));
        }
    }
    Err(Error::NotFound(R::FORGE))
}

pub async fn may_write(api: &impl Rest, login: &str) -> Result<bool> {
    let path = format!("/collaborators/{}/permission", encoded(login));
    let level = unless_missing(api.get::<Value>(&path).await)?.unwrap_or_default();
    Ok(matches!(
        level["permission"].as_str(),
        Some("owner" | "admin" | "maintain" | "write")
    ))
}

pub async fn changed_files(api: &impl Rest, pull: &ForgePull) -> Result<Option<Vec<String>>> {
    #[derive(Deserialize)]
    struct File {
        filename: String,
        previous_filename: Option<String>,
    }
    if pull.changed_files > Some(MAX_FILES_LISTED) {
        return Ok(None);
    }
    let path = format!("/pulls/{}/files", pull.number);
    let files = api.list(&path, |_: &File| true).await?.into_iter();
    let paths = files.flat_map(|file| [Some(file.filename), file.previous_filename]);
    let paths = paths.flatten().filter(|path| !path.is_empty());
    Ok(Some(paths.map(text::without_nul).collect()))
}

pub async fn rerun_failed_jobs(api: &impl Rest, run: ForgeRunId) -> Result<()> {
    let path = format!("/actions/runs/{run}/rerun-failed-jobs");
    api.send(Method::POST, &path, Some(&json!({})))
        .await
        .map(drop)
}

pub async fn dispatch(api: &impl Rest, file: &str, branch: &str, inputs: Value) -> Result<()> {
    let path = format!("/actions/workflows/{}/dispatches", encoded(file));
    let body = json!({"ref": branch, "inputs": inputs});
    api.send(Method::POST, &path, Some(&body)).await.map(drop)
}

/// Words a refused dispatch of the workflow in this file, with what to do about it.
pub fn explain_dispatch_refusal(refusal: &Error, file: &str) -> String {
    let right = |forge: &Forge| match forge {
        Forge::GitHub => "the permission \"Actions: write\"",
        Forge::Gitea => "write access to the repository's Actions, with the scope write:repository",
    };
    match refusal {
        Error::NotFound(forge) => format!(
            "{forge} shows us no workflow {file}. Add it to the default branch, or correct \
             [probes] workflow. If it is there, grant {}",
            right(forge)
        ),
        Error::Refused(forge, why) if why.starts_with("403") => {
            format!(
                "{refusal}. Starting {file} needs {}, and the workflow must be enabled",
                right(forge)
            )
        }
        _ => format!(
            "{refusal}. Check that {file} is enabled, runs on workflow_dispatch, and has the inputs \
             probe, sha, job and tags"
        ),
    }
}

#[derive(Deserialize)]
pub struct ArtifactsPage {
    pub artifacts: Vec<Artifact>,
}

/// The artifacts that can be downloaded, have this prefix, and are at most this large.
pub fn usable(listed: &[Artifact], prefix: &str, most_bytes: usize) -> Vec<ArtifactId> {
    let is_usable = |item: &&Artifact| {
        item.name.starts_with(prefix) && !item.expired && item.size_in_bytes <= most_bytes as u64
    };
    listed
        .iter()
        .filter(is_usable)
        .map(|item| item.id)
        .collect()
}

/// Fetches a signed address, which may be another host's and so gets no token.
pub async fn download_signed(forge: Forge, http: &reqwest::Client, url: Url) -> Result<Response> {
    let sent = http.get(url).timeout(DOWNLOAD_TIMEOUT).send().await;
    let response = sent.map_err(|error| forge.unreachable(error))?;
    // The download host sends no JSON with its errors.
    if matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::GONE) {
        return Err(Error::NotFound(forge));
    }
    Ok(response)
}
