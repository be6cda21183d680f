//! Decides what the check of each workflow of a commit says.

use super::check_writer::CheckWriter;
use crate::forge::writer::Writer;
use crate::forge::{Annotation, CheckResult, CheckRun};
use crate::pulls::reports::{CommitReports, RunReport};
use crate::pulls::{self};
use crate::repos::Repo;
use crate::{Result, Service};
use indexmap::IndexMap;
use matrixlens_core::model::text::clip;
use matrixlens_core::model::{CommitSha, Config, Standing};
use matrixlens_core::render::{self, Links, story, words};
use matrixlens_core::report::{Clearance, CommitSummary, GapReason, Problem, Report};

const MAX_ANNOTATIONS: usize = 50;

/// The forge shows only the latest check of a name, on every pull request that has the commit. So
/// one check covers all the workflow's runs of the commit, with the worst result.
pub async fn publish_all(
    writer: &Writer<'_>,
    repo: &Repo,
    own: &CommitReports,
    config: &Config,
) -> Result<()> {
    let service = writer.service;
    let mut of_other_pulls = Vec::new();
    if let Some((sha, target)) = own.sha.as_ref().zip(own.target.as_ref()) {
        for other in pulls::sharing_commit(&service.pool, repo.id, target.pr, sha).await? {
            of_other_pulls.push(service.commit_reports(repo, other, config).await?);
        }
    }
    of_other_pulls.retain(|results| results.sha == own.sha);
    let all: Vec<&CommitReports> = [own].into_iter().chain(&of_other_pulls).collect();

    let mut by_check: IndexMap<(&CommitSha, &str), Vec<&RunReport>> = IndexMap::new();
    for one in all.iter().flat_map(|results| results.runs()) {
        let run = &one.report.run;
        if let Some(sha) = &run.sha {
            by_check.entry((sha, run.workflow())).or_default().push(one);
        }
    }
    let others_have_tested = own.runs().any(|run| !run.report.tested_nothing());
    let is_blocking = service.checks_block(repo, config);
    let mut checks = Vec::new();
    for ((sha, workflow), runs) in by_check {
        let summary = worst_summary(&all, sha, workflow);
        let newest = runs
            .iter()
            .max_by_key(|run| (run.report.run.created_at, run.key.run.0));
        if let Some((summary, newest)) = summary.zip(newest)
            && runs.iter().any(|run| run.wants_comment)
            && let Some(result) = result(&summary, others_have_tested, is_blocking)
            && let Some(check) = describe(service, &summary, result, config)
        {
            checks.push((*newest, check));
        }
    }
    // Branch protection may require whichever of our checks exist, so those that block come first.
    checks.sort_by_key(|(_, check)| {
        matches!(check.result, CheckResult::Success | CheckResult::Neutral)
    });
    // Go on after a failure, so that one refused check does not block the others.
    let mut outcome = Ok(());
    for (newest, check) in checks {
        outcome = outcome.and(CheckWriter { writer, newest }.write(check).await);
    }
    outcome
}

/// The workflow's results for the pull request in which they are worst.
fn worst_summary<'a>(
    all: &[&'a CommitReports],
    sha: &CommitSha,
    workflow: &str,
) -> Option<CommitSummary<'a>> {
    let summary = |results: &&'a CommitReports| {
        let is_of_this_check = |report: &&Report| {
            report.run.workflow() == workflow && report.run.sha.as_ref() == Some(sha)
        };
        let reports: Vec<&Report> = results
            .runs()
            .map(|run| &run.report)
            .filter(is_of_this_check)
            .collect();
        let mut gaps = results.gaps.clone();
        let is_the_head = results.sha.as_ref() == Some(sha);
        gaps.retain(|gap| {
            is_the_head && gap.workflow_id == workflow && gap.why != GapReason::HeadNotRun
        });
        (!reports.is_empty()).then(|| CommitSummary::with_gaps(&reports, gaps))
    };
    all.iter()
        .filter_map(summary)
        .min_by_key(|summary| (summary.clearance(), summary.standing))
}

/// `None` while there is nothing to say yet.
fn result(
    summary: &CommitSummary,
    others_have_tested: bool,
    is_blocking: bool,
) -> Option<CheckResult> {
    if !is_blocking {
        let passed = summary.standing == Standing::Passed;
        let result = if passed {
            CheckResult::Success
        } else {
            CheckResult::Neutral
        };
        return summary.finished.then_some(result);
    }
    let is_optional = summary
        .gaps
        .iter()
        .all(|gap| gap.why == GapReason::OptionalWorkflowSkipped);
    Some(match summary.clearance() {
        _ if !summary.finished => CheckResult::Running,
        Clearance::Pending => CheckResult::Running,
        Clearance::Clear => CheckResult::Success,
        // A neutral check allows a merge, so use it only for workflows that clearance ignores.
        Clearance::Incomplete if is_optional && others_have_tested => CheckResult::Neutral,
        Clearance::Blocked | Clearance::Incomplete => CheckResult::Failure,
    })
}

fn describe(
    service: &Service,
    summary: &CommitSummary,
    result: CheckResult,
    config: &Config,
) -> Option<CheckRun> {
    let severity =
        |report: &&&Report| (report.tested_nothing(), report.clearance, report.standing());
    let worst = summary.reports.iter().min_by_key(severity)?;
    let run = &worst.run;
    let name = match run.workflow() {
        "" => "matrixlens".to_owned(),
        workflow => format!("matrixlens / {}", clip(workflow, 200)),
    };
    let details_url = service.run_url(&run.repo, &run.id);
    let links = Links::of_run(&run.repo, &run.id, Some(&details_url));
    let files = run.changed_files.as_deref().unwrap_or_default();
    let annotations = summary
        .problems
        .iter()
        .filter_map(|problem| annotation(problem, files));
    let mut check = CheckRun {
        name,
        head_sha: run.sha.clone()?,
        run: run.id.clone(),
        details_url: details_url.clone(),
        result,
        offers_rerun: worst.may_be_run_again(),
        // A running check has a fixed text, so that it is written only once.
        title: "Waiting for every result".to_owned(),
        summary: "This check ends when the workflow's results are all there.".to_owned(),
        annotations: Vec::new(),
    };
    if result == CheckResult::Running {
        return Some(check);
    }
    check.title = story::headline(summary);
    if result == CheckResult::Failure && summary.clearance() == Clearance::Incomplete {
        check.title = format!("A result is missing · {}", check.title);
    }
    check.summary = render::of_commit(summary, config.comment.style, links, render::COMMENT_BYTES);
    check.annotations = annotations.take(MAX_ANNOTATIONS).collect();
    Some(check)
}

/// Annotates the error's line, if the pull request changes that file.
fn annotation(problem: &Problem, changed_files: &[String]) -> Option<Annotation> {
    let error = problem
        .error
        .as_ref()
        .filter(|error| !problem.verdict.excuses() && !error.guess)?;
    let text = error.line.as_deref()?;
    let source = problem
        .source
        .as_ref()
        .filter(|source| changed_files.contains(&source.file))?;
    Some(Annotation {
        path: source.file.clone(),
        line: source.line,
        title: format!("Fails {}", words::count(problem.jobs.len(), "job")),
        message: clip(text, 2000),
    })
}
