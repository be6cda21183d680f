//! `[prices]`: what a minute on each runner label costs, and in which currency.

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Prices {
    pub currency: Currency,
    /// By runner label.
    pub of_a_minute: BTreeMap<String, Price>,
}

// Written out, since `flatten` would lose the line of a wrong price.
impl<'de> Deserialize<'de> for Prices {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Prices {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a table of prices by runner label")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut table: A) -> Result<Self, A::Error> {
        while let Some(key) = table.next_key::<String>()? {
            if key == "currency" {
                self.currency = table.next_value()?;
            } else {
                self.of_a_minute.insert(key, table.next_value()?);
            }
        }
        Ok(self)
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Price(pub f64);

impl TryFrom<f64> for Price {
    type Error = &'static str;

    fn try_from(price: f64) -> Result<Self, Self::Error> {
        (0.0..=1e6)
            .contains(&price)
            .then_some(Self(price))
            .ok_or("takes a price from 0 to 1000000")
    }
}

/// A currency's three-letter code, such as `EUR`.
#[derive(Clone, Debug, PartialEq, Deserialize, serde::Serialize, utoipa::ToSchema)]
#[serde(try_from = "String")]
pub struct Currency(String);

const SIGNS: [(&str, &str); 5] = [
    ("USD", "$"),
    ("EUR", "€"),
    ("GBP", "£"),
    ("JPY", "¥"),
    ("INR", "₹"),
];

impl Default for Currency {
    /// CI providers list their prices in US dollars.
    fn default() -> Self {
        Self("USD".to_owned())
    }
}

impl TryFrom<String> for Currency {
    type Error = &'static str;

    fn try_from(given: String) -> Result<Self, Self::Error> {
        let given = given.trim();
        let by_sign = SIGNS.iter().find(|(_, sign)| *sign == given);
        let code = by_sign.map_or(given, |(code, _)| code);
        (code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_alphabetic()))
            .then(|| Self(code.to_uppercase()))
            .ok_or("takes a currency's three-letter code, such as EUR")
    }
}

impl Currency {
    /// Writes "$12.50" or "CHF 1,250". Large amounts have no cents.
    pub fn spell(&self, amount: f64) -> String {
        let number = if amount < 999.995 {
            format!("{amount:.2}")
        } else {
            crate::model::text::with_thousands(amount.round() as u64)
        };
        match SIGNS.iter().find(|(code, _)| *code == self.0) {
            Some((_, sign)) => format!("{sign}{number}"),
            None => format!("{} {number}", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::model::Config;

    #[test]
    fn money_is_written_in_the_currency_of_the_config() {
        let spell =
            |config: &str, amount| Config::parse(config).unwrap().prices.currency.spell(amount);
        assert_eq!(spell("", 12.5), "$12.50");
        assert_eq!(
            spell("prices.currency = ' chf'", 1_250_000.4),
            "CHF 1,250,000"
        );
        assert_eq!(spell("prices.currency = '€'", 0.004), "€0.00");
        let refusal = Config::parse("[prices]\ncpu = 1\ncurrency = 'euros'").unwrap_err();
        assert!(refusal.to_string().starts_with("line 3"), "{refusal}");
    }
}
