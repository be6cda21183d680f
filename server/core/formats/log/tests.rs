use super::*;
use crate::model::ErrorKind::{Code, Infrastructure};
use crate::model::{Config, Failure};

pub(super) fn diagnose(log: &str) -> Diagnosis {
    read(log.as_bytes(), &[]).unwrap()
}

pub(super) fn first(log: &str) -> JobError {
    diagnose(log).errors.remove(0)
}

/// A step as GitHub prints one that fails.
pub(super) fn step(command: &str, output: &str) -> String {
    format!(
        "##[group]Run {command}\n\x1b[36;1m{command}\x1b[0m\nshell: /bin/bash\n##[endgroup]\n{output}\n\
         ##[error]Process completed with exit code 1.\n"
    )
}

#[test]
fn the_line_that_matters_is_found_among_noise() {
    for (log, line) in [
        (
            "FAILED: a.o\nx.cc:1:2: warning: error: no\nx.cc:3:4: error: bad\ny.cc:1:1: error: worse",
            "x.cc:3:4: error: bad",
        ),
        (
            "curl: (6) Could not resolve host: a\nk.cu(7): error: no kernel",
            "k.cu(7)",
        ),
        (
            "FAILED t.py::test_net - OSError: Connection timed out",
            "test_net",
        ),
        (
            "CMake Error at a.cmake:3 (message):\r\n  no toolkit\r\n",
            "(message): no toolkit",
        ),
        (
            "s.cpp:8: FAILED:\n  REQUIRE( a == b )",
            "FAILED: REQUIRE( a == b )",
        ),
        (
            "\x1b[31merror\x1b[0m: unused import\n --> src/a.rs:1:5\nerror: could not compile `a`",
            "unused import --> src/a.rs",
        ),
        (
            "m.obj : error LNK2019: unresolved external symbol f\nm.exe : fatal error LNK1120: 1",
            "LNK2019",
        ),
        (
            "/w/a.js\n  3:1  warning  no  x\n  9:5  error  'b' is unused  no-unused\n✖ 2 problems",
            "/w/a.js:9:5  error  'b'",
        ),
        (
            "TypeError: x is no function\nnpm ERR! code ELIFECYCLE\nnpm ERR! errno 1",
            "TypeError",
        ),
        (
            "#7 2.1 sh: 1: cmak: not found\nERROR: failed to solve: process did not complete successfully",
            "cmak: not found",
        ),
        (
            "[ERROR] COMPILATION ERROR :\n[ERROR] /w/A.java:[3,9] cannot find symbol\n[INFO] BUILD FAILURE",
            "A.java:[3,9]",
        ),
        (
            "# pkg\n./a.go:4:2: undefined: b\nFAIL\tpkg [build failed]",
            "undefined: b",
        ),
        (
            "    a_test.go:3: error: handled\n--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.00s)",
            "TestB",
        ),
        (
            "FILE: /w/a.php\n-----\nFOUND 1 ERROR\n-----\n 2 | ERROR | [x] Line indented incorrectly\nTime: 5ms",
            "/w/a.php:2 | ERROR",
        ),
        (
            "==7== Invalid write of size 4\n==7==    at 0x109167: main (a.c:2)\n==7== ERROR SUMMARY: 1 errors",
            "Invalid write of size 4 ==7==    at 0x109167: main",
        ),
        (
            "! Undefined control sequence.\nl.3 \\gone\n!  ==> Fatal error occurred\nTranscript written on a.log.",
            "Undefined control sequence. l.3 \\gone",
        ),
        (
            "Can't locate Gone.pm in @INC\nBEGIN failed--compilation aborted\n  Parse errors: No plan found",
            "Gone.pm",
        ),
    ] {
        let found = first(log);
        assert!(found.line.as_ref().unwrap().contains(line), "{found:?}");
        assert_eq!((found.kind, found.guess), (Some(Code), false), "{log}");
    }
}

