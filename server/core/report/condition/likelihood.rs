//! How likely a number of hits is with a cause, and without one. A hit is a job that shows what is
//! to be explained, such as a failure.

use statrs::function::beta::ln_beta;

/// The log-likelihood that a cause hit this many of the jobs that it applies to. A cause usually
/// hits all of them, and sometimes spares a few.
pub fn cause(hits: usize, jobs: usize) -> f64 {
    let all = if hits == jobs { 0.55 } else { 0.0 };
    mix([
        f64::ln(all),
        f64::ln(0.45) + at_unknown_rate(hits, jobs, 20.0, 3.0),
    ])
}

/// The log-likelihood of this many hits without a cause. Often there are none or about 1%, and on a
/// bad day any number.
pub fn noise(hits: usize, jobs: usize) -> f64 {
    let none = if hits == 0 { 0.35 } else { 0.0 };
    let few = f64::ln(0.6) + at_unknown_rate(hits, jobs, 2.0, 200.0);
    mix([
        f64::ln(none),
        few,
        f64::ln(0.05) + at_unknown_rate(hits, jobs, 1.0, 2.0),
    ])
}

fn at_unknown_rate(hits: usize, jobs: usize, alpha: f64, beta: f64) -> f64 {
    ln_beta(hits as f64 + alpha, (jobs - hits) as f64 + beta) - ln_beta(alpha, beta)
}

fn mix<const N: usize>(logs: [f64; N]) -> f64 {
    let largest = logs.into_iter().fold(f64::NEG_INFINITY, f64::max);
    largest
        + logs
            .into_iter()
            .map(|log| (log - largest).exp())
            .sum::<f64>()
            .ln()
}
