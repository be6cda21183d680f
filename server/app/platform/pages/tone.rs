//! The colour of a result. Red means that something is broken, however many other jobs passed.

use matrixlens_core::model::{Standing, Totals};
use matrixlens_core::report::{Clearance, CommitSummary, Verdict};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Passed,
    /// Something is wrong that breaks nothing: an excused failure, a flake or a slow run.
    Warning,
    Failed,
    Running,
    Neutral,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Warning => "warning",
            Self::Failed => "failed",
            Self::Running => "running",
            Self::Neutral => "none",
        }
    }

    /// So that colour is never the only cue.
    pub fn sign(self) -> &'static str {
        match self {
            Self::Passed => "✓",
            Self::Warning => "!",
            Self::Failed => "✕",
            Self::Running => "…",
            Self::Neutral => "–",
        }
    }

    pub fn of(standing: Standing) -> Self {
        match standing {
            Standing::Passed => Self::Passed,
            Standing::Mixed | Standing::Failed => Self::Failed,
            Standing::Running => Self::Running,
            Standing::NoResult => Self::Neutral,
        }
    }

    /// For jobs whose verdicts are not at hand. Only quarantine is known to excuse them.
    pub fn of_jobs(standing: Standing, totals: &Totals) -> Self {
        Self::of(standing).unless_excused(totals.red_in_ci() + totals.failed_runs == 0)
    }

    pub fn of_summary(summary: &CommitSummary) -> Self {
        let is_of_a_base_branch = summary.is_of_a_base_branch();
        let mut verdicts = summary.problems.iter().map(|problem| problem.verdict);
        let are_excused = summary.clearance() != Clearance::Blocked
            && !summary.problems.is_empty()
            && verdicts
                .all(|verdict| Self::of_verdict(verdict, is_of_a_base_branch) == Self::Warning);
        Self::of(summary.standing).unless_excused(are_excused)
    }

    /// A known failure excuses a pull request, but a base branch that has it is broken.
    pub fn of_verdict(verdict: Verdict, is_of_a_base_branch: bool) -> Self {
        let breaks_the_branch = is_of_a_base_branch && verdict == Verdict::Known;
        Self::Failed.unless_excused(verdict.excuses() && !breaks_the_branch)
    }

    pub fn unless_excused(self, are_excused: bool) -> Self {
        if self == Self::Failed && are_excused {
            Self::Warning
        } else {
            self
        }
    }
}
