//! `matrixlens exec`: runs a build, and reports it as a job.

mod caches;
mod process;
mod signals;
mod streams;

pub use streams::relay;

use crate::ci::CiEnvironment;
use crate::io::size_and_time;
use crate::output;
use crate::report;
use crate::test_files::EarlierFiles;
use anyhow::{Context, Result};
use chrono::Utc;
use matrixlens_core::formats::log::Scanner;
use matrixlens_core::model::{Cache, Job, Run, Status};
use process::Ended;
use std::ffi::OsString;
use std::time::Duration;

/// The longest that a server which does not answer holds the build up.
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[group(id = "exec")]
pub struct Args {
    /// The command and its arguments. No shell reads them
    #[arg(value_name = "COMMAND", last = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    report: report::Args,
}

/// Returns the command's exit code. With `--strict`, our own failure turns 0 into 1.
pub async fn run(
    Args {
        command,
        mut report,
    }: Args,
) -> i32 {
    let environment = CiEnvironment::read();
    let config = report.config().unwrap_or_else(|error| {
        output::warn(error);
        Default::default()
    });
    let mut scanner = Scanner::new(&config.errors, None);
    let mut samples = caches::Samples::begin().await;
    let mut stops = caches::PrintedStops::default();
    let ninja_log_before = report.ninja_log.as_deref().and_then(size_and_time);
    let earlier_reports = EarlierFiles::find(if report.quarantine {
        &report.tests
    } else {
        &[]
    });
    let given_status = report.job.status.replace(Status::Running.into());
    if report.job.duration.is_none() {
        report.job.started_at.get_or_insert_with(Utc::now);
    }
    let identity = identity(&report, &environment);
    let read = |lines: &[u8]| {
        scanner.feed(lines);
        stops.feed(lines);
    };
    let ended = tokio::select! {
        biased;
        ended = process::run(&command, read) => ended,
        (_, never) = async { tokio::join!(announce(&report, &environment, &identity), samples.keep_taking()) } => match never {},
    };
    report.job.status = given_status.or(Some(ended.status.into()));
    if report.job.duration.is_none() {
        report.job.completed_at.get_or_insert(ended.at);
    }
    // Ninja logs only what it has built, so an untouched log tells of an earlier build.
    if ninja_log_before.is_some()
        && ninja_log_before == report.ninja_log.as_deref().and_then(size_and_time)
    {
        report.ninja_log = None;
    }
    let cache = samples.finish(&stops).await;
    let build = Build {
        identity,
        exit_code: ended.code,
        cache,
        scanner,
        earlier_reports,
    };
    let mut code = ended.code;
    let concluding = async {
        let (run, job) = describe(&report, &environment, build).await?;
        if job.quarantined {
            code = 0;
        }
        conclude(&report, report.document(run, job)?).await
    };
    match concluding.await {
        Ok(()) => code,
        // Quarantine hides nothing that the server has not been told of.
        Err(error) => report_error(&error, &report, &ended),
    }
}

/// What we saw of the command.
struct Build<'a> {
    identity: String,
    exit_code: i32,
    cache: Option<Cache>,
    scanner: Scanner<'a>,
    earlier_reports: EarlierFiles,
}

/// Tells this command from the job's others. Where a retry of the job gets no id of its own, as in
/// Jenkins, the same command in the same folder is a retry and replaces its result.
fn identity(report: &report::Args, environment: &CiEnvironment) -> String {
    if environment.job.id.is_some() {
        return format!("{} {}", std::process::id(), Utc::now());
    }
    let folder = std::env::current_dir().unwrap_or_default();
    let workspace = std::env::var_os("WORKSPACE").unwrap_or_default();
    let within = folder.strip_prefix(workspace).unwrap_or(&folder);
    format!("{} {}", within.display(), report.redacted_command_line())
}

fn report_error(error: &anyhow::Error, report: &report::Args, ended: &Ended) -> i32 {
    if report.strictness.strict {
        output::tell(format!("error: {error:#}"));
        return if ended.code == 0 { 1 } else { ended.code };
    }
    output::warn(error);
    ended.code
}

/// Reports the job as running, so that its run is not green if the job is killed. Errors are
/// ignored here, since they recur at the end and are reported then.
async fn announce(report: &report::Args, environment: &CiEnvironment, identity: &str) {
    let document = || {
        let mut job = report
            .job
            .resolve(environment, crate::strictness::Strictness { strict: true })?;
        report::name_command(&mut job, identity);
        report.document(report.run.resolve(environment)?, job)
    };
    if report.output.is_none()
        && let Ok(json) = document()
    {
        let _ = report.send(json).await;
    }
}

async fn describe(
    report: &report::Args,
    environment: &CiEnvironment,
    build: Build<'_>,
) -> Result<(Run, Job)> {
    let mut job = report.job.resolve(environment, report.strictness)?;
    job.cache = build.cache;
    let reports = report.add_reports(&mut job, &build.earlier_reports)?;
    report.add_log(&mut job)?;
    if report.log.is_none() && job.status().is_failure() {
        build.scanner.finish_in_job().add_to(&mut job);
    }
    report::add_exit_code(&mut job, build.exit_code.into());
    let run = report.run.resolve(environment)?;
    report
        .ask_quarantine(&run, &mut job, &reports, Some(build.exit_code.into()))
        .await?;
    report::name_command(&mut job, &build.identity);
    Ok((run, job))
}

async fn conclude(report: &report::Args, json: String) -> Result<()> {
    if let Some(path) = &report.output {
        return report::write(path, &json);
    }
    let sent = tokio::time::timeout(TIMEOUT, report.send(json)).await;
    // Standard output is the command's.
    output::tell(sent.context("the job was not reported")??);
    Ok(())
}
