//! `exec` with the real sccache and ccache.

use crate::client::exec::{job_in, wrapping};
use crate::support::*;
use serde_json::{Value, json};
use std::process::{Command, Output};

/// One miss, and then one hit.
pub const SCCACHE_BUILD: &str = "sccache cc -c a.c; sccache cc -c a.c";

/// A folder with a source file, and caches and an sccache server of its own.
pub struct Machine {
    pub folder: tempfile::TempDir,
    port: u16,
}

impl Machine {
    pub fn new() -> Self {
        let folder = open_dir();
        std::fs::write(folder.path().join("a.c"), "int a;\n").unwrap();
        let machine = Self {
            folder,
            port: free_address().port(),
        };
        // Debian's sccache misses about one start of its server in 200, and exits with 2.
        machine.wrap(
            "retrying",
            "sccache",
            r#"[ $code != 2 ] || exec $real "$@""#,
        );
        machine
    }

    /// Puts `tool` behind a script in `layer`, which runs `afterwards` with its `$real` path and exit `$code`.
    fn wrap(&self, layer: &str, tool: &str, afterwards: &str) {
        let real = stdout(self.shell(&format!("command -v {tool}")));
        let script = format!(
            "#!/bin/sh\nreal={}\n$real \"$@\"; code=$?\n{afterwards}\nexit $code\n",
            real.trim()
        );
        std::fs::write(self.folder.path().join("script"), script).unwrap();
        stdout(self.shell(&format!("install -D script {layer}/{tool}")));
    }

    pub fn run(&self, command: &mut Command) -> Output {
        let (folder, path) = (self.folder.path().display(), std::env::var("PATH").unwrap());
        command
            .current_dir(&self.folder)
            .env("PATH", format!("{folder}/noting:{folder}/retrying:{path}"))
            .env("HOME", self.folder.path());
        command.env("SCCACHE_SERVER_PORT", self.port.to_string());
        command.output().unwrap()
    }

    pub fn shell(&self, script: &str) -> Output {
        self.run(command("sh").args(["-ec", script]))
    }

    fn counts_of(&self, script: &str) -> Value {
        stdout(self.run(&mut wrapping(
            &format!("set -e; {script}"),
            &["--output", "report"],
        )));
        job_in(&self.folder.path().join("report"))["cache"].take()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.shell("sccache --stop-server");
    }
}

#[test]
fn a_script_starts_its_own_sccache_server_with_its_own_settings() {
    let machine = Machine::new();
    let script = format!("SCCACHE_DIR=$PWD/ours sccache --start-server; {SCCACHE_BUILD}");
    assert_eq!(machine.counts_of(&script), json!({"hits": 1, "misses": 1}));
    assert!(machine.folder.path().join("ours").exists());
}

#[test]
fn only_this_build_s_counts_are_reported_though_the_server_is_stopped_at_once() {
    let machine = Machine::new();
    stdout(machine.shell(SCCACHE_BUILD));
    let stopping = format!("{SCCACHE_BUILD}; sccache --stop-server");
    assert_eq!(
        machine.counts_of(&stopping),
        json!({"hits": 2, "misses": 0})
    );
}

/// Puts `tool` behind a script that notes each answer, and gives a command that waits until `exec`
/// has asked twice more.
fn watching(machine: &Machine, tool: &str) -> &'static str {
    machine.wrap("noting", tool, "case $1 in *-stats) echo >> asked;; esac");
    ": > asked; for _ in $(seq 400); do [ $(wc -l < asked) -lt 2 ] || break; sleep 0.05; done"
}

#[test]
fn counts_that_vanish_in_silence_during_the_build_are_kept() {
    for (tool, forget) in [("sccache", "--stop-server"), ("ccache", "-z")] {
        let machine = Machine::new();
        let until_sampled = watching(&machine, tool);
        let compile = format!("{tool} cc -c a.c");
        let script = format!(
            "{compile}; {compile}; {until_sampled}; {tool} {forget} > /dev/null; {compile}"
        );
        stdout(machine.run(&mut wrapping(&script, &["--output", "report"])));
        let job = job_in(&machine.folder.path().join("report"));
        assert_eq!(job["cache"], json!({"hits": 2, "misses": 1}), "{tool}");
    }
}

#[test]
fn statistics_without_a_compilation_get_a_warning() {
    let machine = Machine::new();
    let report = format!("{BINARY} report --repo a/b --run 1 --name a --cache counts --output -");
    let output = machine.shell(&format!("sccache --show-stats > counts; {report}"));
    has(
        &String::from_utf8_lossy(&output.stderr),
        &["warning: sccache", "SCCACHE_IDLE_TIMEOUT"],
    );
}
