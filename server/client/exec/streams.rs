//! Carries the command's output to where it would have gone without us, and reads it on the way.

use crate::output;
use std::cell::RefCell;
use std::io::{Read, Result, Write};
use std::process::Stdio;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::watch;

const CHUNK_BYTES: usize = 64 << 10;
/// More than a pipe can hold, so anything beyond it was written after the command's end.
const MAX_BYTES_AFTERWARDS: usize = 2 << 20;

#[derive(Clone, Copy)]
enum Target {
    Stdout,
    Stderr,
}

/// Our end of one of the command's streams.
pub struct Stream {
    from: ChildStdout,
    to: Target,
}

/// Gives the command its standard output, and its standard error unless both go to one place.
/// Then they share one stream, which keeps their order.
#[cfg(unix)]
pub fn spawn(mut command: Command) -> Result<(Child, Stream, Option<Stream>)> {
    use nix::sys::stat::fstat;
    use std::os::fd::AsFd;

    let (stdout, stderr) = (std::io::stdout(), std::io::stderr());
    let [place, error_place] = [stdout.as_fd(), stderr.as_fd()]
        .map(|stream| fstat(stream).map(|file| (file.st_dev, file.st_ino)));
    let (output, for_output) = open_like(stdout.as_fd(), Target::Stdout)?;
    let (errors, for_errors) = if place.is_ok() && place == error_place {
        (None, for_output.try_clone()?)
    } else {
        let (errors, for_errors) = open_like(stderr.as_fd(), Target::Stderr)?;
        (Some(errors), for_errors)
    };
    let child = command.stdout(for_output).stderr(for_errors).spawn()?;
    Ok((child, output, errors))
}

/// Opens a terminal if `model` is one, since tools behave differently there, and else a pipe.
/// Returns our end and the command's.
#[cfg(unix)]
fn open_like(model: std::os::fd::BorrowedFd, to: Target) -> Result<(Stream, std::os::fd::OwnedFd)> {
    use nix::sys::termios::{OutputFlags, tcgetattr};

    let terminal = tcgetattr(model).and_then(|mut settings| {
        // The real terminal translates the line ends.
        settings.output_flags.remove(OutputFlags::OPOST);
        let size =
            terminal_size::terminal_size_of(model).map(|(width, height)| nix::pty::Winsize {
                ws_col: width.0,
                ws_row: height.0,
                ws_xpixel: 0,
                ws_ypixel: 0,
            });
        nix::pty::openpty(size.as_ref(), &settings)
    });
    let (ours, theirs) = match terminal {
        // No other program inherits the copies, as it would the originals.
        Ok(terminal) => (terminal.master.try_clone()?, terminal.slave.try_clone()?),
        Err(_) => std::io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
    };
    let from = ChildStdout::from_std(ours.into())?;
    Ok((Stream { from, to }, theirs))
}

#[cfg(windows)]
pub fn spawn(mut command: Command) -> Result<(Child, Stream, Option<Stream>)> {
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (output, errors) = child
        .stdout
        .take()
        .zip(child.stderr.take())
        .ok_or(std::io::ErrorKind::BrokenPipe)?;
    let errors = ChildStdout::from_std(errors.into_owned_handle()?.into())?;
    let output = Stream {
        from: output,
        to: Target::Stdout,
    };
    Ok((
        child,
        output,
        Some(Stream {
            from: errors,
            to: Target::Stderr,
        }),
    ))
}

impl Stream {
    /// `read` gets whole lines. If our own stream is closed, closes the command's too, as would
    /// happen without us.
    pub async fn carry(
        mut self,
        read: &RefCell<impl FnMut(&[u8])>,
        mut is_over: watch::Receiver<bool>,
    ) {
        let mut to: Box<dyn AsyncWrite + Unpin> = match self.to {
            Target::Stdout => Box::new(tokio::io::stdout()),
            Target::Stderr => Box::new(tokio::io::stderr()),
        };
        let mut chunk = vec![0; CHUNK_BYTES];
        let mut unread = Vec::new();
        let mut bytes_afterwards = 0;
        let is_still_open = loop {
            let length = tokio::select! {
                biased;
                length = self.from.read(&mut chunk), if bytes_afterwards < MAX_BYTES_AFTERWARDS => {
                    length.unwrap_or_default()
                }
                _ = is_over.wait_for(|is_over| *is_over) => break true,
            };
            if length == 0 || to.write_all(&chunk[..length]).await.is_err() {
                break false;
            }
            unread.extend_from_slice(&chunk[..length]);
            let whole_lines = match memchr::memrchr2(b'\n', b'\r', &unread) {
                Some(end) => end + 1,
                None if unread.len() > CHUNK_BYTES => unread.len(),
                None => 0,
            };
            read.borrow_mut()(unread.drain(..whole_lines).as_slice());
            if to.flush().await.is_err() {
                break false;
            }
            if *is_over.borrow() {
                bytes_afterwards += length;
            }
        };
        unread.push(b'\n');
        read.borrow_mut()(&unread);
        if is_still_open && let Err(error) = self.hand_over() {
            output::warn(format!(
                "what the command has left running loses its output: {error}"
            ));
        }
    }

    /// Something that the command has left running still writes to the stream, and would die
    /// without a reader. So a process that outlives us takes over, until the stream is closed.
    fn hand_over(self) -> Result<()> {
        let mut relay = std::process::Command::new(std::env::current_exe()?);
        let from: Stdio = self.from.try_into()?;
        relay.arg("relay").stdin(from).stderr(Stdio::null());
        if let Target::Stderr = self.to {
            relay.stdout(std::io::stderr());
        }
        // A service may be meant to survive the step. CI systems find what to kill by its process
        // group or by its variables.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut relay, 0).env_clear();
        relay.current_dir("/").spawn().map(drop)
    }
}

/// The hidden command `relay`. It writes each piece at once, also where no line ends.
pub fn relay() -> Result<()> {
    let (mut from, mut to) = (std::io::stdin().lock(), std::io::stdout().lock());
    let mut chunk = vec![0; CHUNK_BYTES];
    while let Ok(length @ 1..) = from.read(&mut chunk) {
        to.write_all(&chunk[..length])?;
        to.flush()?;
    }
    Ok(())
}
