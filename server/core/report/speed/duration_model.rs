//! How long a configuration should take at a given cache warmth. An excess is the logarithm of a
//! duration divided by the expected one.

use crate::model::Outcome;
use crate::report::quantile;
use crate::report::stats::median;

pub const MIN_SAMPLES: usize = 8;
pub const MAX_SAMPLES: usize = 40;
/// A miss rate this far above the usual one is a cold cache.
pub const COLD_MARGIN: f64 = 0.2;
/// Miss rates this close count as equal warmth.
const NEARBY: f64 = 0.1;
/// A change of less than about 12% is not reported.
pub const MIN_EXCESS: f64 = 0.11;
/// If no duration was ever further than this from the usual one, there is no sign of cold caches.
const STEADY: f64 = 0.2;
/// A new longest duration counts only if it exceeds the old one by this many times the usual gap
/// between the longest durations.
const GAPS_BEYOND_HISTORY: f64 = 4.0;
/// With fewer cold runs, the line merely passes through them and predicts nothing.
const COLD_RUNS_FOR_A_LINE: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub seconds: f64,
    pub miss_rate: Option<f64>,
}

impl Sample {
    /// A failed job stopped early, so only a passed job gives a sample.
    pub fn of(outcome: &Outcome) -> Option<Self> {
        let seconds = f64::from(
            outcome
                .duration_s
                .filter(|seconds| *seconds > 0.0 && outcome.passed())?,
        );
        Some(Self {
            seconds,
            miss_rate: outcome.miss_rate(),
        })
    }
}

/// One duration, compared with its configuration's history.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub seconds: f64,
    /// The expected duration at this cache warmth.
    pub expected_s: f64,
    /// The expected duration at the usual warmth.
    pub usual_s: f64,
    pub spread: f64,
    pub is_cold: bool,
    /// The excesses beyond which the job counts as slower or faster. They are infinite if history
    /// has no run of this warmth.
    slower_above: f64,
    faster_below: f64,
    /// Without cache statistics: how far the duration is beyond every earlier one, and how far
    /// chance may take one job.
    beyond_history: f64,
    by_chance: f64,
}

impl Reading {
    /// At least zero if this many jobs are unlikely to be so far out by chance.
    pub fn beyond_chance(&self, jobs: usize) -> f64 {
        self.beyond_history - self.by_chance / (jobs as f64).sqrt()
    }

    pub fn excess(&self) -> f64 {
        (self.seconds / self.expected_s).ln()
    }

    pub fn is_slower(&self) -> bool {
        self.excess() > self.slower_above
    }

    pub fn is_faster(&self) -> bool {
        self.excess() < self.faster_below
    }
}

pub struct DurationModel {
    with_cache: Option<Fit>,
    without_cache: Extremes,
}

impl DurationModel {
    /// `samples` must be oldest first.
    pub fn fit(samples: &[Sample]) -> Option<Self> {
        let samples = &samples[samples.len().saturating_sub(MAX_SAMPLES)..];
        Some(Self {
            with_cache: Fit::with_cache(&Point::all_of(samples)),
            without_cache: Extremes::of(samples.iter().map(|sample| sample.seconds).collect())?,
        })
    }

    pub fn without_warmth(seconds: Vec<f64>) -> Option<Self> {
        Some(Self {
            with_cache: None,
            without_cache: Extremes::of(seconds)?,
        })
    }

    pub fn knows_the_warmth_of(&self, sample: Sample) -> bool {
        self.with_cache.is_some() && sample.miss_rate.is_some()
    }

    /// How much longer `one` took than `other`, at equal warmth where that is known.
    pub fn difference(&self, one: Sample, other: Sample) -> f64 {
        let rates = one.miss_rate.zip(other.miss_rate);
        let by_warmth = match self.with_cache.as_ref().zip(rates) {
            Some((fit, (ours, theirs))) => fit.on_line(ours) / fit.on_line(theirs),
            None => 1.0,
        };
        (one.seconds / other.seconds / by_warmth).ln()
    }

    pub fn read(&self, sample: Sample) -> Reading {
        match self.with_cache.as_ref().zip(sample.miss_rate) {
            Some((fit, miss_rate)) => fit.read(miss_rate, sample.seconds),
            None => self.without_cache.read(sample.seconds),
        }
    }
}

/// For each sample, the factor by which its warmth lengthens it, or `None` if that is unknown.
pub fn warmth_factors(samples: &[Sample]) -> Vec<Option<f64>> {
    let points = Point::all_of(samples);
    let Some(fit) = Fit::line(&points) else {
        return vec![Some(1.0); samples.len()];
    };
    let is_unusual = |miss_rate: f64| (miss_rate - fit.usual_miss_rate).abs() > NEARBY;
    let unusual = points.iter().filter(|point| is_unusual(point.miss_rate));
    let is_line_known = unusual.count() >= COLD_RUNS_FOR_A_LINE;
    let factor = |sample: &Sample| match sample.miss_rate {
        None => Some(1.0),
        Some(rate) if is_unusual(rate) && !is_line_known => None,
        Some(rate) => Some(fit.on_line(rate) / fit.on_line(fit.usual_miss_rate)),
    };
    samples.iter().map(factor).collect()
}

