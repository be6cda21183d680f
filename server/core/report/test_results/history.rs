//! One test's results by day, by branch and by tag.

use super::durations::Durations;
use super::list::{NamedTest, TestSummary, lists_of_attempts};
use super::when;
use crate::model::failures::signature::Signature;
use crate::model::text::natural_order;
use crate::model::{
    ConfigurationId, Configurations, FailedAttempt, Gist, Outcome, PastRun, PullNumber, RunId,
    Sought, StableIds, Suite, Time,
};
use crate::report::Condition;
use crate::report::flakiness::survey::{Records, Survey, SurveyedFailure, by_suite};
use chrono::NaiveDate;
use indexmap::IndexMap;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use utoipa::ToSchema;

const MAX_BRANCHES: usize = 200;
const MAX_MESSAGES: usize = 50;

#[derive(Debug, Serialize, ToSchema)]
pub struct TestHistory {
    #[serde(flatten)]
    pub summary: TestSummary,
    /// The test has failed only in these jobs, and would have failed in the others by now.
    pub when: Option<Condition>,
    /// Oldest first.
    pub days: Vec<DayResults>,
    /// The default branch first, and then those with the most failures.
    pub branches: Vec<BranchResults>,
    pub tags: Vec<TagResults>,
    /// The commonest first.
    pub messages: Vec<Message>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
#[schema(as = TestCounts)]
pub struct Counts {
    pub results: usize,
    pub failures: usize,
    pub flakes: usize,
}

impl Counts {
    pub(super) fn add(&mut self, other: Self) {
        self.results += other.results;
        self.failures += other.failures;
        self.flakes += other.flakes;
    }

    /// The failures and the flakes together.
    pub fn troubles(self) -> usize {
        self.failures + self.flakes
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DayResults {
    #[schema(value_type = String, format = Date)]
    pub day: NaiveDate,
    #[serde(flatten)]
    pub counts: Counts,
    pub duration_s: Option<f64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct BranchResults {
    pub branch: Option<String>,
    pub pr: Option<PullNumber>,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct TagResults {
    pub tag: String,
    pub value: String,
    #[serde(flatten)]
    pub counts: Counts,
}

/// The failures whose messages differ only in noise, such as times and ids.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = TestMessage)]
pub struct Message {
    /// The first line of the latest such message.
    pub message: String,
    pub count: usize,
    pub last_run: RunId,
    #[schema(value_type = String, format = DateTime)]
    pub last_seen: Time,
}

/// The test's results in one job of one run.
struct Entry<'a> {
    run: &'a PastRun,
    configuration: ConfigurationId,
    counts: Counts,
}

impl TestHistory {
    /// `messages` must be newest first.
    pub fn of(
        records: Records,
        test: NamedTest,
        configurations: &Configurations,
        durations: Option<&Durations>,
        messages: Vec<Message>,
    ) -> Self {
        let survey = Survey::of(records, |failure| failure.signature == test.signature);
        let failures: Vec<&SurveyedFailure> = survey.failures.iter().collect();
        let mut entries = listed_results(records, test.signature);
        let listed = entries.iter().map(|entry| entry.counts.results).sum();
        entries.extend(unlisted_passes(records, &failures));
        entries.extend(
            failures
                .iter()
                .flat_map(|one| &one.appearances)
                .map(|seen| Entry {
                    run: seen.run,
                    configuration: seen.outcome.configuration(),
                    counts: Counts {
                        results: usize::from(
                            seen.attempt.is_some_and(|one| one.test_lists.is_empty()),
                        ),
                        failures: usize::from(seen.attempt.is_some()),
                        flakes: usize::from(seen.attempt.is_none()),
                    },
                }),
        );
        let by_configuration = sum_by(&entries, |entry| entry.configuration);
        let tagged = by_configuration.into_iter();
        let tagged =
            tagged.filter_map(|(id, counts)| Some((&configurations.get(&id)?.tags, counts)));
        let tagged: Vec<_> = tagged.collect();
        let day = |(day, counts)| DayResults {
            day,
            counts,
            duration_s: durations.and_then(|durations| durations.on(day)),
        };
        let days = sum_by(&entries, |entry| entry.run.created_at.date_naive());
        Self {
            summary: TestSummary::of(test, listed, &failures, durations),
            when: when::find(&tagged),
            days: days.into_iter().map(day).collect(),
            branches: by_branch(&entries, records.default_branch),
            tags: by_tag(&tagged),
            messages: distinct(messages),
        }
    }
}

fn passes<'a>(run: &'a PastRun, outcome: &Outcome, results: usize) -> Entry<'a> {
    Entry {
        run,
        configuration: outcome.configuration(),
        counts: Counts {
            results,
            ..Counts::default()
        },
    }
}

fn listed_results<'a>(records: Records<'a>, test: Signature) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for run in records.runs {
        for outcome in run.outcomes() {
            let lists = lists_of_attempts(outcome).flatten();
            let has_it = |id: &&_| records.lists.have(&[**id], test) == Some(true);
            let count = lists.filter(has_it).count();
            entries.extend((count > 0).then(|| passes(run, outcome, count)));
        }
    }
    entries
}

