//! Groups failure streaks into incidents.

use super::streak::{BranchRun, End, Streak};
use crate::model::failures::signature::Signature;
use crate::model::text::fingerprint;
use crate::model::{ConfigurationId, Gist, Moment};
use indexmap::{IndexMap, IndexSet};
use std::collections::{HashMap, HashSet};

/// One commit seldom breaks more unrelated things than this.
const MAX_CAUSES_AT_ONCE: usize = 3;

/// The streaks that make up one incident, in the order of their first runs. The list is never
/// empty.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct StreakGroup(Vec<Streak>);

/// A group that is being put together.
struct Gathered {
    streaks: Vec<Streak>,
    /// When the last streak ended. `None` while one is open.
    until: Option<Moment>,
}

/// What makes two streaks that overlap in time part of one incident.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Link {
    Failure(Signature),
    /// They began at one commit, and their failures say the same.
    Cause(CommitKey, Gist),
    /// They began in one run of one job.
    Start(Moment, Option<ConfigurationId>),
}

/// A hash of a commit, or of a run that names none.
type CommitKey = i64;

fn commit_of(run: &BranchRun) -> CommitKey {
    fingerprint([run.sha.as_deref().unwrap_or(&run.run)])
}

fn links_of(streak: &Streak) -> Vec<Link> {
    let mut links: Vec<Link> = streak
        .signatures
        .iter()
        .copied()
        .map(Link::Failure)
        .collect();
    // A flake that happens to begin with a real failure is no part of it.
    if streak.is_long_enough() {
        let commit = commit_of(&streak.first_bad);
        links.extend(
            streak
                .causes
                .iter()
                .map(|cause| Link::Cause(commit, *cause)),
        );
        links.push(Link::Start(
            streak.first_bad.at,
            streak.identities.last().copied(),
        ));
    }
    links
}

impl Gathered {
    fn of(streak: Streak) -> Self {
        Self {
            until: streak.end.as_ref().map(|end| end.at.at),
            streaks: vec![streak],
        }
    }

    fn absorb(&mut self, mut other: Self) {
        self.until = self
            .until
            .zip(other.until)
            .map(|(ours, theirs)| ours.max(theirs));
        self.streaks.append(&mut other.streaks);
    }

    fn first_bad(&self) -> &BranchRun {
        &self.streaks[0].first_bad
    }

    fn lasts_beyond(&self, moment: Moment) -> bool {
        self.until.is_none_or(|until| until > moment)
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
}

/// `streaks` must be in the order of their first runs.
fn gather_by_links(streaks: Vec<Streak>) -> Vec<Gathered> {
    let mut groups: Vec<Gathered> = Vec::new();
    let mut latest_with: HashMap<Link, usize> = HashMap::new();
    for streak in streaks {
        let (links, began) = (links_of(&streak), streak.first_bad.at);
        let going_on = |link: &Link| {
            let group = *latest_with.get(link)?;
            groups[group].lasts_beyond(began).then_some(group)
        };
        let linked: Vec<Option<usize>> = links.iter().map(going_on).collect();
        let group = linked
            .iter()
            .flatten()
            .min()
            .copied()
            .unwrap_or(groups.len());
        // A job that has the errors of two groups does not merge them.
        let free = links
            .into_iter()
            .zip(linked)
            .filter(|(_, group)| group.is_none());
        latest_with.extend(free.map(|(link, _)| (link, group)));
        match groups.get_mut(group) {
            Some(group) => group.absorb(Gathered::of(streak)),
            None => groups.push(Gathered::of(streak)),
        }
    }
    groups
}

/// Many failures that begin at one commit have one cause, whatever each of them says.
fn merge_crowds(groups: Vec<Gathered>) -> Vec<Gathered> {
    let mut by_commit: IndexMap<CommitKey, Vec<Gathered>> = IndexMap::new();
    for group in groups {
        by_commit
            .entry(commit_of(group.first_bad()))
            .or_default()
            .push(group);
    }
    for groups in by_commit
        .values_mut()
        .filter(|all| all.len() > MAX_CAUSES_AT_ONCE)
    {
        for other in groups.split_off(1) {
            groups[0].absorb(other);
        }
    }
    by_commit.into_values().flatten().collect()
}

impl StreakGroup {
    /// Groups the streaks that have one cause. A streak with no known error joins whatever broke
    /// at the same commit. Returns the oldest group first.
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
        let mut found = gather_by_links(with_errors);
        found.retain(|group| group.streaks.iter().any(Streak::is_long_enough));
        let mut found = merge_crowds(found);
        // Try the largest group first.
        found.sort_by_key(|group| std::cmp::Reverse(group.streaks.len()));
        for streak in without_errors {
            match found.iter_mut().find(|group| group.began_with(&streak)) {
                Some(group) => group.absorb(Gathered::of(streak)),
                None => found.push(Gathered::of(streak)),
            }
        }
        let mut found: Vec<Self> = found.into_iter().map(|group| Self(group.streaks)).collect();
        for group in &mut found {
            group.0.sort_by_key(|streak| streak.first_bad.at);
        }
        found.sort_by_key(|group| group.first_bad().at);
        found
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
