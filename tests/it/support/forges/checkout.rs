//! A git repository on disk, in which people commit and jobs run.

use crate::support::{command, stdout};
use serde_json::Value;
use std::path::Path;

pub struct Checkout(tempfile::TempDir);

pub struct StepResult {
    pub passed: bool,
    pub log: String,
}

impl Checkout {
    pub fn new() -> Self {
        let checkout = Self(tempfile::tempdir().unwrap());
        checkout.git(&["init", "--quiet", "--initial-branch=main"]);
        checkout
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = command("git");
        git.args([
            "-c",
            "user.name=alice",
            "-c",
            "user.email=alice@example.com",
        ]);
        let output =
            tokio::task::block_in_place(|| git.args(args).current_dir(self.folder()).output());
        stdout(output.unwrap()).trim().to_owned()
    }

    /// Commits to a branch, which starts from the current commit if it is new. Gives the commit.
    pub fn commit(&self, branch: &str, message: &str, files: &[(&str, &str)]) -> String {
        let is_new = self.git(&["branch", "--list", branch]).is_empty();
        self.git(
            &[
                &["switch"][..],
                if is_new { &["--create"] } else { &[] },
                &[branch],
            ]
            .concat(),
        );
        for (path, content) in files {
            let path = self.folder().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn switch_to(&self, url: &str, git_ref: &str, sha: &str) {
        let head = std::fs::read_to_string(self.folder().join(".git/HEAD")).unwrap();
        if head.trim() != sha {
            self.git(&["fetch", "--quiet", url, git_ref]);
            self.git(&["switch", "--quiet", "--detach", sha]);
        }
    }

    /// Runs a step of a workflow that has these inputs. The only action that it knows is checkout.
    pub fn run_step(
        &self,
        step: &Value,
        inputs: &Value,
        leg: &[(String, String)],
        variables: &[(String, String)],
    ) -> StepResult {
        let filled_in = |text: &Value| {
            let inputs = inputs.as_object().into_iter().flatten();
            inputs.fold(text.as_str().unwrap().to_owned(), |text, (name, value)| {
                text.replace(
                    &format!("${{{{ inputs.{name} }}}}"),
                    value.as_str().unwrap(),
                )
            })
        };
        if let Some(action) = step["uses"].as_str() {
            assert!(action.starts_with("actions/checkout@"));
            let log = self.git(&[
                "switch",
                "--quiet",
                "--detach",
                &filled_in(&step["with"]["ref"]),
            ]);
            return StepResult { passed: true, log };
        }
        let own = step["env"].as_object().into_iter().flatten();
        let own = own.map(|(name, value)| (name.clone(), filled_in(value)));
        let variables: Vec<_> = variables.iter().cloned().chain(own).collect();
        self.run(&filled_in(&step["run"]), leg, &variables)
    }

    /// Runs a script for one leg of a matrix.
    pub fn run(
        &self,
        script: &str,
        leg: &[(String, String)],
        variables: &[(String, String)],
    ) -> StepResult {
        let fill_in = |script: String, (name, value): &(String, String)| {
            script.replace(&format!("${{{{ matrix.{name} }}}}"), value)
        };
        let script = leg.iter().fold(script.to_owned(), fill_in);
        let mut shell = command("sh");
        shell
            .args(["-ec", &format!("exec 2>&1\n{script}")])
            .envs(variables.iter().cloned());
        let output =
            tokio::task::block_in_place(|| shell.current_dir(self.folder()).output()).unwrap();
        StepResult {
            passed: output.status.success(),
            log: String::from_utf8_lossy(&output.stdout).into_owned(),
        }
    }
}
