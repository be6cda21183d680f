//! Quantiles and means.

/// The value at share `q` of the sorted values, interpolated.
pub fn quantile(mut values: Vec<f64>, q: f64) -> Option<f64> {
    let position = values.len().checked_sub(1)? as f64 * q;
    let (_, &mut below, larger) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    let above = larger
        .iter()
        .copied()
        .min_by(f64::total_cmp)
        .filter(|_| position.fract() > 0.0)
        .unwrap_or(below);
    Some(below + (above - below) * position.fract())
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values.into_iter().collect(), 0.5)
}

/// A weighted mean that values are added to.
#[derive(Default)]
pub struct Mean {
    pub sum: f64,
    weight: f64,
}

impl Mean {
    pub fn add(&mut self, value: f64, weight: f64) {
        self.sum += value * weight;
        self.weight += weight;
    }

    pub fn value(&self) -> f64 {
        self.sum / self.weight
    }
}
