//! The repository config, and what it does to a job.

mod alerts;
pub mod infer;
pub mod job_selector;
pub mod owner_rule;
pub mod pattern;
pub mod preview;
pub mod prices;
mod probes;
mod reproduce;
pub mod tagging;

use super::{ErrorKind, InputError, Job, JobError, RUNNER, Run, Tags, limits, text};
use alerts::Alerts;
use job_selector::JobSelector;
use owner_rule::OwnerRule;
use pattern::{Expression, Globs, NamePattern};
use prices::Prices;
use probes::Probes;
use reproduce::ReproduceRule;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use toml::Spanned;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub comment: Comment,
    pub alerts: Alerts,
    pub probes: Probes,
    pub retry: Retry,
    pub check: Check,
    pub plan: PlanRules,
    pub quarantine: Quarantine,
    pub(crate) jobs: Jobs,
    workflows: Workflows,
    pub(crate) history: History,
    pub(crate) tags: Vec<TagRule>,
    pub(crate) rename: BTreeMap<String, BTreeMap<String, String>>,
    pub owners: Vec<OwnerRule>,
    pub projects: Vec<Project>,
    pub errors: Vec<ErrorRule>,
    pub prices: Prices,
    reproduce: Vec<ReproduceRule>,
    /// Not from the file: the tags whose values the server has found never to recur.
    #[serde(skip)]
    pub one_off_tags: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Comment {
    pub style: Style,
    pub mode: CommentMode,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    attempts: Retries,
}

impl Retry {
    /// Every earlier attempt counts, whoever asked for it.
    pub fn allows_one_after(&self, attempt: i32) -> bool {
        attempt <= self.attempts.0
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "i64")]
struct Retries(i32);

impl TryFrom<i64> for Retries {
    type Error = &'static str;

