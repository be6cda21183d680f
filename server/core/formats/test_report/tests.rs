use super::*;
use crate::model::TestFailure;

fn tests(xml: &str) -> Result<Tests, FormatError> {
    let mut tests = Tests::default();
    read(xml.as_bytes(), &mut tests).map(|()| tests)
}

#[test]
fn a_declared_encoding_is_honoured_and_invalid_bytes_are_survived() {
    let name_in = |encoding: &str, name: &[u8]| {
        let start =
            format!(r#"<?xml version="1.0" encoding="{encoding}"?><testsuite><testcase name=""#);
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
    assert_eq!(found.failures[1], TestFailure::new("A.x", Some("1 < 0")));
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

/// The names of the tests that passed, flaked and failed, and how many were skipped.
fn outline(report: &str) -> String {
    let found = tests(report).unwrap();
    let passes: Vec<_> = found.passes.iter().map(|test| &*test.name).collect();
    let said = |tests: &[TestFailure]| {
        let line = |test: &TestFailure| {
            let message = test.message.as_deref().and_then(|text| text.lines().next());
            format!("{}: {}", test.name, message.unwrap_or_default())
        };
        tests.iter().map(line).collect::<Vec<_>>().join(", ")
    };
    let (flakes, failures) = (said(&found.flakes), said(&found.failures));
    format!(
        "{} | {flakes} | {failures} | {}",
        passes.join(", "),
        found.skipped
    )
}

#[test]
fn a_pass_keeps_its_file_and_its_duration() {
    let case = r#"<testcase classname="A" name="x" file="a.py" time="1,234.5"/>"#;
    let pass = tests(&format!("<testsuite>{case}</testsuite>"))
        .unwrap()
        .passes
        .remove(0);
    assert_eq!(
        (pass.file.as_deref(), pass.duration_s),
        (Some("a.py"), Some(1234.5))
    );
}

#[test]
fn gradle_s_retry_is_a_flake_but_a_namesake_s_pass_hides_nothing() {
    let twice = |suite: &str, name: &str| {
        let case = format!(r#"<testcase classname="shop.CartTest" name="{name}""#);
        outline(&format!(
            r#"<testsuite name="{suite}">{case}><failure message="late"/></testcase>{case}/></testsuite>"#
        ))
    };
    assert_eq!(
        twice("shop.CartTest", "sums()"),
        " | shop.CartTest.sums(): late |  | 0"
    );
    for (suite, name) in [("shop.CartTest", "[1] 7"), ("Mocha Tests", "sums")] {
        assert!(twice(suite, name).ends_with(": late | 0"), "{suite}");
    }
}

#[test]
fn ctest_fails_a_test_that_it_could_not_start_and_names_a_crash() {
    let test = |name: &str, status: &str, measurement: &str, value: &str| {
        format!(
            r#"<Test Status="{status}"><Name>{name}</Name><Results>
            <NamedMeasurement name="{measurement}"><Value>{value}</Value></NamedMeasurement>
            <Measurement><Value encoding="base64" compression="gzip">eJwD</Value></Measurement>
            </Results></Test>"#
        )
    };
    let all = [
        test("a", "passed", "Execution Time", "0.5"),
        test("b", "failed", "Exit Code", "SEGFAULT"),
        test(
            "c",
            "notrun",
            "Completion Status",
            "Unable to find executable",
        ),
        test("d", "notrun", "Completion Status", "SKIP_RETURN_CODE=77"),
    ];
    assert_eq!(
        outline(&format!("<Site><Testing>{}</Testing></Site>", all.concat())),
        "a |  | b: SEGFAULT, c: Unable to find executable | 1"
    );
}

#[test]
fn trx_gives_the_class_each_row_of_data_and_a_crash_of_the_host() {
    let report = r#"<TestRun><Results>
        <UnitTestResult testId="1" testName="Adds" outcome="Failed"><InnerResults>
          <UnitTestResult testId="1" testName="Adds (1)" outcome="Passed" duration="00:01:00.5"/>
          <UnitTestResult testId="1" testName="Adds (2)" outcome="Timeout"/>
        </InnerResults></UnitTestResult>
        <UnitTestResult testId="2" testName="Later" outcome="NotExecuted"/></Results>
        <TestDefinitions><UnitTest id="1"><TestMethod className="Shop.Cart, Shop.Tests"/></UnitTest></TestDefinitions>
        <ResultSummary><RunInfos><RunInfo><Text>The active test run was aborted.</Text></RunInfo></RunInfos></ResultSummary>
        </TestRun>"#;
    assert_eq!(
        outline(report),
        "Shop.Cart.Adds (1) |  | Shop.Cart.Adds (2): , (the test run): The active test run was aborted. | 1"
    );
    assert_eq!(tests(report).unwrap().passes[0].duration_s, Some(60.5));
}

#[test]
fn nunit_and_xunit_give_their_tests_and_the_errors_outside_them() {
    let failure = "<failure><message>3 is not 4</message></failure>";
    let nunit3 = format!(
        r#"<test-run><test-suite fullname="A" result="Failed" site="TearDown">{failure}
        <test-case name="x" fullname="A.x" result="Passed"/><test-case fullname="A.y" result="Skipped"/>
        </test-suite></test-run>"#
    );
    assert_eq!(outline(&nunit3), "A.x |  | A: 3 is not 4 | 1");
    let nunit2 = format!(
        r#"<test-results><test-suite result="Failure"><results><test-case name="A.x" result="Success"/>
        <test-case name="A.y" result="Error">{failure}</test-case></results></test-suite></test-results>"#
    );
    assert_eq!(outline(&nunit2), "A.x |  | A.y: 3 is not 4 | 0");
    let xunit = format!(
        r#"<assemblies><assembly><errors><error type="test-class-cleanup" name="A">{failure}</error></errors>
        <collection><test name="A.x" type="A" result="Pass"/><test name="adds up" type="A" result="Fail">{failure}</test>
        <test name="A.z" result="Skip"/></collection></assembly></assemblies>"#
    );
    assert_eq!(
        outline(&xunit),
        "A.x |  | A.adds up: 3 is not 4, A: 3 is not 4 | 1"
    );
}

#[test]
fn googletest_and_ctrf_are_told_apart_by_their_fields() {
    let googletest = r#"{"testsuites": [{"name": "Sort", "testsuite": [
        {"name": "Small", "status": "RUN", "time": "0.25s"},
        {"name": "Large", "status": "RUN", "failures": [{"failure": "sort.cc:9\nExpected 3"}]},
        {"name": "DISABLED_Huge", "status": "NOTRUN"}, {"name": "Gpu", "result": "SKIPPED"}]}]}"#;
    assert_eq!(
        outline(googletest),
        "Sort.Small |  | Sort.Large: sort.cc:9 | 2"
    );
    let ctrf = r#"{"results": {"tests": [
        {"name": "adds", "suite": ["cart.spec.ts", "cart"], "status": "passed"},
        {"name": "pays", "status": "passed", "retries": 1, "retryAttempts": [{"message": "late"}]}]}}"#;
    assert_eq!(
        outline(ctrf),
        "cart.spec.ts > cart.adds | pays: late |  | 0"
    );
    assert_eq!(outline(&format!("Running 2 tests\n{ctrf}")), outline(ctrf));
    let as_text =
        r#"{"results": {"tests": [{"name": "a", "status": "passed", "duration": "250"}]}}"#;
    assert_eq!(tests(as_text).unwrap().passes[0].duration_s, Some(0.25));
    assert!(tests("{}").unwrap_err().0.contains("CTRF"));
}

/// Each event is "action test output".
fn go_events(events: &[&str]) -> String {
    let line = |event: &&str| {
        let mut words = event.splitn(3, ' ');
        let [action, test, output] = [(); 3].map(|()| words.next().unwrap_or_default());
        let event =
            serde_json::json!({"Action": action, "Package": "p", "Test": test, "Output": output});
        format!("{event}\n")
    };
    events.iter().map(line).collect()
}

#[test]
fn go_s_events_show_a_rerun_a_hang_and_a_package_that_fails_by_itself() {
    let rerun = [
        "run A",
        "output A late",
        "fail A",
        "run B",
        "pass B",
        "fail",
        "run A",
        "pass A",
        "pass",
    ];
    assert_eq!(outline(&go_events(&rerun)), "p.B | p.A: late |  | 0");
    let hang = ["run A", "output A panic: test timed out", "fail"];
    assert_eq!(
        outline(&go_events(&hang)),
        " |  | p.A: panic: test timed out | 0"
    );
    assert_eq!(
        outline(&go_events(&["output  no database", "fail"])),
        " |  | p: no database | 0"
    );
    assert!(
        tests(&go_events(&["run A", "pass A"]))
            .unwrap_err()
            .0
            .contains("cut off")
    );
}
