//! The run document: reading one, and what makes it invalid.

use super::{dating, lenient};
use crate::model::config::tagging;
use crate::model::{Config, InputError, Job, JobSet, Origin, Run, Time, limits, text};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

const MAX_WARNINGS: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Serialize, utoipa::ToSchema)]
pub struct Document {
    #[serde(flatten)]
    pub run: Run,
    #[schema(required = false)]
    pub jobs: Vec<Job>,
}

/// A document as it was read.
#[derive(Debug)]
pub struct Parsed {
    pub document: Document,
    /// A warning for each field that was ignored.
    pub warnings: Vec<String>,
}

/// Rewords serde's error. `path` is where in the document the error arose.
fn refusal(path: &str, error: &serde_json::Error) -> InputError {
    let message = text::clip(&error.to_string(), 400);
    let path = if matches!(path, "." | "?") { "" } else { path };
    let missing = message
        .strip_prefix("missing field `")
        .and_then(|rest| rest.split('`').next());
    let field = if path.is_empty() { "document" } else { path };
    match missing {
        _ if !error.is_data() => InputError::new(field, format!("is not valid JSON: {message}")),
        Some(missing) if path.is_empty() => InputError::new(missing, "is required"),
        Some(missing) => InputError::new(format!("{path}.{missing}"), "is required"),
        None => InputError::new(field, message),
    }
}

#[derive(Deserialize)]
struct Jobs {
    #[serde(
        default,
        deserialize_with = "lenient::list::<_, _, { limits::JOBS_PER_RUN }>"
    )]
    jobs: Option<Vec<Job>>,
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Parsed, InputError> {
        let json = text::decode(bytes);
        let mut warnings = Vec::new();
        // Two passes, because serde's `flatten` would lose the spelling of numbers.
        let run: Run = read(&json, |path| path != "jobs", &mut warnings)?;
        let jobs = read::<Jobs>(&json, |path| path.starts_with("jobs["), &mut warnings)?
            .jobs
            .unwrap_or_default();
        let mut document = Self { run, jobs };
        for job in &mut document.jobs {
            job.attempt = job.attempt.or(document.run.attempt);
            if let Some(tests) = &mut job.tests {
                tests.count_named_passes();
            }
        }
        document.refuse_twins()?;
        Ok(Parsed { document, warnings })
    }

    /// Marks every part with who sent it.
    pub fn sent_by(mut self, origin: Origin) -> Self {
        self.run.origin = origin;
        self.jobs.iter_mut().for_each(|job| job.origin = origin);
        self
    }

    /// When the run began, as far as this document tells.
    pub fn date(&self) -> Option<Time> {
        let given = self.run.created_at.filter(|time| dating::is_set(*time));
        given.or_else(|| dating::by_jobs(&self.jobs, None))
    }

    /// The run as a server would hold it after receiving only this document.
    pub fn merged(self) -> Result<Self, InputError> {
        let run = self.run.clone().with_defaults(self.date());
        let mut jobs = JobSet::default();
        jobs.merge_all(self.jobs)?;
        Ok(Self {
            run,
            jobs: jobs.into_jobs(),
        })
    }

    /// The document as the API returns it. A forge's jobs get their tags from the config or their
    /// names.
    pub fn published(mut self, config: &Config) -> Self {
        self.jobs.retain(|job| job.origin != Origin::Untrusted);
        let listed = self
            .jobs
            .iter_mut()
            .filter(|job| job.origin == Origin::Forge);
        tagging::tag(&mut listed.collect::<Vec<_>>(), config);
        for job in &mut self.jobs {
            job.status = Some(job.status());
            if job.origin == Origin::Forge {
                config.apply(job);
            }
            if job.attempt() == self.run.attempt() && self.run.continued_past(job) {
                job.allow_failure = Some(true);
            }
        }
        self
    }

    fn refuse_twins(&self) -> Result<(), InputError> {
        let mut seen = HashMap::new();
        for (index, job) in self
            .jobs
            .iter()
            .enumerate()
            .filter(|(_, job)| job.id.is_none())
        {
            if let Some(first) = seen.insert((job.key(), job.attempt()), index) {
                let key = text::clip(job.key(), 200);
                let reason = format!(
                    "jobs[{first}] and jobs[{index}] are both {key:?}; \
                     give each its own key or id"
                );
                return Err(InputError::new(format!("jobs[{index}].key"), reason));
            }
        }
        Ok(())
    }
}

pub(crate) fn read<'a, T: Deserialize<'a>>(
    json: &'a str,
    is_mine: impl Fn(&str) -> bool,
    warnings: &mut Vec<String>,
) -> Result<T, InputError> {
    let mut note = |path: serde_ignored::Path| {
        if warnings.len() < MAX_WARNINGS {
            let path = spell(&path);
            if is_mine(&path) {
                warnings.push(format!(
                    "{}: unknown field, ignored",
                    text::clip(&path, 200)
                ));
            }
        }
    };
    let mut input = serde_json::Deserializer::from_str(json);
    // Keeping track of the path is slow, so only a document with an error is read again for it.
    let value = serde_ignored::deserialize(&mut input, &mut note).or_else(|_| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
            .map_err(|error| refusal(&text::clip(&error.path().to_string(), 200), error.inner()))
    })?;
    input.end().map_err(|error| refusal("", &error))?;
    Ok(value)
}

fn spell(path: &serde_ignored::Path) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", spell(parent)),
        Path::Map {
            parent: Path::Root,
            key,
        } => key.clone(),
        Path::Map { parent, key } => format!("{}.{key}", spell(parent)),
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => spell(parent),
    }
}
