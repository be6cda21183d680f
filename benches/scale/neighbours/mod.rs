//! A quiet repository's upload, comment and page: alone, and beside each bad neighbour.

mod bad;

use crate::{peak_megabytes, percentile, row, support::*};
use bad::Neighbour;
use serde_json::json;
use std::time::{Duration, Instant};

const COMMENTS: i64 = 9;
const REQUESTS_FOR_EACH_COMMENT: usize = 10;
const JOBS_AN_UPLOAD: usize = 20;
/// Without it, a run's last upload would share the digest and the write that an earlier one has
/// scheduled, and its comment would seem to take anything from no time to a second.
const PAUSE_BEFORE_THE_END: Duration = Duration::from_secs(2);

/// Medians, in milliseconds.
struct Quiet {
    upload: f64,
    comment: f64,
    page: f64,
}

impl Quiet {
    /// `first` numbers its first pull request.
    async fn measure(app: &TestApp, first: i64) -> Self {
        let since = |start: Instant| start.elapsed().as_secs_f64() * 1000.0;
        let (mut uploads, mut comments, mut pages) = (Vec::new(), Vec::new(), Vec::new());
        for pr in first..first + COMMENTS {
            let sha = format!("sha{pr}");
            app.github.push(pr, &sha);
            for part in 0..REQUESTS_FOR_EACH_COMMENT {
                let job = |n| json!({"name": format!("build ({part}, {n})"), "status": "passed"});
                let jobs: Vec<_> = (0..JOBS_AN_UPLOAD).map(job).collect();
                let start = Instant::now();
                app.upload(json!({"id": pr, "pr": pr, "sha": sha, "jobs": jobs}))
                    .await;
                uploads.push(since(start));
                tokio::time::sleep(Duration::from_millis(50)).await;
                let start = Instant::now();
                app.text(&format!("/r/{REPO}/runs/{pr}")).await;
                pages.push(since(start));
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            tokio::time::sleep(PAUSE_BEFORE_THE_END).await;
            // The run may have a comment already, so we wait for what only its last upload can bring.
            // It passes, since a failure has all earlier pull requests judged again, and that would
            // hurry the next run's digest.
            let last = json!({"name": "last", "status": "passed"});
            let ending = format!(
                "all {} jobs passed",
                REQUESTS_FOR_EACH_COMMENT * JOBS_AN_UPLOAD + 1
            );
            let start = Instant::now();
            app.upload(json!({"id": pr, "finished": true, "jobs": [last]}))
                .await;
            let is_told = async || {
                app.github
                    .comments(pr)
                    .iter()
                    .any(|text| text.contains(&ending))
            };
            until("the comment", is_told).await;
            comments.push(since(start));
        }
        Self {
            upload: percentile(uploads, 0.5),
            comment: percentile(comments, 0.5),
            page: percentile(pages, 0.5),
        }
    }

    fn spelled(&self) -> String {
        format!(
            "{:.1} ms, {:.0} ms, {:.1} ms",
            self.upload, self.comment, self.page
        )
    }

    fn is_within_three_times(&self, alone: &Self) -> bool {
        self.upload <= 3.0 * alone.upload
            && self.comment <= 3.0 * alone.comment
            && self.page <= 3.0 * alone.page
    }
}

/// Each on a server of its own, so that the peak of memory is its own too.
pub async fn measure() {
    for neighbour in Neighbour::ALL {
        let mut setup = Setup::new(Mode::Token).await;
        setup.set(&[("POOL_SIZE", "16")]);
        let app = setup.start();
        let alone = Quiet::measure(&app, 1).await;
        let nuisance = neighbour.start(&app).await;
        let beside = Quiet::measure(&app, 100).await;
        let its_own = nuisance.stop().await;
        let peak = peak_megabytes(app.server.process.id()).unwrap_or_default();
        row(
            &format!(
                "A quiet repository's upload, comment and page, while {}",
                neighbour.does()
            ),
            format!("{}; {peak:.0} MB", beside.spelled()),
            format!("{} alone", alone.spelled()),
            "at most three times",
            beside.is_within_three_times(&alone),
        );
        if let Some(seconds) = its_own {
            let target = if matches!(neighbour, Neighbour::Watched) {
                "under 2 s"
            } else {
                ""
            };
            row(
                "The busy repository's own slowest page",
                format!("{seconds:.1} s"),
                String::new(),
                target,
                seconds < 2.0,
            );
        }
    }
}
