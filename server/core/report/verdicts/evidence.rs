//! Verdicts and their evidence. Only `render/` puts evidence in words.

use crate::model::{
    CommitSha, IncidentId, KnownIssue, KnownIssueId, MarkKind, PastRun, PullNumber, RunId,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Whose fault a failure is, in the order in which problems are shown.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    New,
    Unknown,
    Known,
    Flaky,
    Infrastructure,
}

impl Verdict {
    pub fn excuses(self) -> bool {
        !matches!(self, Self::New | Self::Unknown)
    }
}

/// A run that is cited as evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Witness {
    pub run: RunId,
    pub sha: Option<CommitSha>,
}

impl Witness {
    pub fn of(run: &PastRun) -> Self {
        Self {
            run: run.id.clone(),
            sha: run.sha.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Evidence {
    PassesOnBase {
        branch: String,
        at: Witness,
        other_flakes: Option<OtherFlakes>,
    },
    /// The job has no result on the base, and these pull requests don't have the failure.
    PassesInOtherPulls { pulls: Vec<PullNumber> },
    /// The base fails too, but in another way.
    DiffersOnBase {
        branch: String,
        at: Witness,
        other_flakes: Option<OtherFlakes>,
        /// If the base has some of these failures, the first few tests or errors that it lacks.
        only_here: Vec<String>,
    },
    FailsOnBase {
        branch: String,
        since: Witness,
        /// No earlier result is known, so the failure may have begun before.
        or_earlier: bool,
        /// False if neither side's error is known.
        same_error: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        incident: Option<IncidentId>,
    },
    /// The commit that the run was built on has this failure, and the branch no longer does.
    FixedOnBase {
        branch: String,
        at: Witness,
        fixed_at: Witness,
        same_error: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        incident: Option<IncidentId>,
    },
    /// Unrelated pull requests fail alike, with no pass between them.
    OtherPulls {
        pulls: Vec<PullNumber>,
        same_error: bool,
    },
    /// A maintainer has marked the failure as known.
    KnownIssue {
        id: KnownIssueId,
        /// The address at which the failure is tracked.
        issue: String,
        /// The entry names a whole test, which is then in quarantine.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        quarantined: bool,
    },
    /// The test is in quarantine as a flaky one, though this job's history does not excuse it.
    Quarantined { id: KnownIssueId },
    /// The job or the test passed in another try of the same head on the same base.
    SameCommit,
    /// This failure has come and gone.
    Intermittent {
        times: usize,
        /// The branch on which it did so.
        branch: Option<String>,
        /// The pull requests in which it did so. With neither, it was on an unchanged commit.
        #[serde(default)]
        pulls: Vec<PullNumber>,
        /// The latest few runs with the failure.
        runs: Vec<Witness>,
    },
    /// The error is an infrastructure error.
    ErrorKind,
    /// The machine fails most jobs that it is given, or this job every time.
    Machine {
        machine: String,
        failed: usize,
        passed: usize,
    },
    /// There is nothing to compare with, or the comparison is inconclusive.
    None {
        /// The branch that we compared with.
        branch: Option<String>,
        doubt: Option<Doubt>,
    },
}

/// Why the evidence neither excuses nor blames the change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "why", rename_all = "snake_case")]
pub enum Doubt {
    /// The base fails too, but too little is known of one of the two failures.
    BaseFailsToo { at: Witness },
    /// The job sometimes fails on the base, and there is no error to compare.
    OftenFails { failed: usize, runs: usize },
    /// The base had this failure recently, and we don't know which commit the branch is built on.
    MayBeStale { at: Witness },
    /// The commit that the run was built on passed, but the base has since begun to fail in the
    /// same way.
    BaseFailsSince { at: Witness },
    /// Other pull requests fail too, with no error to compare, but this one failed first.
    OthersFailToo { pulls: Vec<PullNumber> },
    /// We don't know which branch to compare with.
    DefaultBranchUnknown,
    /// The job's log has not been read in full.
    LogUnread,
    /// Some of the job's failures are only counted, or may be in a part of the log that was not
    /// read.
    FailuresUnnamed,
    /// The error is an infrastructure error, but it follows the change or comes with failed tests.
    MayBeTheChange,
    /// The failure has been seen elsewhere, but too seldom to be flaky or with another message.
    SeenBefore { at: Witness, same_message: bool },
    /// Another try of the same code failed without this test, and may not have run it.
    NotInOtherTry,
    /// The error is flaky or an infrastructure error, but no try passed.
    FailsEveryTry { tries: usize },
}

/// Why a job's earlier flakes don't account for this failure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OtherFlakes {
    HadOtherErrors,
    ThisErrorIsUnknown,
    FailedLessOften,
}

impl Evidence {
    /// There is no history at all to judge by.
    pub const NO_HISTORY: Self = Self::None {
        branch: None,
        doubt: None,
    };

    pub(crate) fn doubt(branch: Option<&str>, doubt: Doubt) -> Self {
        Self::None {
            branch: branch.map(str::to_owned),
            doubt: Some(doubt),
        }
    }

    /// The excuse that a known issue gives.
    pub(super) fn marked_as(known: &KnownIssue) -> Self {
        match known.issue.clone() {
            Some(issue) => Self::KnownIssue {
                id: known.id,
                issue,
                quarantined: known.kind == MarkKind::Test,
            },
            None => Self::Quarantined { id: known.id },
        }
    }

    /// The name of this kind of evidence in JSON.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::PassesOnBase { .. } => "passes_on_base",
            Self::PassesInOtherPulls { .. } => "passes_in_other_pulls",
            Self::DiffersOnBase { .. } => "differs_on_base",
            Self::FailsOnBase { .. } => "fails_on_base",
            Self::FixedOnBase { .. } => "fixed_on_base",
            Self::OtherPulls { .. } => "other_pulls",
            Self::KnownIssue { .. } => "known_issue",
            Self::Quarantined { .. } => "quarantined",
            Self::SameCommit => "same_commit",
            Self::Intermittent { .. } => "intermittent",
            Self::ErrorKind => "error_kind",
            Self::Machine { .. } => "machine",
            Self::None { .. } => "none",
        }
    }

