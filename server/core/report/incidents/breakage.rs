//! Which stretches are one breakage.

use super::stretch::{End, Point, Stretch};
use crate::model::{Moment, failures::signature::Signature};
use indexmap::{IndexMap, IndexSet};
use std::collections::{HashMap, HashSet};

/// Never empty. Its stretches go in the order of their first runs.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Breakage(Vec<Stretch>);

impl Breakage {
    /// Stretches are one breakage if they overlap and share an error or a test. One with no known
    /// error goes with whatever broke at the same commit. Oldest first.
    pub fn find(mut stretches: Vec<Stretch>) -> Vec<Self> {
        stretches.sort_by_key(|stretch| stretch.first_bad.at);
        // A flaky test that shares a job with a real error must not draw in its other failures.
        stretches.retain(|stretch| {
            stretch.is_a_breakage() || (stretch.runs_needed <= 2 && !stretch.signatures.is_empty())
        });
        let (untold, told): (Vec<_>, Vec<_>) = stretches
            .into_iter()
            .partition(|stretch| stretch.signatures.is_empty());
        let mut found = Self::by_error(told);
        found.retain(|breakage| breakage.0.iter().any(Stretch::is_a_breakage));
        // So that the largest is tried first.
        found.sort_by_key(|breakage| std::cmp::Reverse(breakage.0.len()));
        for stretch in untold {
            match found
                .iter_mut()
                .find(|breakage| breakage.began_with(&stretch))
            {
                Some(breakage) => breakage.0.push(stretch),
                None => found.push(Self(vec![stretch])),
            }
        }
        found
            .iter_mut()
            .for_each(|breakage| breakage.0.sort_by_key(|stretch| stretch.first_bad.at));
        found.sort_by_key(|breakage| breakage.first_bad().at);
        found
    }

    fn by_error(stretches: Vec<Stretch>) -> Vec<Self> {
        let mut groups: Vec<Vec<Stretch>> = Vec::new();
        let mut latest_with: HashMap<Signature, usize> = HashMap::new();
        for stretch in stretches {
            let is_going_on = |group: &usize| {
                groups[*group]
                    .iter()
                    .rev()
                    .any(|other| other.lasts_beyond(stretch.first_bad.at))
            };
            let with_its_errors: IndexSet<usize> = stretch
                .signatures
                .iter()
                .filter_map(|one| latest_with.get(one).copied())
                .collect();
            let earliest = with_its_errors.into_iter().filter(is_going_on).min();
            let group = earliest.unwrap_or_else(|| {
                groups.push(Vec::new());
                groups.len() - 1
            });
            for signature in &stretch.signatures {
                // A job that has the errors of two breakages does not make them one.
                let is_taken = |other: &usize| {
                    groups[*other]
                        .iter()
                        .rev()
                        .any(|one| one.lasts_beyond(stretch.first_bad.at))
                };
                if !latest_with.get(signature).is_some_and(is_taken) {
                    latest_with.insert(*signature, group);
                }
            }
            groups[group].push(stretch);
        }
        groups.into_iter().map(Self).collect()
    }

    /// Whether it began among the commits that the stretch may have begun at.
    fn began_with(&self, stretch: &Stretch) -> bool {
        let first = self.first_bad();
        let is_after_its_pass = stretch
            .last_good
            .as_ref()
            .is_some_and(|good| good.at < first.at && !good.has_the_commit_of(first));
        let is_among_them = is_after_its_pass && first.at <= stretch.first_bad.at;
        first.has_the_commit_of(&stretch.first_bad)
            || (is_among_them && self.lasts_beyond(stretch.first_bad.at))
    }

    fn lasts_beyond(&self, moment: Moment) -> bool {
        self.0.iter().any(|stretch| stretch.lasts_beyond(moment))
    }

    pub fn stretches(&self) -> &[Stretch] {
        &self.0
    }

    pub fn first_bad(&self) -> &Point {
        &self.0[0].first_bad
    }

    pub fn last_bad(&self) -> &Point {
        let all = self.0.iter().map(|stretch| &stretch.last_bad);
        all.max_by_key(|point| point.at).unwrap_or(self.first_bad())
    }

    /// The latest of its configurations' passes, which leaves the fewest suspects.
    pub fn last_good(&self) -> Option<&Point> {
        let all = self
            .0
            .iter()
            .filter_map(|stretch| stretch.last_good.as_ref());
        all.filter(|good| good.at < self.first_bad().at)
            .max_by_key(|good| good.at)
    }

    /// `None` until every stretch has ended.
    pub fn end(&self) -> Option<&End> {
        let ends: Option<Vec<&End>> = self.0.iter().map(|stretch| stretch.end.as_ref()).collect();
        ends?.into_iter().max_by_key(|end| end.at.at)
    }

    /// A run that is still going may yet show that much more is broken.
    pub fn is_settled(&self) -> bool {
        let has_shown_it =
            |stretch: &Stretch| stretch.last_bad.is_settled || stretch.runs > stretch.runs_needed;
        self.0
            .iter()
            .any(|stretch| stretch.is_a_breakage() && has_shown_it(stretch))
    }

    /// The run in which most of its stretches began, and those.
    pub fn widest(&self) -> (&Point, Vec<&Stretch>) {
        let mut by_run: IndexMap<_, Vec<&Stretch>> = IndexMap::new();
        for stretch in &self.0 {
            by_run
                .entry(&stretch.first_bad.run)
                .or_default()
                .push(stretch);
        }
        let widest = by_run
            .into_values()
            .min_by_key(|all| std::cmp::Reverse(all.len()))
            .unwrap_or_default();
        (
            widest
                .first()
                .map_or(self.first_bad(), |stretch| &stretch.first_bad),
            widest,
        )
    }

    /// The names of its jobs, each once.
    pub fn jobs(&self, is_wanted: impl Fn(&Stretch) -> bool) -> Vec<String> {
        let wanted = self.0.iter().filter(|stretch| is_wanted(stretch));
        let names: IndexSet<&String> = wanted.map(|stretch| &stretch.job).collect();
        names.into_iter().cloned().collect()
    }

    pub fn signatures(&self) -> HashSet<Signature> {
        self.0
            .iter()
            .flat_map(|stretch| &stretch.signatures)
            .copied()
            .collect()
    }

    /// Whether the two are one breakage, worked out at different times.
    pub fn is_version_of(&self, other: &Self) -> bool {
        if !self.lasts_beyond(other.first_bad().at) || !other.lasts_beyond(self.first_bad().at) {
            return false;
        }
        let mut theirs: HashMap<&str, Vec<&Stretch>> = HashMap::new();
        for stretch in &other.0 {
            theirs.entry(&stretch.job).or_default().push(stretch);
        }
        let has_a_version = |ours: &Stretch| {
            theirs
                .get(ours.job.as_str())
                .into_iter()
                .flatten()
                .any(|one| ours.is_version_of(one))
        };
        !self.signatures().is_disjoint(&other.signatures()) || self.0.iter().any(has_a_version)
    }
}
