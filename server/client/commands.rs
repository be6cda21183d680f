//! Each command, and the function that runs it.

use crate::admin::{self, Admin, DirectAccess, NoDirectAccess};
use crate::output;
use crate::{config, exec, plan, report, show, summarize, upload};
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use std::process::ExitCode;

pub const ABOUT: &str =
    "Makes sense of big CI build matrices: what broke, whose fault it is, and why CI was slow";

#[derive(Parser)]
#[command(name = "matrixlens", version, about = ABOUT)]
struct Cli {
    #[command(subcommand)]
    command: Command<NoDirectAccess>,
}

#[derive(Subcommand)]
pub enum Command<D: DirectAccess> {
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
    /// Import past runs from GitHub or Gitea
    Backfill(Box<Admin<admin::Backfill, D>>),
    /// Create, list and revoke tokens
    Token(Box<Admin<admin::Tokens, D>>),
    /// List, set up and delete repositories
    Repo(Box<Admin<admin::Repos, D>>),
    /// Show recent deliveries and failed tasks: why is there no comment?
    Status(Box<Admin<admin::Status, D>>),
    /// Print the script that lets a shell complete our commands and flags
    Completions {
        /// The shell that will read the script
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Started by `exec`: copy the output of what its command has left running
    #[command(hide = true)]
    Relay,
}

impl<D: DirectAccess> Command<D> {
    /// `Cli` is the command line that these commands are a part of.
    pub fn run<Cli: CommandFactory>(self) -> Result<()> {
        match self {
            Self::Summarize(args) => summarize::run(&args),
            Self::Upload(args) => block_on(upload::run(args)),
            Self::Report(args) => block_on(report::run(*args)),
            Self::Exec(args) => block_on(async { std::process::exit(exec::run(*args).await) }),
            Self::Completions { shell } => print_completions(shell, &Cli::command()),
            Self::Relay => Ok(exec::relay()?),
            Self::Config(command) => config::run(&command),
            Self::Finish(args) => block_on(upload::finish(*args)),
            Self::Show(args) => block_on(show::run(*args)),
            Self::Plan(args) => block_on(plan::run(*args)),
            Self::Backfill(args) => block_on(args.run(admin::backfill)),
            Self::Token(args) => block_on(args.run(admin::tokens)),
            Self::Repo(args) => block_on(args.run(admin::repos)),
            Self::Status(args) => block_on(args.run(admin::status)),
        }
    }
}

fn print_completions(shell: clap_complete::Shell, cli: &clap::Command) -> Result<()> {
    // clap would offer the hidden commands too.
    let shown = cli
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let mut cli = clap::Command::new("matrixlens")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(shown.cloned());
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "matrixlens", &mut script);
    output::print(&String::from_utf8_lossy(&script))
}

/// Runs the binary that has only the client.
pub fn main() -> ExitCode {
    exit_code(Cli::parse().command.run::<Cli>())
}

pub fn exit_code(outcome: Result<()>) -> ExitCode {
    if let Err(error) = outcome {
        output::tell(format!("error: {error:#}"));
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// The size of the main thread's stack. An unoptimised build copies each nested future onto the
/// stack, and publishing a report then needs more than tokio's default of 2 MiB.
const THREAD_STACK_BYTES: usize = 8 << 20;

pub fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let command: std::pin::Pin<Box<dyn Future<Output = _>>> = Box::pin(command);
    runtime.thread_stack_size(THREAD_STACK_BYTES);
    runtime.enable_all().build()?.block_on(command)
}