#[test]
fn each_runner_s_failed_tests_are_named_once() {
    for (log, names) in [
        (
            "[  FAILED  ] A.b (1 ms)\n[  FAILED  ] 2 tests, listed below:\n[  FAILED  ] A.b\n[  FAILED  ] A.c",
            "A.b|A.c",
        ),
        (
            "1/2 Test #1: scan ....Subprocess aborted***Exception:   0.1 sec\n  1 - scan (Subprocess aborted)",
            "scan",
        ),
        (
            "____ test_a ____\nE assert 0\nFAILED t.py::test_a[x y] - assert 0",
            "t.py::test_a[x y]",
        ),
        (
            "--- FAIL: TestA (0.00s)\n    a_test.go:9: no\nFAIL",
            "TestA",
        ),
        (
            "a.BTest > adds() FAILED\n> Task :test FAILED",
            "a.BTest > adds()",
        ),
        (
            "[ERROR] adds  Time elapsed: 0 s  <<< FAILURE!\n[ERROR]   BTest.adds:9 expected: <1>",
            "BTest.adds",
        ),
        ("[info] - should add *** FAILED ***", "should add"),
        (
            "There was 1 failure:\n1) A\\BTest::testAdds\nThere was 1 skipped test:\n1) A\\BTest::testLater",
            "A\\BTest::testAdds",
        ),
        (
            "/w/A.swift:9: error: -[App.ATests testAdds] : XCTAssertEqual failed",
            "App.ATests testAdds",
        ),
        ("  ✕ adds (3 ms)\n  ● Console\n  ● sum › adds", "sum › adds"),
        (
            "  1 failing\n  1) Sum\n       adds:\n     AssertionError: no",
            "Sum adds",
        ),
        (
            "Pending:\n  1) Sum later\nFailures:\n  1) Sum adds\n     Failure/Error: no",
            "Sum adds",
        ),
        (
            "Failure:\nSumTest#test_adds [a.rb:4]:\nExpected 1",
            "SumTest#test_adds",
        ),
        ("  Failed App.SumTests.Adds [12 ms]", "App.SumTests.Adds"),
        ("//lib:sum_test      FAILED in 0.3s", "//lib:sum_test"),
        (
            "2/9 lib:unit / sum   FAIL   0.02s   exit status 1",
            "lib:unit / sum",
        ),
        ("not ok 3 - adds\nnot ok 4 - later # TODO", "adds"),
        (
            "Failure: test_adds(SumTest)\n<4> expected",
            "test_adds(SumTest)",
        ),
        (
            "  sum: adds_test...*failed*\n  sum: b_test...ok",
            "sum: adds_test",
        ),
        ("To set up:\n1) Install it", ""),
    ] {
        let found: Vec<String> = diagnose(log)
            .tests
            .into_iter()
            .map(|test| test.name)
            .collect();
        assert_eq!(found.join("|"), names, "{log}");
    }
}

#[test]
fn tests_that_ctest_reports_as_aborted_are_distinct_errors() {
    let aborted = |name| {
        format!("1/9 Test #1: {name} ......Subprocess aborted***Exception:   0.1 sec\nAborted\n")
    };
    let mut job = Job::default();
    diagnose(&(aborted("cub.scan") + &aborted("cub.sort"))).add_to(&mut job);
    assert_eq!(
        Failure::all_of(&job)
            .iter()
            .filter(|failure| failure.test.is_none())
            .count(),
        2
    );
}

#[test]
fn a_sanitizer_s_reports_are_alike_by_their_place_and_not_by_their_process() {
    let signatures = |process: u32, function: &str| -> Vec<_> {
        let log = format!(
            "=={process}==ERROR: AddressSanitizer: heap-use-after-free on address 0x602000000010\n\
             READ of size 4\nSUMMARY: AddressSanitizer: heap-use-after-free /w/a.c:3 in {function}"
        );
        let mut job = Job::default();
        diagnose(&log).add_to(&mut job);
        Failure::all_of(&job)
            .iter()
            .map(Failure::signature)
            .collect()
    };
    assert_ne!(signatures(7, "scan"), signatures(7, "sort"));
    assert_eq!(signatures(7, "scan"), signatures(8, "scan"));
}

