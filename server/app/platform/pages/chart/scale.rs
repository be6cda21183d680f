//! What a chart measures, and round numbers for its vertical axis.

use matrixlens_core::model::Currency;
use matrixlens_core::model::text::with_thousands;
use matrixlens_core::render::words;

const MAX_STEPS: f64 = 4.0;
const STEPS_IN_SECONDS: [u32; 17] = [
    1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 10_800, 21_600,
];

#[derive(Clone)]
pub enum Unit {
    Percent,
    Seconds,
    Hours,
    Money(Currency),
    Count,
}

impl Unit {
    pub fn spell(&self, value: f64) -> String {
        match self {
            // Rounded down, so that one failure in ten thousand never reads as 100%.
            Self::Percent => format!("{}%", (value * 10.0 + 1e-9).floor() / 10.0),
            Self::Seconds => words::duration(value),
            Self::Hours if value < 999.95 => format!("{value:.1} h"),
            Self::Hours => format!("{} h", with_thousands(value.round() as u64)),
            Self::Money(currency) => currency.spell(value),
            Self::Count => with_thousands(value as u64),
        }
    }

    /// Without the zeros that every round number would have.
    fn spell_level(&self, value: f64) -> String {
        match self {
            _ if value == 0.0 => "0".to_owned(),
            Self::Hours if value < 1000.0 => format!("{} h", (value * 1000.0).round() / 1000.0),
            Self::Seconds if value < 60.0 => format!("{value}s"),
            _ => {
                let spelled = self.spell(value);
                let zeros = [" 00s", " 00m", " 00h", ".00"];
                let shorter = zeros.iter().find_map(|zeros| spelled.strip_suffix(zeros));
                shorter.unwrap_or(&spelled).to_owned()
            }
        }
    }

    /// The smallest round step that crosses this span in `MAX_STEPS`.
    fn step_for(&self, span: f64) -> f64 {
        let least = span / MAX_STEPS;
        match self {
            Self::Seconds => {
                let mut steps = STEPS_IN_SECONDS.into_iter().map(f64::from);
                steps
                    .find(|step| *step >= least)
                    .unwrap_or_else(|| 43_200.0 * round_up(least / 43_200.0, 1.0))
            }
            Self::Count => round_up(least, 1.0),
            Self::Percent => round_up(least, 0.1),
            Self::Hours | Self::Money(_) => round_up(least, 0.01),
        }
    }
}

/// Rounds up to 1, 2 or 5 times a power of ten.
fn round_up(value: f64, at_least: f64) -> f64 {
    let value = value.max(at_least);
    let power = 10_f64.powf(value.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
    steps.find(|step| *step >= value).unwrap_or(10.0 * power)
}

pub struct Scale {
    bottom: f64,
    top: f64,
    step: f64,
}

/// A line of the grid. `y` is in percent from the top.
pub struct Level {
    pub y: f64,
    pub label: String,
}

impl Scale {
    /// Begins at zero, except for shares that are all close to 100%.
    pub fn of(unit: &Unit, least: f64, most: f64) -> Self {
        if matches!(unit, Unit::Percent) && least > 50.0 {
            let step = unit.step_for((100.0 - least).max(4.0));
            let bottom = ((least / step).floor() * step).min(100.0 - 2.0 * step);
            return Self {
                bottom,
                top: 100.0,
                step,
            };
        }
        let step = unit.step_for(most);
        let top = (most / step).ceil().max(1.0) * step;
        Self {
            bottom: 0.0,
            top,
            step,
        }
    }

    /// In percent from the top.
    pub fn y(&self, value: f64) -> f64 {
        100.0 * (self.top - value) / (self.top - self.bottom)
    }

    pub fn levels(&self, unit: &Unit) -> Vec<Level> {
        let steps = ((self.top - self.bottom) / self.step).round() as u32;
        let level = |number: u32| {
            let value = self.bottom + f64::from(number) * self.step;
            Level {
                y: self.y(value),
                label: unit.spell_level(value),
            }
        };
        (0..=steps).map(level).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(unit: &Unit, least: f64, most: f64) -> String {
        let levels = Scale::of(unit, least, most).levels(unit).into_iter();
        levels
            .map(|level| level.label)
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[test]
    fn an_axis_has_a_few_round_numbers_in_its_unit() {
        assert_eq!(
            labels(&Unit::Seconds, 900.0, 4000.0),
            "0, 20m, 40m, 1h, 1h 20m"
        );
        assert_eq!(labels(&Unit::Percent, 87.0, 99.0), "85%, 90%, 95%, 100%");
        assert_eq!(labels(&Unit::Percent, 0.0, 100.0), "0, 50%, 100%");
        assert_eq!(
            labels(&Unit::Money(Currency::default()), 3.0, 52.0),
            "0, $20, $40, $60"
        );
        assert_eq!(labels(&Unit::Count, 0.0, 0.0), "0, 1");
    }
}
