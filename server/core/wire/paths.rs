//! The addresses of pages, below the server's.

use crate::model::failures::signature::Signature;
use crate::model::{IncidentId, PullNumber, RepoName, RunId};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Text as one segment of a path or one value of a query.
pub fn encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn run_path(repo: &RepoName, id: &RunId) -> String {
    format!("/r/{repo}/runs/{}", encoded(id))
}

pub fn pull_path(repo: &RepoName, number: PullNumber) -> String {
    format!("/r/{repo}/pulls/{number}")
}

pub fn compare_path(repo: &RepoName, earlier: &RunId, later: &RunId) -> String {
    format!(
        "/r/{repo}/compare?base={}&head={}",
        encoded(earlier),
        encoded(later)
    )
}

pub fn badge_path(repo: &RepoName, key: Option<&str>) -> String {
    match key {
        Some(key) => format!("/r/{repo}/badge.svg?key={key}"),
        None => format!("/r/{repo}/badge.svg"),
    }
}

pub fn incident_path(repo: &RepoName, id: IncidentId) -> String {
    format!("/r/{repo}/incidents/{id}")
}

/// Where this error has happened. `None` if the line tells nothing.
pub fn error_path(repo: &RepoName, line: &str) -> Option<String> {
    Some(failures_path(repo, Signature::of_line(line)?))
}

pub fn test_path(repo: &RepoName, name: &str) -> String {
    format!("/r/{repo}/tests/{}", Signature::of(name).in_address())
}

/// Shows what marking the failures would match. `query` names them.
pub fn mark_path(repo: &RepoName, query: &[(&str, &str)]) -> String {
    let pairs: Vec<String> = query
        .iter()
        .map(|(name, value)| format!("{name}={}", encoded(value)))
        .collect();
    format!("/r/{repo}/known/new?{}", pairs.join("&"))
}

pub fn failures_path(repo: &RepoName, signature: Signature) -> String {
    format!("/r/{repo}/failures?signature={}", signature.in_address())
}
