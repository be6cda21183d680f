//! Groups failure streaks into incidents.

use super::streak::{BranchRun, End, Streak};
use crate::model::Moment;
use crate::model::failures::signature::Signature;
use indexmap::{IndexMap, IndexSet};
use std::collections::{HashMap, HashSet};

/// The streaks that make up one incident, in the order of their first runs. The list is never
/// empty.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct StreakGroup(Vec<Streak>);

impl StreakGroup {
    /// Groups streaks that overlap in time and share an error or a test. A streak with no known
    /// error joins whatever broke at the same commit. Returns the oldest group first.
    pub fn find(mut streaks: Vec<Streak>) -> Vec<Self> {
        streaks.sort_by_key(|streak| streak.first_bad.at);
        // A flaky test that shares a job with a real error must not pull its other failures into
        // the incident.
        streaks.retain(|streak| {
            streak.is_long_enough() || (streak.runs_needed <= 2 && !streak.signatures.is_empty())
        });
        let (without_errors, with_errors): (Vec<_>, Vec<_>) = streaks
            .into_iter()
            .partition(|streak| streak.signatures.is_empty());
        let mut found = Self::by_error(with_errors);
        found.retain(|group| group.0.iter().any(Streak::is_long_enough));
        // Try the largest group first.
        found.sort_by_key(|group| std::cmp::Reverse(group.0.len()));
        for streak in without_errors {
            match found.iter_mut().find(|group| group.began_with(&streak)) {
                Some(group) => group.0.push(streak),
                None => found.push(Self(vec![streak])),
            }
        }
        found
            .iter_mut()
            .for_each(|group| group.0.sort_by_key(|streak| streak.first_bad.at));
        found.sort_by_key(|group| group.first_bad().at);
        found
    }

    fn by_error(streaks: Vec<Streak>) -> Vec<Self> {
        let mut groups: Vec<Vec<Streak>> = Vec::new();
        let mut latest_with: HashMap<Signature, usize> = HashMap::new();
        for streak in streaks {
            let is_going_on = |group: &usize| {
                groups[*group]
                    .iter()
                    .rev()
                    .any(|other| other.lasts_beyond(streak.first_bad.at))
            };
            let with_its_errors: IndexSet<usize> = streak
                .signatures
                .iter()
                .filter_map(|one| latest_with.get(one).copied())
                .collect();
            let earliest = with_its_errors.into_iter().filter(is_going_on).min();
            let group = earliest.unwrap_or_else(|| {
                groups.push(Vec::new());
                groups.len() - 1
            });
            for signature in &streak.signatures {
                // A job that has the errors of two groups does not merge them.
                let is_taken = |other: &usize| {
                    groups[*other]
                        .iter()
                        .rev()
                        .any(|one| one.lasts_beyond(streak.first_bad.at))
                };
                if !latest_with.get(signature).is_some_and(is_taken) {
                    latest_with.insert(*signature, group);
                }
            }
            groups[group].push(streak);
        }
        groups.into_iter().map(Self).collect()
    }

    /// Whether the group began at one of the commits at which the streak may have begun.
    fn began_with(&self, streak: &Streak) -> bool {
        let first = self.first_bad();
        let is_after_its_pass = streak
            .last_good
            .as_ref()
            .is_some_and(|good| good.at < first.at && !good.has_the_commit_of(first));
        let is_among_them = is_after_its_pass && first.at <= streak.first_bad.at;
        first.has_the_commit_of(&streak.first_bad)
            || (is_among_them && self.lasts_beyond(streak.first_bad.at))
    }

    fn lasts_beyond(&self, moment: Moment) -> bool {
        self.0.iter().any(|streak| streak.lasts_beyond(moment))
    }

    pub fn streaks(&self) -> &[Streak] {
        &self.0
    }

    pub fn first_bad(&self) -> &BranchRun {
        &self.0[0].first_bad
    }

    pub fn last_bad(&self) -> &BranchRun {
        let all = self.0.iter().map(|streak| &streak.last_bad);
        all.max_by_key(|point| point.at).unwrap_or(self.first_bad())
    }

    /// The latest pass of any of the group's configurations, which leaves the fewest suspects.
    pub fn last_good(&self) -> Option<&BranchRun> {
        let all = self.0.iter().filter_map(|streak| streak.last_good.as_ref());
        all.filter(|good| good.at < self.first_bad().at)
            .max_by_key(|good| good.at)
    }

    /// Returns `None` until every streak has ended.
    pub fn end(&self) -> Option<&End> {
        let ends: Option<Vec<&End>> = self.0.iter().map(|streak| streak.end.as_ref()).collect();
        ends?.into_iter().max_by_key(|end| end.at.at)
    }

    /// Whether the incident's extent is known. A run that is still going may yet show that much
    /// more is broken.
    pub fn is_settled(&self) -> bool {
        let has_shown_it =
            |streak: &Streak| streak.last_bad.is_settled || streak.runs > streak.runs_needed;
        self.0
            .iter()
            .any(|streak| streak.is_long_enough() && has_shown_it(streak))
    }

    /// The run in which most of the streaks began, and those streaks.
    pub fn widest(&self) -> (&BranchRun, Vec<&Streak>) {
        let mut by_run: IndexMap<_, Vec<&Streak>> = IndexMap::new();
        for streak in &self.0 {
            by_run
                .entry(&streak.first_bad.run)
                .or_default()
                .push(streak);
        }
        let widest = by_run
            .into_values()
            .min_by_key(|all| std::cmp::Reverse(all.len()))
            .unwrap_or_default();
        (
            widest
                .first()
                .map_or(self.first_bad(), |streak| &streak.first_bad),
            widest,
        )
    }

    /// The distinct job names of the wanted streaks.
    pub fn jobs(&self, is_wanted: impl Fn(&Streak) -> bool) -> Vec<String> {
        let wanted = self.0.iter().filter(|streak| is_wanted(streak));
        let names: IndexSet<&String> = wanted.map(|streak| &streak.job).collect();
        names.into_iter().cloned().collect()
    }

    pub fn signatures(&self) -> HashSet<Signature> {
        self.0
            .iter()
            .flat_map(|streak| &streak.signatures)
            .copied()
            .collect()
    }

    /// Whether the two groups are the same incident, derived at different times.
    pub fn is_version_of(&self, other: &Self) -> bool {
        if !self.lasts_beyond(other.first_bad().at) || !other.lasts_beyond(self.first_bad().at) {
            return false;
        }
        let mut theirs: HashMap<&str, Vec<&Streak>> = HashMap::new();
        for streak in &other.0 {
            theirs.entry(&streak.job).or_default().push(streak);
        }
        let has_a_version = |ours: &Streak| {
            theirs
                .get(ours.job.as_str())
                .into_iter()
                .flatten()
                .any(|one| ours.is_version_of(one))
        };
        !self.signatures().is_disjoint(&other.signatures()) || self.0.iter().any(has_a_version)
    }
}
