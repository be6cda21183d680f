//! What quarantine did for a commit's jobs, in words.

use super::words::{Quote, count, some_of};
use crate::report::CommitSummary;
use indexmap::IndexSet;

const TESTS_NAMED: usize = 3;

pub(super) fn sentences(summary: &CommitSummary, quote: Quote) -> Vec<String> {
    let failed = summary.reports.iter().flat_map(|report| &report.failures);
    let (mut always, mut excused, mut let_pass) =
        (IndexSet::new(), IndexSet::new(), IndexSet::new());
    for (job, quarantine) in failed.filter_map(|job| Some((job, job.quarantine.as_ref()?))) {
        always.extend(&quarantine.failing_every_time);
        excused.extend(&quarantine.tests);
        if quarantine.let_pass {
            let_pass.extend(job.tests.iter().map(|test| &test.name));
        }
    }
    excused.retain(|test| !always.contains(test) && !let_pass.contains(test));
    let named =
        |tests: &IndexSet<&String>| some_of(tests.iter().map(|test| quote(test)), TESTS_NAMED);
    let is = |tests: &IndexSet<&String>| if tests.len() == 1 { "is" } else { "are" };

    let mut sentences = Vec::new();
    if !always.is_empty() {
        let fails = if always.len() == 1 {
            "it fails"
        } else {
            "they fail"
        };
        sentences.push(format!(
            "{} {} in quarantine, but here {fails} every time, which flakes don't explain.",
            named(&always),
            is(&always)
        ));
    }
    if !let_pass.is_empty() {
        let jobs = count(summary.totals.quarantined, "job");
        sentences.push(format!(
            "Quarantine let {jobs} pass in CI, though {} failed.",
            named(&let_pass)
        ));
    }
    if !excused.is_empty() {
        sentences.push(format!(
            "{} {} in quarantine.",
            named(&excused),
            is(&excused)
        ));
    }
    sentences
}
