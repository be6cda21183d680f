//! JUnit XML, read as each test runner means it.

use super::case::{Case, Ending, MESSAGE_BYTES, qualified, seconds};
use super::go::without_frame;
use super::xml::Element;
use crate::model::text::clip;
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet};

/// A test with what its name still needs.
struct SuiteCase<'a> {
    case: Case,
    suite: &'a str,
    class: &'a str,
    /// The test's class makes its name unique, or its runner has only one suite.
    has_whole_name: bool,
}

pub fn read(root: &Element) -> Vec<Case> {
    let mut cases = Vec::new();
    let suites = root
        .find_all("testsuites")
        .into_iter()
        .chain(root.find_all("testsuite"));
    for suite in suites {
        let own = suite
            .all("testcase")
            .map(|element| SuiteCase::of(element, suite));
        cases.extend(join_retries(own.collect(), suite, root));
        cases.extend(errors_of(suite));
    }
    if has_property(root.find_all("property"), "random-seed") {
        drop_parents_of_sections(&mut cases);
    }
    add_suites_to_names(&mut cases);
    cases.into_iter().map(|one| one.case).collect()
}

fn has_property<'a>(properties: impl IntoIterator<Item = &'a Element>, name: &str) -> bool {
    properties
        .into_iter()
        .any(|property| property.get("name") == name)
}

fn name_of(suite: &Element) -> &str {
    if suite.name == "testsuite" {
        suite.get("name")
    } else {
        ""
    }
}

fn is_a_failure(element: &&Element) -> bool {
    matches!(element.name.as_str(), "failure" | "error")
}

/// The errors of a suite itself. One that could not run has no case, and may only count its error.
fn errors_of(suite: &Element) -> Vec<SuiteCase<'_>> {
    let name = name_of(suite);
    let errors = suite.children.iter().filter(is_a_failure);
    let error =
        |one: &Element| Case::new(name, Ending::Failed).saying([one.get("message"), &one.text]);
    let mut cases: Vec<Case> = errors.map(error).collect();
    let counts_some = |name| suite.get(name).parse::<u64>().is_ok_and(|count| count > 0);
    // A summary without cases also counts failures, but then it counts tests too.
    let says_it_failed =
        counts_some("errors") || (counts_some("failures") && !counts_some("tests"));
    let is_empty = suite
        .at(&["testcase"])
        .or(suite.at(&["testsuite"]))
        .is_none();
    if says_it_failed && is_empty && cases.is_empty() && suite.name == "testsuite" {
        cases.push(Case::failure(name, ""));
    }
    let of_the_suite = |case| SuiteCase {
        case,
        suite: "",
        class: "",
        has_whole_name: false,
    };
    cases.into_iter().map(of_the_suite).collect()
}

impl<'a> SuiteCase<'a> {
    fn of(element: &'a Element, suite: &'a Element) -> Self {
        let (class, name) = (element.get("classname"), element.get("name"));
        // Node's runner calls every class "test". ctest repeats the name, gives a status, and names
        // its suite after the machine.
        let has_class = !matches!(class, "" | "test") && class != name;
        let ending = ending_of(element);
        let is_a_try = |child: &&Element| is_a_failure(child) || child.name.starts_with("flaky");
        let failure = element
            .children
            .iter()
            .find(is_a_try)
            .or(element.at(&["skipped"]));
        let (message, body) = failure.map_or(("", ""), |one| (one.get("message"), &one.text));
        let file = [element, suite].map(|one| one.get("file"));
        let case = Case {
            name: qualified(
                if has_class || name.is_empty() {
                    class
                } else {
                    ""
                },
                name,
            ),
            ending,
            file: file
                .into_iter()
                .find(|file| !file.is_empty())
                .unwrap_or_default()
                .to_owned(),
            duration_s: seconds(element.get("time")),
            ..Case::default()
        };
        Self {
            case: match ending {
                Ending::Passed | Ending::Skipped => case,
                _ => case.saying([
                    message,
                    &without_frame(body),
                    element.text_at(&["system-out"]),
                ]),
            },
            suite: name_of(suite),
            class,
            has_whole_name: has_class || (class == name && !element.get("status").is_empty()),
        }
    }
}

fn ending_of(element: &Element) -> Ending {
    let status = element.get("status").to_ascii_lowercase();
    let skipped = element.at(&["skipped"]);
    let reason = skipped.map_or("", |skipped| skipped.get("message"));
    // Catch2 and Node write a failure and a skip for a test that is allowed to fail.
    let may_fail = reason.contains("!mayfail")
        || reason.contains("!shouldfail")
        || skipped.is_some_and(|skipped| skipped.get("type") == "todo");
    // ctest fails a test that it could not start, but writes it as skipped.
    let has_failed = element.children.iter().any(|child| is_a_failure(&child))
        || matches!(status.as_str(), "fail" | "failed")
        || matches!(
            reason,
            "Unable to find executable" | "Required Files Missing"
        );
    if has_failed && !may_fail {
        Ending::Failed
    } else if skipped.is_some() || matches!(status.as_str(), "disabled" | "notrun" | "skipped") {
        Ending::Skipped
    } else if element
        .at(&["flakyfailure"])
        .or(element.at(&["flakyerror"]))
        .is_some()
    {
        Ending::Flaky
    } else {
        Ending::Passed
    }
}

