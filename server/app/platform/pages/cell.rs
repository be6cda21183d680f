//! A piece of text in a table or a heading, with its link and its look.

use super::{Ago, Params, Tone};
use matrixlens_core::model::text::clip;
use matrixlens_core::model::{
    CommitSha, Job, Outcome, RepoName, Run, RunId, Standing, Status, Time, Totals,
};
use matrixlens_core::render::{web_url, words};
use matrixlens_core::report::{Condition, Evidence, Ranges, Witness, is_setup};
use matrixlens_core::wire::{error_path, incident_path, run_path, test_path};

/// A table shows this much of a cell's text. The CSV has all of it.
const BYTES_SHOWN: usize = 300;

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub href: Option<String>,
    pub class: &'static str,
    /// A symbol before the text, so that colour is never the only cue.
    pub sign: &'static str,
    /// A tooltip, which screen readers also announce.
    pub hint: Option<String>,
    /// Tab skips the link, because the page has a great many like it.
    pub is_skipped_by_tab: bool,
    /// The length of a bar, in percent.
    pub bar: Option<u8>,
    /// The value that the CSV has in place of the text: seconds, or a count.
    pub number: Option<f64>,
    /// What the page shows in place of the text.
    pub time: Option<Ago>,
    /// A second, quieter line, which the CSV leaves out.
    pub detail: Option<String>,
    /// The commit that the text names, for `Service::describe_commits`.
    pub commit: Option<CommitSha>,
    /// The text is a job's name, of which its table may fold the start.
    pub is_a_job: bool,
    /// How many bytes at the start of the text are folded.
    pub folded: usize,
}

impl Cell {
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn maybe(text: Option<impl Into<String>>) -> Self {
        text.map(Self::new).unwrap_or_default()
    }

    pub fn job(name: impl Into<String>) -> Self {
        Self {
            is_a_job: true,
            ..Self::new(name).class("name")
        }
    }

    /// Folds the start of the text, if it is this prefix.
    pub fn fold(&mut self, prefix: &str) {
        if self.text.starts_with(prefix) {
            self.folded = prefix.len();
        }
    }

    pub fn folded_text(&self) -> &str {
        self.text.get(..self.folded).unwrap_or_default()
    }

    /// The text after its folded start, clipped.
    pub fn shown_text(&self) -> String {
        clip(
            self.text.get(self.folded..).unwrap_or(&self.text),
            BYTES_SHOWN,
        )
    }

    pub fn detail(self, detail: Option<String>) -> Self {
        Self { detail, ..self }
    }

    pub fn owners(owners: &[String]) -> Self {
        Self::new(owners.join(", ")).class("quiet")
    }

    pub fn to(self, href: impl Into<String>) -> Self {
        Self {
            href: Some(href.into()),
            ..self
        }
    }

    pub fn class(self, class: &'static str) -> Self {
        Self { class, ..self }
    }

    pub fn hint(self, hint: String) -> Self {
        Self {
            hint: Some(hint),
            ..self
        }
    }

    pub fn figure(number: Option<f64>, spell: impl Fn(f64) -> String) -> Self {
        Self {
            number,
            ..Self::maybe(number.map(spell)).class("number")
        }
    }

    pub fn count(count: impl TryInto<u32>) -> Self {
        Self::figure(count.try_into().ok().map(f64::from), |count| {
            count.to_string()
        })
    }

    pub fn duration(seconds: Option<f64>) -> Self {
        Self::figure(seconds, spell_duration)
    }

    /// A difference in seconds, where less is better.
    pub fn change(seconds: Option<f64>) -> Self {
        let cell = Self::figure(seconds, |s| {
            format!(
                "{}{}",
                if s < 0.0 { '−' } else { '+' },
                spell_duration(s.abs())
            )
        });
        cell.class(if seconds.is_some_and(|seconds| seconds > 0.0) {
            "number worse"
        } else {
            "number better"
        })
    }

    pub fn percent(percent: Option<u64>) -> Self {
        Self::figure(percent.map(|percent| percent as f64), |percent| {
            format!("{percent}%")
        })
    }

    pub fn percent_bar(percent: Option<u64>, class: &'static str) -> Self {
        Self {
            bar: percent.map(|percent| percent as u8),
            ..Self::percent(percent).class(class)
        }
    }

    pub fn time(time: Option<Time>) -> Self {
        Self {
            time: time.map(Ago),
            ..Self::maybe(time.map(|time| time.format("%F %R").to_string())).class("quiet")
        }
    }

    pub fn toned(tone: Tone, text: impl Into<String>) -> Self {
        Self {
            sign: tone.sign(),
            ..Self::new(text).class(tone.class())
        }
    }

    pub fn standing(standing: Standing, text: impl Into<String>) -> Self {
        Self::toned(Tone::of(standing), text)
    }

    /// A job's result in a past run.
    pub fn past_result(outcome: &Outcome) -> Self {
        Self::status(outcome.status, outcome.allowed_to_fail)
    }

