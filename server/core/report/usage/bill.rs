//! Where a period's runner time and money went, and how much of it was wasted.

use super::date_range::DateRange;
use crate::model::history::rollup::{DatedRollup, Rollup, RollupSum};
use crate::model::history::spending::{Builds, Spending};
use crate::model::{Config, ConfigurationId, Configurations, Currency, PROJECT, PullNumber};
use chrono::NaiveDate;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use utoipa::ToSchema;

const PROBES: &str = "probes";

#[derive(Serialize, ToSchema)]
pub struct Bill {
    /// The period, in UTC.
    pub first_day: NaiveDate,
    pub last_day: NaiveDate,
    /// The currency of every sum of money.
    pub currency: Currency,
    pub total: Item,
    /// The part of the total that probes took. The lists count it as the workflow `probes`.
    pub probes: Item,
    /// Each list has the most runner time first.
    pub workflows: Vec<Item>,
    pub projects: Vec<Item>,
    pub runners: Vec<Item>,
    /// The waste of cold caches is not known by pull request.
    pub pulls: Vec<Item>,
    /// The runner time that `[prices]` has no price for, and that no sum of money includes.
    pub unpriced_s: f64,
}

#[derive(Clone, Default, Serialize, ToSchema)]
pub struct Item {
    /// Null for the jobs that have no such workflow, project or runner.
    pub name: Option<String>,
    pub spent: Amount,
    /// The amount in the period before.
    pub previous: Amount,
    /// The sum of `reruns`, `replaced` and `cold_caches`.
    pub wasted: Amount,
    /// Attempts that were run again.
    pub reruns: Amount,
    /// Runs that a later push replaced.
    pub replaced: Amount,
    /// The time that cold builds took beyond warm ones.
    pub cold_caches: Amount,
}

#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Amount {
    pub seconds: f64,
    /// Null if none of the time has a price.
    pub money: Option<f64>,
}

impl Amount {
    pub fn hours(self) -> f64 {
        self.seconds / 3600.0
    }

    pub(super) fn add(&mut self, seconds: f64, price_of_a_minute: Option<f64>) {
        self.seconds += seconds;
        if let Some(price) = price_of_a_minute {
            *self.money.get_or_insert_default() += seconds / 60.0 * price;
        }
    }
}

impl std::ops::Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            seconds: self.seconds + other.seconds,
            money: self
                .money
                .into_iter()
                .chain(other.money)
                .reduce(|a, b| a + b),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum When {
    Now,
    Before,
}

/// One cell of a roll-up.
#[derive(Clone, Copy)]
struct Charge {
    when: When,
    price_of_a_minute: Option<f64>,
    seconds: f64,
    spending: Spending,
    cold_s: f64,
}

impl Item {
    fn add(&mut self, charge: Charge) {
        let price = charge.price_of_a_minute;
        if charge.when == When::Before {
            return self.previous.add(charge.seconds, price);
        }
        self.spent.add(charge.seconds, price);
        for (amount, seconds) in [
            (&mut self.reruns, charge.spending.rerun_s.into()),
            (&mut self.replaced, charge.spending.replaced_s.into()),
            (&mut self.cold_caches, charge.cold_s),
        ] {
            amount.add(seconds, price);
            self.wasted.add(seconds, price);
        }
    }
}

struct Items<K>(BTreeMap<Option<K>, Item>);

impl<K: Ord + ToString> Items<K> {
    fn new() -> Self {
        Self(BTreeMap::new())
    }

    fn add(&mut self, key: Option<K>, charge: Charge) {
        self.0.entry(key).or_default().add(charge);
    }

    fn sorted(self) -> Vec<Item> {
        let named = |(key, item): (Option<K>, Item)| Item {
            name: key.map(|key| key.to_string()),
            ..item
        };
        let mut items: Vec<Item> = self.0.into_iter().map(named).collect();
        items.sort_by(|a, b| b.spent.seconds.total_cmp(&a.spent.seconds));
        items
    }
}

/// The roll-ups of a period and of the one before.
pub struct Periods<'a> {
    range: DateRange,
    now: Period<'a>,
    before: Period<'a>,
}

struct Period<'a> {
    parts: &'a [DatedRollup],
    /// The parts together, without their pull requests.
    sum: Rollup,
}

impl<'a> Periods<'a> {
    pub fn of(range: DateRange, now: &'a [DatedRollup], before: &'a [DatedRollup]) -> Self {
        let [now, before] = [now, before].map(|parts| {
            let mut sum = RollupSum::default();
            parts.iter().for_each(|part| sum.add_jobs(&part.rollup));
            Period {
                parts,
                sum: sum.finish(),
            }
        });
        Self { range, now, before }
    }