#[test]
fn the_infrastructure_is_at_fault_only_if_the_job_did_not_get_over_it() {
    let outage = "curl: (6) Could not resolve host: a";
    for (output, kind) in [
        (
            format!("fetching\n{outage}\nmake: *** [all] Error 6"),
            Infrastructure,
        ),
        (
            "x.cc:9:1: fatal error: cannot write: No space left on device".into(),
            Infrastructure,
        ),
        (
            "FAILED t.py::test_a - RuntimeError: CUDA error: uncorrectable ECC error encountered"
                .into(),
            Infrastructure,
        ),
        (
            "Failed to initialize NVML: Unknown Error".into(),
            Infrastructure,
        ),
        (
            "Failed to initialize NVML: Unknown Error\nBuilding\nthe index is stale".into(),
            Code,
        ),
        (
            format!("{outage}\nthe imports of a.py are out of order"),
            Code,
        ),
        (format!("{outage}\nError: the index is stale"), Code),
        (format!("AssertionError: 1 != 2\n{outage}"), Code),
        (
            " ✓ copes with No space left on device\nthe index is stale".into(),
            Code,
        ),
        (
            "No space left on device\nFAILED t.py::test_full_disk - assert 0".into(),
            Code,
        ),
        (
            "FAILED t.py::test_a - RuntimeError: No CUDA GPUs are available".into(),
            Code,
        ),
    ] {
        assert_eq!(first(&step("make", &output)).kind, Some(kind), "{output}");
    }
    assert_eq!(
        first(&(step("fetch", outage) + &step("lint", "a.md is too long"))).kind,
        Some(Code)
    );
}

#[test]
fn a_tool_that_no_rule_knows_gets_a_guess() {
    let found = first(&step(
        "make",
        "Checking links\nindex.md:4: the anchor is missing\nChecked 9 files\nmake: *** [links] Error 2",
    ));
    assert_eq!(
        (found.line.unwrap().as_str(), found.guess),
        ("index.md:4: the anchor is missing", true)
    );
    assert_eq!(diagnose("\n \n"), Diagnosis::default());
}

#[test]
fn a_warning_is_the_error_only_where_the_step_ends_because_of_warnings() {
    let warning = "index.rst:4: WARNING: no document 'gone'";
    let verdict = "build finished with problems, 1 warning (with warnings treated as errors).";
    let line = |output: String| first(&step("make", &output)).line.unwrap();
    assert_eq!(
        line(format!("{warning}\ncopying assets\n{verdict}")),
        warning
    );
    assert_eq!(
        line(format!(
            "{warning}\n{verdict}\nBuilding the site\nthe index is missing"
        )),
        "the index is missing"
    );
}

#[test]
fn a_step_that_ends_in_a_diff_names_the_file_as_a_guess() {
    let heading = "diff --git a/gen.h b/gen.h";
    let diff =
        format!("{heading}\n--- a/gen.h\n+++ b/gen.h\n@@ -1 +1 @@\n-int old_name();\n+int a();");
    let found = first(&step("git diff --exit-code", &diff));
    assert_eq!((found.line.unwrap().as_str(), found.guess), (heading, true));
}

#[test]
fn errors_past_the_bound_still_tell_two_logs_apart() {
    let last_of = |errors: std::ops::Range<usize>| {
        let log: String = errors
            .map(|n| format!("a.c:1:1: error: no v{n}\n"))
            .collect();
        let mut errors = diagnose(&log).errors;
        assert_eq!(errors.len(), 100);
        errors.pop()
    };
    assert_ne!(last_of(0..150), last_of(1..151));
}

#[test]
fn an_early_error_of_a_long_log_is_found_whatever_the_chunks() {
    let filler = "[1/9] c++ -Werror -c a.cc\n".repeat(200_000);
    let log = step("true", "b.cc:1:1: error: a probe").replace("##[error]", "")
        + &step(
            "ninja",
            &format!("{filler}a.cc:1:1: error: early\n{filler}"),
        );
    let mut scanner = Scanner::new(&[], None);
    log.as_bytes()
        .chunks(99_991)
        .for_each(|chunk| scanner.feed(chunk));
    let errors = scanner.finish().errors;
    assert_eq!(
        errors
            .iter()
            .flat_map(|error| &error.line)
            .collect::<Vec<_>>(),
        ["a.cc:1:1: error: early"]
    );
}

#[test]
fn a_repository_s_rule_outweighs_ours() {
    let config =
        Config::parse("[[errors]]\nmatch = 'licence server'\nkind = 'infrastructure'").unwrap();
    let mut scanner = Scanner::new(&config.errors, None);
    scanner.feed(b"a.c:1:1: error: x\nthe licence server is down");
    let found = scanner.finish();
    let [JobError { line, kind, .. }] = &found.errors[..] else {
        panic!("{found:?}")
    };
    assert_eq!(
        (line.as_deref(), *kind),
        (Some("the licence server is down"), Some(Infrastructure))
    );
}

