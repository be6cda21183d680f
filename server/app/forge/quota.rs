//! An account's hourly requests at the forge, and who may spend the last of them.

use matrixlens_core::model::Time;
use std::time::Duration;

/// What a request is for, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Comment,
    /// Comparing a live run with the forge's record of it.
    Run,
    Logs,
    /// Looking for a lively repository's runs whose events were lost.
    MissedRuns,
    Artifacts,
    /// Importing, and asking about idle repositories.
    History,
}

impl Purpose {
    /// The share of the hourly quota that this purpose leaves to more urgent ones.
    fn reserve_percent(self) -> i64 {
        match self {
            // Other requests may be in flight, and calling on at zero risks a ban.
            Self::Comment => 1,
            Self::Run => 10,
            Self::Logs => 20,
            Self::MissedRuns => 25,
            Self::Artifacts => 35,
            Self::History => 55,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quota {
    /// 0 if the forge did not say.
    pub allowed: i64,
    pub remaining: i64,
    pub resets_at: Time,
}

impl Quota {
    /// How long a request must wait. `None` if it may be sent.
    pub fn wait_for(&self, purpose: Purpose, now: Time) -> Option<Duration> {
        if self.remaining > self.allowed * purpose.reserve_percent() / 100 {
            return None;
        }
        (self.resets_at - now).to_std().ok()
    }

    /// Replies arrive out of order, so prefer the later hour and then the lower count.
    pub fn latest(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |quota| (quota.resets_at, -quota.remaining))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn quota(remaining: i64) -> Quota {
        Quota {
            allowed: 5000,
            remaining,
            resets_at: Time::default() + MINUTE,
        }
    }

    #[test]
    fn the_less_urgent_stop_first_and_all_go_on_in_the_next_hour() {
        use Purpose::*;
        let going = |remaining, now| {
            let may_go = |purpose: &Purpose| quota(remaining).wait_for(*purpose, now).is_none();
            let purposes = [Comment, Run, Logs, MissedRuns, Artifacts, History];
            purposes.into_iter().take_while(may_go).count()
        };
        let counts = [5000, 2500, 1500, 1100, 800, 100, 0].map(|left| going(left, Time::default()));
        assert_eq!(counts, [6, 5, 4, 3, 2, 1, 0]);
        assert_eq!(going(0, Time::default() + 2 * MINUTE), 6);
        assert_eq!(quota(0).wait_for(Comment, Time::default()), Some(MINUTE));
    }

    #[test]
    fn a_reply_that_was_overtaken_gives_nothing_back() {
        let next_hour = Quota {
            resets_at: Time::default() + 61 * MINUTE,
            ..quota(4999)
        };
        assert_eq!(quota(7).latest(quota(8)), quota(7));
        assert_eq!(next_hour.latest(quota(7)), next_hour);
    }
}
