//! The small inputs in `tests/cases`, each with its right value in `expected.json` there.

use crate::support::{cli, stdout};
use serde_json::{Value, json};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");

fn job(flag: &str, path: &str) -> Value {
    let args = [
        "report", "--repo", "a/b", "--run", "1", "--name", "j", "--status", "failed", "--output",
        "-", "--strict", flag, path,
    ];
    serde_json::from_str::<Value>(&stdout(cli(&args, &[], b""))).unwrap()["jobs"][0].take()
}

#[test]
fn every_case_gives_its_expected_value() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(format!("{FOLDER}/expected.json")).unwrap()).unwrap();
    for (name, expected) in expected["files"].as_object().unwrap() {
        let path = format!("{FOLDER}/{name}");
        match name.rsplit('.').next().unwrap() {
            "log" => {
                let error = job("--log", &path)["error"].take();
                let mut wanted = expected["line_has"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .flat_map(Value::as_str);
                assert!(
                    wanted.any(|part| error["line"].as_str().unwrap().contains(part)),
                    "{name}: {error}"
                );
                assert_eq!(error["kind"], expected["kind"], "{name}");
            }
            "xml" => assert_eq!(job("--junit", &path)["tests"]["failed"], expected["failed"]),
            "ninja_log" => {
                let targets = job("--ninja-log", &path)["targets"].take();
                let names: Value = targets
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|target| target["name"].clone())
                    .collect();
                assert_eq!(names, expected["targets"]);
            }
            _ => {
                let report: Value = serde_json::from_str(&stdout(cli(
                    &["summarize", &path, "--format", "json"],
                    &[],
                    b"",
                )))
                .unwrap();
                assert_eq!(report["totals"]["failed"], expected["failed"], "{name}");
                if let Some(wall_s) = expected["wall_s"].as_f64() {
                    assert_eq!(report["wall_s"], wall_s);
                } else {
                    let culprits = report["culprits"].as_array().unwrap();
                    assert_eq!(
                        json!(culprits.len()),
                        expected["culprits"],
                        "{name}: {culprits:?}"
                    );
                    assert_eq!(
                        [&culprits[0]["failed"], &culprits[0]["passed"]],
                        [&expected["failed"], &json!(0)],
                        "{name}: {culprits:?}"
                    );
                }
            }
        }
    }
}
