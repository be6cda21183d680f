//! `matrixlens show`.

use crate::ci::CiEnvironment;
use crate::connection::{Client, Connection, Refusal};
use crate::output;
use crate::run_flags;
use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use matrixlens_core::model::text::without_controls;
use matrixlens_core::model::{CommitSha, PullNumber, RepoName, Style, Totals};
use matrixlens_core::render::{Format, MARKER, gaps, words};
use matrixlens_core::report::{Clearance, Doubt, Evidence, Gap, Problem};
use matrixlens_core::wire::encoded;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

const TIMEOUT: Duration = Duration::from_secs(120);
const ASK_EVERY: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(15);
/// Counted from the end of the run. A log may still excuse its job.
const LOGS_AWAITED_FOR: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FailOn {
    /// A failure that is `new` or `unknown`
    New,
    /// Any failure
    Any,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject"))]
pub struct Args {
    /// The repository [default: what the CI system's variables say]
    #[arg(long, value_name = "OWNER/REPO", value_parser = RepoName::from_path)]
    repo: Option<RepoName>,
    /// All workflows of the pull request's latest commit [default: the CI job's own, or else its run]
    #[arg(long, value_name = "N", group = "subject")]
    pr: Option<PullNumber>,
    /// One run, by the CI system's id
    #[arg(long, value_name = "ID", group = "subject")]
    run: Option<String>,
    /// Take only the results of this commit of the pull request
    #[arg(long, conflicts_with = "run")]
    sha: Option<String>,
    /// Markdown or JSON
    #[arg(long, default_value = "md", ignore_case = true)]
    format: Format,
    /// The report's style [default: brief in a terminal, else the config's]
    #[arg(long, ignore_case = true)]
    style: Option<Style>,
    /// Show progress until the end
    #[arg(long)]
    wait: bool,
    /// Give up waiting after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 6 * 3600, requires = "wait")]
    timeout: u64,
    /// Exit with 1 on such a failure, and while a result is missing
    #[arg(long, ignore_case = true)]
    fail_on: Option<FailOn>,
    #[command(flatten)]
    connection: Connection,
}

/// What a pull request's report and a run's have in common.
#[derive(Deserialize)]
struct State {
    sha: Option<CommitSha>,
    /// A run's report has this field in `run`.
    finished: Option<bool>,
    #[serde(default)]
    run: RunState,
    clearance: Clearance,
    gaps: Vec<Gap>,
    totals: Totals,
    problems: Vec<Problem>,
}

#[derive(Default, Deserialize)]
struct RunState {
    finished: bool,
}

impl State {
    fn has_ended(&self) -> bool {
        self.finished.unwrap_or(self.run.finished) && self.clearance != Clearance::Pending
    }

    fn awaits_logs(&self) -> bool {
        let is_unread = |problem: &Problem| {
            matches!(
                problem.evidence,
                Evidence::None {
                    doubt: Some(Doubt::LogUnread),
                    ..
                }
            )
        };
        self.problems.iter().any(is_unread)
    }

    fn check(&self, fail_on: FailOn) -> Result<()> {
        match self.clearance {
            Clearance::Blocked => bail!("a failure is new or unknown"),
            _ if fail_on == FailOn::Any && self.totals.is_red() => {
                bail!("{}", words::tally(&self.totals))
            }
            Clearance::Pending => bail!("CI has not ended. --wait waits for that"),
            Clearance::Incomplete => {
                let gaps = gaps::describe(&self.gaps, true, without_controls);
                bail!("a result is missing: {gaps}")
            }
            Clearance::Clear => Ok(()),
        }
    }
}

/// Whose report is wanted.
struct Subject {
    repo: RepoName,
    /// For messages, such as "pull request 7".
    name: String,
    /// Below `/api/v1`.
    path: String,
    /// Only this commit's results will do.
    sha: Option<String>,
}

impl Subject {
    fn of(args: &Args) -> Result<Self> {
        let environment = CiEnvironment::read();
        let repo = run_flags::repo(args.repo.as_ref(), &environment)?;
        let mut sha = args.sha.clone();
        let (name, below) = match (args.pr, args.run.as_deref(), environment.run.pr) {
            (Some(pr), _, _) => (format!("pull request {pr}"), format!("pulls/{pr}")),
            (None, None, Some(pr)) => {
                // An earlier push's green must not pass for this one's.
                if !environment.run.is_merge_queue() {
                    sha = sha.or(environment.run.sha.map(|sha| sha.to_string()));
                }
                (format!("pull request {pr}"), format!("pulls/{pr}"))
            }
            (None, id, _) => {
                let id = id.unwrap_or(&environment.run.id);
                ensure!(!id.is_empty(), "which report? Give --pr or --run");
                (format!("run {id}"), format!("runs/{}", encoded(id)))
            }
        };
        let path = format!("/repos/{repo}/{below}/report");
        Ok(Self {
            repo,
            name,
            path,
            sha,
        })
    }
}

pub async fn run(args: Args) -> Result<()> {
    let subject = Subject::of(&args)?;
    let client = Client::new(args.connection.clone(), TIMEOUT)?;
    let (json, state) = if args.wait {
        wait(&client, &subject, args.timeout).await?
    } else {
        fetch(&client, &subject).await??
    };
    let path = subject.path;
    match args.format {
        Format::Json => output::print_json(&serde_json::to_string_pretty(&json)?)?,
        Format::Md => {
            let style = args
                .style
                .or(std::io::stdout().is_terminal().then_some(Style::Brief));
            let style = style
                .and_then(|style| style.to_possible_value())
                .map(|style| format!("&style={}", style.get_name()));
            let text = client
                .text(&format!("{path}?format=md{}", style.unwrap_or_default()))
                .await?;
            output::print(text.trim_start_matches(MARKER).trim_start())?;
        }
    }
    args.fail_on.map_or(Ok(()), |fail_on| state.check(fail_on))
}

/// The report does not exist yet, but may still come.
#[derive(Debug, thiserror::Error)]
#[error(
    "the server has no results for {0}, or does not show them to us. A private repository needs MATRIXLENS_TOKEN"
)]
struct NotThere(String);

