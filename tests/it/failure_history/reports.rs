//! The reports and logs in `tests/reported`, as the client reads them.

use crate::support::{cli, stdout};
use serde_json::{Value, json};

fn job(flag: &str, file: &str) -> Value {
    let path = format!("{}/tests/reported/{file}", env!("CARGO_MANIFEST_DIR"));
    let args = [
        "report", "--repo", "a/b", "--run", "1", "--name", "j", "--status", "failed", "--output",
        "-", "--strict", flag, &path,
    ];
    serde_json::from_str::<Value>(&stdout(cli(&args, &[], b""))).unwrap()["jobs"][0].take()
}

fn names(list: &Value) -> Vec<&str> {
    let items = list.as_array().into_iter().flatten();
    items.map(|item| item["name"].as_str().unwrap()).collect()
}

#[test]
fn each_report_gives_its_counts_and_names_its_passes() {
    for (file, expected) in [
        ("retry-gotestsum.xml", [3, 0, 1, 0]),
        ("retry-pytest-own-suite-name.xml", [2, 1, 1, 0]),
        ("node-todo.xml", [1, 0, 0, 1]),
        ("dialect.trx", [1, 1, 0, 0]),
        ("dialect-ctrf.json", [1, 1, 0, 0]),
        ("dialect-ctest-Test.xml", [1, 2, 0, 0]),
    ] {
        let tests = job("--tests", file)["tests"].take();
        let count = |field| tests[field].as_u64().unwrap_or(0) as usize;
        assert_eq!(
            ["passed", "failed", "flaky", "skipped"].map(count),
            expected,
            "{file}"
        );
        assert_eq!(
            names(&tests["passes"]).len(),
            count("passed") - count("flaky"),
            "{file}"
        );
    }
    let latin1 = job("--junit", "encoding-latin1.xml");
    assert!(names(&latin1["tests"]["failures"])[0].ends_with("prüftGröße"));
}

#[test]
fn a_prefix_on_each_line_changes_nothing() {
    let plain = job("--log", "prefix-none.log");
    assert!(plain["error"]["line"].is_string() && plain["error"]["guess"] != true);
    for file in ["prefix-compose.log", "prefix-gitlab.log"] {
        let prefixed = job("--log", file);
        for field in ["line", "guess"] {
            assert_eq!(prefixed["error"][field], plain["error"][field], "{file}");
        }
        assert_eq!(prefixed["tests"], plain["tests"], "{file}");
    }
}

#[test]
fn a_log_gives_only_the_tests_that_stayed_failed() {
    let ctest = job("--log", "retry-ctest-until-pass.log");
    assert_eq!(names(&ctest["tests"]["failures"]), ["core.sort"]);
    let go = job("--log", "prefix-go-test-json.log");
    let [test] = names(&go["tests"]["failures"])[..] else {
        panic!("{go}")
    };
    assert!(test.ends_with("TestNew"), "{test}");
}

#[test]
fn a_crash_of_the_test_host_gives_its_reason() {
    let error = job("--log", "dotnet-host-crashed.log")["error"].take();
    assert!(
        error["line"]
            .as_str()
            .unwrap()
            .contains("Test host process crashed"),
        "{error}"
    );
}

#[test]
fn a_recompacted_ninja_log_gives_only_the_last_build() {
    let [appended, recompacted] = ["ninja-appended.ninja_log", "ninja-recompacted.ninja_log"]
        .map(|file| job("--ninja-log", file)["targets"].take());
    assert_eq!(json!(names(&appended).len()), 2);
    assert_eq!(recompacted, appended);
}
