//! A smaller matrix for one workflow's pull requests: chosen on the older runs, and judged on the
//! newer ones.

use super::choice::{self, Candidate};
use super::cover::{Cover, Gain, Offer};
use super::exclusions::{self, Exclusions};
use super::known_jobs::KnownJob;
use super::needs::TOO_MANY_NEEDS;
use super::score::Score;
use super::trial::{Trial, TrialResult};
use super::{JudgedRun, KnownJobs, Statistics};
use crate::model::failures::signature::Signature;
use crate::model::{Budget, Config, Configuration, RUNNER, Tags, Time};
use crate::report::stats::median;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The share of the runs with a real failure that the advice is chosen on.
const OLDER_SHARE: f64 = 0.7;
const NEEDS_NAMED: usize = 10;
const MIN_FAILING_RUNS: usize = 10;
pub const BUDGETS_OF_THE_CURVE: [f64; 8] = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8];
/// Advice that saves less than this is useless, so `FALLBACK_BUDGET` is applied.
const MIN_SAVING: f64 = 0.2;
const FALLBACK_BUDGET: Budget = Budget(0.5);

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Advice {
    pub workflow: Option<String>,
    /// The share of runner time that the advice was chosen for. Without a budget, it keeps every
    /// tag value.
    pub budget: Option<f64>,
    pub keep: Vec<AdvisedJob>,
    pub drop: Vec<AdvisedJob>,
    /// For each matrix whose keys we know, what to exclude from it.
    pub exclude: Vec<Exclusions>,
    #[serde(flatten)]
    pub trial: TrialResult,
    /// The same trial for other budgets.
    pub curve: Vec<CurvePoint>,
    pub configurations: usize,
    pub period: Option<Period>,
    pub older_runs: usize,
    pub newer_runs: usize,
    /// Why there is no advice.
    pub reason: Option<String>,
    /// The results of the workflow's plans, if it has had any.
    pub plans: Option<Score>,
}

/// When the runs began that the advice is drawn from.
#[serde_with::apply(Time => #[schema(value_type = String, format = DateTime)])]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = AdvicePeriod)]
pub struct Period {
    pub from: Time,
    /// The first of the runs that the advice was tried on.
    pub newer_from: Time,
    pub to: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AdvisedJob {
    pub workflow: Option<String>,
    #[serde(deserialize_with = "Tags::stored")]
    pub tags: Tags,
    pub name: String,
    /// The job's usual duration.
    pub duration_s: Option<f64>,
    /// The number of runs in which the job had a real failure.
    pub failures: usize,
    /// The first few jobs that it waits for.
    pub needs: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CurvePoint {
    pub budget: f64,
    pub jobs: usize,
    /// The share of the newer runs' runner time.
    pub cost_share: f64,
    pub catch_rate: Option<f64>,
    pub random_catch_rate: Option<f64>,
}

/// `runs` are pull request runs of the whole matrix, oldest first.
pub fn advise(
    runs: &[JudgedRun],
    mut known_jobs: KnownJobs,
    budget: Option<Budget>,
    config: &Config,
) -> Advice {
    known_jobs.keep_current_jobs(runs);
    let is_current = |outcome: &&_| known_jobs.jobs.contains_key(&known_jobs.ids.get(outcome));
    let failing: Vec<usize> = (0..runs.len())
        .filter(|&at| runs[at].catches.iter().any(is_current))
        .collect();
    if failing.len() < MIN_FAILING_RUNS {
        let reason = format!(
            "too few failures to advise: it takes {MIN_FAILING_RUNS} pull request runs of the \
             whole matrix with a real failure, and there are {}",
            failing.len()
        );
        return Advice::none(reason);
    }
    let (older, newer) =
        runs.split_at(failing[(failing.len() as f64 * OLDER_SHARE) as usize - 1] + 1);
    let all_statistics = Statistics::of(runs, &known_jobs);
    let mut statistics = Statistics::of(older, &known_jobs);
    // Durations and needs may come from the newer runs too, since only their failures are held back.
    for (older, whole) in statistics.jobs.iter_mut().zip(&all_statistics.jobs) {
        older.seconds = whole.seconds;
        older.needs.clone_from(&whole.needs);
    }
    let candidates = candidates(&statistics);
    let Some(offers) = choice::offers(&candidates, &statistics) else {
        return Advice::none(TOO_MANY_NEEDS);
    };
    let tests = choice::tests_by_project(&candidates);
    let within = |share: f64| {
        let mut cover = Cover::empty(&offers);
        tests.values().for_each(|tests| cover.take_one_of(tests));
        cover.fill(share);
        cover.take_one_of(&(0..offers.len()).collect::<Vec<_>>());
        cover
    };
    let complete_offers = offers_to_meet_all(older, &known_jobs, &offers, tests.values(), config);
    let mut complete = Cover::empty(&complete_offers);
    complete.fill(1.0);
    complete.prune();
    let saves_little = 1.0 - complete.share_spent() < MIN_SAVING;
    let budget = budget.or(saves_little.then_some(FALLBACK_BUDGET));
    let kept = budget.map_or(complete, |budget| within(budget.0));

    let trial = Trial::of(newer, &known_jobs, config);
    let jobs: Vec<&KnownJob> = known_jobs.jobs.values().collect();
    Advice {
        budget: budget.map(|budget| budget.0),
        keep: listed(&all_statistics, |job| kept.has(job)),
        drop: listed(&all_statistics, |job| !kept.has(job)),
        exclude: exclusions::find(&jobs, |job| kept.has(job)),
        trial: trial.try_out(|job| kept.has(job)),
        curve: BUDGETS_OF_THE_CURVE
            .map(|budget| CurvePoint::of(budget, &within(budget), &trial))
            .into(),
        configurations: jobs.len(),
        period: Period::of(older, newer),
        older_runs: older.len(),
        newer_runs: newer.len(),
        ..Advice::default()
    }
}

impl Advice {
    pub fn none(reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..Self::default()
        }
    }
}

impl Period {
    fn of(older: &[JudgedRun], newer: &[JudgedRun]) -> Option<Self> {
        Some(Self {
            from: older.first()?.run.created_at,
            newer_from: newer.first()?.run.created_at,
            to: newer.last()?.run.created_at,
        })
    }
}

impl CurvePoint {
    fn of(budget: f64, kept: &Cover, trial: &Trial) -> Self {
        let result = trial.try_out(|job| kept.has(job));
        Self {
            budget,
            jobs: kept.taken().len(),
            cost_share: 1.0 - result.saved_share,
            catch_rate: result.catch_rate,
            random_catch_rate: result.random_catch_rate,
        }
    }
}

fn candidates(statistics: &Statistics) -> Vec<Candidate<'_>> {
    let jobs = statistics.jobs.iter();
    jobs.map(|known| Candidate {
        entry: None,
        tags: known.job.tags.clone(),
        known: vec![known],
        relevance: 1.0,
    })
    .collect()
}

