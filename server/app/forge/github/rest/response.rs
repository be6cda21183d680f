//! What GitHub's responses say of our quota and our permissions.

use super::credentials;
use crate::forge::rest::replies::{self, number};
use crate::forge::{Error, Forge, Quota};
use matrixlens_core::model::Time;
use reqwest::Response;
use url::Url;

pub fn quota(response: &Response) -> Option<Quota> {
    let reset = number(response, "x-ratelimit-reset");
    Some(Quota {
        allowed: number(response, "x-ratelimit-limit").unwrap_or_default(),
        remaining: number(response, "x-ratelimit-remaining")?,
        // GitHub rounds the time down to whole seconds.
        resets_at: reset
            .and_then(|seconds| Time::from_timestamp(seconds + 1, 0))
            .unwrap_or_default(),
    })
}

/// Turns an unsuccessful response into our error, and names the permission that it asks for.
pub async fn failure(response: Response) -> Error {
    let permission = permission_for(response.url());
    match (replies::failure(Forge::GitHub, response).await, permission) {
        (Error::Refused(forge, why), Some(permission)) if why.contains("not accessible by") => {
            Error::Refused(
                forge,
                format!("{why}. Grant the permission \"{permission}\""),
            )
        }
        (error, _) => error,
    }
}

/// The permission that our calls below this address need.
fn permission_for(url: &Url) -> Option<&'static str> {
    let mut path = url.path_segments()?;
    // The path names the repository by owner and name, or after a rename by its id.
    let skipped = match path.find(|part| matches!(*part, "repos" | "repositories"))? {
        "repos" => 2,
        _ => 1,
    };
    match path.skip(skipped).collect::<Vec<_>>()[..] {
        ["actions", .., "rerun-failed-jobs"] => Some(credentials::RERUNS),
        // `explain_dispatch_refusal` names the permission for both forges.
        ["actions", .., "dispatches"] => None,
        ["actions", ..] => Some(credentials::ACTIONS),
        ["issues"] | ["issues", _] => Some(credentials::ISSUES),
        ["pulls" | "issues", ..] => Some(credentials::PULL_REQUESTS),
        ["check-runs", ..] => Some(credentials::CHECKS),
        ["contents" | "compare" | "commits", ..] => Some(credentials::CONTENTS),
        _ => None,
    }
}
