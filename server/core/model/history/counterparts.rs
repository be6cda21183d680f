//! Matches the outcomes of one run with those of the same jobs in another run.

use crate::model::{ConfigurationId, Outcome, PastRun};
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

/// Matches both by name and by tags alone, since a job needs its name only in runs with siblings.
pub struct Counterparts {
    family_of: fn(&Outcome) -> ConfigurationId,
    by_name: HashMap<ConfigurationId, Vec<usize>>,
    by_family: HashMap<ConfigurationId, usize>,
}

impl Counterparts {
    /// For other runs of the same workflow.
    pub fn of(outcomes: &[Outcome]) -> Self {
        Self::by(outcomes, |outcome| outcome.family)
    }

    /// For runs of any workflow.
    pub fn across_workflows(outcomes: &[Outcome]) -> Self {
        Self::by(outcomes, |outcome| {
            ConfigurationId(outcome.tags_hash.into())
        })
    }

    fn by(outcomes: &[Outcome], family_of: fn(&Outcome) -> ConfigurationId) -> Self {
        let mut found = Self {
            family_of,
            by_name: HashMap::new(),
            by_family: HashMap::new(),
        };
        for (index, outcome) in outcomes.iter().enumerate() {
            let family = family_of(outcome);
            found
                .by_name
                .entry(family.with_name(outcome.key_hash))
                .or_default()
                .push(index);
            if !outcome.needs_name {
                found.by_family.insert(family, index);
            }
        }
        found
    }

    /// For each of `others`, the index of its counterpart. No index is returned twice.
    pub fn pair<'a>(&self, others: impl IntoIterator<Item = &'a Outcome>) -> Vec<Option<usize>> {
        // Jobs with one name share a list, which is keyed by its first entry.
        let mut tried: HashMap<usize, usize> = HashMap::new();
        let mut taken = HashSet::new();
        let next = |other| {
            let namesakes = self.find(other);
            let position = tried.entry(*namesakes.first()?).or_default();
            let found = *namesakes.get(*position)?;
            *position += 1;
            taken.insert(found).then_some(found)
        };
        others.into_iter().map(next).collect()
    }

    /// Returns several indexes only for jobs with the same name and the same tags.
    pub fn find(&self, other: &Outcome) -> &[usize] {
        let family = (self.family_of)(other);
        if !other.needs_name
            && let Some(only) = self.by_family.get(&family)
        {
            return std::slice::from_ref(only);
        }
        self.by_name
            .get(&family.with_name(other.key_hash))
            .map_or(&[], Vec::as_slice)
    }
}

/// Gives a job one id over many runs, though it needs no name in a run without its siblings.
pub struct StableIds {
    families_with_siblings: HashSet<ConfigurationId>,
}

impl StableIds {
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a PastRun>) -> Self {
        let outcomes = runs.into_iter().flat_map(|run| &run.digest.outcomes);
        let with_siblings = outcomes.filter(|outcome| outcome.needs_name);
        Self {
            families_with_siblings: with_siblings.map(|outcome| outcome.family).collect(),
        }
    }

    pub fn get(&self, outcome: &Outcome) -> ConfigurationId {
        if self.families_with_siblings.contains(&outcome.family) {
            outcome.named()
        } else {
            outcome.configuration()
        }
    }
}
