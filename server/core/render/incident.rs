//! An incident in words: the phrases that pages and alerts share, and the text of its issue.

use super::Links;
use super::inert::{self, code, code_cell, link};
use super::probes;
use super::reasons::Markup;
use super::words::{self, Quote, count};
use crate::model::text::{built_in, clip};
use crate::report::incidents::{
    CausingCommit, Change, Clue, Description, Ending, Incident, IncidentState, Suspect,
};
use crate::wire::incident_path;
use regex::Regex;
use std::sync::LazyLock;

const SUSPECTS_LISTED: usize = 20;
const JOBS_LISTED: usize = 30;
const TESTS_LISTED: usize = 5;
pub(super) const OWNERS_NAMED: usize = 10;

/// Describes the affected jobs, such as "cub with ctk=11.1 (15 jobs)".
pub fn scope(incident: &Description, quote: Quote) -> String {
    match &incident.when {
        Some(when) => format!(
            "{} ({})",
            words::condition(when, &incident.ranges, quote),
            count(incident.jobs.len(), "job")
        ),
        None => words::some_of(incident.jobs.iter().map(|job| quote(job)), 2),
    }
}

/// The incident's error line, or else its first failed test.
pub fn symptom(incident: &Description) -> Option<&str> {
    let line = incident
        .error
        .as_ref()
        .and_then(|error| error.line.as_deref());
    line.or(incident.tests.first().map(|test| test.name.as_str()))
        .map(str::trim)
}

/// Says how the incident ended, if it is closed.
pub fn ending(incident: &Incident, markup: &dyn Markup) -> Option<String> {
    if let Some(correction) = incident.corrections.ending() {
        return Some(format!(
            "{} {}.",
            markup.name(&correction.by),
            correction_made(&correction.change, markup)
        ));
    }
    if incident.state == IncidentState::Withdrawn {
        return Some(
            "Withdrawn: it was a flake, an outage, or part of another incident.".to_owned(),
        );
    }
    let Description {
        ending,
        closed_by,
        repair_s,
        ..
    } = &incident.description;
    let (at, after) = (
        markup.commit(closed_by.as_ref()?),
        words::duration((*repair_s)?),
    );
    Some(match (*ending)? {
        Ending::Passed => format!("Repaired at {at}, after {after}."),
        Ending::LeftTheMatrix => {
            format!("Closed at {at}, after {after}: what failed has left the matrix, or may fail.")
        }
    })
}

/// What a person did, worded to follow their name.
pub fn correction_made(change: &Change, markup: &dyn Markup) -> String {
    match change {
        Change::State(IncidentState::Open) => "opened it again".to_owned(),
        Change::State(IncidentState::Closed) => "closed it".to_owned(),
        Change::State(IncidentState::Withdrawn) => "withdrew it".to_owned(),
        Change::MergeInto(other) => format!("merged it into {}", markup.incident(*other)),
        Change::Cause(Some(commit)) => format!("named its cause: {}", cause(commit, markup)),
        Change::Cause(None) => "took back its cause".to_owned(),
        Change::Note(note) => format!("noted: {}", markup.name(note)),
    }
}

/// "abc1234 Use the new API by ann in pull request 7"
pub fn cause(commit: &CausingCommit, markup: &dyn Markup) -> String {
    let mut words = vec![markup.name(&words::short_sha(&commit.sha))];
    words.extend(commit.title.as_deref().map(|title| markup.name(title)));
    words.extend(
        commit
            .author
            .as_deref()
            .map(|author| format!("by {}", markup.name(author))),
    );
    words.extend(
        commit
            .pr
            .map(|pr| format!("in pull request {}", markup.pull(pr))),
    );
    words.join(" ")
}

/// Only the config and CODEOWNERS give owners, so these are the one kind of mention that we make.
fn mention(owner: &str) -> String {
    static HANDLE: LazyLock<Regex> =
        LazyLock::new(|| built_in(r"^@[A-Za-z0-9][\w.-]*(?:/[\w.-]+)?$"));
    if HANDLE.is_match(owner) {
        owner.to_owned()
    } else {
        code(owner)
    }
}

/// "First bad abc1234, last good 0123abc."
pub fn commits(incident: &Description, markup: &dyn Markup) -> String {
    let bad = markup.commit(&incident.first_bad());
    match incident.last_good() {
        Some(good) if good.sha.is_some() && good.sha == incident.first_bad => {
            format!("{bad} passed before, so the cause is outside the repository.")
        }
        Some(good) => format!("First bad {bad}, last good {}.", markup.commit(&good)),
        None => format!("First seen at {bad}, with no pass known before."),
    }
}

pub fn clues(suspect: &Suspect) -> String {
    let said = suspect.clues.iter().map(|clue| match clue {
        Clue::FailedInItsPull => "failed alike in its pull request",
        Clue::TouchesTheFile => "touches the failing file",
        Clue::TouchesTheProject => "touches the failing project",
    });
    said.collect::<Vec<_>>().join(", ")
}

