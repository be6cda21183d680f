//! Runs a command as a person would, with its output on a terminal.

use nix::pty::{Winsize, openpty};
use std::io::Read;
use std::process::{Command, Stdio};

/// What the command has printed on both streams.
pub fn in_terminal(mut command: Command, columns: u16) -> String {
    let size = Winsize {
        ws_row: 24,
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let terminal = openpty(&size, None).unwrap();
    command
        .stdin(Stdio::null())
        .stdout(terminal.slave.try_clone().unwrap());
    let mut child = command.stderr(terminal.slave).spawn().unwrap();
    // Another test's child may have inherited the terminal, so its end of file may never come.
    let mut screen = std::fs::File::from(terminal.master);
    let mut printed = Vec::new();
    let nonblocking = nix::fcntl::FcntlArg::F_SETFL(nix::fcntl::OFlag::O_NONBLOCK);
    nix::fcntl::fcntl(&screen, nonblocking).unwrap();
    loop {
        let has_ended = child.try_wait().unwrap().is_some();
        let _ = screen.read_to_end(&mut printed);
        if has_ended {
            return String::from_utf8(printed).unwrap().replace("\r\n", "\n");
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}
