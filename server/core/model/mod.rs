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

pub use config::{CommentMode, Config, ErrorRule, Project, Style, preview::ConfigPreview};
pub use failures::{
    failure::Failure,
    flake::{Flake, PastFlake, passed_in},
    known_issue::{KnownIssue, KnownIssueMatcher},
    symptom::{Likeness, Symptom},
};
pub use forge_ids::{
    Account, AppId, ArtifactId, CheckRunId, CommentId, ForgeJobId, ForgeRepoId, ForgeRunId,
    InstallationId, IssueNumber,
};
pub use history::{
    configuration::{Configuration, ConfigurationId, Configurations},
    counterparts::{Counterparts, StableIds},
    digest::{Digest, FailedAttempt, MachineId, Moment, Outcome, PastRun, StepSums, StepTotal},
};
pub(crate) use ids::number_id;
pub use ids::{CommitSha, IncidentId, JobId, KnownIssueId, PullNumber, RunId};
pub use input_error::InputError;
pub use keys::{DeliveryId, RepoId, RunKey, RunNumber};
pub use plan::{Budget, LeftOut, MatrixEntry, Plan, PlanRequest, Planned, StoredPlan};
pub use repo_name::RepoName;
pub use rerun::{Asker, Rerun, RerunState, Via};
pub use runs::{
    attempts::{Counted, count_once},
    commands::Command,
    details::{Cache, ErrorKind, JobError, TestFailure, Tests, Timing},
    document::{Document, Parsed},
    gates::Gate,
    job::{Job, Origin},
    job_set::{JobNumber, JobSet, NumberedJob},
    run::{PullLink, Run},
    status::Status,
    tags::{PROJECT, RUNNER, Tags, flatten_tags},
    tested_code::{Target, TestedCode},
    totals::{Standing, Totals},
};
pub use time::{Time, TimeSpan, seconds_between};
pub use versions::{ANALYSIS_VERSION, SIGNATURE_VERSION};
