//! Test reports. The format is recognised by the file's content.

mod case;
mod ctest;
mod dotnet;
mod go;
mod json;
mod junit;
#[cfg(test)]
mod tests;
mod xml;

pub(super) use go::Event as GoEvent;

use super::FormatError;
use crate::model::Tests;
use crate::model::text::{built_in, clip, decode};
use case::Case;
use regex::Regex;
use std::sync::LazyLock;

static START: LazyLock<Regex> = LazyLock::new(|| built_in(r"(?m)^[ \t]*[<{]"));

/// Adds the file's tests to `tests`, or nothing if it cannot be read.
pub fn read(file: &[u8], tests: &mut Tests) -> Result<(), FormatError> {
    let text = decode(file);
    if text.trim().is_empty() {
        return Err(FormatError("the file is empty".into()));
    }
    // A wrapper script may have printed something before the report.
    let report = START
        .find(&text)
        .map_or("", |start| text[start.start()..].trim_start());
    let cases = if !text.trim_start().starts_with('<') && go::is_its_output(&text) {
        go::read(&text)?
    } else if report.starts_with('{') {
        json::read(report)?
    } else {
        read_xml(file)?
    };
    cases.into_iter().for_each(|case| case.add_to(tests));
    Ok(())
}

fn read_xml(file: &[u8]) -> Result<Vec<Case>, FormatError> {
    let mut cases = Vec::new();
    for root in xml::parse(file)? {
        cases.extend(match root.name.as_str() {
            "testsuites" | "testsuite" => junit::read(&root),
            "site" => ctest::read(&root)?,
            "testrun" => dotnet::read_trx(&root),
            "test-run" | "test-results" => dotnet::read_nunit(&root),
            "assemblies" | "assembly" => dotnet::read_xunit(&root),
            other => {
                return Err(not_a_report(&format!(
                    "the root element is <{}>",
                    clip(other, 60)
                )));
            }
        });
    }
    Ok(cases)
}

fn not_a_report(reason: &str) -> FormatError {
    FormatError(format!(
        "not a test report: {reason}. The formats are JUnit XML, CTest's Test.xml, TRX, NUnit, \
         xUnit.net, GoogleTest's JSON, CTRF and go test -json"
    ))
}
