//! The tests of the invented library.

use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{PassedTest, TestFailure, Tests};

const CASES: [&str; 5] = ["Empty", "OneElement", "Large", "Unaligned", "HalfPrecision"];
/// This test takes three times as long from this day on.
const SLOWER: (&str, i64) = ("Scan.Large", 78);

fn suites(project: &str) -> [&'static str; 3] {
    match project {
        "algorithms" => ["Sort", "Scan", "Reduce"],
        "bindings" => ["Cast", "Module", "Buffer"],
        _ => ["Pool", "Span", "Merge"],
    }
}

/// The project's flaky test, and how often it fails.
pub fn flaky_test(project: &str) -> (&'static str, f64) {
    match project {
        "algorithms" => ("Sort.ConcurrentStreams", 0.09),
        _ => ("Pool.ReleasesUnderPressure", 0.015),
    }
}

fn pass(name: String, day: i64) -> PassedTest {
    let suite = name.split('.').next().unwrap_or_default().to_lowercase();
    let size = if name.ends_with("Large") { 4.0 } else { 0.2 };
    let usual_s = size * (1 + fingerprint([name.as_str()]).rem_euclid(9)) as f64;
    let has_slowed = name == SLOWER.0 && day >= SLOWER.1;
    PassedTest {
        name,
        file: Some(format!("tests/{suite}.cpp")),
        duration_s: Some(if has_slowed { 3.0 * usual_s } else { usual_s }),
    }
}

pub fn passed(project: &str, day: i64) -> Tests {
    let of_suite = |suite| CASES.map(|case| format!("{suite}.{case}"));
    let names = suites(project).into_iter().flat_map(of_suite);
    let names = names.chain([flaky_test(project).0.to_owned()]);
    let passes: Vec<PassedTest> = names.map(|name| pass(name, day)).collect();
    Tests {
        passed: passes.len() as u64,
        passes,
        ..Tests::default()
    }
}

pub fn failed(project: &str, day: i64, name: &str) -> Tests {
    let mut tests = passed(project, day);
    tests.passes.retain(|test| test.name != name);
    let message = "timed out waiting for the second stream";
    Tests {
        passed: tests.passes.len() as u64,
        failed: 1,
        failures: vec![TestFailure::new(name, Some(message))],
        ..tests
    }
}
