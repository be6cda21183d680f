//! How long a configuration should take at a given cache warmth. `docs/slowness.md` explains the thresholds.

use super::{median, quantile};
use crate::model::digest::Outcome;

pub const LEAST_SAMPLES: usize = 8;
pub const MOST_SAMPLES: usize = 40;
/// A miss rate this far above the usual one is a cold cache.
const COLD_MARGIN: f64 = 0.2;
/// Miss rates this close count as equal warmth.
const NEARBY: f64 = 0.1;
/// As a logarithm, like every excess here: nothing under about 12% is worth a word.
pub const LEAST_EXCESS: f64 = 0.11;
/// Durations that never went further than this from the usual one show no sign of cold caches.
const STEADY: f64 = 0.2;

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub seconds: f64,
    pub miss_rate: Option<f64>,
}

impl Sample {
    /// A failed job stopped early, so only a passed one measures anything.
    pub fn of(outcome: &Outcome) -> Option<Self> {
        let seconds = f64::from(outcome.duration_s.filter(|seconds| *seconds > 0.0 && outcome.passed())?);
        Some(Self { seconds, miss_rate: outcome.miss_rate() })
    }
}

/// One duration, against its configuration's history.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub seconds: f64,
    /// At this warmth.
    pub expected_s: f64,
    /// At the usual warmth.
    pub usual_s: f64,
    pub spread: f64,
    pub is_cold: bool,
    /// The excesses beyond which it is slower or faster. Infinite where history has no such warmth.
    slower_above: f64,
    faster_below: f64,
}

impl Reading {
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
    without_cache: Range,
}

impl DurationModel {
    /// `samples` go oldest first.
    pub fn fit(samples: &[Sample]) -> Option<Self> {
        let samples = &samples[samples.len().saturating_sub(MOST_SAMPLES)..];
        let known: Vec<_> = samples.iter().filter_map(|sample| Some((sample.miss_rate?, sample.seconds))).collect();

        Some(Self { with_cache: Fit::with_cache(&known), without_cache: Range::of(samples)? })
    }

    pub fn read(&self, sample: Sample) -> Reading {
        match self.with_cache.as_ref().zip(sample.miss_rate) {
            Some((fit, miss_rate)) => fit.read(miss_rate, sample.seconds),
            None => self.without_cache.read(sample.seconds),
        }
    }

    /// How often a run is cold by chance, erring on the high side.
    pub fn cold_share(&self) -> f64 {
        self.with_cache.as_ref().map_or(0.0, |fit| {
            let cold = fit.residuals.iter().filter(|(miss_rate, _)| *miss_rate >= fit.usual_miss_rate + COLD_MARGIN);
            (1.3 * cold.count() as f64 + 2.0) / (fit.residuals.len() as f64 + 4.0)
        })
    }
}

/// Without cache statistics any run may have been a cold one, so only a duration beyond all that were seen stands out.
struct Range {
    least_s: f64,
    usual_s: f64,
    most_s: f64,
    spread: f64,
}

impl Range {
    fn of(samples: &[Sample]) -> Option<Self> {
        let seconds = || samples.iter().map(|sample| sample.seconds);
        let usual_s = median(seconds()).filter(|_| samples.len() >= LEAST_SAMPLES)?;
        let spread = (1.48 * median(seconds().map(|seconds| (seconds / usual_s).ln().abs()))?).clamp(0.03, 0.08);
        Some(Self {
            least_s: seconds().fold(usual_s, f64::min),
            most_s: seconds().fold(usual_s, f64::max),
            usual_s,
            spread,
        })
    }

    fn read(&self, seconds: f64) -> Reading {
        let Self { usual_s, spread, .. } = *self;
        let nearest_s = seconds.clamp(self.least_s, self.most_s);
        // Where history is steady, its edge is only noise, and the usual duration is the better measure.
        let edge = (nearest_s / usual_s).ln().abs();
        let (expected_s, threshold) =
            if edge < STEADY { (usual_s, LEAST_EXCESS.max(edge + 0.06)) } else { (nearest_s, 0.15) };
        Reading {
            seconds,
            expected_s,
            usual_s,
            spread,
            is_cold: false,
            slower_above: threshold,
            faster_below: -threshold,
        }
    }
}

/// `seconds = warm_s + slope × miss rate`, with noise in proportion.
#[derive(Default)]
struct Fit {
    warm_s: f64,
    slope: f64,
    usual_miss_rate: f64,
    seen: (f64, f64),
    /// The miss rate and the excess of each sample.
    residuals: Vec<(f64, f64)>,
    /// Where the last few runs agree on a new normal.
    level: f64,
    spread: f64,
    slower_above: f64,
    faster_below: f64,
}

