//! The commands.

mod admin;
mod client;
mod identity;
mod report;
mod serve;
mod summarize;
mod upload;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use std::{
    io::{Read, Write},
    path::Path,
    process::ExitCode,
};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Migrate, then run the web server and the background worker
    Serve(Box<serve::Args>),
    /// Print the report of a run document or of GitHub's list of a run's jobs, with no server
    Summarize(summarize::Args),
    /// Send run documents to a server
    Upload(upload::Args),
    /// Inside a CI job: describe this job and send it
    Report(Box<report::Args>),
    /// End a run, for CI systems that send no webhook
    Finish(Box<upload::FinishArgs>),
    /// Import past runs from GitHub
    Backfill(Box<admin::Admin<admin::Backfill>>),
    /// Create, list and revoke tokens
    Token(Box<admin::Admin<admin::Tokens>>),
    /// List, set up and delete repositories
    Repo(Box<admin::Admin<admin::Repos>>),
    /// Show recent deliveries and failed tasks: why is there no comment?
    Status(Box<admin::Admin<admin::Status>>),
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Summarize(args) => summarize::run(&args),
        Command::Serve(args) => block_on(serve::run(*args)),
        Command::Upload(args) => block_on(upload::run(args)),
        Command::Report(args) => block_on(report::run(*args)),
        Command::Finish(args) => block_on(upload::finish(*args)),
        Command::Backfill(args) => block_on(args.run(admin::backfill)),
        Command::Token(args) => block_on(args.run(admin::tokens)),
        Command::Repo(args) => block_on(args.run(admin::repos)),
        Command::Status(args) => block_on(args.run(admin::status)),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(command)
}

/// `-` is standard input.
fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == "-" {
        return Ok(Box::new(std::io::stdin()));
    }
    Ok(Box::new(std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?))
}

fn read(path: &Path, most_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?
        .take(most_bytes as u64 + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", path.display()))?;
    anyhow::ensure!(bytes.len() <= most_bytes, "{} is larger than the limit of {most_bytes} bytes", path.display());
    Ok(bytes)
}

fn read_config(path: &Path) -> Result<crate::model::Config> {
    let bytes = read(path, crate::model::limits::CONFIG_BYTES)?;
    crate::model::Config::parse(&crate::model::text::decode(&bytes)).with_context(|| path.display().to_string())
}

/// Writes a result. A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end_matches('\n')) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// CI systems pass an unset secret or input as an empty variable.
fn given(value: Option<String>) -> Option<String> {
    value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
