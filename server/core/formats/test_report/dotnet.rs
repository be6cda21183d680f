//! The reports of .NET's test runners: TRX, NUnit 2 and 3, and xUnit.net.

use super::case::{Case, Ending, qualified, seconds};
use super::xml::Element;
use std::collections::HashMap;

/// The name under which an error of the whole run counts as a failed test.
const WHOLE_RUN: &str = "(the test run)";

pub fn read_trx(run: &Element) -> Vec<Case> {
    let definitions = run.find_all("unittest").into_iter();
    let classes: HashMap<&str, &str> = definitions
        .filter_map(|test| Some((test.get("id"), test.at(&["testmethod"])?.get("classname"))))
        .collect();
    let mut results = run.find_all("unittestresult");
    // A data-driven test is listed together with each of its rows.
    results.retain(|result| result.at(&["innerresults", "unittestresult"]).is_none());
    let case = |result: &Element| {
        let ending = match result.get("outcome").to_ascii_lowercase().as_str() {
            "passed" | "completed" | "warning" | "passedbutrunaborted" => Ending::Passed,
            "notexecuted" | "inconclusive" | "pending" => Ending::Skipped,
            _ => Ending::Failed,
        };
        // The class may be followed by its assembly.
        let class = classes
            .get(result.get("testid"))
            .and_then(|class| class.split(',').next());
        let case = Case {
            duration_s: clock_time(result.get("duration")),
            ..Case::new(
                qualified(class.unwrap_or_default(), result.get("testname")),
                ending,
            )
        };
        case.saying([result.text_at(&["output", "errorinfo", "message"])])
    };
    let mut cases: Vec<Case> = results.into_iter().map(case).collect();
    // A test host that crashes leaves only the results from before.
    let mut notes = run
        .find_all("runinfo")
        .into_iter()
        .map(|note| note.text_at(&["text"]));
    let abortion = notes.find(|text| text.contains("test run was aborted"));
    cases.extend(abortion.map(|reason| Case::failure(WHOLE_RUN, reason)));
    cases
}

/// Reads `hours:minutes:seconds`.
fn clock_time(text: &str) -> Option<f64> {
    let mut parts = text.split(':');
    parts.try_fold(0.0, |sum, part| Some(60.0 * sum + seconds(part)?))
}

/// NUnit 3 has `fullname` and `duration`, where NUnit 2 has `name` and `time`.
fn either<'a>(element: &'a Element, attributes: [&str; 2]) -> &'a str {
    let values = attributes.map(|attribute| element.get(attribute));
    values
        .into_iter()
        .find(|value| !value.is_empty())
        .unwrap_or_default()
}

fn nunit_case(element: &Element) -> Case {
    let ending = match element.get("result").to_ascii_lowercase().as_str() {
        "passed" | "success" | "warning" => Ending::Passed,
        "skipped" | "ignored" | "inconclusive" => Ending::Skipped,
        "" if element.get("executed").eq_ignore_ascii_case("false") => Ending::Skipped,
        "" if element.get("success").eq_ignore_ascii_case("true") => Ending::Passed,
        _ => Ending::Failed,
    };
    let case = Case {
        duration_s: seconds(either(element, ["duration", "time"])),
        ..Case::new(either(element, ["fullname", "name"]), ending)
    };
    case.saying(["failure", "reason"].map(|part| element.text_at(&[part, "message"])))
}

pub fn read_nunit(run: &Element) -> Vec<Case> {
    let mut cases: Vec<Case> = run
        .find_all("test-case")
        .into_iter()
        .map(nunit_case)
        .collect();
    // A failed set-up shows in the suite's tests. A failed tear-down, or an assembly that cannot be
    // loaded, shows only in the suite.
    let fails_by_itself = |suite: &&Element| {
        let is_empty = ["test-case", "test-suite", "results"]
            .iter()
            .all(|name| suite.at(&[name]).is_none());
        suite.get("site") == "TearDown" || is_empty
    };
    let suites = run
        .find_all("test-suite")
        .into_iter()
        .filter(fails_by_itself);
    cases.extend(
        suites
            .map(nunit_case)
            .filter(|suite| suite.ending == Ending::Failed),
    );
    cases
}

pub fn read_xunit(assemblies: &Element) -> Vec<Case> {
    let message = |element: &Element| element.text_at(&["failure", "message"]).to_owned();
    let case = |test: &Element| {
        let ending = match test.get("result").to_ascii_lowercase().as_str() {
            "pass" => Ending::Passed,
            "skip" | "notrun" => Ending::Skipped,
            _ => Ending::Failed,
        };
        Case {
            message: message(test),
            file: test.get("source-file").to_owned(),
            duration_s: seconds(test.get("time")),
            ..Case::new(qualified(test.get("type"), test.get("name")), ending)
        }
    };
    let error = |error: &Element| {
        let name = Some(either(error, ["name", "type"])).filter(|name| !name.is_empty());
        Case::failure(name.unwrap_or(WHOLE_RUN), &message(error))
    };
    let tests = assemblies.find_all("test").into_iter().map(case);
    tests
        .chain(assemblies.find_all("error").into_iter().map(error))
        .collect()
}
