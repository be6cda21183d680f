use super::*;
use crate::model::{ErrorKind, Job, PastRun};
use crate::report::examples::{failed, failed_tests, history, matrix, passed, past};

fn evidence_for(job: Job, baseline: Vec<PastRun>) -> Evidence {
    judge(&matrix([job]), &history(baseline)).remove(0).evidence
}

/// The base's results, oldest first: `p` passed, `f` failed with this line.
fn base(results: &str, line: &str) -> Vec<PastRun> {
    let run = |(number, result)| {
        let job = if result == 'f' {
            failed("a", line)
        } else {
            passed("a")
        };
        PastRun {
            arrival: number as i64 - 1000,
            ..past(&format!("c{number}"), [job])
        }
    };
    results.char_indices().rev().map(run).collect()
}

fn with_tests(job: Job, names: &[&str]) -> Job {
    Job {
        tests: failed_tests("a", names).tests,
        ..job
    }
}

#[test]
fn a_known_failure_names_the_commit_at_which_it_began() {
    let evidence = evidence_for(failed("a", "no scan"), base("pff", "no scan"));
    let Evidence::FailsOnBase {
        since,
        or_earlier,
        same_error,
        ..
    } = evidence
    else {
        panic!("{evidence:?}")
    };
    assert_eq!(since.sha.as_deref(), Some("c1"));
    assert!(same_error && !or_earlier);
}

#[test]
fn the_base_s_results_and_both_errors_decide() {
    for (ours, results, theirs, kind) in [
        ("no scan", "f", "no sort", "differs_on_base"),
        ("no scan", "f", "", "none"),
        ("", "f", "no scan", "none"),
        ("", "f", "", "fails_on_base"),
        ("no scan", "pffp", "no scan", "passes_on_base"),
        ("no scan", "ffpffp", "no scan", "passes_on_base"),
        ("no scan", "fpfp", "no scan", "intermittent"),
        ("no scan", "fpfp", "no sort", "passes_on_base"),
        ("no scan", "fpfp", "", "passes_on_base"),
        ("", "fpfp", "", "none"),
    ] {
        let evidence = evidence_for(failed("a", ours), base(results, theirs));
        assert_eq!(
            evidence.kind(),
            kind,
            "{ours:?} after {results} with {theirs:?}"
        );
    }
}

#[test]
fn a_signature_of_another_version_neither_excuses_nor_blames() {
    let mut base = base("f", "no scan");
    let outcome = &mut std::sync::Arc::make_mut(&mut base[0].digest).outcomes[0];
    outcome.failure.as_mut().unwrap().symptom.version += 1;
    assert_eq!(
        evidence_for(failed("a", "no scan"), base).verdict(),
        Verdict::Unknown
    );
}

#[test]
fn a_failed_test_accounts_only_for_the_error_that_names_it() {
    let base = || vec![past("c1", [with_tests(failed("a", ""), &["Sort.Large"])])];
    let verdict =
        |line| evidence_for(with_tests(failed("a", line), &["Sort.Large"]), base()).verdict();
    assert_eq!(verdict("[  FAILED  ] Sort.Large"), Verdict::Known);
    assert_eq!(verdict("a.c:1:1: error: fresh"), Verdict::Unknown);
}

#[test]
fn a_lost_machine_does_not_excuse_a_failed_test() {
    let mut job = failed("a", "the runner was lost");
    job.error.as_mut().unwrap().kind = Some(ErrorKind::Infrastructure);
    assert_eq!(
        evidence_for(job.clone(), base("p", "")),
        Evidence::ErrorKind
    );
    assert_eq!(
        evidence_for(with_tests(job, &["Sort.Large"]), base("p", "")).verdict(),
        Verdict::Unknown
    );
}
