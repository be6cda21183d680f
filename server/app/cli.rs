//! The command line of the whole binary: `serve`, `distribute`, and the client's commands.

use crate::settings::Backend;
use crate::{distribute, serve};
use clap::{Parser, Subcommand};
use matrixlens_client::{ABOUT, block_on, exit_code};
use std::process::ExitCode;

/// glibc's allocator keeps the peak of every thread, so a server would grow to several times what
/// it needs.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(name = "matrixlens", version, about = ABOUT)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Migrate, then run the web server and the background worker
    Serve(Box<serve::Args>),
    /// Spread the database over the workers of a Citus cluster
    Distribute(distribute::Args),
    #[command(flatten)]
    Client(matrixlens_client::Command<Backend>),
}

pub fn main() -> ExitCode {
    // Return the memory of one large run to the system before the next one is read.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    exit_code(match Cli::parse().command {
        Command::Serve(args) => block_on(serve::run(*args)),
        Command::Distribute(args) => block_on(distribute::run(args)),
        Command::Client(command) => command.run::<Cli>(),
    })
}
