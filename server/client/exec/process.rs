//! Runs a command as if we were not there: its output, signals and exit status pass through.

use chrono::Utc;
use matrixlens_core::model::{Status, Time};
use std::cell::RefCell;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::watch;

const CHUNK_BYTES: usize = 64 << 10;
/// A daemon that the build has started keeps its pipes open. So once the command has ended, we
/// read only for this long, and only as much as a pipe can hold.
const LINGER: Duration = Duration::from_millis(200);
const MAX_BYTES_AFTERWARDS: usize = 2 << 20;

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
        eprint!("{line}");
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
    let signals = signals::listen()?;
    let mut child = Command::new(program)
        .args(arguments)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (output, errors) = child
        .stdout
        .take()
        .zip(child.stderr.take())
        .ok_or(ErrorKind::BrokenPipe)?;
    let is_over = watch::Sender::new(false);
    let (ended, (), ()) = tokio::join!(
        wait(child, signals, &is_over),
        relay(output, tokio::io::stdout(), read, is_over.subscribe()),
        relay(errors, tokio::io::stderr(), read, is_over.subscribe()),
    );
    ended
}

async fn wait(
    mut child: Child,
    mut signals: signals::Signals,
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
    // The relays usually end at once, and then nobody waits for this timer.
    let is_over = is_over.clone();
    tokio::spawn(async move {
        tokio::time::sleep(LINGER).await;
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

/// If our own stream is closed, closes the command's too, as would happen without us.
async fn relay(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    read: &RefCell<impl FnMut(&[u8])>,
    mut is_over: watch::Receiver<bool>,
) {
    let mut chunk = vec![0; CHUNK_BYTES];
    let mut unread = Vec::new();
    let mut bytes_afterwards = 0;
    while bytes_afterwards < MAX_BYTES_AFTERWARDS {
        let length = tokio::select! {
            biased;
            length = from.read(&mut chunk) => length.unwrap_or_default(),
            _ = is_over.wait_for(|is_over| *is_over) => 0,
        };
        if length == 0 || to.write_all(&chunk[..length]).await.is_err() {
            break;
        }
        unread.extend_from_slice(&chunk[..length]);
        let whole_lines = match memchr::memrchr2(b'\n', b'\r', &unread) {
            Some(end) => end + 1,
            None if unread.len() > CHUNK_BYTES => unread.len(),
            None => 0,
        };
        read.borrow_mut()(unread.drain(..whole_lines).as_slice());
        if to.flush().await.is_err() {
            break;
        }
        if *is_over.borrow() {
            bytes_afterwards += length;
        }
    }
    unread.push(b'\n');
    read.borrow_mut()(&unread);
}

#[cfg(unix)]
mod signals {
    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;
    use std::io::IsTerminal;
    use std::task::Poll;
    use tokio::signal::unix::{self, SignalKind};

    pub struct Signals(Vec<(Signal, unix::Signal)>);

    pub fn listen() -> std::io::Result<Signals> {
        use Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
        let listen = |signal| Ok((signal, unix::signal(SignalKind::from_raw(signal as i32))?));
        let all = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter();
        all.map(listen).collect::<Result<_, _>>().map(Signals)
    }

    impl Signals {
        /// Passes the next signal on. Returns whether that signal asks the command to stop.
        pub async fn pass_on(&mut self, child: Option<u32>) -> bool {
            let signal = std::future::poll_fn(|context| {
                let mut all = self.0.iter_mut();
                let arrived = all.find_map(|(signal, stream)| {
                    stream.poll_recv(context).is_ready().then_some(*signal)
                });
                arrived.map_or(Poll::Pending, Poll::Ready)
            });
            let signal = signal.await;
            // A terminal sends its keys' signals to the command too.
            let is_typed = matches!(signal, Signal::SIGINT | Signal::SIGQUIT)
                && std::io::stdin().is_terminal();
            if !is_typed && let Some(child) = child {
                let _ = kill(Pid::from_raw(child as i32), signal);
            }
            !matches!(signal, Signal::SIGUSR1 | Signal::SIGUSR2)
        }
    }
}

#[cfg(windows)]
mod signals {
    use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

    pub struct Signals(CtrlC, CtrlBreak);

    pub fn listen() -> std::io::Result<Signals> {
        Ok(Signals(ctrl_c()?, ctrl_break()?))
    }

    impl Signals {
        /// The console sends these signals to the command too, so we only have to outlive them.
        pub async fn pass_on(&mut self, _child: Option<u32>) -> bool {
            tokio::select! { _ = self.0.recv() => {}, _ = self.1.recv() => {} }
            true
        }
    }
}
