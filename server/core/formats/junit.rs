//! JUnit XML, read as each test runner means it.

use super::redact::{clip_words, mask_shapes};
use super::{FormatError, plain_line};
use crate::model::text::{clip, fingerprint};
use crate::model::{TestFailure, Tests};
use encoding_rs::{Encoding, UTF_8};
use indexmap::IndexMap;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

const NAMES_KEPT: usize = 1000;
const MESSAGE_BYTES: usize = 1000;

#[derive(Default)]
struct Case {
    name: String,
    /// The position of the test's suite among the file's suites.
    suite: Option<usize>,
    /// The test's class makes its name unique, or its runner has only one suite.
    has_whole_name: bool,
    failed: bool,
    skipped: bool,
    /// Catch2 writes a failure and a skip for a test that is allowed to fail.
    may_fail: bool,
    flaky: bool,
    /// The `message` attribute, the failure's text, and the test's output.
    message: String,
    body: String,
    output: String,
}

/// The runners whose files need more than counting elements.
#[derive(Default)]
struct Dialect {
    pytest: bool,
    catch2: bool,
}

/// Adds the file's tests to `tests`, or nothing if it cannot be read.
pub fn read(file: &[u8], tests: &mut Tests) -> Result<(), FormatError> {
    let Tree {
        mut cases,
        dialect,
        suite_names,
        ..
    } = parse(&decode(file))?;
    if dialect.pytest {
        cases = last_of_each_name(cases);
    }
    if dialect.catch2 {
        drop_parents_of_sections(&mut cases);
    }
    add_suites_to_names(&mut cases, &suite_names);
    for case in cases {
        let (count, names) = match case {
            Case {
                failed: true,
                may_fail: false,
                ..
            } => (&mut tests.failed, Some(&mut tests.failures)),
            Case { skipped: true, .. } => (&mut tests.skipped, None),
            Case { flaky: true, .. } => {
                tests.passed += 1;
                (&mut tests.flaky, Some(&mut tests.flakes))
            }
            _ => (&mut tests.passed, None),
        };
        *count += 1;
        if let Some(names) = names.filter(|names| names.len() < NAMES_KEPT) {
            names.push(case.into_failure());
        }
    }
    Ok(())
}

/// Decodes by the byte-order mark or the XML declaration. Tests print arbitrary bytes, so invalid
/// ones are replaced and not refused.
fn decode(file: &[u8]) -> Cow<'_, str> {
    let declared = match Reader::from_reader(file).read_event() {
        Ok(Event::Decl(declaration)) => declaration.encoder(),
        _ => None,
    };
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    let encoding = declared.map_or(UTF_8, Encoding::output_encoding);
    encoding.decode(file).0
}

fn parse(xml: &str) -> Result<Tree, FormatError> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let mut tree = Tree::default();
    loop {
        let event = reader.read_event().map_err(|error| {
            FormatError(format!(
                "not well-formed XML at byte {}: {}",
                reader.error_position(),
                clip(&error.to_string(), 200)
            ))
        })?;
        let text = match event {
            Event::Start(element) => {
                tree.start(&element)?;
                continue;
            }
            Event::End(_) => {
                tree.end();
                continue;
            }
            Event::Text(text) => text.xml10_content().into_owned(),
            Event::CData(text) => text.xml10_content().into_owned(),
            Event::GeneralRef(entity) => {
                quick_xml::escape::unescape(&format!("&{};", entity.xml10_content()))
                    .unwrap_or_default()
                    .into_owned()
            }
            Event::Eof => break,
            _ => continue,
        };
        tree.add_text(&text);
    }
    match tree.open.last() {
        Some(element) => Err(FormatError(format!(
            "not well-formed XML: it is cut off inside <{}>",
            clip(element, 60)
        ))),
        None if tree.has_root => Ok(tree),
        None if xml.trim().is_empty() => Err(FormatError("the file is empty".into())),
        None => Err(FormatError(
            "not JUnit XML: there is no <testsuites> or <testsuite>".into(),
        )),
    }
}

/// What has been read so far.
#[derive(Default)]
struct Tree {
    cases: Vec<Case>,
    dialect: Dialect,
    /// The names of the open elements, the innermost last.
    open: Vec<String>,
    suites: Vec<Suite>,
    /// The names of all suites so far.
    suite_names: Vec<String>,
    has_root: bool,
}

