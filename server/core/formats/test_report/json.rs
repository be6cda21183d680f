//! The reports that are one JSON object: GoogleTest's, and the Common Test Report Format.

use super::case::{Case, Ending, qualified, seconds};
use super::not_a_report;
use crate::formats::FormatError;
use crate::model::text::clip;
use serde_json::Value;

pub fn read(text: &str) -> Result<Vec<Case>, FormatError> {
    let report: Value = serde_json::from_str(text).map_err(|error| {
        FormatError(format!("not valid JSON: {}", clip(&error.to_string(), 200)))
    })?;
    if let Some(tests) = report["results"]["tests"].as_array() {
        Ok(tests.iter().map(ctrf_case).collect())
    } else if let Some(suites) = report["testsuites"].as_array() {
        Ok(suites.iter().flat_map(googletest_cases).collect())
    } else {
        Err(not_a_report(
            "the JSON has neither results.tests nor testsuites",
        ))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default().trim()
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| seconds(text(value)))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn ctrf_case(test: &Value) -> Case {
    let tries = items(&test["retryAttempts"]);
    let was_retried =
        test["flaky"] == true || number(&test["retries"]) > Some(0.0) || !tries.is_empty();
    let ending = match text(&test["status"]).to_ascii_lowercase().as_str() {
        "passed" if was_retried => Ending::Flaky,
        "passed" => Ending::Passed,
        "skipped" | "pending" | "other" => Ending::Skipped,
        _ => Ending::Failed,
    };
    // The suite is a text in early versions of the format, and a list of texts in later ones.
    let suites = items(&test["suite"])
        .iter()
        .chain([&test["suite"]])
        .map(text);
    let suites: Vec<&str> = suites.filter(|suite| !suite.is_empty()).collect();
    let case = Case {
        file: text(&test["filePath"]).to_owned(),
        duration_s: number(&test["duration"]).map(|milliseconds| milliseconds / 1000.0),
        ..Case::new(qualified(&suites.join(" > "), text(&test["name"])), ending)
    };
    let results = [test].into_iter().chain(tries);
    case.saying(results.flat_map(|one| [text(&one["message"]), text(&one["trace"])]))
}

fn googletest_cases(suite: &Value) -> impl Iterator<Item = Case> {
    items(&suite["testsuite"]).iter().map(|test| {
        let failures = items(&test["failures"]);
        let is = |field: &str, word: &str| text(&test[field]).eq_ignore_ascii_case(word);
        let ending = match failures {
            [] if is("status", "notrun") || is("result", "skipped") => Ending::Skipped,
            [] => Ending::Passed,
            _ => Ending::Failed,
        };
        let case = Case {
            file: text(&test["file"]).to_owned(),
            duration_s: number(&test["time"]),
            ..Case::new(qualified(text(&suite["name"]), text(&test["name"])), ending)
        };
        case.saying(failures.iter().map(|failure| text(&failure["failure"])))
    })
}