/// Some runners write each try of a test as a case of its own. Elsewhere, two cases with one name
/// are two tests, and the pass of one must not hide the failure of the other.
fn join_retries<'a>(
    cases: Vec<SuiteCase<'a>>,
    suite: &Element,
    root: &Element,
) -> Vec<SuiteCase<'a>> {
    let is_in_python = |one: &SuiteCase| {
        let is_a_test_module = |part: &str| part.starts_with("test_") || part.ends_with("_test");
        one.class.split('.').any(is_a_test_module) && !one.class.contains(['/', ' '])
    };
    let is_pytest = suite.get("name") == "pytest"
        || root.get("name") == "pytest tests"
        || (!suite.get("hostname").is_empty() && cases.iter().all(is_in_python));
    let is_go = has_property(
        suite
            .at(&["properties"])
            .iter()
            .flat_map(|all| &all.children),
        "go.version",
    );
    let mut by_name: IndexMap<String, Vec<SuiteCase>> = IndexMap::new();
    for one in cases {
        by_name.entry(one.case.name.clone()).or_default().push(one);
    }
    let mut joined = Vec::new();
    for mut tries in by_name.into_values() {
        let failures = tries
            .iter()
            .take_while(|one| one.case.ending == Ending::Failed)
            .count();
        // Gradle stops at the first pass. JUnit 5 names the cases of different methods alike.
        let is_gradle = tries[0].class == tries[0].suite
            && !tries[0].case.name.contains(".[")
            && tries.len() - failures <= 1;
        let join: fn(Case, Case) -> Case = match () {
            () if is_pytest => after_pytest_s_rerun,
            () if failures > 0 && tries[0].has_whole_name && (is_go || is_gradle) => {
                Case::retried_as
            }
            () => {
                joined.append(&mut tries);
                continue;
            }
        };
        joined.extend(tries.into_iter().reduce(|earlier, later| SuiteCase {
            case: join(earlier.case, later.case),
            ..later
        }));
    }
    joined
}

/// pytest writes each rerun as a bare case before the real one, and a teardown error as a second
/// case.
fn after_pytest_s_rerun(earlier: Case, later: Case) -> Case {
    match (earlier.ending, later.ending) {
        (Ending::Failed, _) => earlier,
        (Ending::Passed | Ending::Flaky, Ending::Passed) => Case {
            ending: Ending::Flaky,
            ..later
        },
        _ => later,
    }
}

/// Prefixes a test's name with its suite wherever two suites could have that name.
fn add_suites_to_names(cases: &mut [SuiteCase]) {
    let mut first_suites: HashMap<&str, &str> = HashMap::new();
    let mut in_several_suites = HashSet::new();
    for SuiteCase { case, suite, .. } in cases.iter() {
        if first_suites.entry(&case.name).or_insert(suite) != suite {
            in_several_suites.insert(case.name.clone());
        }
    }
    for SuiteCase {
        case,
        suite,
        has_whole_name,
        ..
    } in cases
    {
        let is_ambiguous = !*has_whole_name || in_several_suites.contains(&case.name);
        let says_nothing = matches!(*suite, "" | "pytest" | "undefined");
        let rest = case.name.strip_prefix(*suite);
        let begins_with_suite = rest.is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
        if is_ambiguous && !says_nothing && !begins_with_suite {
            case.name = format!("{}.{}", clip(suite, MESSAGE_BYTES), case.name);
        }
    }
}

/// Catch2 writes a test and each of its sections as cases; the test looks passed whatever its
/// sections did.
fn drop_parents_of_sections(cases: &mut Vec<SuiteCase>) {
    let names: HashSet<String> = cases.iter().map(|one| one.case.name.clone()).collect();
    let test_of = |case: &Case| {
        let slashes = case.name.match_indices('/').take(20);
        let mut prefixes = slashes.map(|(at, _)| &case.name[..at]);
        prefixes
            .find(|prefix| names.contains(*prefix))
            .map(str::to_owned)
    };
    let failed = cases.iter().filter(|one| one.case.ending == Ending::Failed);
    let failed_tests: HashSet<String> = failed.filter_map(|one| test_of(&one.case)).collect();
    cases.retain(|SuiteCase { case, .. }| {
        case.ending == Ending::Failed
            || !(test_of(case).is_some() || failed_tests.contains(&case.name))
    });
}