    pub fn configurations(&self) -> BTreeSet<ConfigurationId> {
        let cells = self.now.sum.cells.iter().chain(&self.before.sum.cells);
        cells.map(|cell| cell.configuration).collect()
    }

    /// Those that took runner time in this period, the most first.
    fn pulls(&self, config: &Config) -> Vec<Item> {
        let mut pulls: IndexMap<PullNumber, Item, RandomState> = IndexMap::default();
        for (when, period) in [(When::Now, &self.now), (When::Before, &self.before)] {
            for DatedRollup { rollup, .. } in period.parts {
                let price_of = |runner| config.price_of_a_minute(rollup.runner(runner));
                let prices: Vec<_> = (0..rollup.runners.len() as u32)
                    .map(|runner| price_of(Some(runner)))
                    .collect();
                let without_a_label = price_of(None);
                for cells in rollup.pulls.chunk_by(|a, b| a.pr == b.pr) {
                    let item = match when {
                        When::Now => Some(pulls.entry(cells[0].pr).or_default()),
                        When::Before => pulls.get_mut(&cells[0].pr),
                    };
                    let Some(item) = item else { continue };
                    for cell in cells {
                        let price = cell.runner.and_then(|runner| prices.get(runner as usize));
                        item.add(Charge {
                            when,
                            price_of_a_minute: *price.unwrap_or(&without_a_label),
                            seconds: cell.seconds,
                            spending: cell.spending,
                            cold_s: 0.0,
                        });
                    }
                }
            }
        }
        let mut order: Vec<(f64, &PullNumber, &Item)> = pulls
            .iter()
            .map(|(pr, item)| (item.spent.seconds, pr, item))
            .collect();
        order.retain(|(seconds, ..)| *seconds > 0.0);
        order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        let named = |(_, pr, item): (f64, &PullNumber, &Item)| Item {
            name: Some(pr.to_string()),
            ..item.clone()
        };
        order.into_iter().map(named).collect()
    }
}

impl Bill {
    pub fn of(periods: &Periods, configurations: &Configurations, config: &Config) -> Self {
        let both = [
            (When::Now, &periods.now.sum),
            (When::Before, &periods.before.sum),
        ];
        let mut warm_builds: HashMap<ConfigurationId, Builds> = HashMap::new();
        for cell in both.iter().flat_map(|(_, rollup)| &rollup.cells) {
            let warm = warm_builds.entry(cell.configuration).or_default();
            warm.add(cell.sums.spending.warm);
        }
        let (mut total, mut unpriced_s) = (Item::default(), 0.0);
        let [mut workflows, mut projects, mut runners] = [(); 3].map(|()| Items::<&str>::new());
        let mut probes = Item::default();
        let mut book = |charge: Charge, workflow, project, runner| {
            total.add(charge);
            workflows.add(workflow, charge);
            projects.add(project, charge);
            runners.add(runner, charge);
            if charge.when == When::Now && charge.price_of_a_minute.is_none() {
                unpriced_s += charge.seconds;
            }
        };
        for (when, rollup) in both {
            for cell in &rollup.cells {
                let runner = rollup.runner(cell.runner);
                let charge = Charge {
                    when,
                    price_of_a_minute: config.price_of_a_minute(runner),
                    seconds: cell.sums.seconds,
                    spending: cell.sums.spending,
                    cold_s: beyond(cell.sums.spending.cold, warm_builds[&cell.configuration]),
                };
                let known = configurations.get(&cell.configuration);
                let workflow = known.and_then(|known| known.workflow.as_deref());
                book(
                    charge,
                    workflow,
                    known.and_then(|known| known.tags.get(PROJECT)),
                    runner,
                );
            }
            for cell in &rollup.probes {
                let charge = Charge {
                    when,
                    price_of_a_minute: config.price_of_a_minute(rollup.runner(cell.runner)),
                    seconds: cell.seconds,
                    spending: Spending::default(),
                    cold_s: 0.0,
                };
                probes.add(charge);
                book(charge, Some(PROBES), None, rollup.runner(cell.runner));
            }
        }
        Self {
            first_day: periods.range.first,
            last_day: periods.range.last,
            currency: config.prices.currency.clone(),
            total,
            probes,
            workflows: workflows.sorted(),
            projects: projects.sorted(),
            runners: runners.sorted(),
            pulls: periods.pulls(config),
            unpriced_s,
        }
    }
}

/// The time that the cold builds would have saved if warm. It is zero for a job that was never
/// warm.
fn beyond(cold: Builds, warm: Builds) -> f64 {
    if warm.count == 0 {
        return 0.0;
    }
    let warm_s = f64::from(warm.seconds) / f64::from(warm.count);
    (f64::from(cold.seconds) - f64::from(cold.count) * warm_s).max(0.0)
}
