//! From a run's last delivery to its comment.

use crate::{
    history::JOBS,
    row,
    support::{scenario::Run, *},
};
use std::time::Instant;

pub async fn measure(app: &TestApp) {
    for (runs, target) in [(1, 5.0), (20, 45.0)] {
        let numbers = runs * 100..runs * 101;
        let mut running = Vec::new();
        for pr in numbers.clone() {
            let run = Run::of("ci", &app.github.push(pr, &format!("sha{pr}")));
            running.push(
                (0..JOBS)
                    .fold(run, |run, n| {
                        run.job(&format!("build (gcc-{}, {n})", n % 9), "success")
                    })
                    .play(app)
                    .await
                    .finished(),
            );
        }
        let mut last_events = Vec::new();
        for run in &running {
            run.store(&app.github);
            last_events.extend(run.events().pop());
        }
        let (started, writes) = (Instant::now(), app.github.writes());
        futures_util::future::join_all(
            last_events
                .into_iter()
                .map(|(event, payload)| app.deliver(event, payload)),
        )
        .await;
        until("the comments", async || {
            numbers.clone().all(|pr| app.github.comments(pr).len() == 1)
        })
        .await;
        let (seconds, writes) = (
            started.elapsed().as_secs_f64(),
            app.github.writes() - writes,
        );
        let work = if runs == 1 {
            "A 372-job run's last delivery to its comment"
        } else {
            "The same when 20 such runs end at once"
        };
        row(
            work,
            format!("{seconds:.1} s"),
            format!("writes, a second apart: {writes}"),
            &format!("under {target} s"),
            seconds < target,
        );
        app.settle().await;
    }
}
