//! Reads the logs of failed jobs, and the forge's notes on why a job was stopped.

use super::fetcher::{DOWNLOADS_AT_ONCE, Fetcher};
use super::{Execution, Fetch, FetchKind, State};
use crate::forge::{self, RepoApi, unless_refused};
use crate::ingest::merging::Announce;
use crate::queue::{Outcome, time_until};
use crate::{Result, compute, publishing};
use chrono::{TimeDelta, Utc};
use futures_util::{StreamExt, stream};
use matrixlens_core::formats::log::{Diagnosis, Scanner};
use matrixlens_core::model::{
    Config, ErrorKind, ForgeJobId, Job, Origin, Run, Status, Time, TimeSpan, Timing,
};
use matrixlens_core::report::Matrix;
use std::cmp::Reverse;
use std::collections::HashSet;

/// Logs read for each attempt. When hundreds of jobs fail, a sample shows their errors.
const MAX_LOGS: usize = 30;
/// How many of those logs may be read while the run is still going.
const MAX_EARLY_LOGS: usize = 15;
const MAX_LOG_BYTES: usize = 128 << 20;
const MAX_CANCELLED: usize = 10;
/// The wait before a log is asked for again. It doubles each time.
const FIRST_WAIT: TimeDelta = TimeDelta::seconds(2);
const GIVE_UP_AFTER: TimeDelta = TimeDelta::minutes(4);

/// One log or note to fetch, and then its result.
struct Request {
    fetch: Fetch,
    /// Holds only the job's identity and status.
    job: Job,
    /// When the failed step ran.
    failed_step: Option<TimeSpan>,
}

pub async fn read_stopped_jobs(fetcher: &Fetcher<'_>) -> Result<Outcome> {
    let config = &*fetcher.config;
    let matrix = &fetcher.service.matrix(fetcher.key, config).await?;
    let add = |request| fetch_one(fetcher, request, config);
    let mut answers = stream::iter(requests(matrix, &fetcher.tried))
        .map(add)
        .buffered(DOWNLOADS_AT_ONCE);
    let mut jobs = Vec::new();
    let mut tried = Vec::new();
    let mut result = Ok(());
    while let Some(fetch_one) = answers.next().await {
        match fetch_one {
            Ok(Request { fetch, job, .. }) => {
                jobs.extend(job.error.is_some().then_some(job));
                tried.push(fetch);
            }
            Err(error) => {
                result = Err(error);
                break;
            }
        }
    }
    fetcher.record(jobs, Origin::Forge, &tried).await?;
    // A log without an error changes no job, but it may free a verdict that waited for it.
    if !tried.is_empty() && fetcher.announce == Announce::Yes {
        let repo = fetcher.service.repo(fetcher.key.repo).await?;
        let mut db = fetcher.service.pool.acquire().await?;
        publishing::queue_for_run(&mut db, &repo, &matrix.run).await?;
    }
    result?;
    let not_yet_due = fetcher
        .tried
        .iter()
        .filter_map(next_try)
        .filter(|due| *due > Utc::now());
    let next = tried.iter().filter_map(next_try).chain(not_yet_due).min();
    Ok(next.map_or(Outcome::Done, |due| {
        Outcome::Later(time_until(due).unwrap_or_default())
    }))
}

/// When to try the fetch again. `None` if it needs no further try.
fn next_try(fetch: &Fetch) -> Option<Time> {
    let wait = (fetch.tried_at - fetch.first_tried_at).max(FIRST_WAIT);
    matches!(fetch.state, State::Missing | State::BrokeOff).then_some(fetch.tried_at + wait)
}

