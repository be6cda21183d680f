//! Verdicts, and what they rest on. Only `render/` puts evidence in words.

use crate::model::{CommitSha, IncidentId, KnownIssueId, PastRun, PullNumber, RunId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// In the order that they are shown.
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

/// A run that shows something.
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
    /// The base fails too, but otherwise.
    DiffersOnBase {
        branch: String,
        at: Witness,
        other_flakes: Option<OtherFlakes>,
        /// Where it has some of these failures: the first few tests or errors that it has not.
        only_here: Vec<String>,
    },
    FailsOnBase {
        branch: String,
        since: Witness,
        /// No earlier result is known, so it may have begun before.
        or_earlier: bool,
        /// False where neither side's error is known.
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
    /// A maintainer has said so of each of its failures.
    KnownIssue {
        id: KnownIssueId,
        /// Where it is tracked.
        issue: String,
    },
    /// It passed in another try of the same head on the same base.
    SameCommit,
    /// This failure has come and gone.
    Intermittent {
        times: usize,
        /// Where it did. Without one, it was on an unchanged commit.
        branch: Option<String>,
        /// The latest few.
        runs: Vec<Witness>,
    },
    /// The error is the infrastructure's.
    ErrorKind,
    /// The machine fails whatever it is given.
    Machine {
        machine: String,
        failed: usize,
        passed: usize,
    },
    /// There is nothing to compare with, or the comparison settles nothing.
    None {
        /// Where we looked.
        branch: Option<String>,
        doubt: Option<Doubt>,
    },
}

/// Why what we know neither excuses nor blames.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "why", rename_all = "snake_case")]
pub enum Doubt {
    /// The base fails too, but too little is known of one of the two failures.
    BaseFailsToo { at: Witness },
    /// It fails now and then on the base, with no error to compare.
    OftenFails { failed: usize, runs: usize },
    /// The base had this failure lately, and we don't know which commit the branch stands on.
    MayBeStale { at: Witness },
    /// The commit that it was built on passed, but the base has come to fail alike.
    BaseFailsSince { at: Witness },
    /// Other pull requests fail too, with no error to compare. But this one did before they began.
    OthersFailToo { pulls: Vec<PullNumber> },
    /// We don't know which branch to compare with.
    DefaultBranchUnknown,
    /// Its log is not read, or only in part.
    LogUnread,
    /// Some of its failures are only counted, or may lie in what was not read.
    FailuresUnnamed,
    /// The error is one of the infrastructure's, but it goes with the change or with failed tests.
    MayBeTheChange,
    /// The error has been flaky or is the infrastructure's, but no try passed.
    FailsEveryTry { tries: usize },
}

/// Why a job's earlier flakes don't account for this failure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OtherFlakes {
    HadOtherErrors,
    ThisErrorIsUnknown,
}

impl Evidence {
    pub(super) fn doubt(branch: Option<&str>, doubt: Doubt) -> Self {
        Self::None {
            branch: branch.map(str::to_owned),
            doubt: Some(doubt),
        }
    }
    /// As in its JSON.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::PassesOnBase { .. } => "passes_on_base",
            Self::DiffersOnBase { .. } => "differs_on_base",
            Self::FailsOnBase { .. } => "fails_on_base",
            Self::FixedOnBase { .. } => "fixed_on_base",
            Self::OtherPulls { .. } => "other_pulls",
            Self::KnownIssue { .. } => "known_issue",
            Self::SameCommit => "same_commit",
            Self::Intermittent { .. } => "intermittent",
            Self::ErrorKind => "error_kind",
            Self::Machine { .. } => "machine",
            Self::None { .. } => "none",
        }
    }

    /// The runs that show it.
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
                        | Doubt::BaseFailsSince { at },
                    ),
                ..
            } => vec![at],
            Self::OtherPulls { .. }
            | Self::SameCommit
            | Self::KnownIssue { .. }
            | Self::ErrorKind
            | Self::Machine { .. }
            | Self::None { .. } => Vec::new(),
        }
    }

    /// Equal for two jobs if one sentence can give the evidence of both.
    pub(crate) fn gist(&self) -> impl std::hash::Hash + Eq {
        let (since, machine, doubt) = match self {
            Self::FailsOnBase { since, .. } => (Some(&since.sha), None, None),
            Self::Machine { machine, .. } => (None, Some(machine), None),
            Self::None { doubt, .. } => (None, None, doubt.as_ref().map(std::mem::discriminant)),
            _ => (None, None, None),
        };
        (self.kind(), since, machine, doubt, self.issue())
    }

    /// Where a maintainer tracks it.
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
            Self::PassesOnBase { .. } | Self::DiffersOnBase { .. } => Verdict::New,
            Self::FailsOnBase { .. }
            | Self::FixedOnBase { .. }
            | Self::OtherPulls { .. }
            | Self::KnownIssue { .. } => Verdict::Known,
            Self::SameCommit | Self::Intermittent { .. } => Verdict::Flaky,
            Self::ErrorKind | Self::Machine { .. } => Verdict::Infrastructure,
            Self::None { .. } => Verdict::Unknown,
        }
    }
}