impl Tree {
    fn start(&mut self, element: &BytesStart) -> Result<(), FormatError> {
        let name = element.local_name().as_ref().to_ascii_lowercase();
        if self.open.is_empty() && !matches!(name.as_str(), "testsuites" | "testsuite") {
            return Err(FormatError(format!(
                "not JUnit XML: the root element is <{}>",
                clip(&name, 60)
            )));
        }
        if self.open.len() > 100 {
            return Err(FormatError("elements are nested more than 100 deep".into()));
        }
        self.has_root = true;
        let parent = self.open.last().map_or("", String::as_str);
        match (name.as_str(), self.cases.last_mut()) {
            ("testcase", _) => self.cases.push(Case {
                suite: self.suites.last().map(|suite| suite.position),
                ..Case::start(element)
            }),
            ("testsuite", _) => {
                self.dialect.pytest |= attribute(element, "name") == "pytest";
                let suite = Suite::start(element, self.suite_names.len(), self.cases.len());
                self.suite_names.push(suite.name.clone());
                self.suites.push(suite);
            }
            ("property", _) => self.dialect.catch2 |= attribute(element, "name") == "random-seed",
            ("error" | "failure", _) if parent.starts_with("testsuite") => {
                let suite = self.suites.last().map(|suite| suite.name.clone());
                self.cases.push(Case::of_suite(
                    suite.unwrap_or_default(),
                    attribute(element, "message"),
                ));
            }
            (_, Some(case)) if parent == "testcase" => case.note(&name, element),
            _ => {}
        }
        self.open.push(name);
        Ok(())
    }

    fn end(&mut self) {
        if self.open.pop().is_some_and(|name| name == "testsuite")
            && let Some(suite) = self.suites.pop()
        {
            self.cases.extend(suite.unexplained_error(self.cases.len()));
        }
    }

    fn add_text(&mut self, text: &str) {
        if let ([.., parent, element], Some(case)) = (&self.open[..], self.cases.last_mut())
            && (parent == "testcase"
                || (parent.starts_with("testsuite") && element != "system-out"))
        {
            case.add_text(element, text);
        }
    }
}

fn attribute(element: &BytesStart, name: &str) -> String {
    let Ok(Some(found)) = element.try_get_attribute(name) else {
        return String::new();
    };
    found
        .normalized_value(XmlVersion::Implicit1_0)
        .unwrap_or(found.value.clone())
        .trim()
        .to_owned()
}

/// A suite that is being read.
struct Suite {
    name: String,
    position: usize,
    says_it_failed: bool,
    cases_before: usize,
}

impl Suite {
    fn start(element: &BytesStart, position: usize, cases_before: usize) -> Self {
        let counts_some = |name| {
            attribute(element, name)
                .parse::<u64>()
                .is_ok_and(|count| count > 0)
        };
        Self {
            name: attribute(element, "name"),
            position,
            // A summary without cases also counts failures, but then it counts tests too.
            says_it_failed: counts_some("errors")
                || (counts_some("failures") && !counts_some("tests")),
            cases_before,
        }
    }

    /// A suite that could not run has no case, and may only count its error.
    fn unexplained_error(self, cases_now: usize) -> Option<Case> {
        (self.says_it_failed && cases_now == self.cases_before)
            .then(|| Case::of_suite(self.name, String::new()))
    }
}

impl Case {
    /// The error of a suite itself counts as one failed test.
    fn of_suite(name: String, message: String) -> Self {
        Self {
            name,
            message,
            failed: true,
            ..Self::default()
        }
    }
    fn start(element: &BytesStart) -> Self {
        let (class, name) = (attribute(element, "classname"), attribute(element, "name"));
        let status = attribute(element, "status").to_ascii_lowercase();
        // Node's runner calls every class "test". ctest repeats the name, gives a status, and names
        // its suite after the machine.
        let has_class = !matches!(class.as_str(), "" | "test") && class != name;
        let is_qualified = !has_class || name.starts_with(&format!("{class}."));
        Self {
            has_whole_name: has_class || (class == name && !status.is_empty()),
            name: match () {
                () if name.is_empty() => class,
                () if is_qualified => name,
                () => format!("{class}.{name}"),
            },
            skipped: matches!(status.as_str(), "disabled" | "notrun" | "skipped"),
            failed: matches!(status.as_str(), "fail" | "failed"),
            ..Self::default()
        }
    }