fn requests(matrix: &Matrix, tried: &[Fetch]) -> Vec<Request> {
    let latest = matrix.latest();
    let earlier = matrix.jobs.iter().flat_map(|counted| &counted.earlier);
    let is_unexplained = |job: &&Job| job.origin == Origin::Forge && job.first_error().is_none();
    let has_failed = |job: &&Job| is_unexplained(job) && job.is_red_in_ci();
    let mut chooser = Chooser {
        run: &matrix.run,
        tried,
        requests: Vec::new(),
    };
    chooser.again(latest.clone().chain(earlier.clone()).filter(has_failed));
    let allowance = if matrix.run.finished {
        MAX_LOGS
    } else {
        MAX_EARLY_LOGS
    };
    chooser.spread_evenly(FetchKind::Log, allowance, latest.clone().filter(has_failed));
    chooser.spread_evenly(
        FetchKind::Log,
        allowance,
        earlier.clone().filter(has_failed),
    );
    if matrix.run.finished {
        // A job that ran out of time is listed as cancelled, and ran longer than those that were
        // cancelled with it.
        let ran_for = |job: &Job| Some(job.completed_at? - job.started_at?);
        let was_stopped = |job: &&Job| job.status() == Status::Cancelled && ran_for(job).is_some();
        let mut cancelled: Vec<&Job> = latest
            .chain(earlier)
            .filter(is_unexplained)
            .filter(was_stopped)
            .collect();
        cancelled.sort_by_key(|job| Reverse(ran_for(job)));
        chooser.spread_evenly(
            FetchKind::Notes,
            MAX_CANCELLED,
            cancelled.into_iter().take(MAX_CANCELLED),
        );
    }
    chooser.requests
}

struct Chooser<'a> {
    run: &'a Run,
    tried: &'a [Fetch],
    requests: Vec<Request>,
}

impl Chooser<'_> {
    /// Adds the logs whose next try is due. They have already counted against the allowance.
    fn again<'j>(&mut self, jobs: impl Iterator<Item = &'j Job>) {
        let is_due = |one: &&Fetch| next_try(one).is_some_and(|due| due <= Utc::now());
        let due: Vec<&Fetch> = self.tried.iter().filter(is_due).collect();
        for job in jobs {
            if let Some(fetch) = due
                .iter()
                .find(|one| Some(one.execution(self.run)) == Execution::of(job, self.run))
            {
                self.add(job, **fetch);
            }
        }
    }

    /// Uses up the allowance evenly across the job names, to find as many distinct errors as it
    /// can.
    fn spread_evenly<'j>(
        &mut self,
        kind: FetchKind,
        allowance: usize,
        jobs: impl Iterator<Item = &'j Job>,
    ) {
        let asked = self.requests.iter().map(|request| &request.fetch);
        let of_kind = self
            .tried
            .iter()
            .chain(asked)
            .filter(|one| one.kind == kind);
        let used: HashSet<i64> = of_kind
            .clone()
            .filter(|one| one.attempt == self.run.attempt())
            .map(|one| one.forge_id)
            .collect();
        let known: HashSet<Execution> = of_kind.map(|one| one.execution(self.run)).collect();
        let open: Vec<_> = jobs
            .filter_map(|job| Some((job, Execution::of(job, self.run)?)))
            .filter(|(_, execution)| !known.contains(execution))
            .collect();
        let count = allowance.saturating_sub(used.len()).min(open.len());
        for (job, execution) in (0..count).map(|nth| open[nth * open.len() / count]) {
            let attempt = execution.attempt.unwrap_or(self.run.attempt());
            self.add(job, Fetch::done(kind, execution.job, attempt));
        }
    }

    fn add(&mut self, job: &Job, fetch: Fetch) {
        let step = job
            .steps
            .iter()
            .find(|step| Some(&step.name) == job.failed_step.as_ref());
        let failed_step = step.and_then(Timing::span);
        let job = Job {
            name: job.name.clone(),
            id: job.id.clone(),
            attempt: job.attempt,
            status: job.status,
            ..Job::default()
        };
        self.requests.push(Request {
            fetch,
            job,
            failed_step,
        });
    }
}