/// Disarms mentions where no code span is possible, as in an issue's title or a chat message.
pub fn without_mentions(text: &str) -> String {
    inert::one_line(text).replace('@', "@\u{200b}")
}

/// `#1` refers to an issue, and at Gitea `!1` to a pull request.
fn without_references(title: &str) -> String {
    static BANG: LazyLock<Regex> = LazyLock::new(|| built_in(r"!(\d)"));
    BANG.replace_all(title, "!\u{200b}$1")
        .replace('#', "#\u{200b}")
}

pub struct IssueText {
    /// The first line of the body, by which we find the issue again.
    pub marker: String,
    pub title: String,
    pub body: String,
}

impl IssueText {
    pub fn of(incident: &Incident, links: Links) -> Self {
        let about = &incident.description;
        let marker = format!("<!-- matrixlens incident {} -->", incident.id);
        let what = symptom(about).map_or_else(|| scope(about, words::unquoted), str::to_owned);
        let mut parts = vec![marker.clone()];
        parts.extend(ending(incident, &links).map(|ending| format!("**{ending}**")));
        parts.push(format!(
            "**{}** broke on {}. {}",
            words::capitalised(&scope(about, code)),
            code(&about.branch),
            commits(about, &links)
        ));
        parts.extend(from_people(incident, links));
        parts.extend(failure(about, links));
        parts.extend(probes::summary(incident, &links));
        if incident.cause.is_none() {
            parts.extend(suspects(&incident.suspects, links));
        }
        let listed =
            |jobs: &[String]| words::some_of(jobs.iter().map(|job| code(job)), JOBS_LISTED);
        parts.push(match (about.still_failing.len(), about.jobs.len()) {
            (failing, all) if failing == 0 || failing == all => {
                format!("Jobs: {}", listed(&about.jobs))
            }
            (failing, all) => format!(
                "Still failing, {failing} of {all}: {}",
                listed(&about.still_failing)
            ),
        });
        let page = links.to(&incident_path(links.repo, incident.id));
        parts.push(format!(
            "<sub>{} · `[alerts] issues` in the config asks for this issue. Close it, and matrixlens leaves it alone.</sub>",
            link(&format!("Incident {}", incident.id), page.as_deref())
        ));
        Self {
            marker,
            title: without_references(&clip(
                &without_mentions(&format!("{} is broken: {what}", about.branch)),
                200,
            )),
            body: parts.join("\n\n"),
        }
    }
}

/// The error and the failed tests, as paragraphs of Markdown.
pub(super) fn failure(about: &Description, links: Links) -> Vec<String> {
    let mut parts = Vec::new();
    if let Some(error) = &about.error {
        let doubt = if error.guess {
            "A guess at the error: "
        } else {
            ""
        };
        parts.extend(
            error
                .line
                .as_deref()
                .map(|line| format!("{doubt}{}", links.error(line))),
        );
        parts.extend(
            error
                .excerpt
                .as_deref()
                .map(|excerpt| inert::fenced(&clip(excerpt, 4000))),
        );
    }
    if !about.tests.is_empty() {
        let names = about.tests.iter().map(|test| links.test(&test.name));
        parts.push(format!(
            "Failed tests: {}",
            words::some_of(names, TESTS_LISTED)
        ));
    }
    parts
}

/// The owners, and what people have said of the incident.
fn from_people(incident: &Incident, links: Links) -> impl Iterator<Item = String> {
    let owners = words::some_of(
        incident.owners.iter().map(|owner| mention(owner)),
        OWNERS_NAMED,
    );
    [
        (!owners.is_empty()).then(|| format!("Owners: {owners}")),
        incident
            .cause
            .as_ref()
            .map(|commit| format!("Cause: {}", cause(commit, &links))),
        incident
            .note
            .as_deref()
            .map(|note| format!("Note:\n{}", inert::fenced(note))),
    ]
    .into_iter()
    .flatten()
}

fn suspects(all: &[Suspect], links: Links) -> Option<String> {
    let mut table =
        "| Suspect | Title | Author | Pull request | Why |\n|---|---|---|---|---|\n".to_owned();
    for suspect in all.iter().take(SUSPECTS_LISTED) {
        let text = |text: &Option<String>| text.as_deref().map(code_cell).unwrap_or_default();
        let sha = link(
            &code_cell(&words::short_sha(&suspect.sha)),
            suspect.url.as_deref(),
        );
        let pull = suspect.pr.map(|pr| links.pull(pr)).unwrap_or_default();
        table += &format!(
            "| {sha} | {} | {} | {pull} | {} |\n",
            text(&suspect.title),
            text(&suspect.author),
            clues(suspect)
        );
    }
    if all.len() > SUSPECTS_LISTED {
        table += &format!(
            "\nAnd {}.",
            count(all.len() - SUSPECTS_LISTED, "more suspect")
        );
    }
    (!all.is_empty()).then_some(table)
}
