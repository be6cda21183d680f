//! The `Test.xml` that `ctest -T Test` writes for CDash.

use super::case::{Case, Ending, seconds};
use super::not_a_report;
use super::xml::Element;
use crate::formats::FormatError;

pub fn read(site: &Element) -> Result<Vec<Case>, FormatError> {
    let testing = site.at(&["testing"]);
    let testing = testing.ok_or_else(|| not_a_report("this file of CTest's has no <Testing>"))?;
    Ok(testing.all("test").map(case).collect())
}

fn case(test: &Element) -> Case {
    let measured = |name: &str| {
        let results = test.at(&["results"]).into_iter();
        let mut all = results.flat_map(|results| results.all("namedmeasurement"));
        let found = all.find(|one| one.get("name").eq_ignore_ascii_case(name));
        found.map_or("", |one| one.text_at(&["value"]))
    };
    let completion = measured("Completion Status");
    // ctest fails a test that it could not start, and says "notrun" of it as of a skipped one.
    let is_skipped = completion.starts_with("SKIP_") || completion == "Disabled";
    let ending = match test.get("status").to_ascii_lowercase().as_str() {
        "passed" => Ending::Passed,
        "notrun" if is_skipped => Ending::Skipped,
        _ => Ending::Failed,
    };
    // Unless it is told otherwise, ctest compresses the output, which is then of no use to us.
    let output = test.at(&["results", "measurement", "value"]);
    let output = output.filter(|value| value.get("encoding").is_empty());
    let output = output.map_or("", |value| &value.text);
    let unusual = if completion == "Completed" {
        ""
    } else {
        completion
    };
    let case = Case {
        duration_s: seconds(measured("Execution Time")),
        ..Case::new(test.text_at(&["name"]), ending)
    };
    // The exit code is a word, such as "SEGFAULT" or "Timeout".
    case.saying([measured("Exit Code"), output, unusual])
}