/// Fetches the log or the notes, and adds their errors to the request's job.
async fn fetch_one(
    fetcher: &Fetcher<'_>,
    mut request: Request,
    config: &Config,
) -> Result<Request> {
    let Request {
        fetch,
        job,
        failed_step,
    } = &mut request;
    let id = ForgeJobId(fetch.forge_id);
    let is_first_try = fetch.state == State::Done;
    fetch.tried_at = Utc::now();
    let has_waited = fetch.tried_at - fetch.first_tried_at >= GIVE_UP_AFTER;
    let is_last_try = fetcher.announce == Announce::No || (fetcher.run.finished && has_waited);

    let mut log = Log::empty(State::Done);
    if fetch.kind == FetchKind::Log {
        log = read_log(
            &*fetcher.api,
            id,
            job.attempt(),
            Scanner::new(&config.errors, *failed_step),
        )
        .await?;
    }
    match log.state {
        State::Missing if is_last_try => log.state = State::Done,
        State::BrokeOff if is_last_try => log.state = State::Partial,
        State::BrokeOff => log = Log::empty(State::BrokeOff),
        _ => {}
    }
    let is_unsure = log.diagnosis.errors.first().is_none_or(|error| error.guess);
    if is_unsure && (log.state == State::Done || (log.state == State::Missing && is_first_try)) {
        let noted = read_notes(&*fetcher.api, id, job, config).await?;
        // A lost runner leaves no log. After any other note, we keep waiting for the log.
        let settles_it = noted.errors.first().is_some_and(|error| {
            let is_better = !error.guess || log.diagnosis.errors.is_empty();
            error.kind == Some(ErrorKind::Infrastructure) || (log.state == State::Done && is_better)
        });
        if settles_it {
            log = Log {
                diagnosis: noted,
                state: State::Done,
            };
        }
    }
    fetch.state = log.state;
    // Keep the forge's own name for the step.
    Diagnosis {
        step: None,
        ..log.diagnosis
    }
    .add_to(job);
    Ok(request)
}

struct Log {
    diagnosis: Diagnosis,
    state: State,
}

impl Log {
    fn empty(state: State) -> Self {
        Self {
            diagnosis: Diagnosis::default(),
            state,
        }
    }
}

async fn read_log(
    api: &dyn RepoApi,
    job: ForgeJobId,
    attempt: i32,
    mut scanner: Scanner<'_>,
) -> Result<Log> {
    let mut download = match api.log(job, attempt).await {
        Err(forge::Error::NotFound(_)) => return Ok(Log::empty(State::Missing)),
        Err(forge::Error::Refused(..)) => return Ok(Log::empty(State::Done)),
        download => download?,
    };
    let mut bytes = 0;
    let state = loop {
        match download.chunk().await {
            Ok(None) => break State::Done,
            Err(_) => break State::BrokeOff,
            Ok(Some(_)) if bytes > MAX_LOG_BYTES => break State::Partial,
            Ok(Some(chunk)) => {
                compute(|| scanner.feed(&chunk));
                bytes += chunk.len();
            }
        }
    };
    Ok(Log {
        diagnosis: compute(|| scanner.finish()),
        state,
    })
}

/// Reads the errors in a job's notes, and marks a cancelled job that ran out of time.
async fn read_notes(
    api: &dyn RepoApi,
    id: ForgeJobId,
    job: &mut Job,
    config: &Config,
) -> Result<Diagnosis> {
    let notes = unless_refused(api.notes(id).await)?.unwrap_or_default();
    if job.status() == Status::Cancelled {
        if notes.timeout.is_none() {
            return Ok(Diagnosis::default());
        }
        job.status = Some(Status::TimedOut);
    }
    let mut scanner = Scanner::new(&config.errors, None);
    scanner.feed(notes.timeout.unwrap_or(notes.all.join("\n")).as_bytes());
    Ok(scanner.finish())
}
