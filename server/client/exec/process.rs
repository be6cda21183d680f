//! Runs a command as if we were not there: its output, signals and exit status pass through.

use super::signals::Signals;
use super::streams;
use crate::output;
use chrono::Utc;
use matrixlens_core::model::{Status, Time};
use std::cell::RefCell;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::ExitStatus;
use std::time::Duration;
use tokio::process::{Child, Command};
use tokio::sync::watch;

/// How long we go on reading if something keeps the streams open after the command's end.
const LINGER: Duration = Duration::from_millis(200);
/// The error may still be in a filter such as `tee`.
const LINGER_AFTER_FAILURE: Duration = Duration::from_secs(3);

pub struct Ended {
    /// The exit code as a shell would give it.
    pub code: i32,
    pub status: Status,
    pub at: Time,
}

/// `read` gets both streams, in whole lines.
pub async fn run(command: &[OsString], read: impl FnMut(&[u8])) -> Ended {
    let read = RefCell::new(read);
    supervise(command, &read).await.unwrap_or_else(|error| {
        let program = command.first().cloned().unwrap_or_default();
        let line = format!("error: cannot run {}: {error}\n", program.display());
        output::tell(line.trim_end());
        read.borrow_mut()(line.as_bytes());
        Ended {
            code: if error.kind() == ErrorKind::NotFound {
                127
            } else {
                126
            },
            status: Status::Failed,
            at: Utc::now(),
        }
    })
}

async fn supervise(
    command: &[OsString],
    read: &RefCell<impl FnMut(&[u8])>,
) -> std::io::Result<Ended> {
    let (program, arguments) = command.split_first().ok_or(ErrorKind::NotFound)?;
    // Listen before the command starts, so that no signal can end us and leave it running.
    let signals = Signals::listen()?;
    let mut command = Command::new(program);
    command.args(arguments);
    let (child, output, errors) = streams::spawn(command)?;
    let is_over = watch::Sender::new(false);
    let carry_errors = async {
        if let Some(errors) = errors {
            errors.carry(read, is_over.subscribe()).await;
        }
    };
    let (ended, (), ()) = tokio::join!(
        wait(child, signals, &is_over),
        output.carry(read, is_over.subscribe()),
        carry_errors,
    );
    ended
}

async fn wait(
    mut child: Child,
    mut signals: Signals,
    is_over: &watch::Sender<bool>,
) -> std::io::Result<Ended> {
    let mut was_stopped = false;
    let exit = loop {
        tokio::select! {
            // Where the whole process group got a signal, we must see it before the exit.
            biased;
            is_a_stop = signals.pass_on(child.id()) => was_stopped |= is_a_stop,
            exit = child.wait() => break exit,
        }
    };
    let has_failed = !was_stopped && exit.as_ref().is_ok_and(|exit| !exit.success());
    let linger = if has_failed {
        LINGER_AFTER_FAILURE
    } else {
        LINGER
    };
    // The streams usually end at once, and then nobody waits for this timer.
    let is_over = is_over.clone();
    tokio::spawn(async move {
        tokio::time::sleep(linger).await;
        is_over.send_replace(true);
    });
    let code = code_of(exit?);
    Ok(Ended {
        code,
        // A build that was told to stop has no result, whatever it exits with.
        status: match code {
            _ if was_stopped => Status::Cancelled,
            0 => Status::Passed,
            _ => Status::Failed,
        },
        at: Utc::now(),
    })
}

fn code_of(exit: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&exit) {
        return 128 + signal;
    }
    exit.code().unwrap_or(1)
}