    /// The runs that the evidence cites.
    pub fn witnesses(&self) -> Vec<&Witness> {
        match self {
            Self::PassesOnBase { at, .. } | Self::DiffersOnBase { at, .. } => vec![at],
            Self::FailsOnBase { since, .. } => vec![since],
            Self::FixedOnBase { at, fixed_at, .. } => vec![at, fixed_at],
            Self::Intermittent { runs, .. } => runs.iter().collect(),
            Self::None {
                doubt:
                    Some(
                        Doubt::BaseFailsToo { at }
                        | Doubt::MayBeStale { at }
                        | Doubt::SeenBefore { at, .. }
                        | Doubt::BaseFailsSince { at },
                    ),
                ..
            } => vec![at],
            Self::OtherPulls { .. }
            | Self::PassesInOtherPulls { .. }
            | Self::SameCommit
            | Self::KnownIssue { .. }
            | Self::Quarantined { .. }
            | Self::ErrorKind
            | Self::Machine { .. }
            | Self::None { .. } => Vec::new(),
        }
    }

    /// A key that is equal for two jobs if one sentence can give the evidence of both.
    pub(crate) fn grouping_key(&self) -> impl std::hash::Hash + Eq {
        let (since, machine, doubt) = match self {
            Self::FailsOnBase { since, .. } => (Some(&since.sha), None, None),
            Self::Machine { machine, .. } => (None, Some(machine), None),
            Self::None { doubt, .. } => (None, None, doubt.as_ref().map(std::mem::discriminant)),
            _ => (None, None, None),
        };
        (self.kind(), since, machine, doubt, self.issue())
    }

    /// The address at which a maintainer tracks the failure.
    pub fn issue(&self) -> Option<&str> {
        match self {
            Self::KnownIssue { issue, .. } => Some(issue),
            _ => None,
        }
    }

    pub fn incident(&self) -> Option<IncidentId> {
        match self {
            Self::FailsOnBase { incident, .. } | Self::FixedOnBase { incident, .. } => *incident,
            _ => None,
        }
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::PassesOnBase { .. }
            | Self::DiffersOnBase { .. }
            | Self::PassesInOtherPulls { .. } => Verdict::New,
            Self::FailsOnBase { .. }
            | Self::FixedOnBase { .. }
            | Self::OtherPulls { .. }
            | Self::KnownIssue { .. } => Verdict::Known,
            Self::SameCommit | Self::Intermittent { .. } | Self::Quarantined { .. } => {
                Verdict::Flaky
            }
            Self::ErrorKind | Self::Machine { .. } => Verdict::Infrastructure,
            Self::None { .. } => Verdict::Unknown,
        }
    }
}
