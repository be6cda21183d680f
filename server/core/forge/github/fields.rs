//! Readers for the fields of GitHub's objects, any of which may be missing or odd.

use crate::model::{Time, limits, text};
use serde::{Deserialize, Deserializer};

/// Text that can be stored, whatever GitHub sent.
pub fn storable<'de, D: Deserializer<'de>, T: From<String>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    let given = Option::<String>::deserialize(input)?.filter(|text| !text.is_empty());
    Ok(given.map(|given| text::clip(&text::without_nul(given), limits::ID_BYTES).into()))
}

pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// A time that makes no sense, such as the year 1, is no time.
pub fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    use chrono::{Datelike, SubsecRound};
    let time = serde_json::Value::deserialize(input)?
        .as_str()
        .and_then(|text| text.parse::<Time>().ok());
    Ok(time
        .filter(|time| !crate::model::runs::dating::is_zero(*time) && time.year() <= 9998)
        .map(|time| time.trunc_subsecs(6)))
}
