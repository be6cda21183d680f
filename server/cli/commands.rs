//! Each command, and the function that runs it.

use super::{admin, config, exec, plan, report, show, summarize, upload};
use anyhow::Result;
use clap::{Parser, Subcommand};
use std::process::ExitCode;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Migrate, then run the web server and the background worker
    #[cfg(feature = "server")]
    Serve(Box<super::serve::Args>),
    /// Print the report of a run document or of GitHub's list of a run's jobs, with no server
    Summarize(summarize::Args),
    /// Send run documents to a server
    Upload(upload::Args),
    /// Inside a CI job: describe this job and send it
    Report(Box<report::Args>),
    /// Inside a CI job: run a command, and report it as the job
    Exec(Box<exec::Args>),
    /// End a run, for CI systems that send no webhook
    Finish(Box<upload::FinishArgs>),
    /// Print the stored report of a pull request or a run, and perhaps fail on it
    Show(Box<show::Args>),
    /// Print the part of a matrix that is worth running, and the rest
    Plan(Box<plan::Args>),
    /// Check a repository's config
    #[command(subcommand)]
    Config(config::Command),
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
        #[cfg(feature = "server")]
        Command::Serve(args) => block_on(super::serve::run(*args)),
        Command::Upload(args) => block_on(upload::run(args)),
        Command::Report(args) => block_on(report::run(*args)),
        Command::Exec(args) => block_on(async { std::process::exit(exec::run(*args).await) }),
        Command::Config(command) => config::run(&command),
        Command::Finish(args) => block_on(upload::finish(*args)),
        Command::Show(args) => block_on(show::run(*args)),
        Command::Plan(args) => block_on(plan::run(*args)),
        Command::Backfill(args) => block_on(args.run(admin::backfill)),
        Command::Token(args) => block_on(args.run(admin::tokens)),
        Command::Repo(args) => block_on(args.run(admin::repos)),
        Command::Status(args) => block_on(args.run(admin::status)),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// As much as the main thread has. An unoptimised build copies each nested future onto the stack,
/// and publishing a report then needs more than tokio's default of 2 MiB.
const THREAD_STACK_BYTES: usize = 8 << 20;

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    // The client has no use for more threads, and is smaller without.
    #[cfg(not(feature = "server"))]
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    #[cfg(feature = "server")]
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let command: std::pin::Pin<Box<dyn Future<Output = _>>> = Box::pin(command);
    runtime.thread_stack_size(THREAD_STACK_BYTES);
    runtime.enable_all().build()?.block_on(command)
}
