//! A smaller matrix for one workflow's pull requests: chosen on the older runs, and judged on the
//! newer ones.

use super::{
    JudgedRun, Record, Roster,
    choice::{self, Candidate},
    cover::{Basket, Gain, Offer},
    exclusions::{self, Exclusions},
    roster::KnownJob,
    score::Score,
    trial::{Trial, TrialResult},
};
use crate::{
    model::{Budget, Config, Configuration, RUNNER, Tags, failures::signature::Signature},
    report::stats::median,
};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Of the runs with a real failure, the share to choose on.
const OLDER_SHARE: f64 = 0.7;
const MIN_FAILING_RUNS: usize = 10;
pub const BUDGETS_OF_THE_CURVE: [f64; 8] = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8];
/// Advice that saves less is of no use, and the budget below takes its place.
const MIN_SAVING: f64 = 0.2;
const FALLBACK_BUDGET: Budget = Budget(0.5);

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Advice {
    pub workflow: Option<String>,
    /// The share of the runner time that it was chosen for. Without one it has every tag value.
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
    pub older_runs: usize,
    pub newer_runs: usize,
    /// Why there is no advice.
    pub reason: Option<String>,
    /// How the workflow's plans have done, if it has had any.
    pub plans: Option<Score>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AdvisedJob {
    pub workflow: Option<String>,
    #[serde(deserialize_with = "Tags::stored")]
    pub tags: Tags,
    pub name: String,
    /// What it takes as a rule.
    pub duration_s: Option<f64>,
    /// In how many of the runs it had a real failure.
    pub failures: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CurvePoint {
    pub budget: f64,
    pub jobs: usize,
    /// Of the newer runs' runner time.
    pub cost_share: f64,
    pub catch_rate: Option<f64>,
    pub random_catch_rate: Option<f64>,
}

/// `runs` are pull requests' that left nothing out, oldest first.
pub fn advise(
    runs: &[JudgedRun],
    mut roster: Roster,
    budget: Option<Budget>,
    config: &Config,
) -> Advice {
    roster.keep_current_jobs(runs);
    let is_current = |outcome: &&_| roster.jobs.contains_key(&roster.ids.get(outcome));
    let failing: Vec<usize> = (0..runs.len())
        .filter(|&at| runs[at].catches.iter().any(is_current))
        .collect();
    if failing.len() < MIN_FAILING_RUNS {
        let reason = format!(
            "too few failures to advise: it takes {MIN_FAILING_RUNS} pull request runs of the \
             whole matrix with a real failure, and there are {}",
            failing.len()
        );
        return Advice {
            reason: Some(reason),
            ..Advice::default()
        };
    }
    let (older, newer) =
        runs.split_at(failing[(failing.len() as f64 * OLDER_SHARE) as usize - 1] + 1);
    let whole_record = Record::of(runs, &roster);
    let mut record = Record::of(older, &roster);
    // What a job costs is no secret of the newer runs.
    for (older, whole) in record.jobs.iter_mut().zip(&whole_record.jobs) {
        older.seconds = whole.seconds;
    }
    let candidates = candidates(&record);
    let offers = choice::offers(&candidates, &record);
    let tests = choice::tests_by_project(&candidates);
    let within = |share: f64| {
        let mut basket = Basket::empty(&offers);
        tests.values().for_each(|tests| basket.take_one_of(tests));
        basket.fill(0..offers.len(), share);
        basket.take_one_of(&(0..offers.len()).collect::<Vec<_>>());
        basket
    };
    let complete_offers = offers_to_meet_all(older, &roster, &offers, tests.values(), config);
    let mut complete = Basket::empty(&complete_offers);
    complete.fill(0..offers.len(), 1.0);
    complete.prune();
    let saves_little = 1.0 - complete.share_spent() < MIN_SAVING;
    let budget = budget.or(saves_little.then_some(FALLBACK_BUDGET));
    let kept = budget.map_or(complete, |budget| within(budget.0));

    let trial = Trial::of(newer, &roster, config);
    let jobs: Vec<&KnownJob> = roster.jobs.values().collect();
    Advice {
        budget: budget.map(|budget| budget.0),
        keep: listed(&whole_record, |job| kept.has(job)),
        drop: listed(&whole_record, |job| !kept.has(job)),
        exclude: exclusions::find(&jobs, |job| kept.has(job)),
        trial: trial.try_out(|job| kept.has(job)),
        curve: BUDGETS_OF_THE_CURVE
            .map(|budget| CurvePoint::of(budget, &within(budget), &trial))
            .into(),
        configurations: jobs.len(),
        older_runs: older.len(),
        newer_runs: newer.len(),
        ..Advice::default()
    }
}

impl CurvePoint {
    fn of(budget: f64, kept: &Basket, trial: &Trial) -> Self {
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

fn candidates(record: &Record) -> Vec<Candidate<'_>> {
    let jobs = record.jobs.iter();
    jobs.map(|known| Candidate {
        tags: known.job.tags.clone(),
        known: vec![known],
        relevance: 1.0,
    })
    .collect()
}

fn listed(record: &Record, is_listed: impl Fn(usize) -> bool) -> Vec<AdvisedJob> {
    let jobs = record.jobs.iter().enumerate();
    jobs.filter(|(position, _)| is_listed(*position))
        .map(|(_, known)| {
            let Configuration { workflow, tags, .. } = known.job.configuration.clone();
            AdvisedJob {
                workflow,
                tags,
                name: known.job.name.clone(),
                duration_s: known.seconds.map(f64::round),
                failures: known.caught.len(),
            }
        })
        .collect()
}

/// What advice without a budget must not do without.
#[derive(PartialEq, Eq, Hash)]
enum Need<'a> {
    Error {
        run: usize,
        errors: &'a [Signature],
    },
    TagValue(&'a str, &'a str),
    TestsOfProject(usize),
    /// Nothing stands in for a job without tags, such as a linter.
    Job(usize),
}

/// Their cost is money where the config has prices.
fn offers_to_meet_all<'a>(
    older: &[JudgedRun],
    roster: &Roster,
    in_seconds: &[Offer],
    tests_by_project: impl Iterator<Item = &'a Vec<usize>>,
    config: &Config,
) -> Vec<Offer> {
    let mut needs_of: Vec<IndexSet<Need>> = Vec::new();
    for (position, job) in roster.jobs.values().enumerate() {
        let tags = job.configuration.tags.iter();
        let mut needs: IndexSet<_> = tags
            .map(|(tag, value)| Need::TagValue(tag, value))
            .collect();
        if needs.is_empty() {
            needs.insert(Need::Job(position));
        }
        needs_of.push(needs);
    }
    for (project, tests) in tests_by_project.enumerate() {
        for &job in tests {
            needs_of[job].insert(Need::TestsOfProject(project));
        }
    }
    for (run, judged) in older.iter().enumerate() {
        for outcome in &judged.catches {
            let job = roster.jobs.get_index_of(&roster.ids.get(outcome));
            if let Some((job, failure)) = job.zip(outcome.broke()) {
                let errors = &failure.symptom.errors;
                needs_of[job].insert(Need::Error { run, errors });
            }
        }
    }
    // A runner without a price must not look free.
    let usual_price = median(config.prices.values().map(|price| price.0)).unwrap_or(1.0);
    let mut numbers = IndexSet::new();
    let mut offers = Vec::new();
    for ((job, needs), offer) in roster.jobs.values().zip(needs_of).zip(in_seconds) {
        let price = config.price_of_a_minute(job.tags.get(RUNNER));
        let gain = |need| Gain {
            need: numbers.insert_full(need).0,
            worth: 1.0,
        };
        offers.push(Offer {
            cost: (offer.cost * price.unwrap_or(usual_price)).max(1e-9),
            gains: needs.into_iter().map(gain).collect(),
        });
    }
    offers
}
