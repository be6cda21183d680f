//! The log. Each request and each task has a span, which names its repository.

use matrixlens_core::model::RepoName;
use std::io::IsTerminal;
use tracing_subscriber::EnvFilter;

/// JSON lines on standard error, unless a person is watching.
pub fn start() {
    let filter = EnvFilter::try_from_env("MATRIXLENS_LOG")
        .unwrap_or_else(|_| EnvFilter::new("warn,matrixlens=info,sqlx=error"));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr);
    if std::io::stderr().is_terminal() {
        logs.init()
    } else {
        logs.json().flatten_event(true).with_span_list(false).init()
    }
}

/// Adds the repository to the span of the current request or task.
pub fn name_repo(name: &RepoName) {
    tracing::Span::current().record("repo", name.as_str());
}
