//! A week's figures as the overview and the home page show them.

use crate::pages::{Cell, Tone, Unit};
use askama::Template;
use matrixlens_core::report::usage::week::{Trend, Week};

/// A smaller change is shown without colour. Shares change by points, and the rest by percent.
const NOTABLE_POINTS: f64 = 1.0;
const NOTABLE_PERCENT: f64 = 10.0;

#[derive(Default)]
pub struct WeekTiles {
    pub pass_rate: Tile,
    pub wall_time: Tile,
    pub cache_hits: Tile,
    /// Money if the config has prices, and otherwise runner hours.
    pub cost: Tile,
    pub is_cost_in_money: bool,
}

/// A figure with its trend.
#[derive(Default, Template)]
#[template(path = "usage/tile.html")]
pub struct Tile {
    /// Its text is empty if there is no figure.
    pub value: Cell,
    change: Option<Cell>,
    /// An SVG path through the days of both weeks.
    sparkline: String,
}

// The template escapes everything that it prints.
impl askama::filters::HtmlSafe for Tile {}

impl WeekTiles {
    pub fn of(week: &Week) -> Self {
        let is_cost_in_money = week.money.now.is_some();
        Self {
            pass_rate: Tile::of(&week.pass_rate, &Unit::Percent),
            wall_time: Tile::of(&week.wall_time, &Unit::Seconds),
            cache_hits: Tile::of(&week.cache_hits, &Unit::Percent),
            cost: if is_cost_in_money {
                Tile::of(&week.money, &Unit::Money(week.currency.clone()))
            } else {
                Tile::of(&week.hours, &Unit::Hours)
            },
            is_cost_in_money,
        }
    }
}

impl Tile {
    fn of(trend: &Trend, unit: &Unit) -> Self {
        Self {
            value: Cell::figure(trend.now, |value| unit.spell(value)),
            change: trend
                .now
                .zip(trend.before)
                .and_then(|(now, before)| change(now, before, unit)),
            sparkline: sparkline(&trend.days),
        }
    }
}

/// A higher share is better, and less of any other unit. `None` if there was nothing before.
pub fn change(now: f64, before: f64, unit: &Unit) -> Option<Cell> {
    let (amount, text, gain) = match unit {
        Unit::Percent => {
            let points = ((now - before) * 10.0).round() / 10.0;
            (
                points,
                format!("{:.1} points", points.abs()),
                points / NOTABLE_POINTS,
            )
        }
        _ if before <= 0.0 => return None,
        _ => {
            let percent = (100.0 * (now / before - 1.0)).round();
            (
                percent,
                format!("{}%", percent.abs()),
                -percent / NOTABLE_PERCENT,
            )
        }
    };
    let tone = match gain {
        1.0.. => Tone::Passed,
        ..=-1.0 => Tone::Warning,
        _ => Tone::Neutral,
    };
    let text = match amount {
        0.0 => "no change".to_owned(),
        0.0.. => format!("▲ {text}"),
        _ => format!("▼ {text}"),
    };
    Some(Cell::new(text).class(tone.class()))
}

/// In a box of 100 by 100. It is empty unless two days have a value.
fn sparkline(days: &[Option<f64>]) -> String {
    let known: Vec<(usize, f64)> = days
        .iter()
        .enumerate()
        .filter_map(|(at, value)| Some((at, (*value)?)))
        .collect();
    if known.len() < 2 {
        return String::new();
    }
    let least = known
        .iter()
        .map(|(_, value)| *value)
        .fold(f64::MAX, f64::min);
    let most = known.iter().map(|(_, value)| *value).fold(0.0, f64::max);
    // A change of less than a tenth must not fill the box.
    let span = (most - least).max(0.1 * most).max(f64::MIN_POSITIVE);
    let point = |(at, value): &(usize, f64)| {
        let y = 50.0 - 100.0 * (value - (least + most) / 2.0) / span;
        format!("{:.0} {y:.0}", 100.0 * *at as f64 / (days.len() - 1) as f64)
    };
    format!("M{}", known.iter().map(point).collect::<Vec<_>>().join("L"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_coloured_by_whether_it_is_for_the_better() {
        let shown = |now, before, unit| {
            change(now, before, &unit).map(|cell| format!("{} {}", cell.text, cell.class))
        };
        assert_eq!(
            shown(97.0, 95.5, Unit::Percent).unwrap(),
            "▲ 1.5 points passed"
        );
        assert_eq!(shown(150.0, 100.0, Unit::Seconds).unwrap(), "▲ 50% warning");
        assert_eq!(shown(98.0, 100.0, Unit::Hours).unwrap(), "▼ 2% none");
        assert_eq!(shown(5.0, 0.0, Unit::Hours), None);
    }
}
