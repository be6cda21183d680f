//! The check run that an App publishes for a finished run.

use super::publish::Writer;
use crate::{
    github::{Annotation, CheckRun},
    model::{
        Config,
        text::{built_in, clip, fingerprint},
    },
    render::{self, words},
    report::{ErrorGroup, Report, Standing},
    store::{
        RunKey,
        pulls::{self, PullRun},
        repos::Repo,
    },
};
use anyhow::Result;
use regex::Regex;
use std::sync::LazyLock;

const MOST_ANNOTATIONS: usize = 50;

pub async fn publish(writer: &Writer<'_>, repo: &Repo, run: &PullRun, report: &Report, config: &Config) -> Result<()> {
    let Some(head_sha) = report.run.sha.clone().filter(|_| report.run.finished && run.wants_comment) else {
        return Ok(());
    };
    let details_url = writer.service.run_url(&repo.name, &report.run.id);
    let summary = render::markdown(report, config.comment.style, Some(&details_url), render::COMMENT_BYTES);
    let files = report.run.changed_files.as_deref().unwrap_or_default();
    let annotations: Vec<_> =
        report.errors.iter().filter_map(|error| annotation(error, files)).take(MOST_ANNOTATIONS).collect();

    // The high half stands for the annotations. GitHub only ever appends them, so other ones need a new check run.
    let annotated = fingerprint(annotations.iter().map(|annotation| &*annotation.message)) >> 32;
    let hash = annotated << 32 | fingerprint([&*summary]) & 0xffff_ffff;
    let same_attempt = run.check_attempt == Some(report.run.attempt());
    let was_refused = same_attempt && run.check_id.is_none();
    if was_refused || (same_attempt && run.check_hash == Some(hash)) {
        return Ok(());
    }
    let existing = run.check_id.filter(|_| same_attempt && run.check_hash.is_some_and(|old| old >> 32 == annotated));
    let check = CheckRun {
        name: report
            .run
            .workflow
            .as_ref()
            .map_or("matrixlens".to_owned(), |workflow| format!("matrixlens / {}", clip(workflow, 200))),
        head_sha,
        details_url,
        passed: report.standing() == Standing::Passed,
        title: words::headline(report),
        summary,
        annotations: if existing.is_some() { Vec::new() } else { annotations },
    };
    let written = match writer.turn().await?.write_check_run(existing, &check).await {
        Err(error) if error.is_final() => Err(error.to_string()),
        written => Ok(written?),
    };
    let key = RunKey { repo: repo.id, run: run.run };
    Ok(pulls::save_check(&writer.service.pool, key, written, report.run.attempt(), hash).await?)
}

/// For an error whose file is one that the pull request changes.
fn annotation(error: &ErrorGroup, changed_files: &[String]) -> Option<Annotation> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| built_in(r"([^\s:()]+\.\w+)[:(](\d+)"));
    let place = PLACE.captures(&error.line).filter(|_| !error.verdict.excuses())?;
    let (path, line) =
        (format!("/{}", place[1].replace('\\', "/").trim_start_matches(['.', '/'])), place[2].parse().ok()?);
    // A compiler gives the path from the disk's root, or from the folder that it ran in.
    let from_root =
        changed_files.iter().filter(|file| path.ends_with(&format!("/{file}"))).max_by_key(|file| file.len());
    let mut from_within = changed_files.iter().filter(|file| file.ends_with(&path));
    let file = from_root.or_else(|| from_within.next().filter(|_| from_within.next().is_none()))?;
    (line > 0).then(|| Annotation {
        path: file.clone(),
        start_line: line,
        end_line: line,
        annotation_level: "failure",
        title: format!("Fails {}", words::count(error.count, "job")),
        message: clip(&error.line, 2000),
    })
}
