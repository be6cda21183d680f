//! The events that `go test -json` prints, one on each line.

use super::case::{Case, Ending, MESSAGE_BYTES, qualified};
use crate::formats::{FormatError, lines};
use crate::model::text::clip;
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use std::collections::{HashMap, HashSet};

/// The output of `go build` may come before the first event.
const LINES_SEARCHED: usize = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Event {
    action: String,
    #[serde(default, alias = "ImportPath")]
    package: String,
    #[serde(default)]
    test: String,
    #[serde(default)]
    pub output: String,
    elapsed: Option<f64>,
    /// Names the build whose output says why the package failed.
    failed_build: Option<String>,
}

impl Event {
    /// `None` for any other line.
    pub fn read(line: &str) -> Option<Self> {
        let line = line.trim();
        let may_be_one = line.starts_with("{\"") && line.contains("\"Action\"");
        may_be_one.then(|| serde_json::from_str(line).ok())?
    }
}

pub fn is_its_output(text: &str) -> bool {
    lines(text)
        .take(LINES_SEARCHED)
        .any(|line| Event::read(line).is_some())
}

/// A test's output without the lines that Go prints around every test.
pub fn without_frame(output: &str) -> String {
    let is_frame = |line: &str| {
        ["=== ", "--- FAIL: ", "--- PASS: "]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let own = output.lines().filter(|line| !is_frame(line.trim_start()));
    own.collect::<Vec<_>>().join("\n")
}

/// A package's own events have an empty test.
type PackageAndTest = (String, String);

#[derive(Default)]
struct Progress {
    ended: IndexMap<PackageAndTest, Case>,
    /// The tests that have begun and not ended, in each package that has not ended.
    running: IndexMap<String, IndexSet<String>>,
    outputs: HashMap<PackageAndTest, String>,
    packages_with_failed_tests: HashSet<String>,
}

pub fn read(text: &str) -> Result<Vec<Case>, FormatError> {
    let mut progress = Progress::default();
    lines(text)
        .filter_map(Event::read)
        .for_each(|event| progress.add(event));
    if let Some(package) = progress.running.keys().next() {
        let package = clip(package, 200);
        return Err(FormatError(format!(
            "the output of go test is cut off inside {package}"
        )));
    }
    Ok(progress.ended.into_values().collect())
}

impl Progress {
    fn add(&mut self, event: Event) {
        let key = (event.package, event.test);
        let ending = match event.action.as_str() {
            "pass" => Ending::Passed,
            "fail" => Ending::Failed,
            "skip" => Ending::Skipped,
            "start" | "run" => {
                let tests = self.running.entry(key.0).or_default();
                return tests.extend(Some(key.1).filter(|test| !test.is_empty()));
            }
            _ => {
                let output = self.outputs.entry(key).or_default();
                if output.len() < 4 * MESSAGE_BYTES {
                    output.push_str(&event.output);
                }
                return;
            }
        };
        if !key.1.is_empty() {
            self.running
                .get_mut(&key.0)
                .map(|tests| tests.swap_remove(&key.1));
            return self.end(key, ending, event.elapsed);
        }
        let package = &key.0;
        // A benchmark, and a test that hangs or ends the process, has no event for its end.
        for test in self.running.swap_remove(package).unwrap_or_default() {
            self.end((package.clone(), test), ending, None);
        }
        let has_failed_tests = self.packages_with_failed_tests.remove(package);
        if ending == Ending::Failed && !has_failed_tests {
            let of_build = event
                .failed_build
                .and_then(|build| self.outputs.get(&(build, String::new())));
            let errors =
                of_build.map(|output| output.lines().filter(|line| !line.starts_with("# ")));
            if let Some(errors) = errors.map(|errors| errors.collect::<Vec<_>>().join("\n")) {
                self.outputs.insert(key.clone(), errors);
            }
            self.end(key.clone(), ending, None);
            self.packages_with_failed_tests.remove(package);
        }
        self.outputs.remove(&key);
    }

    fn end(&mut self, key: PackageAndTest, ending: Ending, duration_s: Option<f64>) {
        let output = self.outputs.remove(&key).unwrap_or_default();
        let mut case = Case {
            duration_s,
            ..Case::new(qualified(&key.0, &key.1), ending)
        };
        if ending == Ending::Failed {
            case = case.saying([without_frame(&output).as_str()]);
            self.packages_with_failed_tests.insert(key.0.clone());
        }
        match self.ended.get_mut(&key) {
            Some(earlier) => *earlier = std::mem::take(earlier).retried_as(case),
            None => drop(self.ended.insert(key, case)),
        }
    }
}
