//! `[alerts]`: what is told, beyond an incident's alert.

use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    pub issues: bool,
    pub queue_minutes: Option<Minutes>,
    pub cache_hits_below: Option<Share>,
    machines: Option<bool>,
}

impl Alerts {
    pub fn tells_of_machines(&self) -> bool {
        self.machines != Some(false)
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Minutes(pub f64);

impl TryFrom<f64> for Minutes {
    type Error = &'static str;

    fn try_from(minutes: f64) -> Result<Self, Self::Error> {
        let is_sound = minutes > 0.0 && minutes <= 10_000.0;
        is_sound
            .then_some(Self(minutes))
            .ok_or("takes minutes, above 0 and up to 10000")
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

impl TryFrom<f64> for Share {
    type Error = &'static str;

    fn try_from(share: f64) -> Result<Self, Self::Error> {
        let is_sound = share > 0.0 && share <= 1.0;
        is_sound
            .then_some(Self(share))
            .ok_or("takes a share above 0 and up to 1, such as 0.8 for 80%")
    }
}
