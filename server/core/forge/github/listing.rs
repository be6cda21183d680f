//! The output of GitHub's list-jobs API as a run document, so that `gh api … | matrixlens summarize
//! -` works.

use super::jobs::WorkflowJob;
use crate::model::{Document, InputError, JobSet, Parsed, Run, text};
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
struct Page {
    total_count: Option<usize>,
    jobs: Vec<WorkflowJob>,
}

/// `None` if the input is something else. `gh api --paginate` writes one page after another, or
/// with `--slurp` a list.
pub fn read(bytes: &[u8]) -> Option<Result<Parsed, InputError>> {
    #[derive(Deserialize)]
    struct Shape {
        repo: Option<IgnoredAny>,
        total_count: Option<IgnoredAny>,
    }
    let json = text::decode(bytes);
    let is_list = json.trim_start().starts_with('[');
    let first = serde_json::Deserializer::from_str(json.trim_start().trim_start_matches('['))
        .into_iter()
        .next()?
        .ok()?;
    let Shape {
        repo: None,
        total_count: Some(_),
    } = first
    else {
        return None;
    };
    let pages = if is_list {
        serde_json::from_str(&json)
    } else {
        serde_json::Deserializer::from_str(&json)
            .into_iter()
            .collect()
    };
    Some(
        pages
            .map_err(|error| InputError::new("job list", text::clip(&error.to_string(), 400)))
            .and_then(document),
    )
}

fn document(pages: Vec<Page>) -> Result<Parsed, InputError> {
    let listed: Vec<&WorkflowJob> = pages.iter().flat_map(|page| &page.jobs).collect();
    let first = listed
        .first()
        .ok_or_else(|| InputError::new("jobs", "the list is empty"))?;
    // https://host/owner/name/actions/runs/…
    let page_path: Vec<&str> = first
        .html_url
        .as_deref()
        .unwrap_or_default()
        .split('/')
        .skip(3)
        .take(2)
        .collect();
    let repo = page_path
        .join("/")
        .parse()
        .or("unknown/unknown".parse())
        .unwrap_or_default();
    let mut run = Run {
        repo,
        id: first.run_id.into(),
        ..Run::default()
    };
    let mut jobs = JobSet::default();
    for job in &listed {
        let part = job.document(&run.repo);
        run.merge(part.run);
        jobs.merge_all(part.jobs)?;
    }
    let jobs = jobs.into_jobs();
    run.finished = jobs.iter().all(|job| job.status().is_finished());
    let total = pages
        .iter()
        .filter_map(|page| page.total_count)
        .max()
        .unwrap_or_default();
    let partial = (total > listed.len()).then(|| {
        format!(
            "the list holds {} of {total} jobs; use `gh api --paginate`",
            listed.len()
        )
    });
    Ok(Parsed {
        document: Document { run, jobs },
        warnings: partial.into_iter().collect(),
    })
}