impl Fit {
    fn with_cache(points: &[(f64, f64)]) -> Option<Self> {
        let mut fit = Self::line(points)?;
        let excesses: Vec<f64> = fit.residuals.iter().map(|residual| residual.1).collect();
        // Steps between neighbours, so that a lasting change doesn't pass for noise.
        fit.spread = (1.05 * median(excesses.windows(2).map(|pair| (pair[1] - pair[0]).abs()))?).max(0.03);
        let threshold = LEAST_EXCESS.max(2.3 * fit.spread);
        let recent = median(excesses.iter().rev().take(5).copied())?;
        fit.level = if recent.abs() > threshold { recent } else { 0.0 };
        fit.slower_above = threshold.max(quantile(excesses.clone(), 0.9)? - fit.level + 0.03);
        fit.faster_below = (-threshold).min(quantile(excesses, 0.1)? - fit.level - 0.03);
        Some(fit)
    }

    /// Starts from medians, then refines by least squares in which outliers weigh little.
    fn line(points: &[(f64, f64)]) -> Option<Self> {
        let rates = || points.iter().map(|point| point.0);
        let usual_miss_rate = median(rates()).filter(|_| points.len() >= LEAST_SAMPLES)?;
        let usual_s = median(points.iter().map(|point| point.1))?;
        let apart = points.iter().filter(|point| (point.0 - usual_miss_rate).abs() > NEARBY);
        let slope =
            median(apart.map(|point| (point.1 - usual_s) / (point.0 - usual_miss_rate))).unwrap_or(0.0).max(0.0);
        let seen = (rates().fold(1.0, f64::min), rates().fold(0.0, f64::max));
        let mut fit =
            Self { warm_s: usual_s - slope * usual_miss_rate, slope, usual_miss_rate, seen, ..Self::default() };
        for _ in 0..3 {
            let [mut n, mut x, mut y, mut xx, mut xy] = [0.0; 5];
            for &(rate, seconds) in points {
                let on_line = fit.on_line(rate);
                let miss = (seconds - on_line) / seconds.min(on_line) / 0.15;
                let weight = 1.0 / (on_line * on_line * (1.0 + miss * miss).powi(2));
                (n, x, y) = (n + weight, x + weight * rate, y + weight * seconds);
                (xx, xy) = (xx + weight * rate * rate, xy + weight * rate * seconds);
            }
            if seen.1 - seen.0 > 0.005 && n * xx - x * x > 0.0 {
                fit.slope = ((n * xy - x * y) / (n * xx - x * x)).max(0.0);
            }
            fit.warm_s = (y - fit.slope * x) / n;
        }
        fit.residuals = points.iter().map(|&(rate, seconds)| (rate, (seconds / fit.on_line(rate)).ln())).collect();
        Some(fit)
    }

    fn on_line(&self, miss_rate: f64) -> f64 {
        (self.warm_s + self.slope * miss_rate).max(0.001)
    }

    /// The line, bent towards the samples of equal warmth, since real builds are not quite linear.
    fn expected(&self, miss_rate: f64) -> f64 {
        if self.level != 0.0 {
            return self.on_line(miss_rate) * self.level.exp();
        }
        let near: Vec<f64> = self.residuals.iter().filter(|r| (r.0 - miss_rate).abs() <= NEARBY).map(|r| r.1).collect();
        let trust = near.len() as f64 / (near.len() as f64 + 2.0);
        self.on_line(miss_rate) * (trust * median(near).unwrap_or_default()).exp()
    }

    fn read(&self, miss_rate: f64, seconds: f64) -> Reading {
        let (colder, warmer) = ((miss_rate - self.seen.1).max(0.0), (self.seen.0 - miss_rate).max(0.0));
        let within = self.expected(miss_rate.clamp(self.seen.0, self.seen.1));
        // Beyond the warmth that history has seen, the cache gets the benefit of the doubt.
        let doubt = |beyond: f64| if beyond > NEARBY { f64::INFINITY } else { (1.0 + 8.0 * beyond).ln() };
        let unexplored = (colder > NEARBY && seconds > within) || (warmer > NEARBY && seconds < within);
        Reading {
            seconds,
            expected_s: if unexplored { seconds } else { within },
            usual_s: self.expected(self.usual_miss_rate),
            spread: self.spread,
            is_cold: miss_rate >= self.usual_miss_rate + COLD_MARGIN,
            slower_above: self.slower_above + doubt(colder),
            faster_below: self.faster_below - doubt(warmer),
        }
    }
}
