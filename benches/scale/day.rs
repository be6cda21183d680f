//! A day of 2,000 repositories, counted as GitHub counts.

use crate::{row, support::day::Day};

pub async fn measure() {
    let day = Day {
        repos: 2000,
        busy: 20,
        hours: 24,
        steps_an_hour: 12,
        requests_an_hour: 5000,
    };
    let spent = day.play().await;
    eprintln!("{spent:?}");
    let figures = |hours: &[i64]| {
        let most = hours.iter().copied().max().unwrap();
        (
            most,
            format!(
                "{} in the mean hour",
                hours.iter().sum::<i64>() / hours.len() as i64
            ),
        )
    };
    let (most, mean) = figures(&spent.in_all);
    row(
        "GitHub requests in a day of 2,000 repositories, 20 of them busy",
        format!("{most} in the worst hour, {} refused", spent.refused),
        mean,
        "within 5,000",
        spent.refused == 0,
    );
    let (most, mean) = figures(&spent.on_idle);
    row(
        "Of those, for the idle",
        format!("{most} in the worst hour"),
        mean,
        "under 2,500",
        most < 2500,
    );
    row(
        "That day's comments",
        format!("{} true", spent.true_comments),
        format!("{} runs", spent.runs),
        "none lost",
        spent.true_comments == spent.runs,
    );
}
