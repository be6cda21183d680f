//! The signals that are meant for the command, but come to us.

#[cfg(unix)]
pub use unix::Signals;
#[cfg(windows)]
pub use windows::Signals;

#[cfg(unix)]
mod unix {
    use nix::libc;
    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;
    use std::io::IsTerminal;
    use std::task::Poll;
    use tokio::signal::unix::{self, SignalKind};

    pub struct Signals(Vec<(Signal, unix::Signal)>);

    /// The command inherits that a signal is ignored, as under `nohup`, only if we leave it so.
    fn is_ignored(signal: Signal) -> bool {
        // SAFETY: all zeros are a valid `sigaction`, and without a new action the call only reads.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal as i32, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    }

    impl Signals {
        pub fn listen() -> std::io::Result<Self> {
            use Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
            let listen = |signal| Ok((signal, unix::signal(SignalKind::from_raw(signal as i32))?));
            let all = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter();
            let heeded = all.filter(|signal| !is_ignored(*signal));
            heeded.map(listen).collect::<Result<_, _>>().map(Self)
        }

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
mod windows {
    use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

    pub struct Signals(CtrlC, CtrlBreak);

    impl Signals {
        pub fn listen() -> std::io::Result<Self> {
            Ok(Self(ctrl_c()?, ctrl_break()?))
        }

        /// The console sends these signals to the command too, so we only have to outlive them.
        pub async fn pass_on(&mut self, _child: Option<u32>) -> bool {
            tokio::select! { _ = self.0.recv() => {}, _ = self.1.recv() => {} }
            true
        }
    }
}