async fn fetch(client: &Client, subject: &Subject) -> Result<Result<(Value, State), NotThere>> {
    let Subject {
        repo,
        name,
        path,
        sha,
    } = subject;
    let json: Value = match client.call(Method::GET, path, None).await {
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|refusal: &Refusal| refusal.status == StatusCode::NOT_FOUND) =>
        {
            return Ok(Err(NotThere(format!("{name} of {repo}"))));
        }
        json => json?,
    };
    // Tags are read from JSON text, not from a `Value`.
    let state: State =
        serde_json::from_str(&json.to_string()).context("the server is older than this command")?;
    let is_that_commit = |wanted: &String| {
        state
            .sha
            .as_ref()
            .is_some_and(|sha| sha.starts_with(wanted.as_str()) || wanted.starts_with(sha.as_str()))
    };
    Ok(
        match sha.as_ref().filter(|wanted| !is_that_commit(wanted)) {
            Some(wanted) => Err(NotThere(format!("{wanted} as the latest commit of {name}"))),
            None => Ok((json, state)),
        },
    )
}

async fn wait(client: &Client, subject: &Subject, timeout_s: u64) -> Result<(Value, State)> {
    let started = Instant::now();
    let mut ended_at = None;
    let mut said = String::new();
    loop {
        let progress = match fetch(client, subject).await? {
            Ok((json, state)) if state.has_ended() => {
                if !state.awaits_logs()
                    || ended_at.get_or_insert_with(Instant::now).elapsed() > LOGS_AWAITED_FOR
                {
                    return Ok((json, state));
                }
                "Waiting for the logs".to_owned()
            }
            Ok((_, state)) => format!("Waiting: {}", words::tally(&state.totals)),
            Err(not_there) => format!("Waiting: {not_there}"),
        };
        if progress != said {
            output::tell(&progress);
            said = progress;
        }
        if started.elapsed().as_secs() >= timeout_s {
            bail!("CI has not ended after {timeout_s} s");
        }
        tokio::time::sleep((started.elapsed() / 20).clamp(*ASK_EVERY.start(), *ASK_EVERY.end()))
            .await;
    }
}
