//! `matrixlens report`: describes the job that it runs in.

use crate::ci::CiEnvironment;
use crate::connection::{Client, Connection};
use crate::io;
use crate::job_flags::JobFlags;
use crate::output;
use crate::quarantine::{Question, Reports};
use crate::run_flags::RunFlags;
use crate::strictness::Strictness;
use crate::test_files::{self, EarlierFiles};
use anyhow::{Context, Result};
use matrixlens_core::formats::redact::Redactor;
use matrixlens_core::formats::{cache, log, ninja};
use matrixlens_core::model::failures::crash::is_abnormal_end;
use matrixlens_core::model::text::{self, fingerprint};
use matrixlens_core::model::{
    Cache, Command, Config, Document, Failure, Job, JobError, Run, Status, limits,
};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A server that hangs must not hold the build up for long.
const TIMEOUT: Duration = Duration::from_secs(15);

/// Nobody reads a longer document, so it is sent without indentation.
const PRETTY_BYTES: usize = 256 << 10;

#[derive(clap::Args)]
pub struct Args {
    /// Statistics of sccache or ccache, as text or JSON
    #[arg(long, value_name = "FILE")]
    cache: Option<PathBuf>,
    /// Test reports: JUnit XML, CTest's Test.xml, TRX, NUnit, xUnit.net, GoogleTest's JSON, CTRF or
    /// the output of `go test -json`
    #[arg(long, visible_alias = "junit", value_name = "GLOB", num_args = 1..)]
    pub(super) tests: Vec<String>,
    /// Exit with 0 if the only failures are quarantined tests. `report` otherwise exits with 1 for a
    /// failure
    #[arg(long)]
    pub(super) quarantine: bool,
    /// The job's log, from which the error is taken
    #[arg(long, value_name = "FILE")]
    pub(super) log: Option<PathBuf>,
    /// Ninja's log, from which the slowest targets are taken
    #[arg(long, value_name = "FILE")]
    pub(super) ninja_log: Option<PathBuf>,
    /// A config whose `[[errors]]` rules point at error lines. The server's config decides what the
    /// lines mean [default: matrixlens.toml in .gitea or .github, if it is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Write the run document instead of sending it. `-` is standard output
    #[arg(long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    #[command(flatten)]
    pub(super) strictness: Strictness,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    pub(super) job: JobFlags,
    #[command(flatten)]
    pub(super) run: RunFlags,
}

pub async fn run(args: Args) -> Result<()> {
    let environment = CiEnvironment::read();
    let mut job = args.job.resolve(&environment, args.strictness)?;
    let reports = args.add_reports(&mut job, &EarlierFiles::default())?;
    let exit_code = args.job.status.and_then(|reported| reported.exit_code);
    if args.quarantine && exit_code.is_none() && shows_a_hidden_failure(&job, &reports) {
        job.status = Some(Status::Failed);
    }
    args.add_log(&mut job)?;
    add_exit_code(&mut job, exit_code.unwrap_or_default());
    let run = args.run.resolve(&environment)?;
    args.ask_quarantine(&run, &mut job, &reports, exit_code)
        .await?;
    let is_let_pass = job.quarantined;
    let has_failed = job.is_red_in_ci() || job.status() == Status::Cancelled;
    // At a forge, and without `--status`, the result is the whole job's and no command's.
    if let Some(reported) = args.job.status
        && reported.status.is_finished()
        && !environment.has_forge
    {
        // Without a job id, a second report must count as a retry and replace the first.
        let is_one_execution = job.id.is_some();
        let words = if is_one_execution {
            args.redacted_command_line()
        } else {
            String::new()
        };
        name_command(&mut job, &words);
    }
    let json = args.document(run, job)?;
    match &args.output {
        Some(path) => write(path, &json)?,
        // Quarantine hides nothing that the server has not been told of.
        None if is_let_pass => output::print(&args.send(json).await?)?,
        None => args
            .strictness
            .allow(args.send(json).await)?
            .map_or(Ok(()), |url| output::print(&url))?,
    }
    anyhow::ensure!(!(args.quarantine && has_failed), "the job has failed");
    Ok(())
}

fn read_cache_counts(file: &[u8]) -> Result<Cache> {
    let statistics = text::decode(file);
    let counts = cache::read(&statistics)?;
    if counts == Cache::default() && cache::is_of_an_unused_server(&statistics) {
        output::warn(
            "sccache has seen no compilation. It forgets its counts after ten idle minutes, \
             unless SCCACHE_IDLE_TIMEOUT is 0",
        );
    }
    Ok(counts)
}

/// A step that may fail leaves its job's status as it was, so only the reports show the failure.
fn shows_a_hidden_failure(job: &Job, reports: &Reports) -> bool {
    let has_failed_tests = job.tests.as_ref().is_some_and(|tests| tests.failed > 0);
    matches!(job.status(), Status::Passed | Status::Running)
        && (has_failed_tests || reports.doubtful.is_some())
}

/// Marks the job's result as that of one command, which no other command of the job replaces.
pub(super) fn name_command(job: &mut Job, words: &str) {
    job.commands = vec![Command {
        id: format!("{:016x}", fingerprint([words])),
        status: job.status(),
    }];
}

/// A program that is killed by a signal prints nothing, so only its exit code shows the crash.
pub(super) fn add_exit_code(job: &mut Job, code: i64) {
    const KILLED: i64 = 137;
    job.partial |= code == KILLED && !job.failed_tests().is_empty();
    let line = format!("Process completed with exit code {code}.");
    let is_reported = Failure::all_of(job).iter().any(|one| one.is_abnormal_end);
    if job.status().is_failure() && is_abnormal_end(&line) && !is_reported {
        let mut errors: Vec<JobError> = job.all_errors().cloned().collect();
        errors.push(JobError {
            line: Some(line),
            ..JobError::default()
        });
        job.set_errors(errors);
    }
}

