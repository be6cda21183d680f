//! Tags a run's jobs. Sent tags come first, then the config's, then those inferred from names.

use super::infer;
use crate::model::{Config, Job, RUNNER, Tags};
use std::collections::HashMap;

/// A job with this many tags has given its whole place in the matrix.
const TAGS_OF_A_DESCRIBED_JOB: usize = 4;

/// Tags the jobs, and returns for each job the tags that identify it in history.
pub fn tag(jobs: &mut [&mut Job], config: &Config) -> Vec<Tags> {
    let mut identities = Vec::with_capacity(jobs.len());
    let mut undescribed = Vec::new();
    for (index, job) in jobs.iter_mut().enumerate() {
        let by_rules = config.tags_by_rules(job);
        let is_explicit = by_rules.is_some() || job.tags.describe_the_job();
        job.tags.underlay(&by_rules.unwrap_or_default());
        let mut identity = job.tags.clone();
        if !is_explicit {
            identity.underlay(&infer::from_one_name(&job.name));
        }
        identities.push(identity);
        let own_tags = job.tags.iter().filter(|(name, _)| *name != RUNNER);
        if config.infers_tags() && own_tags.count() < TAGS_OF_A_DESCRIBED_JOB {
            undescribed.push(index);
        }
    }
    let names: Vec<&str> = undescribed
        .iter()
        .map(|&index| jobs[index].name.as_str())
        .collect();
    let inferred = infer::from_all_names(&names);
    let explicit: Vec<&Tags> = undescribed.iter().map(|&index| &jobs[index].tags).collect();
    for (index, inferred) in undescribed
        .into_iter()
        .zip(without_repeats(&explicit, &inferred))
    {
        jobs[index].tags.underlay(&inferred);
    }
    for (job, identity) in jobs.iter_mut().zip(&mut identities) {
        if config.names_identifying_tags() {
            identity.underlay(&job.tags);
        }
        config.rename(&mut job.tags);
        config.rename(identity);
    }
    identities
}

/// Drops an inferred tag that only repeats an explicit one under another name, and the family of
/// a system that an explicit tag overrules.
fn without_repeats(explicit: &[&Tags], inferred: &[Tags]) -> Vec<Tags> {
    let mut only_repeats: HashMap<&str, bool> = HashMap::new();
    for (explicit, inferred) in explicit
        .iter()
        .zip(inferred)
        .filter(|(explicit, _)| explicit.describe_the_job())
    {
        for (name, value) in inferred.iter() {
            let is_repeat = explicit
                .iter()
                .any(|(other, given)| other != RUNNER && given.eq_ignore_ascii_case(value));
            *only_repeats.entry(name).or_insert(true) &= is_repeat;
        }
    }
    let kept = |(explicit, inferred): (&&Tags, &Tags)| {
        let is_repeat =
            |name: &str| explicit.describe_the_job() && only_repeats.get(name) == Some(&true);
        let is_os_overruled = explicit
            .get("os")
            .is_some_and(|os| inferred.get("os") != Some(os));
        inferred.only(|name| !(is_repeat(name) || (is_os_overruled && name == infer::OS_FAMILY)))
    };
    explicit.iter().zip(inferred).map(kept).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The job's tags, and those that identify it.
    fn tagged(sent: &[(&str, &str)], config: &str) -> [String; 2] {
        let mut job = Job {
            name: "t (gcc-13, 3.12)".into(),
            tags: sent.iter().copied().collect(),
            ..Job::default()
        };
        let identity = tag(&mut [&mut job], &Config::parse(config).unwrap()).remove(0);
        [job.tags, identity].map(|tags| {
            tags.iter()
                .map(|(name, _)| name)
                .collect::<Vec<_>>()
                .join(" ")
        })
    }

    #[test]
    fn explicit_tags_win_and_the_rest_is_inferred_but_identifies_nothing_new() {
        assert_eq!(
            tagged(&[], ""),
            ["compiler project python", "axis2 compiler project"]
        );
        assert_eq!(
            tagged(&[("cxx", "gcc-13")], ""),
            ["cxx project python", "cxx"]
        );
        let rule = "[[tags]]\nmatch = 't'\nset = {team = 'core'}";
        assert_eq!(tagged(&[], rule), ["compiler project python team", "team"]);
        assert_eq!(
            tagged(&[], "[jobs]\ninfer_tags = false"),
            ["", "axis2 compiler project"]
        );
    }
}