    fn try_from(count: i64) -> Result<Self, Self::Error> {
        match count {
            0..=50 => Ok(Self(count as i32)),
            _ => Err("takes a number from 0 to 50, which is as often as GitHub re-runs"),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    /// The default depends on the forge.
    pub blocking: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quarantine {
    pub flaky: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PlanRules {
    pub always: Vec<JobSelector>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    #[default]
    Full,
    Brief,
    Classic,
    Counts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommentMode {
    #[default]
    Edit,
    Recreate,
    Failures,
    Off,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Jobs {
    pub ignore: Vec<NamePattern>,
    pub allow_failure: Vec<NamePattern>,
    pub gates: Vec<NamePattern>,
    infer_tags: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Workflows {
    ignore: Vec<NamePattern>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct History {
    pub tags: Option<Vec<String>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TagRule {
    #[serde(rename = "match")]
    pub pattern: Expression,
    from: Option<String>,
    #[serde(default)]
    set: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub id: Spanned<String>,
    pub name: Option<String>,
    #[serde(default)]
    pub paths: Globs,
    #[serde(default)]
    pub exclude: Globs,
    #[serde(default)]
    pub other_files: bool,
    #[serde(default)]
    pub depends_on: Vec<Spanned<String>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ErrorRule {
    #[serde(rename = "match")]
    pub pattern: Expression,
    #[serde(default)]
    pub kind: ErrorKind,
}

impl Config {
    pub fn parse(source: &str) -> Result<Self, InputError> {
        if source.len() > limits::CONFIG_BYTES {
            return Err(InputError::new(
                "config",
                format!("takes at most {} bytes", limits::CONFIG_BYTES),
            ));
        }
        let at = |offset: usize, reason: &str| {
            let line = source
                .bytes()
                .take(offset)
                .filter(|byte| *byte == b'\n')
                .count()
                + 1;
            InputError::new(
                format!("line {line}"),
                text::without_nul(text::clip(reason, 600)),
            )
        };
        pattern::start_config();
        let config: Self = toml::from_str(source)
            .map_err(|error| at(error.span().unwrap_or_default().start, error.message()))?;
        let mut ids = HashSet::new();
        if let Some(twice) = config
            .projects
            .iter()
            .find(|project| !ids.insert(project.id.get_ref()))
        {
            return Err(at(
                twice.id.span().start,
                &format!("two projects have the id {:?}", twice.id.get_ref()),
            ));
        }
        let mut dependencies = config
            .projects
            .iter()
            .flat_map(|project| &project.depends_on);
        if let Some(unknown) = dependencies.find(|id| !ids.contains(id.get_ref())) {
            return Err(at(
                unknown.span().start,
                &format!("no project has the id {:?}", unknown.get_ref()),
            ));
        }
        Ok(config)
    }

    pub fn price_of_a_minute(&self, runner: Option<&str>) -> Option<f64> {
        Some(self.prices.of_a_minute.get(runner?)?.0)
    }

    /// The command that runs the job on one's own machine, from the first rule that fits.
    pub fn command_for(&self, job: &Job) -> Option<String> {
        self.reproduce.iter().find_map(|rule| rule.command_for(job))
    }

    pub fn ignores_job(&self, name: &str) -> bool {
        NamePattern::any(&self.jobs.ignore, name)
    }

    pub fn ignores_workflow(&self, name: &str) -> bool {
        NamePattern::any(&self.workflows.ignore, name)
    }

    /// A probe is never ignored, since we asked for its result.
    pub fn ignores_run(&self, run: &Run) -> bool {
        let names = [run.workflow(), run.workflow_name()];
        !run.is_probe() && names.into_iter().any(|name| self.ignores_workflow(name))
    }

    /// Whether the config lets us re-run this run by ourselves.
    pub fn retries(&self, run: &Run) -> bool {
        // A merge queue has already dropped the commit of a failed run.
        let can_be_run_again =
            run.origin == super::Origin::Forge && !run.is_merge_queue() && !run.is_probe();
        can_be_run_again && self.retry.allows_one_after(run.attempt()) && !self.ignores_run(run)
    }

    /// Whether this tag helps to identify a configuration from run to run.
    pub fn identifies(&self, tag: &str) -> bool {
        match &self.history.tags {
            Some(named) => named.iter().any(|name| name == tag),
            None => tag != RUNNER && !self.one_off_tags.iter().any(|name| name == tag),
        }
    }

    pub fn names_identifying_tags(&self) -> bool {
        self.history.tags.is_some()
    }

    pub(crate) fn infers_tags(&self) -> bool {
        self.jobs.infer_tags != Some(false)
    }

    pub(crate) fn rename(&self, tags: &mut Tags) {
        for (tag, names) in &self.rename {
            if let Some(renamed) = tags.get(tag).and_then(|value| names.get(value)) {
                tags.set(tag, &storable(renamed));
            }
        }
    }

    /// Applies every rule except the tag rules, which also depend on the run's other jobs.
    pub(crate) fn apply(&self, job: &mut Job) {
        if NamePattern::any(&self.jobs.allow_failure, &job.name) {
            job.allow_failure = Some(true);
        }
        if job.gate.is_none() && NamePattern::any(&self.jobs.gates, &job.name) {
            job.gate = Some(true);
        }
        self.apply_error_rules(job);
    }

    /// We don't keep logs, so the rules are matched against the stored errors and their excerpts.
    pub(crate) fn apply_error_rules(&self, job: &mut Job) {
        let matched = |error: &JobError, line: &str| {
            let rule = self
                .errors
                .iter()
                .find(|rule| rule.pattern.0.is_match(line))?;
            let line = Some(line.trim().to_owned());
            Some(JobError {
                line,
                excerpt: error.excerpt.clone(),
                kind: Some(rule.kind),
                ..JobError::default()
            })
        };
        let in_lines = job
            .all_errors()
            .find_map(|error| matched(error, error.line.as_deref()?));
        let in_excerpt = |error: &JobError| {
            error
                .excerpt
                .as_deref()?
                .lines()
                .find_map(|line| matched(error, line))
        };
        let Some(first) = in_lines.or_else(|| job.all_errors().find_map(in_excerpt)) else {
            return;
        };
        let stays = |error: &&JobError| {
            first.kind == Some(ErrorKind::Code) && !error.guess && error.line != first.line
        };
        job.errors = job.all_errors().filter(stays).cloned().collect();
        job.error = Some(Box::new(first));
    }

    /// `None` if no rule matched.
    pub(crate) fn tags_by_rules(&self, job: &Job) -> Option<Tags> {
        self.apply_tag_rules(job, |_| {})
    }

    /// `on_match` gets the position of each rule that matches.
    pub(crate) fn apply_tag_rules(
        &self,
        job: &Job,
        mut on_match: impl FnMut(usize),
    ) -> Option<Tags> {
        let mut derived: Option<BTreeMap<String, String>> = None;
        for (position, rule) in self.tags.iter().enumerate() {
            let subject = match &rule.from {
                None => Some(job.name.as_str()),
                Some(tag) => job
                    .tags
                    .get(tag)
                    .or_else(|| derived.as_ref()?.get(tag).map(String::as_str)),
            };
            let Some(subject) = subject.map(str::to_owned) else {
                continue;
            };
            let Some(groups) = rule.pattern.0.captures(&subject) else {
                continue;
            };
            on_match(position);
            let tags = derived.get_or_insert_default();
            let mut set = |name: &str, value: &str| {
                let fits = tags.len() < limits::TAGS_PER_JOB
                    && (1..=limits::TAG_NAME_BYTES).contains(&name.trim().len());
                if fits && !value.trim().is_empty() {
                    tags.insert(storable(name), storable(value));
                }
            };
            for name in rule.pattern.0.capture_names().flatten() {
                set(name, groups.name(name).map_or("", |found| found.as_str()));
            }
            for (name, template) in &rule.set {
                let mut value = String::new();
                groups.expand(&text::clip(template, limits::ID_BYTES), &mut value);
                set(name, &value);
            }
        }
        derived.map(Tags::from_iter)
    }
}

fn storable(value: &str) -> String {
    text::clip(
        &text::without_nul(value.trim().to_owned()),
        limits::TEXT_BYTES,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replacing_nul_does_not_take_a_rule_s_value_past_the_limit() {
        assert!(storable(&"\0".repeat(limits::TEXT_BYTES)).len() <= limits::TEXT_BYTES);
    }
}
