//! A workflow's usual times, which show whether a run's speed is unusual.

use crate::report::quantile;

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Usual {
    pub wall_median_s: f64,
    pub wall_p90_s: f64,
    /// The 10th percentile of the runner time.
    pub total_p10_s: f64,
}

impl Usual {
    pub fn of(walls_s: Vec<f64>, totals_s: Vec<f64>) -> Option<Self> {
        Some(Self {
            wall_median_s: quantile(walls_s.clone(), 0.5)?,
            wall_p90_s: quantile(walls_s, 0.9)?,
            total_p10_s: quantile(totals_s, 0.1)?,
        })
    }

    /// Whether the run is longer than nine runs in ten, and by enough to notice.
    pub fn is_long(self, wall_s: f64) -> bool {
        wall_s > 1.1 * self.wall_p90_s && wall_s > 1.25 * self.wall_median_s
    }

    pub fn is_cheap(self, total_s: f64) -> bool {
        total_s < self.total_p10_s
    }
}
