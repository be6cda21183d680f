//! Gitea Actions, whose runner sets GitHub's variables with some other meanings.

use super::{CiEnvironment, LegNames, github};
use matrixlens_core::forge::gitea::workflow_event;

pub(super) fn read() -> CiEnvironment {
    let mut environment = github::read();
    let run = &mut environment.run;
    run.event = run
        .event
        .as_deref()
        .map(|event| workflow_event(event).to_owned());
    run.url = github::run_page("GITHUB_RUN_NUMBER");
    run.retries_single_jobs = true;
    run.tests_head = run.is_pull_request();
    environment.job.leg_names = Some(LegNames::Sorted);
    environment
}