#[test]
fn a_checkout_s_rule_takes_no_error_away_and_excuses_nothing() {
    for pattern in ["error: x", "licence server"] {
        let rule = format!("[[errors]]\nmatch = '{pattern}'\nkind = 'infrastructure'");
        let config = Config::parse(&rule).unwrap();
        let log = b"a.c:1:1: error: x\nthe licence server is down";
        let errors = read(&log[..], &config.errors).unwrap().errors;
        assert_eq!(errors[0].line.as_deref(), Some("a.c:1:1: error: x"));
        assert!(errors.iter().all(|one| one.kind != Some(Infrastructure)));
        assert!(errors[1..].iter().all(|one| one.guess));
        assert!(
            errors
                .last()
                .unwrap()
                .line
                .as_ref()
                .unwrap()
                .contains(pattern)
        );
    }
}

#[test]
fn a_test_s_name_holds_its_package_or_suite() {
    for (log, names) in [
        (
            "--- FAIL: TestNew (0.00s)\nFAIL\nFAIL\tshop/auth\t0.1s\n\
             --- FAIL: TestNew (0.00s)\nFAIL\nFAIL\tshop/store\t0.1s",
            "shop/auth.TestNew|shop/store.TestNew",
        ),
        (
            "     Running tests/api.rs (target/debug/deps/api-0123456789abcdef)\ntest new ... FAILED",
            "api::new",
        ),
        (
            "FAIL src/cart.test.ts (5.1 s)\n  ● sum › adds",
            "src/cart.test.ts › sum › adds",
        ),
        (
            "Log in    | PASS |\n------\nLog out :: Ends it    | FAIL |\n1 != 0\n------\n\
             Web.Users :: Accounts   | FAIL |\n2 tests, 1 passed, 1 failed\n======\n\
             Web    | FAIL |\n2 tests, 1 passed, 1 failed",
            "Web.Users.Log out",
        ),
    ] {
        let found: Vec<String> = diagnose(log)
            .tests
            .into_iter()
            .map(|test| test.name)
            .collect();
        assert_eq!(found.join("|"), names);
    }
}

#[test]
fn what_tools_print_on_a_good_day_is_no_diagnosis() {
    for chatter in [
        "Resolving Dependencies\n--> Running transaction check",
        "Step 3/9 : RUN make\n--> 4f2a9c1d",
        "warning: unused\n --> a.rs:1:1\nnote: defined here\n --> b.rs:2:2",
        "● docker.service - Docker Application Container Engine",
        "[-] No cache found",
        "not ok to skip this step",
        "Diff in size: 3 kB",
    ] {
        let found = diagnose(&format!("{chatter}\nthe upload went wrong"));
        assert!(found.tests.is_empty(), "{chatter}: {found:?}");
        assert!(found.errors.iter().all(|error| error.guess), "{found:?}");
    }
}

#[test]
fn nothing_is_lost_behind_a_diagnosis() {
    let test = "[  FAILED  ] A.b (1 ms)";
    let crashed = diagnose(&format!("{test}\nSegmentation fault (core dumped)"));
    assert!(crashed.errors[1].line.as_ref().unwrap().starts_with("Segm"));
    assert!(!crashed.is_partial);
    assert!(diagnose(&format!("{test}\nKilled")).is_partial);

    let probe = "probe.c:1:1: error: no such header";
    let tally = diagnose(&format!("{probe}\nRan 9 tests: 7 passed, 2 failed"));
    assert_eq!((tally.failed_tests, tally.tests.len()), (2, 0));
    let work = "Compiling more\n".repeat(30);
    assert!(diagnose(&format!("{probe}\n{work}")).is_partial);
    assert!(!diagnose(&format!("{probe}\n{work}make: *** [all] Error 2")).is_partial);

    let many: String = (0..1500)
        .map(|n| format!("[  FAILED  ] A.t{n}\n"))
        .collect();
    let many = diagnose(&many);
    assert_eq!((many.failed_tests, many.tests.len()), (1500, 1000));
}

#[test]
fn a_network_error_that_the_job_got_over_does_not_win_the_guess() {
    let output = "curl: (7) Failed to connect to mirror port 443: Connection refused\n\
                  Downloaded 14 packages\nChecking licences\nthe licence of left-pad is not allowed";
    let line = first(&step("./check", output)).line.unwrap();
    assert_eq!(line, "the licence of left-pad is not allowed");
}