/// Without cache statistics, any run may have been cold, so only a duration beyond all earlier ones
/// stands out.
struct Extremes {
    least_s: f64,
    usual_s: f64,
    most_s: f64,
    spread: f64,
    /// The usual gaps between the shortest durations, and between the longest.
    gap_below: f64,
    gap_above: f64,
}

/// `values` are logarithms, from the most extreme inwards. Each gap is scaled so that it estimates
/// how far out the next record will lie, if the tail is exponential.
fn usual_gap(values: impl Iterator<Item = f64>, count: usize) -> f64 {
    let outermost: Vec<f64> = values.take((count / 8).max(3) + 1).collect();
    let gaps = outermost.windows(2).zip(1..);
    let scaled = gaps.map(|(pair, rank)| (pair[0] - pair[1]).abs() * f64::from(rank));
    scaled.sum::<f64>() / (outermost.len() - 1) as f64
}

impl Extremes {
    fn of(mut seconds: Vec<f64>) -> Option<Self> {
        if seconds.len() < MIN_SAMPLES {
            return None;
        }
        seconds.sort_unstable_by(f64::total_cmp);
        let usual_s = median(seconds.iter().copied())?;
        let logarithms = || seconds.iter().map(|seconds| (seconds / usual_s).ln());
        Some(Self {
            least_s: *seconds.first()?,
            most_s: *seconds.last()?,
            usual_s,
            spread: (1.48 * median(logarithms().map(f64::abs))?).clamp(0.03, 0.08),
            gap_below: usual_gap(logarithms(), seconds.len()),
            gap_above: usual_gap(logarithms().rev(), seconds.len()),
        })
    }

    fn read(&self, seconds: f64) -> Reading {
        let Self {
            usual_s, spread, ..
        } = *self;
        let nearest_s = seconds.clamp(self.least_s, self.most_s);
        // If history is steady, its extremes are only noise, and the usual duration is the better
        // measure.
        let edge = (nearest_s / usual_s).ln().abs();
        let (expected_s, threshold) = if edge < STEADY {
            (usual_s, MIN_EXCESS.max(edge + 0.06))
        } else {
            (nearest_s, 0.15)
        };
        let gap = if seconds > usual_s {
            self.gap_above
        } else {
            self.gap_below
        };
        Reading {
            seconds,
            expected_s,
            usual_s,
            spread,
            is_cold: false,
            slower_above: threshold,
            faster_below: -threshold,
            beyond_history: (seconds / nearest_s).ln().abs(),
            by_chance: GAPS_BEYOND_HISTORY * gap,
        }
    }
}

/// A sample with cache statistics.
struct Point {
    miss_rate: f64,
    seconds: f64,
}

impl Point {
    fn all_of(samples: &[Sample]) -> Vec<Self> {
        let point = |sample: &Sample| {
            Some(Self {
                miss_rate: sample.miss_rate?,
                seconds: sample.seconds,
            })
        };
        samples.iter().filter_map(point).collect()
    }
}

/// How far a sample lies from the line.
struct Residual {
    miss_rate: f64,
    excess: f64,
}

/// `seconds = warm_s + slope × miss rate`, with noise in proportion.
#[derive(Default)]
struct Fit {
    warm_s: f64,
    slope: f64,
    usual_miss_rate: f64,
    /// The lowest and the highest miss rate that history has seen.
    warmest: f64,
    coldest: f64,
    residuals: Vec<Residual>,
    /// The shift from the line, if the last few runs agree on a new normal.
    level: f64,
    spread: f64,
    slower_above: f64,
    faster_below: f64,
}

impl Fit {
    fn with_cache(points: &[Point]) -> Option<Self> {
        let mut fit = Self::line(points)?;
        let excesses: Vec<f64> = fit
            .residuals
            .iter()
            .map(|residual| residual.excess)
            .collect();
        // Use the differences between neighbours, so that a lasting change does not count as noise.
        fit.spread =
            (1.05 * median(excesses.windows(2).map(|pair| (pair[1] - pair[0]).abs()))?).max(0.03);
        let threshold = MIN_EXCESS.max(2.3 * fit.spread);
        let recent = median(excesses.iter().rev().take(5).copied())?;
        fit.level = if recent.abs() > threshold {
            recent
        } else {
            0.0
        };
        fit.slower_above = threshold.max(quantile(excesses.clone(), 0.9)? - fit.level + 0.03);
        fit.faster_below = (-threshold).min(quantile(excesses, 0.1)? - fit.level - 0.03);
        Some(fit)
    }