/// The results without a list in which a job that has had the failure got past it.
fn unlisted_passes<'a>(records: Records<'a>, failures: &[&SurveyedFailure]) -> Vec<Entry<'a>> {
    let by_job: HashMap<(Option<&str>, Suite), &SurveyedFailure> =
        failures.iter().map(|one| (one.job, *one)).collect();
    let mut entries = Vec::new();
    if by_job.values().all(|one| one.unlisted_passes == 0) {
        return entries;
    }
    let ids = StableIds::of(records.runs);
    for run in records.runs {
        for (suite, outcomes) in by_suite(run, &ids) {
            let Some(one) = by_job.get(&(run.workflow.as_deref(), suite)) else {
                continue;
            };
            let alone = FailedAttempt::with_only(*one.failure);
            let sought = Sought {
                failure: one.failure,
                seen_in: one.seen_in.unwrap_or(&alone),
                lists: records.lists,
            };
            let is_unlisted = outcomes.iter().all(|outcome| outcome.test_lists.is_empty());
            if is_unlisted && sought.in_latest(&outcomes).is_gone() {
                entries.push(passes(run, outcomes[0], 1));
            }
        }
    }
    entries
}

fn sum_by<'a, K: Ord>(entries: &[Entry<'a>], key: impl Fn(&Entry<'a>) -> K) -> BTreeMap<K, Counts> {
    let mut sums: BTreeMap<K, Counts> = BTreeMap::new();
    for entry in entries {
        sums.entry(key(entry)).or_default().add(entry.counts);
    }
    sums
}

fn by_branch(entries: &[Entry], default_branch: &str) -> Vec<BranchResults> {
    let sums = sum_by(entries, |entry| (entry.run.branch.as_deref(), entry.run.pr));
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|(place, counts)| {
        (
            *place != (Some(default_branch), None),
            Reverse((counts.troubles(), counts.results)),
        )
    });
    let row = |((branch, pr), counts): ((Option<&str>, _), _)| BranchResults {
        branch: branch.map(str::to_owned),
        pr,
        counts,
    };
    sums.into_iter().take(MAX_BRANCHES).map(row).collect()
}

fn by_tag(tagged: &[when::Tagged]) -> Vec<TagResults> {
    let mut sums: HashMap<(&str, &str), Counts> = HashMap::new();
    for (tags, counts) in tagged {
        for tag in tags.iter() {
            sums.entry(tag).or_default().add(*counts);
        }
    }
    let row = |((tag, value), counts): ((&str, &str), _)| TagResults {
        tag: tag.to_owned(),
        value: value.to_owned(),
        counts,
    };
    let mut rows: Vec<TagResults> = sums.into_iter().map(row).collect();
    rows.sort_by(|a, b| {
        a.tag
            .cmp(&b.tag)
            .then_with(|| natural_order(&a.value, &b.value))
    });
    rows
}

fn distinct(messages: Vec<Message>) -> Vec<Message> {
    let mut alike: IndexMap<Gist, Message> = IndexMap::new();
    for message in messages {
        let count = message.count;
        let entry = alike.entry(Gist::of(&message.message));
        entry
            .and_modify(|latest| latest.count += count)
            .or_insert(message);
    }
    alike.sort_by_key(|_, message| Reverse(message.count));
    alike.into_values().take(MAX_MESSAGES).collect()
}
