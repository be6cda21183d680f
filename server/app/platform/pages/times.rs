//! Times as pages show them: relative, with the exact one at hand.

use chrono::Utc;
use matrixlens_core::model::Time;
use matrixlens_core::render::words;

/// Prints a `<time>` element, which `app.js` keeps up to date.
#[derive(Clone, Copy)]
pub struct Ago(pub Time);

impl askama::filters::HtmlSafe for Ago {}

impl std::fmt::Display for Ago {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (for_programs, exact) = (self.0.format("%FT%TZ"), self.0.format("%F %R UTC"));
        let relative =
            relative((Utc::now() - self.0).num_seconds()).unwrap_or_else(|| exact.to_string());
        write!(
            formatter,
            r#"<time datetime="{for_programs}" title="{exact}">{relative}</time>"#
        )
    }
}

/// `None` for a time in the future.
fn relative(seconds_ago: i64) -> Option<String> {
    const DAY: i64 = 86_400;
    // Each unit with its length, and the age from which it is used.
    let units = [
        ("year", 365 * DAY, 730 * DAY),
        ("month", 30 * DAY, 60 * DAY),
        ("day", DAY, 2 * DAY),
        ("hour", 3600, 3600),
        ("minute", 60, 60),
    ];
    match units.into_iter().find(|(_, _, from)| seconds_ago >= *from) {
        Some((unit, length, _)) => {
            Some(format!("{} ago", words::count(seconds_ago / length, unit)))
        }
        None => (seconds_ago > -60).then(|| "just now".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::relative;

    #[test]
    fn an_age_is_rounded_down_in_a_unit_that_still_tells_something() {
        let ages =
            [-5, 119, 47 * 3600, 59 * 86_400, 400 * 86_400].map(|age| relative(age).unwrap());
        assert_eq!(
            ages,
            [
                "just now",
                "1 minute ago",
                "47 hours ago",
                "59 days ago",
                "13 months ago"
            ]
        );
        assert_eq!(relative(-3600), None);
    }
}
