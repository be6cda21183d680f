//! The check run that an App publishes for each workflow.

use super::writer::Writer;
use crate::{
    github::{Annotation, CheckResult, CheckRun},
    model::{
        Config, Standing,
        text::{built_in, clip, fingerprint},
    },
    render::{self, Links, story, words},
    report::{Clearance, CommitSummary, Problem, Report, changed_file},
    service::{CommitReports, Result, RunReport, Service},
    store::check_runs::{self, CheckHash, WrittenCheck},
};
use regex::Regex;
use std::sync::LazyLock;

const MOST_ANNOTATIONS: usize = 50;

/// One for each workflow. GitHub shows only the latest check run of a name, so that one speaks for
/// all the workflow's runs of the commit.
pub async fn publish_all(
    writer: &Writer<'_>,
    results: &CommitReports,
    config: &Config,
) -> Result<()> {
    let latest_runs = results.workflows.iter().filter_map(|runs| runs.first());
    for (latest, runs) in latest_runs.clone().zip(&results.workflows) {
        let run = &latest.report.run;

        let is_namesake = |other: &&RunReport| {
            other.report.run.workflow() == run.workflow() && other.report.run.sha == run.sha
        };
        let mut name = match run.workflow() {
            "" => "matrixlens".to_owned(),
            workflow => format!("matrixlens / {}", clip(workflow, 200)),
        };
        // Where a push and a pull request both start the workflow, the latter keeps the plain name.
        if let Some(event) = run
            .event
            .as_deref()
            .filter(|event| *event != "pull_request")
            && latest_runs.clone().filter(is_namesake).count() > 1
        {
            name += &format!(" ({})", clip(event, 40));
        }
        if latest.wants_comment
            && let Some(check) = describe(writer.service, name, runs, config)
        {
            publish(writer, latest, check).await?;
        }
    }
    Ok(())
}

async fn publish(writer: &Writer<'_>, latest: &RunReport, mut check: CheckRun) -> Result<()> {
    let key = latest.key;
    let pool = &writer.service.pool;
    let hash_of = |annotations: &[Annotation]| {
        (fingerprint(
            annotations
                .iter()
                .map(|annotation| annotation.message.as_str()),
        ) >> 32) as i32
    };
    let hash = CheckHash {
        annotations: hash_of(&check.annotations),
        summary: fingerprint([
            &check.summary,
            check.result.conclusion().unwrap_or_default(),
        ]) as u32,
    };
    let attempt = latest.report.run.attempt();
    let last = check_runs::last(pool, key)
        .await?
        .filter(|last| last.attempt == attempt);
    if last
        .as_ref()
        .is_some_and(|last| last.id.is_none() || last.hash == hash)
    {
        return Ok(());
    }
    // GitHub only ever appends annotations, so other ones need a new check run.
    let existing = match last {
        Some(last) if last.hash.annotations == hash.annotations => {
            check.annotations.clear();
            last.id
        }
        Some(last) if last.hash.annotations == hash_of(&[]) => last.id,
        _ => None,
    };
    writer.turn().await?;
    let mut written = WrittenCheck {
        id: None,
        attempt,
        hash,
    };
    let mut refusal = None;
    match writer.api.write_check_run(existing, &check).await {
        Err(error) if error.is_final() => refusal = Some(error.to_string()),
        id => written.id = Some(id?),
    }
    Ok(check_runs::save(pool, key, &written, refusal.as_deref()).await?)
}

/// `None` while there is nothing to say yet.
fn result(summary: &CommitSummary, config: &Config) -> Option<CheckResult> {
    if !config.check.blocking {
        let passed = summary.standing == Standing::Passed;
        return summary.finished.then_some(if passed {
            CheckResult::Success
        } else {
            CheckResult::Neutral
        });
    }
    Some(match summary.clearance() {
        _ if !summary.finished => CheckResult::Running,
        Clearance::Pending => CheckResult::Running,
        Clearance::Clear => CheckResult::Success,
        // GitHub lets a required job that was skipped pass, too.
        _ if summary.reports.iter().all(|report| report.was_skipped()) => CheckResult::Neutral,
        Clearance::Blocked | Clearance::Incomplete => CheckResult::Failure,
    })
}

fn describe(
    service: &Service,
    name: String,
    runs: &[RunReport],
    config: &Config,
) -> Option<CheckRun> {
    let reports: Vec<&Report> = runs.iter().map(|run| &run.report).collect();
    let summary = &CommitSummary::of(&reports);
    let result = result(summary, config)?;
    let gravest = reports.iter().min_by_key(|report| report.standing())?;
    let run = &gravest.run;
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
        offers_rerun: gravest.may_be_run_again(),
        // It says no more while it runs, so that it is written once.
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
    check.annotations = annotations.take(MOST_ANNOTATIONS).collect();
    Some(check)
}

/// For an error whose file is one that the pull request changes.
fn annotation(problem: &Problem, changed_files: &[String]) -> Option<Annotation> {
    static FILE_AND_LINE: LazyLock<Regex> =
        LazyLock::new(|| built_in(r"([^\s:()]+\.\w+)[:(](\d+)"));
    let error = problem
        .error
        .as_ref()
        .filter(|error| !problem.verdict.excuses() && !error.guess)?;
    let text = error.line.as_deref()?;
    let found = FILE_AND_LINE.captures(text)?;
    let line = found[2].parse().ok().filter(|line| *line > 0)?;
    Some(Annotation {
        path: changed_file(&found[1], changed_files)?.clone(),
        start_line: line,
        end_line: line,
        annotation_level: "failure",
        title: format!("Fails {}", words::count(problem.jobs.len(), "job")),
        message: clip(text, 2000),
    })
}