    fn status(status: Status, allowed_to_fail: bool) -> Self {
        match status {
            Status::Passed => Self::standing(Standing::Passed, status.word()),
            Status::Failed | Status::TimedOut if allowed_to_fail => {
                Self::standing(Standing::NoResult, "failed, allowed")
            }
            Status::Failed | Status::TimedOut => Self::standing(Standing::Failed, status.word()),
            Status::Queued | Status::Running => Self::standing(Standing::Running, status.word()),
            Status::Cancelled | Status::Skipped => {
                Self::standing(Standing::NoResult, status.word())
            }
        }
    }

    pub fn result(job: &Job) -> Self {
        if job.quarantined && job.broke() {
            return Self::toned(Tone::Warning, "failed, in quarantine");
        }
        Self::status(job.status(), job.allow_failure == Some(true))
    }

    pub fn tally(run: &Run, totals: &Totals) -> Self {
        Self::toned(
            Tone::of_jobs(Standing::of_run(run, totals), totals),
            words::tally(totals),
        )
    }

    pub fn run(repo: &RepoName, id: &RunId) -> Self {
        Self::new(id.as_str()).to(run_path(repo, id))
    }

    /// Whether a step is set-up or the job's own work.
    pub fn step_kind(step: &str) -> Self {
        Self::new(if is_setup(step) { "set-up" } else { "work" }).class("quiet")
    }

    /// A condition, linked to this page filtered by it.
    pub fn condition(when: &Condition, ranges: &Ranges) -> Self {
        let text = words::condition(when, ranges, words::unquoted);
        Self::new(text)
            .to(Params::selecting(when).link("job-list"))
            .class("prose")
    }

    pub fn commit(sha: Option<&str>) -> Self {
        Self {
            commit: sha.map(CommitSha::from),
            ..Self::maybe(sha.map(words::short_sha)).class("code")
        }
    }

    /// A commit, linked to its run.
    pub fn witness(repo: &RepoName, Witness { run, sha }: &Witness) -> Self {
        let text = sha.as_deref().map_or(run.to_string(), words::short_sha);
        Self {
            commit: sha.clone(),
            ..Self::new(text).class("code").to(run_path(repo, run))
        }
    }

    /// Links to the runs, pull requests and issues that the evidence cites.
    pub fn of_evidence(repo: &RepoName, evidence: &Evidence) -> Vec<Self> {
        let to_run = |witness| {
            let run = Self::witness(repo, witness);
            Self {
                text: format!("Run of {}", run.text),
                class: "",
                ..run
            }
        };
        let mut links: Vec<Self> = evidence.witnesses().into_iter().map(to_run).collect();
        links.extend(
            evidence
                .incident()
                .map(|id| Self::new(format!("Incident {id}")).to(incident_path(repo, id))),
        );
        links.extend(
            evidence
                .issue()
                .and_then(web_url)
                .map(|url| Self::new("The known issue").to(url)),
        );
        if let Evidence::Quarantined { .. } = evidence {
            links.push(Self::new("Tests in quarantine").to(format!("/r/{repo}/known")));
        }
        if let Evidence::Machine { .. } = evidence {
            links.push(Self::new("Machines").to(format!("/r/{repo}/machines")));
        }
        links
    }

    /// The job's error, or else its first failed test.
    pub fn first_failure(repo: &RepoName, job: &Job) -> Self {
        match (
            job.first_error().and_then(|error| error.line.as_deref()),
            job.failed_tests().first(),
        ) {
            (Some(line), _) => Self::error(repo, line),
            (None, Some(test)) => Self::test(repo, &test.name),
            (None, None) => Self::default(),
        }
    }

    /// Like `first_failure`, and empty for a job that did not fail.
    pub fn failure_of(repo: &RepoName, job: &Job) -> Self {
        if job.status().is_failure() {
            Self::first_failure(repo, job).class("code error-line")
        } else {
            Self::default()
        }
    }

    /// An error line, linked to the error's history.
    pub fn error(repo: &RepoName, line: &str) -> Self {
        Self {
            href: error_path(repo, line),
            ..Self::new(line).class("prose code")
        }
    }

    /// A file and a line, linked to the source at the tested commit.
    pub fn source(source: &matrixlens_core::report::SourceLine) -> Option<Self> {
        Some(Self::new(source.short_name()).to(source.url.as_ref()?))
    }

    /// A test's name, linked to the test's history.
    pub fn test(repo: &RepoName, name: &str) -> Self {
        Self::new(name)
            .class("prose code")
            .to(test_path(repo, name))
    }

    pub fn for_spreadsheet(&self) -> String {
        let text = match &self.hint {
            Some(hint) if self.text.is_empty() => hint,
            _ => &self.text,
        };
        match self.number {
            Some(number) => ((number * 1000.0).round() / 1000.0).to_string(),
            // A spreadsheet would run such text as a formula.
            None if text.starts_with(['\t', '\r', '\n'])
                || text.trim_start().starts_with(['=', '+', '-', '@']) =>
            {
                format!("'{text}")
            }
            None => text.clone(),
        }
    }
}

/// Build targets are often quicker than a second.
fn spell_duration(seconds: f64) -> String {
    if seconds < 10.0 && seconds.fract() != 0.0 {
        format!("{seconds:.2}s")
    } else {
        words::duration(seconds)
    }
}
