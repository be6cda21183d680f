//! Where and when the failures that a search has found happened.

use crate::model::{ConfigurationId, Configurations, PullNumber, Time};
use chrono::{Datelike, Days, NaiveDate};
use indexmap::IndexMap;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::hash::Hash;

/// A longer period is shown by week.
const MAX_DAYS: i64 = 60;

/// One failure of one attempt of a job.
pub struct Occurrence {
    pub created_at: Time,
    /// The run's database id.
    pub run: i64,
    pub configuration: ConfigurationId,
    pub branch: Option<String>,
    pub pr: Option<PullNumber>,
}

/// The occurrences that have something in common.
pub struct Share<'a, K> {
    pub key: K,
    pub count: usize,
    pub latest: &'a Occurrence,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source<'a> {
    Pull(PullNumber),
    Branch(&'a str),
}

/// Newest first.
pub struct Occurrences(pub Vec<Occurrence>);

impl Occurrences {
    /// Groups the occurrences by a key, the largest group first.
    fn shares<'a, K: Eq + Hash>(
        &'a self,
        key_of: impl Fn(&'a Occurrence) -> Option<K>,
    ) -> Vec<Share<'a, K>> {
        let mut counts: IndexMap<K, (usize, &Occurrence)> = IndexMap::new();
        for one in &self.0 {
            if let Some(key) = key_of(one) {
                counts.entry(key).or_insert((0, one)).0 += 1;
            }
        }
        let mut shares: Vec<_> = counts
            .into_iter()
            .map(|(key, (count, latest))| Share { key, count, latest })
            .collect();
        shares.sort_by_key(|share| Reverse(share.count));
        shares
    }

    pub fn runs(&self) -> usize {
        self.0
            .iter()
            .map(|one| one.run)
            .collect::<HashSet<_>>()
            .len()
    }

    pub fn by_configuration(&self) -> Vec<Share<'_, ConfigurationId>> {
        self.shares(|one| Some(one.configuration))
    }

    pub fn by_source(&self) -> Vec<Share<'_, Source<'_>>> {
        self.shares(|one| {
            one.pr
                .map(Source::Pull)
                .or(one.branch.as_deref().map(Source::Branch))
        })
    }

    /// Each tag and value with its count, the largest first.
    pub fn by_tag<'a>(
        &self,
        configurations: &'a Configurations,
    ) -> Vec<((&'a str, &'a str), usize)> {
        let mut counts: IndexMap<_, usize> = IndexMap::new();
        for share in self.by_configuration() {
            for tag in configurations
                .get(&share.key)
                .iter()
                .flat_map(|known| known.tags.iter())
            {
                *counts.entry(tag).or_default() += share.count;
            }
        }
        counts.sorted_by(|_, a, _, b| b.cmp(a)).collect()
    }

    pub fn is_by_week(&self) -> bool {
        let ends = self.0.first().zip(self.0.last());
        ends.is_some_and(|(latest, earliest)| {
            (latest.created_at - earliest.created_at).num_days() > MAX_DAYS
        })
    }

    /// The first day of each day or week that has any, newest first.
    pub fn over_time(&self) -> Vec<Share<'_, NaiveDate>> {
        let is_by_week = self.is_by_week();
        let mut shares = self.shares(|one| {
            let day = one.created_at.date_naive();
            let into_the_week = if is_by_week {
                day.weekday().num_days_from_monday()
            } else {
                0
            };
            day.checked_sub_days(Days::new(into_the_week.into()))
        });
        shares.sort_by_key(|share| Reverse(share.key));
        shares
    }
}
