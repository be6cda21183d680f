pub type Time = chrono::DateTime<chrono::Utc>;

pub fn seconds_between(from: Time, to: Time) -> f64 {
    (to - from).as_seconds_f64()
}

/// From one moment to another that is no earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimeSpan {
    pub start: Time,
    pub end: Time,
}

impl TimeSpan {
    pub fn seconds(self) -> f64 {
        seconds_between(self.start, self.end)
    }

    /// The shortest span that holds both.
    pub fn covering(self, other: Self) -> Self {
        Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }
}
