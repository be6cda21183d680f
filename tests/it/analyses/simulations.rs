//! Seeded simulations of the pure analyses. `--nocapture` prints the figures that the docs give.

use matrixlens_core::{
    model::{Cache, Config, Configuration, Document, Job, PastRun, Run, Status, Tags},
    report::{Cause, History, Matrix, Report, regressions},
};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

fn matrix(jobs: Vec<Job>) -> Matrix {
    Matrix::new(
        Document {
            run: Run::default(),
            jobs,
        },
        &Config::default(),
    )
}

fn past(number: usize, matrix: &Matrix) -> PastRun {
    PastRun {
        id: number.to_string().into(),
        digest: matrix.digest.clone().into(),
        ..PastRun::default()
    }
}

/// 100 configurations: 25 architectures with 4 compilers each.
fn tags(n: usize) -> Tags {
    [
        ("sm", format!("gfx{}", 900 + 17 * (n / 4))),
        ("cxx", format!("c{}", n % 4)),
        ("project", format!("p{}", n / 20)),
    ]
    .into_iter()
    .collect()
}

/// A fifth of the runs are cold and a fifth partly warm. A cold build takes six times as long, with
/// 5% noise.
fn timed_run(random: &mut ChaCha8Rng, with_stats: bool, slowed: impl Fn(&Tags) -> bool) -> Matrix {
    let warmth = random.random_range(0..5);
    let partly: f64 = random.random_range(0.2..0.8);
    let job = |n: usize| {
        let misses = [1.0, partly + random.random_range(-0.1..0.1)]
            .get(warmth)
            .copied()
            .unwrap_or(random.random_range(0.0..0.05));
        let noise = (0.05 * ((0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0)).exp();
        let seconds = (100.0 + 7.0 * n as f64)
            * (1.0 + 5.0 * misses)
            * noise
            * if slowed(&tags(n)) { 1.3 } else { 1.0 };
        let cache = with_stats.then_some(Cache {
            hits: (1000.0 * (1.0 - misses)) as u64,
            misses: (1000.0 * misses) as u64,
        });
        Job {
            name: format!("job {n}"),
            status: Some(Status::Passed),
            tags: tags(n),
            duration_s: Some(seconds),
            cache,
            ..Job::default()
        }
    };
    matrix((0..100).map(job).collect())
}

#[test]
fn a_slowdown_is_told_from_a_cold_cache() {
    let (mut named, mut false_alarms, mut blind_alarms, trials) = (0, 0, 0, 200);
    for seed in 0..trials / 10 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let [history, blind] = [true, false].map(|with_stats| History {
            baseline: (0..40)
                .map(|n| past(n, &timed_run(random, with_stats, |_| false)))
                .collect(),
            ..History::default()
        });
        let slower = |run: Matrix, history: &History| {
            Report::build(&run, &Config::default(), history)
                .slowdowns
                .into_iter()
                .filter(|found| found.cause == Cause::Slower)
                .collect::<Vec<_>>()
        };
        for _ in 0..10 {
            let victim = tags(random.random_range(0..100));
            let is_victim = |tags: &Tags| tags.get("sm") == victim.get("sm");
            let found = slower(timed_run(random, true, is_victim), &history);
            named += u64::from(found.iter().any(|found| {
                (0..100).all(|n| found.when.selects(&tags(n)) == is_victim(&tags(n)))
            }));
            false_alarms +=
                u64::from(!slower(timed_run(random, true, |_| false), &history).is_empty());
            blind_alarms +=
                u64::from(!slower(timed_run(random, false, |_| false), &blind).is_empty());
        }
    }
    println!(
        "of {trials}: {named} slowdowns named, {false_alarms} false alarms, {blind_alarms} \
         without cache statistics"
    );
    assert!(named * 10 >= trials * 9 && false_alarms * 20 <= trials && blind_alarms * 20 <= trials);
}

#[test]
fn a_lasting_step_is_pinned_to_its_commit() {
    let (mut pinned, mut others, trials) = (0, 0, 20);
    for seed in 0..trials {
        let random = &mut ChaCha8Rng::seed_from_u64(100 + seed);
        let (first, victim) = (
            random.random_range(30..45),
            tags(random.random_range(0..100)),
        );
        let runs: Vec<Matrix> = (0..55)
            .map(|n| {
                timed_run(random, true, |tags| {
                    n >= first && tags.get("sm") == victim.get("sm")
                })
            })
            .collect();
        let known = runs[0].latest().zip(&runs[0].digest.outcomes);
        let known = known.map(|(job, outcome)| {
            (
                outcome.configuration(),
                Configuration {
                    tags: job.tags.clone(),
                    ..Configuration::default()
                },
            )
        });
        let found = regressions::find(
            &runs
                .iter()
                .enumerate()
                .map(|(n, run)| past(n, run))
                .collect::<Vec<_>>(),
            &known.collect(),
        );
        let right = found
            .iter()
            .filter(|found| {
                found.cause == Cause::Slower
                    && *found.run == first.to_string()
                    && found.when.selects(&victim)
            })
            .count();

        (pinned, others) = (pinned + right, others + found.len() - right);
    }
    println!("of {trials}: {pinned} steps pinned, {others} other findings");
    assert!(pinned >= 19 && others <= 2);
}

#[test]
fn too_little_history_says_nothing() {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let history = History {
        baseline: (0..7)
            .map(|n| past(n, &timed_run(random, true, |_| false)))
            .collect(),
        ..History::default()
    };
    assert!(
        Report::build(
            &timed_run(random, true, |_| true),
            &Config::default(),
            &history
        )
        .slowdowns
        .is_empty()
    );
}
