//! This build beside another, such as the last release's. Rates differ too much between machines to
//! be compared in any other way.

use crate::{load::Until, percentile, row, support::TestApp, writing};

const ROUNDS: usize = 9;

pub async fn measure(other_binary: &str) {
    let servers = [
        crate::server(None).await,
        crate::server(Some(other_binary)).await,
    ];
    let webhooks = async |app: &TestApp, round| writing::webhooks(app, round).await.per_second;
    compare("Webhook acknowledgements", &servers, webhooks).await;
    let uploads = async |app: &TestApp, round| {
        writing::one_by_one(app, round, Until::TimeIsUp)
            .await
            .per_second
    };
    compare("One-job uploads", &servers, uploads).await;
}

async fn compare(work: &str, servers: &[TestApp; 2], rate: impl AsyncFn(&TestApp, usize) -> f64) {
    let mut rates = [Vec::new(), Vec::new()];
    for round in 0..ROUNDS {
        // Each goes first in every other round.
        for which in [round % 2, 1 - round % 2] {
            rates[which].push(rate(&servers[which], round).await);
        }
    }
    let [ours, theirs] = rates;
    let ratios: Vec<f64> = ours.iter().zip(&theirs).map(|(a, b)| a / b).collect();
    let [least, middle, most] = [0.0, 0.5, 1.0].map(|share| percentile(ratios.clone(), share));
    row(
        &format!("{work}, side by side"),
        format!(
            "{:.0} a second: {middle:.2} ({least:.2} to {most:.2})",
            percentile(ours, 0.5)
        ),
        format!("The other build, {:.0} a second", percentile(theirs, 0.5)),
        "1",
        middle >= 1.0,
    );
}