pub(super) fn write(path: &Path, json: &str) -> Result<()> {
    if path == "-" {
        return output::print_json(json);
    }
    std::fs::write(path, json).with_context(|| format!("cannot write {}", path.display()))
}

impl Args {
    pub(super) fn config(&self) -> Result<Config> {
        let in_checkout = Some(io::config_in_checkout()).filter(|path| path.exists());
        self.config
            .as_deref()
            .or(in_checkout)
            .map_or(Ok(Config::default()), io::read_config)
    }

    pub(super) fn add_reports(&self, job: &mut Job, earlier: &EarlierFiles) -> Result<Reports> {
        let strictness = self.strictness;
        job.cache = strictness
            .read(self.cache.as_deref(), read_cache_counts)?
            .or(job.cache);
        job.targets = strictness
            .read(self.ninja_log.as_deref(), |file| {
                ninja::read(&text::decode(file))
            })?
            .unwrap_or_default();
        test_files::add_tests(job, &self.tests, earlier, strictness)
    }

    pub(super) fn add_log(&self, job: &mut Job) -> Result<()> {
        let strictness = self.strictness;
        // A log that ends well has no error, whatever it printed on the way.
        if let Some(path) = self.log.as_deref()
            && !job.passed()
        {
            let config = strictness.allow(self.config())?.unwrap_or_default();
            let scan = |file| {
                log::read(file, &config.errors)
                    .with_context(|| format!("cannot read {}", path.display()))
            };
            let diagnosis = strictness.allow(io::open(path).and_then(scan))?;
            diagnosis.unwrap_or_default().add_to(job);
        }
        Ok(())
    }

    /// With `--quarantine`, lets the job pass if the server says that it may.
    pub(super) async fn ask_quarantine(
        &self,
        run: &Run,
        job: &mut Job,
        reports: &Reports,
        exit_code: Option<i64>,
    ) -> Result<()> {
        if !self.quarantine || !job.status().is_failure() {
            return Ok(());
        }
        let mut asked = job.clone();
        asked
            .tests
            .iter_mut()
            .for_each(|tests| tests.passes.clear());
        let question = Question {
            connection: &self.connection,
            repo: &run.repo,
            document: self.document(run.clone(), asked)?,
            reports,
            exit_code,
        };
        question.settle(job).await;
        Ok(())
    }

    /// Our command line without its secrets, since even a hash of a short one gives it away.
    pub(super) fn redacted_command_line(&self) -> String {
        let words = std::env::args_os().skip(1);
        let words: Vec<String> = words.map(|word| word.to_string_lossy().into()).collect();
        self.redactor().redact(&words.join(" "))
    }

    fn redactor(&self) -> Redactor {
        let variables = std::env::vars_os().map(|(name, value)| {
            (
                name.to_string_lossy().into(),
                value.to_string_lossy().into(),
            )
        });
        let token = self.connection.token.clone();
        Redactor::new(variables.chain(token.map(|token| ("TOKEN".to_owned(), token))))
    }

    /// The run document as JSON, with secrets masked.
    pub(super) fn document(&self, run: Run, job: Job) -> Result<String> {
        let document = Document {
            run,
            jobs: vec![job],
        };
        let mut json = serde_json::to_value(&document)?;
        redact(&mut json, "", false, &self.redactor());
        // The repository and the run's id must arrive unmasked.
        json["repo"] = document.run.repo.as_str().into();
        json["id"] = document.run.id.as_str().into();
        let json = fit(json)?;
        Document::parse(json.as_bytes())?;
        Ok(json)
    }

    /// Gives the address of the run's page.
    pub(super) async fn send(&self, json: String) -> Result<String> {
        let sent = async {
            let client = Client::connect(self.connection.clone(), TIMEOUT).await?;
            client.upload(json.into_bytes()).await
        };
        sent.await.context("the job was not reported")
    }
}

/// The document as text. Passed tests are left unnamed rather than make it too large to be taken.
fn fit(mut json: Value) -> Result<String> {
    let text = serde_json::to_string_pretty(&json)?;
    if text.len() <= PRETTY_BYTES {
        return Ok(text);
    }
    let text = serde_json::to_string(&json)?;
    if text.len() <= limits::DOCUMENT_BYTES {
        return Ok(text);
    }
    if let Some(passes) = json.pointer_mut("/jobs/0/tests/passes") {
        output::warn("the passed tests are only counted, because their names are too long");
        passes.take();
    }
    Ok(serde_json::to_string(&json)?)
}

/// The fields of a job that are read from what it printed or wrote, with all that they hold.
const PRINTED_FIELDS: [&str; 6] = [
    "error",
    "errors",
    "tests",
    "targets",
    "steps",
    "failed_step",
];

/// `field` names the document's field that holds `json`. `is_within_printed` says whether that
/// field lies within one of `PRINTED_FIELDS`.
fn redact(json: &mut Value, field: &str, is_within_printed: bool, redactor: &Redactor) {
    let is_printed = is_within_printed || PRINTED_FIELDS.contains(&field);
    match json {
        Value::String(text) => match field {
            // Our own words hold no secret, even if a secret happens to equal one.
            "status" | "kind" | "commands" => {}
            _ if is_printed || matches!(field, "title" | "url") => *text = redactor.redact(text),
            _ => *text = redactor.redact_name(text),
        },
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| redact(item, field, is_printed, redactor)),
        Value::Object(fields) => {
            for (name, value) in fields {
                // A tag may have any name.
                let inner = if matches!(field, "tags" | "commands") {
                    field
                } else {
                    name
                };
                redact(value, inner, is_printed, redactor);
            }
        }
        _ => {}
    }
}
