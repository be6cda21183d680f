//! Change-point detection: cuts a noisy series into segments of one level each.

use crate::report::stats::median;
use std::ops::Range;

/// A value costs the square of its distance from the level, in units of the noise. The cost is
/// capped, so that one cold run does not look like a step.
const MAX_COST_OF_A_VALUE: f64 = 16.0;
/// The cost of a change of level, in the same units. Noise reaches it about once in 60,000 values.
const COST_OF_A_CHANGE: f64 = 22.0;
const MAX_LEVELS_TRIED: f64 = 48.0;
const MIN_NOISE: f64 = 0.03;
pub const MIN_LENGTH: usize = 3;

pub struct Level {
    /// Positions in the series.
    pub span: Range<usize>,
    pub value: f64,
}

/// Estimates the noise from the differences between neighbours, so that a lasting change does not
/// count as noise.
pub fn noise(values: &[f64]) -> f64 {
    let gaps = values.windows(2).map(|pair| (pair[1] - pair[0]).abs());
    (1.05 * median(gaps).unwrap_or_default()).max(MIN_NOISE)
}

/// Returns levels that cover the series, in order.
pub fn find(values: &[f64], noise: f64) -> Vec<Level> {
    let path = cheapest_path(values, &candidates(values, noise), noise);
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut last_level = None;
    for segment in path.chunk_by(|a, b| a == b) {
        let is_new = segment.len() >= MIN_LENGTH && last_level != Some(segment[0]);
        match spans.last_mut() {
            Some(last) if !is_new => last.end += segment.len(),
            last => {
                let start = last.map_or(0, |last| last.end);
                spans.push(start..start + segment.len());
                last_level = Some(segment[0]);
            }
        }
    }
    let level = |span: Range<usize>| {
        let value = median(values[span.clone()].iter().copied())?;
        Some(Level { span, value })
    };
    spans.into_iter().filter_map(level).collect()
}

/// The levels that the series stays near for a few values, rounded so that there are few of them.
fn candidates(values: &[f64], noise: f64) -> Vec<f64> {
    let middle = |three: &[f64]| {
        three[0]
            .max(three[1])
            .min(three[0].min(three[1]).max(three[2]))
    };
    let mut levels: Vec<f64> = values.windows(3).map(middle).collect();
    levels.sort_unstable_by(f64::total_cmp);
    let range = levels
        .last()
        .zip(levels.first())
        .map_or(0.0, |(high, low)| high - low);
    let apart = (noise / 2.0).max(range / MAX_LEVELS_TRIED);
    levels.dedup_by(|next, kept| *next - *kept < apart);
    levels
}

/// For each value, the index of its level. This is Viterbi's algorithm.
fn cheapest_path(values: &[f64], levels: &[f64], noise: f64) -> Vec<usize> {
    let cheapest = |costs: &[f64]| (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b]));
    let mut costs = vec![0.0; levels.len()];
    // For each value and level, the previous value's level on the cheapest path there.
    let mut came_from = Vec::with_capacity(values.len() * levels.len());
    for value in values {
        let Some(best) = cheapest(&costs) else {
            return Vec::new();
        };
        let by_changing = costs[best] + COST_OF_A_CHANGE;
        for (index, (cost, level)) in costs.iter_mut().zip(levels).enumerate() {
            came_from.push(if *cost <= by_changing { index } else { best });
            let distance = (value - level) / noise;
            *cost = cost.min(by_changing) + (distance * distance).min(MAX_COST_OF_A_VALUE);
        }
    }
    let mut level = cheapest(&costs).unwrap_or_default();
    let mut path = vec![0; values.len()];
    for position in (0..values.len()).rev() {
        path[position] = level;
        level = came_from[position * levels.len() + level];
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_that_lasts_is_found_and_an_outlier_or_two_is_not() {
        let mut values = [0.0; 30];
        values[4] = 2.0;
        values[10..20].fill(0.3);
        values[28..].fill(1.0);
        let spans: Vec<_> = find(&values, noise(&values))
            .into_iter()
            .map(|level| level.span)
            .collect();
        assert_eq!(spans, [0..10, 10..20, 20..30]);
    }
}
