//! The pass rates, durations and cache hits of each project and tag.

use super::screen::{Screen, cut};
use super::{BOLD, DIM, PLAIN, RED};
use matrixlens_core::model::Totals;
use matrixlens_core::model::text::without_controls;
use matrixlens_core::render::words::duration;
use matrixlens_core::report::Section;
use textwrap::core::display_width;

const HEADINGS: [&str; 5] = ["Failed", "Passed", "Average", "Longest", "Cache"];
const COLUMN_WIDTH: usize = 9;
const NAME_WIDTH: std::ops::RangeInclusive<usize> = 12..=40;

pub fn write(screen: &mut Screen, section: &Section) {
    let mut rows = vec![(section.name.clone(), &section.totals)];
    for tag in &section.tags {
        let values = tag.values.iter();
        rows.extend(values.map(|value| (format!("  {}={}", tag.name, value.name), &value.totals)));
    }
    // A narrow screen loses the last columns, and then the ends of the names.
    let columns = ((screen.width() - NAME_WIDTH.start()) / COLUMN_WIDTH).min(HEADINGS.len());
    let name_width = (screen.width() - columns * COLUMN_WIDTH).min(*NAME_WIDTH.end());
    let row = |name: &str, cells: [String; 5]| {
        let name = cut(&without_controls(name), name_width);
        let padding = " ".repeat(name_width.saturating_sub(display_width(&name)));
        let cells = cells
            .iter()
            .take(columns)
            .map(|cell| format!("{cell:>COLUMN_WIDTH$}"));
        name + &padding + cells.collect::<String>().trim_end()
    };
    screen.line("");
    screen.line(&screen.paint(DIM, &row("", HEADINGS.map(str::to_owned))));
    for (position, (name, totals)) in rows.into_iter().enumerate() {
        let colour = if totals.failed > 0 { RED } else { PLAIN };
        let style = if position == 0 {
            colour | BOLD.get_effects()
        } else {
            colour
        };
        screen.line(&screen.paint(style, &row(&name, cells(totals))));
    }
}

fn cells(totals: &Totals) -> [String; 5] {
    [
        totals.failed.to_string(),
        totals.passed.to_string(),
        totals.avg_s.map(duration).unwrap_or_default(),
        totals.max_s.map(duration).unwrap_or_default(),
        totals
            .hit_percent()
            .map(|percent| format!("{percent}%"))
            .unwrap_or_default(),
    ]
}
