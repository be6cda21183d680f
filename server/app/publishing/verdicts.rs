//! Tells whether what we would publish has changed in a way that matters.

use crate::pulls::reports::CommitReports;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::report::{FailedJob, GapReason};

/// Changes with a job's verdict, with the kind or the link of its evidence, and with the gaps.
/// `None` if there is nothing that other runs could change.
pub fn hash_of_verdicts(results: &CommitReports, checks_block: bool) -> Option<i64> {
    let failures = results.runs().flat_map(|run| &run.report.failures);
    let line = |FailedJob { job, evidence, .. }: &FailedJob| {
        let incident = evidence.incident().unwrap_or_default();
        let issue = evidence.issue().unwrap_or_default();
        format!("{job} {} {incident} {issue}", evidence.kind())
    };
    let mut lines: Vec<String> = failures.map(line).collect();
    let gaps = results.summary().gaps;
    let lasting = gaps
        .iter()
        .filter(|gap| !matches!(gap.why, GapReason::Running | GapReason::HeadNotRun));
    lines.extend(lasting.map(|gap| format!("{:?} {}", gap.why, gap.count)));
    let blocking = checks_block.to_string();
    (!lines.is_empty()).then(|| fingerprint(lines.iter().chain([&blocking]).map(String::as_str)))
}
