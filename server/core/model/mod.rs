//! Runs, jobs, tags and the repository config.

mod config;
pub mod default_branch;
pub mod failures;
pub mod forge_ids;
pub mod history;
mod ids;
mod input_error;
pub mod keys;
pub mod limits;
mod plan;
mod repo_name;
mod rerun;
pub mod runs;
pub mod text;
mod time;
mod versions;

pub use config::owner_rule::owner_key;
pub use config::preview::ConfigPreview;
pub use config::prices::Currency;
pub use config::{CommentMode, Config, ErrorRule, Project, Style};
pub use failures::failure::Failure;
pub use failures::fingerprint::{FailureKind, Fingerprint, Gist};
pub use failures::flake::{Flake, FlakeIndex, PastFlake, other_tries};
pub use failures::known_issue::{
    Automatic, KnownIssue, KnownIssueMatcher, KnownIssues, Left, MarkKind,
};
pub use failures::location::Location;
pub use failures::presence::{Presence, Sought};
pub use failures::symptom::Symptom;
pub use forge_ids::{
    Account, AppId, ArtifactId, CheckRunId, CommentId, ForgeJobId, ForgeRepoId, ForgeRunId,
    InstallationId, IssueNumber,
};
pub use history::configuration::{Configuration, ConfigurationId, Configurations};
pub use history::counterparts::{Counterparts, StableIds};
pub use history::digest::{
    Digest, FailedAttempt, MachineId, Moment, Outcome, PastRun, StepSums, StepTotal, Suite,
};
pub use history::shards::ShardGroup;
pub use history::test_lists::{TestId, TestList, TestListId, TestLists};
pub(crate) use ids::number_id;
pub use ids::{CommitSha, IncidentId, JobId, KnownIssueId, ProbeId, PullNumber, RunId};
pub use input_error::InputError;
pub use keys::{DeliveryId, RepoId, RunKey, RunNumber};
pub use plan::{Budget, LeftOut, MatrixEntry, Plan, PlanRequest, Planned, StoredPlan};
pub use repo_name::RepoName;
pub use rerun::{Asker, Rerun, RerunState, Via};
pub use runs::attempts::{Counted, count_once};
pub use runs::clock::RunClock;
pub use runs::commands::Command;
pub use runs::details::{Cache, ErrorKind, JobError, PassedTest, TestFailure, Tests, Timing};
pub use runs::document::{Document, Parsed};
pub use runs::gates::Gate;
pub use runs::job::{Job, Origin};
pub use runs::job_set::{JobNumber, JobSet, NumberedJob};
pub use runs::run::{PullLink, Run};
pub use runs::status::Status;
pub use runs::tags::{NO_VALUE, PROJECT, RUNNER, Tags, flatten_tags};
pub use runs::tested_code::{Target, TestedCode};
pub use runs::totals::{Standing, Totals};
pub use time::{Time, TimeSpan, seconds_between};
pub use versions::{ANALYSIS_VERSION, SIGNATURE_VERSION};