    /// Starts from medians, and then refines the line by least squares in which outliers weigh
    /// little.
    fn line(points: &[Point]) -> Option<Self> {
        if points.len() < MIN_SAMPLES {
            return None;
        }
        let rates = || points.iter().map(|point| point.miss_rate);
        let usual_miss_rate = median(rates())?;
        let usual_s = median(points.iter().map(|point| point.seconds))?;
        let apart = points
            .iter()
            .filter(|point| (point.miss_rate - usual_miss_rate).abs() > NEARBY);
        let slope = median(
            apart.map(|point| (point.seconds - usual_s) / (point.miss_rate - usual_miss_rate)),
        )
        .unwrap_or(0.0)
        .max(0.0);
        let mut fit = Self {
            warm_s: usual_s - slope * usual_miss_rate,
            slope,
            usual_miss_rate,
            warmest: rates().fold(1.0, f64::min),
            coldest: rates().fold(0.0, f64::max),
            ..Self::default()
        };
        for _ in 0..3 {
            fit.refine(points);
        }
        let residual = |&Point { miss_rate, seconds }| Residual {
            miss_rate,
            excess: (seconds / fit.on_line(miss_rate)).ln(),
        };
        fit.residuals = points.iter().map(residual).collect();
        Some(fit)
    }

    /// One round of weighted least squares, with the miss rate as x and the seconds as y.
    fn refine(&mut self, points: &[Point]) {
        let [mut n, mut x, mut y, mut xx, mut xy] = [0.0; 5];
        for &Point { miss_rate, seconds } in points {
            let on_line = self.on_line(miss_rate);
            let distance = (seconds - on_line) / seconds.min(on_line) / 0.15;
            let weight = 1.0 / (on_line * on_line * (1.0 + distance * distance).powi(2));
            n += weight;
            x += weight * miss_rate;
            y += weight * seconds;
            xx += weight * miss_rate * miss_rate;
            xy += weight * miss_rate * seconds;
        }
        if self.coldest - self.warmest > 0.005 && n * xx - x * x > 0.0 {
            self.slope = ((n * xy - x * y) / (n * xx - x * x)).max(0.0);
        }
        self.warm_s = (y - self.slope * x) / n;
    }

    fn on_line(&self, miss_rate: f64) -> f64 {
        (self.warm_s + self.slope * miss_rate).max(0.001)
    }

    /// The line, bent towards the samples of equal warmth, since real builds are not quite linear.
    fn expected(&self, miss_rate: f64) -> f64 {
        if self.level != 0.0 {
            return self.on_line(miss_rate) * self.level.exp();
        }
        let near: Vec<f64> = self
            .residuals
            .iter()
            .filter(|residual| (residual.miss_rate - miss_rate).abs() <= NEARBY)
            .map(|residual| residual.excess)
            .collect();
        let trust = near.len() as f64 / (near.len() as f64 + 2.0);
        self.on_line(miss_rate) * (trust * median(near).unwrap_or_default()).exp()
    }

    fn read(&self, miss_rate: f64, seconds: f64) -> Reading {
        let colder = (miss_rate - self.coldest).max(0.0);
        let warmer = (self.warmest - miss_rate).max(0.0);
        let within = self.expected(miss_rate.clamp(self.warmest, self.coldest));
        // Beyond the warmth that history has seen, assume that the cache explains the difference.
        let doubt = |beyond: f64| {
            if beyond > NEARBY {
                f64::INFINITY
            } else {
                (1.0 + 8.0 * beyond).ln()
            }
        };
        let unexplored =
            (colder > NEARBY && seconds > within) || (warmer > NEARBY && seconds < within);
        Reading {
            seconds,
            expected_s: if unexplored { seconds } else { within },
            usual_s: self.expected(self.usual_miss_rate),
            spread: self.spread,
            is_cold: miss_rate >= self.usual_miss_rate + COLD_MARGIN,
            slower_above: self.slower_above + doubt(colder),
            faster_below: self.faster_below - doubt(warmer),
            beyond_history: 0.0,
            by_chance: 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(miss_rate: f64, seconds: f64) -> Sample {
        Sample {
            seconds,
            miss_rate: Some(miss_rate),
        }
    }

    #[test]
    fn a_long_build_is_slower_only_if_its_cache_was_warm() {
        let rates = [0.0, 0.05, 1.0, 0.0, 0.5, 0.02, 0.0, 1.0, 0.03, 0.0];
        let model =
            DurationModel::fit(&rates.map(|rate| sample(rate, 100.0 + 500.0 * rate))).unwrap();
        let cold = model.read(sample(1.0, 600.0));
        assert!(cold.is_cold && !cold.is_slower());
        assert!(model.read(sample(0.0, 600.0)).is_slower());
    }
}