    fn note(&mut self, child: &str, element: &BytesStart) {
        let message = attribute(element, "message");
        match child {
            "failure" | "error" => self.failed = true,
            "flakyfailure" | "flakyerror" => self.flaky = true,
            // ctest fails a test that it could not start, but writes it as skipped.
            "skipped"
                if ["Unable to find executable", "Required Files Missing"].contains(&&*message) =>
            {
                self.failed = true;
            }
            "skipped" => {
                self.skipped = true;
                self.may_fail |= message.contains("!mayfail") || message.contains("!shouldfail");
                return;
            }
            _ => return,
        }
        if self.message.is_empty() {
            self.message = message;
        }
    }

    fn add_text(&mut self, element: &str, text: &str) {
        let target = match element {
            "failure" | "error" => &mut self.body,
            "system-out" if self.failed => &mut self.output,
            _ => return,
        };
        if target.len() < 4 * MESSAGE_BYTES {
            target.push_str(text);
        }
    }

    fn into_failure(self) -> TestFailure {
        let says_more = |text: &&String| !matches!(text.trim(), "" | "Failed" | "failed");
        let message = [&self.message, &self.body, &self.output]
            .into_iter()
            .find(says_more)
            .unwrap_or(&self.message);
        let message = message
            .trim()
            .lines()
            .map(plain_line)
            .collect::<Vec<_>>()
            .join("\n");
        TestFailure {
            name: if self.name.is_empty() {
                "(unnamed test)".to_owned()
            } else {
                clip_name(&mask_shapes(&self.name))
            },
            message: (!message.is_empty())
                .then(|| clip_words(&mask_shapes(&message), MESSAGE_BYTES)),
        }
    }
}

/// Shortens a name so that it stays distinct, and so that no secret is cut in half.
fn clip_name(name: &str) -> String {
    if name.len() <= MESSAGE_BYTES {
        return name.to_owned();
    }
    let head = &name[..name.floor_char_boundary(MESSAGE_BYTES - 20)];
    let head = head.trim_end_matches(|c: char| !c.is_whitespace() && !"[(,".contains(c));
    format!("{head}… ({:08x})", fingerprint([name]) as u32)
}

/// Prefixes a test's name with its suite wherever two suites could have that name.
fn add_suites_to_names(cases: &mut [Case], suite_names: &[String]) {
    let suite_of = |case: &Case| case.suite.map_or("", |position| &suite_names[position]);
    let mut first_suites: HashMap<&str, &str> = HashMap::new();
    let mut in_several_suites = HashSet::new();
    for case in cases.iter() {
        if *first_suites.entry(&case.name).or_insert(suite_of(case)) != suite_of(case) {
            in_several_suites.insert(case.name.clone());
        }
    }
    for case in cases {
        let suite = suite_of(case);
        let is_ambiguous = !case.has_whole_name || in_several_suites.contains(&case.name);
        let says_nothing = matches!(suite, "" | "pytest" | "undefined");
        let begins_with_suite = case
            .name
            .strip_prefix(suite)
            .is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
        if is_ambiguous && !says_nothing && !begins_with_suite {
            case.name = format!("{}.{}", clip(suite, MESSAGE_BYTES), case.name);
        }
    }
}

/// pytest writes each rerun as a bare case before the real one, and a teardown error as a second
/// case. A namesake in another suite is from another run of pytest, whose file was merged in.
fn last_of_each_name(cases: Vec<Case>) -> Vec<Case> {
    let mut last: IndexMap<(Option<usize>, String), Case> = IndexMap::new();
    for mut case in cases {
        let key = (case.suite, case.name.clone());
        let earlier = last.get(&key);
        if !earlier.is_some_and(|earlier| earlier.failed) {
            case.flaky |= earlier.is_some_and(|earlier| !earlier.skipped);
            last.insert(key, case);
        }
    }
    last.into_values().collect()
}

