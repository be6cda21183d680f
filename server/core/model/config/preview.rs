//! What a config would make of one run's jobs.

use super::pattern::NamePattern;
use crate::model::{Config, Job, Origin, PROJECT, RUNNER, Tags, count_once};
use std::collections::HashSet;

pub struct ConfigPreview {
    /// The jobs, with the tags that the config gives them.
    pub jobs: Vec<Job>,
    /// How many other jobs the config ignores.
    pub ignored: usize,
    /// A sentence for each rule that matches nothing.
    pub idle_rules: Vec<String>,
}

impl ConfigPreview {
    pub fn of(config: &Config, mut sent: Vec<Job>) -> Self {
        sent.retain(|job| job.origin != Origin::Untrusted);
        let counted = count_once(sent.clone(), config);
        let jobs: Vec<Job> = counted.into_iter().map(|counted| counted.job).collect();
        let names: HashSet<&str> = sent.iter().map(|job| &*job.name).collect();
        let idle = [
            idle_tag_rules(config, &sent),
            idle_name_patterns(config, &names),
            idle_rules_on_tags(config, &jobs),
            idle_error_rules(config, &sent),
        ];
        let sentence = |rule: String| format!("{rule} matches nothing in this run");
        Self {
            ignored: names.iter().filter(|name| config.ignores_job(name)).count(),
            idle_rules: idle.into_iter().flatten().map(sentence).collect(),
            jobs,
        }
    }
}

fn idle_tag_rules(config: &Config, jobs: &[Job]) -> Vec<String> {
    let mut matched = HashSet::new();
    for job in jobs {
        config.apply_tag_rules(job, |rule| matched.extend([rule]));
    }
    let rules = config.tags.iter().enumerate();
    rules
        .filter(|(position, _)| !matched.contains(position))
        .map(|(position, rule)| format!("[[tags]] rule {}, '{}',", position + 1, rule.pattern.0))
        .collect()
}

fn idle_name_patterns(config: &Config, names: &HashSet<&str>) -> Vec<String> {
    let is_idle = |pattern: &&NamePattern| !names.iter().any(|name| pattern.matches(name));
    let mut idle = Vec::new();
    for (key, patterns) in [
        ("ignore", &config.jobs.ignore),
        ("allow_failure", &config.jobs.allow_failure),
        ("gates", &config.jobs.gates),
    ] {
        let patterns = patterns.iter().filter(is_idle);
        idle.extend(patterns.map(|pattern| format!("[jobs] {key} '{}'", pattern.as_written())));
    }
    idle
}

fn idle_rules_on_tags(config: &Config, jobs: &[Job]) -> Vec<String> {
    let all_tags = || jobs.iter().map(|job| &job.tags).flat_map(Tags::iter);
    let pairs: HashSet<(&str, &str)> = all_tags().collect();
    let mut idle = Vec::new();
    for (tag, names) in &config.rename {
        let unused = names
            .iter()
            .filter(|(_, new)| !pairs.contains(&(tag, new.trim())));
        idle.extend(unused.map(|(old, _)| format!("[rename.{tag}] '{old}'")));
    }
    let identifying = config.history.tags.iter().flatten();
    let unused = identifying.filter(|tag| !pairs.iter().any(|(name, _)| name == tag));
    idle.extend(unused.map(|tag| format!("[history] tags '{tag}'")));
    let unused = config
        .prices
        .of_a_minute
        .keys()
        .filter(|label| !pairs.contains(&(RUNNER, label)));
    idle.extend(unused.map(|label| format!("[prices] '{label}'")));
    for (position, selector) in config.plan.always.iter().enumerate() {
        if !jobs
            .iter()
            .any(|job| selector.selects(&job.name, &job.tags))
        {
            idle.push(format!("[plan] always, entry {},", position + 1));
        }
    }
    for (position, rule) in config.reproduce.iter().enumerate() {
        if !jobs.iter().any(|job| rule.command_for(job).is_some()) {
            idle.push(format!("[[reproduce]] entry {}", position + 1));
        }
    }
    // A project with no jobs is still useful if another project depends on it.
    for project in &config.projects {
        let mut dependencies = config.projects.iter().flat_map(|other| &other.depends_on);
        let mut names = project.name.iter().chain([project.id.get_ref()]);
        if !names.any(|name| pairs.contains(&(PROJECT, name)))
            && !dependencies.any(|id| id.get_ref() == project.id.get_ref())
        {
            idle.push(format!("[[projects]] '{}'", project.id.get_ref()));
        }
    }
    idle
}

/// In a run with no errors, no error rule is reported as idle.
fn idle_error_rules(config: &Config, jobs: &[Job]) -> Vec<String> {
    let errors = jobs.iter().flat_map(Job::all_errors);
    let texts = errors.flat_map(|error| error.line.iter().chain(&error.excerpt));
    let lines: HashSet<&str> = texts.flat_map(|text| text.lines()).collect();
    let rules = config.errors.iter().map(|rule| &rule.pattern.0).zip(1..);
    rules
        .filter(|(pattern, _)| {
            !lines.is_empty() && !lines.iter().any(|line| pattern.is_match(line))
        })
        .map(|(pattern, number)| format!("[[errors]] rule {number}, '{pattern}',"))
        .collect()
}