fn listed(statistics: &Statistics, is_listed: impl Fn(usize) -> bool) -> Vec<AdvisedJob> {
    let jobs = statistics.jobs.iter().enumerate();
    jobs.filter(|(position, _)| is_listed(*position))
        .map(|(_, known)| {
            let Configuration { workflow, tags, .. } = known.job.configuration.clone();
            let needs = known.needs.iter().flatten().take(NEEDS_NAMED);
            AdvisedJob {
                workflow,
                tags,
                name: known.job.name.clone(),
                duration_s: known.seconds.map(f64::round),
                failures: known.caught.len(),
                needs: needs
                    .map(|&at| statistics.jobs[at].job.name.clone())
                    .collect(),
            }
        })
        .collect()
}

/// What advice without a budget must cover.
#[derive(PartialEq, Eq, Hash)]
enum Goal<'a> {
    Error {
        run: usize,
        errors: Vec<Signature>,
    },
    TagValue(&'a str, &'a str),
    TestsOfProject(usize),
    /// No other job can replace a job without tags, such as a linter.
    Job(usize),
}

/// Makes an offer for each job. The cost is money if the config has prices, and otherwise time.
fn offers_to_meet_all<'a>(
    older: &[JudgedRun],
    known_jobs: &KnownJobs,
    in_seconds: &[Offer],
    tests_by_project: impl Iterator<Item = &'a Vec<usize>>,
    config: &Config,
) -> Vec<Offer> {
    let mut goals_of: Vec<IndexSet<Goal>> = Vec::new();
    for (position, job) in known_jobs.jobs.values().enumerate() {
        let tags = job.configuration.tags.iter();
        let mut goals: IndexSet<_> = tags
            .map(|(tag, value)| Goal::TagValue(tag, value))
            .collect();
        if goals.is_empty() {
            goals.insert(Goal::Job(position));
        }
        goals_of.push(goals);
    }
    for (project, tests) in tests_by_project.enumerate() {
        for &job in tests {
            goals_of[job].insert(Goal::TestsOfProject(project));
        }
    }
    for (run, judged) in older.iter().enumerate() {
        for outcome in &judged.catches {
            let job = known_jobs.position_of(outcome);
            if let Some((job, failure)) = job.zip(outcome.broke()) {
                let errors = failure.symptom.signatures().collect();
                goals_of[job].insert(Goal::Error { run, errors });
            }
        }
    }
    // A runner without a price must not look free.
    let usual_price =
        median(config.prices.of_a_minute.values().map(|price| price.0)).unwrap_or(1.0);
    let mut numbers = IndexSet::new();
    let mut offers = Vec::new();
    for ((job, goals), offer) in known_jobs.jobs.values().zip(goals_of).zip(in_seconds) {
        let price = config.price_of_a_minute(job.tags.get(RUNNER));
        let gain = |goal| Gain {
            goal: numbers.insert_full(goal).0,
            worth: 1.0,
        };
        offers.push(Offer {
            cost: (offer.cost * price.unwrap_or(usual_price)).max(1e-9),
            gains: goals.into_iter().map(gain).collect(),
            needs: offer.needs.clone(),
        });
    }
    offers
}
