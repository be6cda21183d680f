//! Which of a problem's jobs to run on one's own machine, and how.

use crate::model::{Config, Failure, Job, RUNNER};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Reproduction {
    /// For a POSIX shell, in the root of a checkout.
    pub command: String,
    /// The cheapest of the problem's jobs that has a command.
    pub job: String,
    /// How long that job took to fail in CI.
    pub duration_s: Option<f64>,
    #[serde(skip)]
    price_of_a_minute: Option<f64>,
    /// Nothing is known of how the job failed, so it may fail in another way.
    #[serde(skip)]
    is_presumed: bool,
}

impl Reproduction {
    pub(crate) fn of<'a>(jobs: impl Iterator<Item = &'a Job>, config: &Config) -> Option<Self> {
        let candidate = |job: &Job| {
            Some(Self {
                command: config.command_for(job)?,
                job: job.name.clone(),
                duration_s: job.duration(),
                price_of_a_minute: config.price_of_a_minute(job.tags.get(RUNNER)),
                is_presumed: Failure::all_of(job).is_empty(),
            })
        };
        jobs.filter_map(candidate).reduce(Self::cheaper)
    }

    /// Goes by the price if both runners have one, and else by the time.
    pub(super) fn cheaper(self, other: Self) -> Self {
        let has_prices = self.price_of_a_minute.is_some() && other.price_of_a_minute.is_some();
        let rank = |one: &Self| {
            let price = one.price_of_a_minute.filter(|_| has_prices).unwrap_or(1.0);
            let cost = one
                .duration_s
                .map_or(f64::INFINITY, |seconds| seconds * price);
            (one.is_presumed, cost, one.duration_s)
        };
        if rank(&other) < rank(&self) {
            other
        } else {
            self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::examples::failed;

    #[test]
    fn the_cheapest_job_that_shows_the_error_and_has_a_command_is_chosen() {
        let job = |name: &str, runner, duration_s| Job {
            tags: [("cxx", name), (RUNNER, runner)].into_iter().collect(),
            duration_s,
            ..failed(name, "a.c:1:1: error: no")
        };
        let jobs = [
            job("untimed", "cpu", None),
            job("slow", "cpu", Some(300.0)),
            job("quick", "gpu", Some(100.0)),
            job("msvc", "windows", Some(2.0)),
            Job {
                error: None,
                ..job("unread", "cpu", Some(1.0))
            },
        ];
        let command = |prices: &str| {
            let rules = "[[reproduce]]\ncommand = 'make {std}'
                [[reproduce]]\ncommand = 'make {cxx}'\njobs = 'runner=*pu'";
            let config = Config::parse(&format!("{rules}\n{prices}")).unwrap();
            Reproduction::of(jobs.iter(), &config).unwrap().command
        };
        assert_eq!(command(""), "make quick");
        assert_eq!(command("[prices]\ncpu = 0.01\ngpu = 0.1"), "make slow");
    }
}
