//! A request for a plan, the plan itself, and what we store of it.

use super::runs::{document, lenient};
use super::{ConfigurationId, InputError, Outcome, PullNumber, RunId, Tags, limits, text};
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::HashSet;
use std::str::FromStr;
use utoipa::ToSchema;

/// A share of the whole matrix's runner time, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
pub struct Budget(pub f64);

const BUDGET_TAKES: &str = "a share of the runner time from 0 to 1, such as 0.2 or 20%";

impl Default for Budget {
    fn default() -> Self {
        Self(0.2)
    }
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().replace(',', ".").parse::<f64>().ok();
        let share = match text.trim().strip_suffix('%') {
            Some(percent) => number(percent).map(|percent| percent / 100.0),
            None => number(text),
        };
        share
            .filter(|share| (0.0..=1.0).contains(share))
            .map(Self)
            .ok_or_else(|| format!("takes {BUDGET_TAKES}"))
    }
}

fn budget<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Budget>, D::Error> {
    lenient::scalar(input, BUDGET_TAKES, |word| word.parse().ok())
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, expecting = "an object with jobs")]
pub struct PlanRequest {
    /// Default: the one with the most jobs on pull requests.
    #[serde(deserialize_with = "lenient::id")]
    pub workflow: Option<String>,
    #[serde(deserialize_with = "lenient::pull_number")]
    pub pr: Option<PullNumber>,
    /// Default: 0.2.
    #[serde(deserialize_with = "budget")]
    pub budget: Option<Budget>,
    #[serde(deserialize_with = "lenient::paths")]
    pub changed_files: Option<Vec<String>>,
    #[serde(deserialize_with = "entries")]
    pub jobs: Vec<MatrixEntry>,
    /// The run that will follow the plan. Default: the pull request's next.
    #[serde(deserialize_with = "lenient::id")]
    pub run_id: Option<RunId>,
    /// With no `pr`, the default branch gets the whole matrix.
    #[serde(deserialize_with = "lenient::id")]
    pub branch: Option<String>,
    /// `merge_group` and `schedule` get the whole matrix.
    #[serde(deserialize_with = "lenient::text")]
    pub event: Option<String>,
}

fn entries<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<MatrixEntry>, D::Error> {
    lenient::list::<D, MatrixEntry, { limits::JOBS_PER_PLAN }>(input).map(Option::unwrap_or_default)
}

/// A job that has yet to run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, expecting = "a job: an object with a name or tags")]
pub struct MatrixEntry {
    #[serde(deserialize_with = "lenient::text")]
    pub name: Option<String>,
    /// May be empty, for an entry whose values are all empty.
    #[serde(
        deserialize_with = "given_tags",
        skip_serializing_if = "Option::is_none"
    )]
    pub tags: Option<Tags>,
    /// The names of the jobs that it waits for. Default: as in history.
    #[serde(
        deserialize_with = "lenient::job_names",
        skip_serializing_if = "Option::is_none"
    )]
    pub needs: Option<Vec<String>>,
}

fn given_tags<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Tags>, D::Error> {
    Tags::deserialize(input).map(Some)
}

impl MatrixEntry {
    pub fn tags(&self) -> Tags {
        self.tags.clone().unwrap_or_default()
    }
}

impl PlanRequest {
    pub fn parse(bytes: &[u8]) -> Result<Self, InputError> {
        let request: Self = document::read(&text::decode(bytes), |_| false, &mut Vec::new())?;
        if request.jobs.is_empty() {
            return Err(InputError::new("jobs", "takes at least one job"));
        }
        let is_blank = |job: &MatrixEntry| job.name.is_none() && job.tags.is_none();
        match request.jobs.iter().position(is_blank) {
            Some(blank) => Err(InputError::new(
                format!("jobs[{blank}]"),
                "needs a name or tags",
            )),
            None => Ok(request),
        }
    }

    /// Tells a run's matrices apart.
    pub fn matrix_hash(&self) -> i64 {
        let words = self.jobs.iter().flat_map(|job| {
            let tags = job.tags.iter().flat_map(Tags::iter);
            let tags = tags.flat_map(|(name, value)| [name, value]);
            job.name.as_deref().into_iter().chain(tags)
        });
        text::fingerprint(words)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    /// Positions in `jobs`. Never empty.
    pub run: Vec<usize>,
    pub skip: Vec<usize>,
    /// The share of the whole matrix's runner time that the chosen jobs usually take.
    #[serde(default)]
    pub cost_share: f64,
    /// The jobs that must run cost more than the budget.
    #[serde(default)]
    pub over_budget: bool,
    pub reason: String,
}

impl Plan {
    pub fn whole(jobs: usize, why: &str) -> Self {
        Self {
            run: (0..jobs).collect(),
            skip: Vec::new(),
            cost_share: 1.0,
            over_budget: false,
            reason: format!("The whole matrix runs: {why}."),
        }
    }
}

/// What we store of a plan. A change needs a new format in the app's `history/packed/`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StoredPlan {
    pub chosen: usize,
    pub left_out: Vec<LeftOut>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LeftOut {
    /// The ids that may identify the job in a run of any workflow.
    pub identities: Vec<ConfigurationId>,
    /// The job's usual duration.
    pub seconds: f32,
}

/// How far a run followed a plan.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Planned {
    pub chosen: usize,
    /// The jobs of the whole matrix.
    pub of: usize,
    /// How many of the jobs that were left out did not run after all.
    pub not_run: usize,
    /// The usual runner time of the jobs that did not run.
    pub saved_s: f64,
}

impl StoredPlan {
    /// A run with several matrices has a plan for each.
    pub fn join(&mut self, other: StoredPlan) {
        self.chosen += other.chosen;
        self.left_out.extend(other.left_out);
    }

    pub fn followed_by(&self, outcomes: &[Outcome]) -> Planned {
        let ran: HashSet<ConfigurationId> = outcomes
            .iter()
            .filter(|outcome| outcome.status != super::Status::Skipped)
            .flat_map(Outcome::identities_across_workflows)
            .collect();
        let not_run = self
            .left_out
            .iter()
            .filter(|job| !job.identities.iter().any(|id| ran.contains(id)));
        Planned {
            chosen: self.chosen,
            of: self.chosen + self.left_out.len(),
            not_run: not_run.clone().count(),
            saved_s: not_run.map(|job| f64::from(job.seconds)).sum(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_is_a_share_or_a_percentage_and_never_more_than_all() {
        for spelling in ["0.25", " 25 %", "0,25"] {
            assert_eq!(spelling.parse(), Ok(Budget(0.25)));
        }
        for wrong in ["25", "-0.1", "NaN", ""] {
            assert!(wrong.parse::<Budget>().is_err(), "{wrong}");
        }
    }
}
