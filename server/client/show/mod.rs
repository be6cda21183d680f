//! `matrixlens show`.

mod checkout;
mod subject;

use crate::ci::CiEnvironment;
use crate::connection::{Client, Connection};
use crate::io::given;
use crate::output;
use crate::terminal::{self, Format};
use anyhow::{Context, Result, bail};
use checkout::Checkout;
use clap::ValueEnum;
use matrixlens_core::model::text::without_controls;
use matrixlens_core::model::{CommitSha, PullNumber, RepoName, Style, Totals};
use matrixlens_core::render::{MARKER, gaps, words};
use matrixlens_core::report::{Clearance, Doubt, Evidence, Gap, Problem};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;
use std::time::{Duration, Instant};
use subject::{NotThere, Subject};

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
    /// The repository [default: the CI job's, or the checkout's]
    #[arg(long, value_name = "OWNER/REPO", value_parser = RepoName::from_path)]
    repo: Option<RepoName>,
    /// All workflows of the pull request's latest commit [default: the CI job's or the branch's, or else its run]
    #[arg(long, value_name = "N", group = "subject")]
    pr: Option<PullNumber>,
    /// One run, by the CI system's id
    #[arg(long, value_name = "ID", group = "subject")]
    run: Option<String>,
    /// Take only the results of this commit of the pull request
    #[arg(long, conflicts_with = "run")]
    sha: Option<String>,
    /// Text, Markdown or JSON [default: text in a terminal, else md]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The report's style [default: brief for text, else the config's]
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
    /// A run's report has this field and the next in `run`.
    sha: Option<CommitSha>,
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
    sha: Option<CommitSha>,
    finished: bool,
}

impl State {
    fn sha(&self) -> Option<&CommitSha> {
        self.sha.as_ref().or(self.run.sha.as_ref())
    }

    fn is_of_commit(&self, wanted: &str) -> bool {
        self.sha()
            .is_some_and(|sha| sha.starts_with(wanted) || wanted.starts_with(sha.as_str()))
    }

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

struct Fetched {
    subject: Subject,
    json: Value,
    state: State,
}

struct Search<'a> {
    args: &'a Args,
    environment: CiEnvironment,
    checkout: Option<Checkout>,
    client: Client,
}

pub async fn run(args: Args) -> Result<()> {
    let search = Search::new(&args)?;
    let Fetched {
        subject,
        json,
        state,
    } = if args.wait {
        search.wait().await?
    } else {
        search.fetch().await??
    };
    if let Some(checkout) = &search.checkout {
        let is_its_repo = checkout
            .repos
            .iter()
            .any(|repo| repo.same_as(&subject.repo));
        if is_its_repo && given(args.connection.server.clone()).is_some() {
            checkout.remember_server(search.client.server());
        }
        if args.pr.is_none() && args.run.is_none() {
            say_what_was_found(&subject, &state, checkout);
        }
    }
    let in_format = |format: &str, style: Option<Style>| {
        let style = style.and_then(|style| style.to_possible_value());
        let style = style.map(|style| format!("&style={}", style.get_name()));
        format!(
            "{}?format={format}{}",
            subject.path,
            style.unwrap_or_default()
        )
    };
    match args.format.unwrap_or_else(Format::for_stdout) {
        Format::Json => output::print_json(&serde_json::to_string_pretty(&json)?)?,
        Format::Md => {
            let text = search.client.text(&in_format("md", args.style)).await?;
            output::print(text.trim_start_matches(MARKER).trim_start())?;
        }
        Format::Text => {
            let path = in_format("briefing", args.style);
            terminal::print(&search.client.call(Method::GET, &path, None).await?)?;
        }
    }
    args.fail_on.map_or(Ok(()), |fail_on| state.check(fail_on))
}

fn say_what_was_found(subject: &Subject, state: &State, checkout: &Checkout) {
    output::tell(format!("Found {} in {}.", subject.name, subject.repo));
    if let Some(sha) = state.sha()
        && !state.is_of_commit(&checkout.head)
    {
        let [theirs, ours] = [sha, &*checkout.head].map(words::short_sha);
        output::tell(format!("It ran for {theirs}, and you are at {ours}."));
    }
}

impl<'a> Search<'a> {
    fn new(args: &'a Args) -> Result<Self> {
        let environment = CiEnvironment::read();
        let checkout = if environment.repo.is_none() {
            Checkout::here()
        } else {
            None
        };
        let mut connection = args.connection.clone();
        connection.server =
            given(connection.server).or_else(|| checkout.as_ref()?.remembered_server());
        Ok(Self {
            args,
            environment,
            checkout,
            client: Client::new(connection, TIMEOUT)?,
        })
    }

    async fn fetch(&self) -> Result<Result<Fetched, NotThere>> {
        let finding = Subject::find(
            self.args,
            &self.environment,
            self.checkout.as_ref(),
            &self.client,
        );
        let subject = match finding.await? {
            Ok(subject) => subject,
            Err(not_there) => return Ok(Err(not_there)),
        };
        let Subject {
            repo,
            name,
            path,
            sha,
        } = &subject;
        let Some(json) = self.client.get_if_there::<Value>(path).await? else {
            return Ok(Err(NotThere(format!("{name} of {repo}"))));
        };
        // Tags are read from JSON text, not from a `Value`.
        let state: State = serde_json::from_str(&json.to_string())
            .context("the server is older than this command")?;
        Ok(
            match sha.as_ref().filter(|wanted| !state.is_of_commit(wanted)) {
                Some(wanted) => Err(NotThere(format!("{wanted} as the latest commit of {name}"))),
                None => Ok(Fetched {
                    subject,
                    json,
                    state,
                }),
            },
        )
    }

    async fn wait(&self) -> Result<Fetched> {
        let timeout_s = self.args.timeout;
        let started = Instant::now();
        let mut ended_at = None;
        let mut said = String::new();
        loop {
            let progress = match self.fetch().await? {
                Ok(fetched) if fetched.state.has_ended() => {
                    if !fetched.state.awaits_logs()
                        || ended_at.get_or_insert_with(Instant::now).elapsed() > LOGS_AWAITED_FOR
                    {
                        return Ok(fetched);
                    }
                    "Waiting for the logs".to_owned()
                }
                Ok(Fetched { state, .. }) => format!("Waiting: {}", words::tally(&state.totals)),
                Err(not_there) => format!("Waiting: {not_there}"),
            };
            if progress != said {
                output::tell(&progress);
                said = progress;
            }
            if started.elapsed().as_secs() >= timeout_s {
                bail!("CI has not ended after {timeout_s} s");
            }
            tokio::time::sleep(
                (started.elapsed() / 20).clamp(*ASK_EVERY.start(), *ASK_EVERY.end()),
            )
            .await;
        }
    }
}