/// Catch2 writes a test and each of its sections as cases; the test looks passed whatever its
/// sections did.
fn drop_parents_of_sections(cases: &mut Vec<Case>) {
    let names: HashSet<String> = cases.iter().map(|case| case.name.clone()).collect();
    let test_of = |case: &Case| {
        let mut prefixes = case
            .name
            .match_indices('/')
            .take(20)
            .map(|(at, _)| &case.name[..at]);
        prefixes
            .find(|prefix| names.contains(*prefix))
            .map(str::to_owned)
    };
    let failed_tests: HashSet<String> = cases
        .iter()
        .filter(|case| case.failed)
        .filter_map(test_of)
        .collect();
    cases.retain(|case| {
        case.failed || !(test_of(case).is_some() || failed_tests.contains(&case.name))
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tests(xml: &str) -> Result<Tests, FormatError> {
        let mut tests = Tests::default();
        read(xml.as_bytes(), &mut tests).map(|()| tests)
    }

    #[test]
    fn a_declared_encoding_is_honoured_and_invalid_bytes_are_survived() {
        let name_in = |encoding: &str, name: &[u8]| {
            let start = format!(
                r#"<?xml version="1.0" encoding="{encoding}"?><testsuite><testcase name=""#
            );
            let file = [
                start.as_bytes(),
                name,
                br#""><failure/></testcase></testsuite>"#,
            ]
            .concat();
            let mut tests = Tests::default();
            read(&file, &mut tests).unwrap();
            tests.failures.remove(0).name
        };
        assert_eq!(name_in("ISO-8859-1", b"caf\xe9"), "café");
        assert_eq!(name_in("utf-16", "café".as_bytes()), "café");
        assert_eq!(name_in("UTF-8", b"caf\xe9"), "caf\u{fffd}");
    }

    #[test]
    fn nested_suites_count_and_messages_are_unescaped() {
        let found = tests(
            r#"<testsuites><testsuite><testsuite><testcase classname="A" name="x"><failure>1 &lt; 0</failure></testcase>
            </testsuite><testcase name="y"><flakyFailure/></testcase><testcase name="z" status="disabled"/>
            <testcase name="gone" status="notrun"><skipped message="Unable to find executable"/></testcase>
            </testsuite></testsuites>"#,
        )
        .unwrap();
        assert_eq!(
            (found.passed, found.failed, found.skipped, found.flaky),
            (1, 2, 1, 1)
        );
        assert_eq!(
            found.failures[0],
            TestFailure {
                name: "A.x".into(),
                message: Some("1 < 0".into())
            }
        );
    }

    #[test]
    fn a_pytest_rerun_is_no_pass() {
        let found = tests(
            r#"<testsuite name="pytest"><testcase name="a"/><testcase name="a"><failure/></testcase>
            <testcase name="b"/><testcase name="b"/></testsuite>"#,
        )
        .unwrap();
        assert_eq!((found.passed, found.failed, found.flaky), (1, 1, 1));
    }

    #[test]
    fn a_test_that_passes_in_two_suites_is_two_passes() {
        let suite = r#"<testsuite name="pytest"><testcase classname="t" name="a"/></testsuite>"#;
        let found = tests(&format!("<testsuites>{suite}{suite}</testsuites>")).unwrap();
        assert_eq!((found.passed, found.flaky), (2, 0));
    }

    #[test]
    fn a_name_holds_its_suite_where_nothing_else_tells_it_from_a_namesake() {
        let failed_name = |case: &str, others: &str| {
            let xml = format!(
                r#"<testsuites>{others}<testsuite name="cart"><testcase {case}><failure/></testcase></testsuite></testsuites>"#
            );
            tests(&xml).unwrap().failures.remove(0).name
        };
        let namesake = r#"<testsuite name="auth"><testcase classname="A" name="x"/></testsuite>"#;
        for (case, others, name) in [
            (r#"name="works""#, "", "cart.works"),
            (r#"classname="works" name="works""#, "", "cart.works"),
            (r#"classname="A" name="x""#, "", "A.x"),
            (r#"classname="A" name="x""#, namesake, "cart.A.x"),
            (r#"classname="sort" name="sort" status="fail""#, "", "sort"),
        ] {
            assert_eq!(failed_name(case, others), name);
        }
    }

    #[test]
    fn an_unreadable_file_names_its_cause() {
        for (xml, cause) in [
            ("", "empty"),
            ("<html/>", "<html>"),
            ("<testsuite><testcase>", "cut off"),
        ] {
            assert!(tests(xml).unwrap_err().0.contains(cause), "{xml}");
        }
    }
}
