//! What a job's runner time went to, as far as its own run and the next push tell. These types are
//! stored by position, so a change needs a new format in the app's `history/packed/`.

use crate::model::{Outcome, PastRun, Status, Time, seconds_between};
use serde::{Deserialize, Serialize};

/// A build that misses more than this share of its cache is a cold one.
const COLD_MISS_RATE: f64 = 0.5;

/// A push cancels a run within this many seconds, if it does so at all.
const CANCELS_WITHIN_S: f64 = 600.0;
/// The clocks of the CI system and of its runners may differ by this much.
const CLOCK_SKEW_S: f64 = 60.0;

/// Whether a run's results were still wanted when it ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Wanted,
    Replaced,
}

impl Fate {
    /// `next_push` is when the same workflow next ran for another commit of its pull request or
    /// its branch.
    pub fn of(run: &PastRun, next_push: Option<Time>) -> Self {
        let Some(next_push) = next_push else {
            return Self::Wanted;
        };
        let outcomes = || run.outcomes();
        // If a job failed, the others were cancelled by fail-fast and not by a push.
        let was_cut_short = outcomes().any(|outcome| outcome.status == Status::Cancelled)
            && outcomes().all(|outcome| outcome.broke().is_none());
        let longest_s = outcomes().filter_map(|outcome| outcome.duration_s.or(outcome.cancelled_s));
        let lasted_s = longest_s
            .map(f64::from)
            .chain(run.wall_s)
            .fold(0.0, f64::max);
        let ended_s = f64::from(run.digest.waited_s) + lasted_s;
        let went_on_for_s = ended_s - seconds_between(run.created_at, next_push);
        // A run that was cancelled at another time met its time limit, or a person stopped it.
        let was_cancelled_by_it =
            was_cut_short && (-CLOCK_SKEW_S..=CANCELS_WITHIN_S).contains(&went_on_for_s);
        // Only a pull request's run is overtaken, since every commit of a branch needs a result.
        let was_overtaken = run.pr.is_some() && went_on_for_s > 0.0;
        if was_cancelled_by_it || was_overtaken {
            Self::Replaced
        } else {
            Self::Wanted
        }
    }
}

/// Categories of runner time, which do not overlap.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Spending {
    /// Seconds in attempts that a later attempt replaced.
    pub rerun_s: f32,
    /// Seconds in runs that a later push replaced.
    pub replaced_s: f32,
    /// Passed jobs with cache counts.
    pub warm: Builds,
    pub cold: Builds,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Builds {
    pub count: u32,
    pub seconds: f32,
}

impl Builds {
    pub fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.seconds += other.seconds;
    }
}

impl Spending {
    pub fn of(outcome: &Outcome, fate: Fate) -> Self {
        let mut spending = Self::default();
        if fate == Fate::Replaced {
            spending.replaced_s = outcome.seconds_spent();
            return spending;
        }
        spending.rerun_s = outcome.earlier_s.unwrap_or_default();
        if outcome.passed()
            && let Some((seconds, miss_rate)) = outcome.duration_s.zip(outcome.miss_rate())
        {
            let build = Builds { count: 1, seconds };
            if miss_rate > COLD_MISS_RATE {
                spending.cold = build;
            } else {
                spending.warm = build;
            }
        }
        spending
    }

    pub fn add(&mut self, other: &Self) {
        self.rerun_s += other.rerun_s;
        self.replaced_s += other.replaced_s;
        self.warm.add(other.warm);
        self.cold.add(other.cold);
    }
}
