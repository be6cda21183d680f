//! An alert, in the text that Slack's and Mattermost's incoming webhooks take.

use super::Links;
use super::incident::{self, without_mentions};
use super::probes;
use super::reasons::Markup;
use super::words::{self, Quote, count};
use crate::model::text::built_in;
use crate::model::{IncidentId, PullNumber};
use crate::report::Witness;
use crate::report::fleet::{Reading, Trouble};
use crate::report::incidents::{Incident, IncidentState};
use crate::report::probes::BisectionState;
use crate::wire::{error_path, incident_path, test_path};
use regex::Regex;
use std::sync::LazyLock;

const INCIDENTS_TOLD: usize = 5;
const TROUBLES_TOLD: usize = 20;

/// What an alert says of its incidents.
#[derive(Clone, Copy, PartialEq)]
pub enum News {
    /// They have all opened, or all ended.
    State,
    /// Probes have shown what caused each.
    Cause,
}

/// One message for these incidents. `None` if there are none.
pub fn text(incidents: &[Incident], news: News, links: Links, dialect: Dialect) -> Option<String> {
    let first = incidents.first()?;
    let (repo, quote) = (links.repo, dialect.quote());
    let chat = Chat { links, quote };
    let how_many = chat.link(
        &count(incidents.len(), "incident"),
        &format!("/r/{repo}/incidents"),
    );
    let place = format!(
        "{} of {}",
        quote(&first.description.branch),
        quote(repo.as_str())
    );
    let mut lines = vec![match first.state {
        _ if news == News::Cause => {
            format!("🔎 Probes have found the cause of {how_many} on {place}")
        }
        IncidentState::Open => format!("🟥 {place} is broken: {how_many} opened"),
        // Other incidents may still be open, so don't say that the branch is green.
        IncidentState::Closed | IncidentState::Withdrawn => {
            format!("☑️ {how_many} closed on {place}")
        }
    }];
    let mut widest_first: Vec<&Incident> = incidents.iter().collect();
    widest_first.sort_by_key(|one| std::cmp::Reverse(one.description.jobs.len()));
    lines.extend(
        widest_first
            .into_iter()
            .take(INCIDENTS_TOLD)
            .flat_map(|one| chat.lines(one)),
    );
    if incidents.len() > INCIDENTS_TOLD {
        lines.push(format!("And {} more.", incidents.len() - INCIDENTS_TOLD));
    }
    Some(lines.join("\n"))
}

/// One message for troubles of the fleet that have begun or ended.
pub fn fleet_text(readings: &[&Reading], branch: &str, links: Links, dialect: Dialect) -> String {
    let (repo, quote) = (links.repo, dialect.quote());
    let chat = Chat { links, quote };
    let line = |Reading {
                    subject,
                    trouble,
                    is_bad,
                }: &&Reading| {
        let (subject, branch) = (quote(subject), quote(branch));
        let (news, page) = match (trouble, is_bad) {
            (Trouble::Queue { wait_s }, true) => (
                format!(
                    "the queue for {subject} is long: a job has waited {}",
                    words::duration(*wait_s)
                ),
                "trends",
            ),
            (Trouble::Queue { wait_s }, false) => (
                format!(
                    "the queue for {subject} has recovered: jobs wait up to {}",
                    words::duration(*wait_s)
                ),
                "trends",
            ),
            (Trouble::Cache { hits }, true) => (
                format!(
                    "the cache hits of {subject} on {branch} stay low, at {:.0}%",
                    100.0 * hits
                ),
                "trends",
            ),
            (Trouble::Cache { hits }, false) => (
                format!(
                    "the cache hits of {subject} on {branch} have recovered, to {:.0}%",
                    100.0 * hits
                ),
                "trends",
            ),
            (Trouble::Machine { failed, jobs }, true) => (
                format!(
                    "the machine {subject} is a suspect: it failed {failed} of {}",
                    count(*jobs, "job")
                ),
                "machines",
            ),
            (Trouble::Machine { jobs: 0, .. }, false) => (
                format!("the machine {subject} takes no jobs any more, and is no longer a suspect"),
                "machines",
            ),
            (Trouble::Machine { .. }, false) => {
                (format!("the machine {subject} has recovered"), "machines")
            }
        };
        let mark = if *is_bad { "🟨" } else { "☑️" };
        format!(
            "{mark} In {}, {news} ({}).",
            quote(repo.as_str()),
            chat.link(page, &format!("/r/{repo}/{page}"))
        )
    };
    let mut lines: Vec<String> = readings.iter().take(TROUBLES_TOLD).map(line).collect();
    if readings.len() > TROUBLES_TOLD {
        lines.push(format!("And {} more.", readings.len() - TROUBLES_TOLD));
    }
    lines.join("\n")
}

/// How a chat reads the angle brackets in a message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// It decodes `&lt;`.
    Slack,
    /// It shows `&lt;` as it is, as Mattermost does.
    Other,
}

impl Dialect {
    pub fn of_address(address: &str) -> Self {
        let is_slack = |url: url::Url| {
            let host = url.host_str().unwrap_or_default();
            [".slack.com", ".slack-gov.com"]
                .iter()
                .any(|end| host.ends_with(end))
                || url.path().starts_with("/services/")
        };
        if address.parse().is_ok_and(is_slack) {
            Self::Slack
        } else {
            Self::Other
        }
    }

    /// Makes users' text into code that notifies nobody and links nowhere.
    fn quote(self) -> Quote {
        match self {
            Self::Slack => |text| {
                as_code(text)
                    .replace('&', "&amp;")
                    .replace('<', "&lt;")
                    .replace('>', "&gt;")
            },
            // Mattermost reads `<a|b>` and `<!channel>` even in code, and the address may still
            // lead to Slack.
            Self::Other => |text| {
                static MARKUP: LazyLock<Regex> =
                    LazyLock::new(|| built_in(r"<([!#@]|[A-Za-z][\w+.-]*:[^:])"));
                MARKUP
                    .replace_all(&as_code(text), "<\u{200b}$1")
                    .replace('|', "∣")
            },
        }
    }
}

fn as_code(text: &str) -> String {
    format!("`{}`", without_mentions(text).replace('`', "'"))
}

struct Chat<'a> {
    links: Links<'a>,
    quote: Quote,
}

impl Chat<'_> {
    /// `label` is not escaped, so it must be our own text.
    fn link(&self, label: &str, path: &str) -> String {
        self.links
            .to(path)
            .map_or(label.to_owned(), |url| format!("<{url}|{label}>"))
    }

    fn lines(&self, one: &Incident) -> Vec<String> {
        let (about, repo, quote) = (&one.description, self.links.repo, self.quote);
        let ending = incident::ending(one, self);
        let news = ending
            .clone()
            .unwrap_or_else(|| incident::commits(about, self));
        let mut lines = vec![format!(
            "• {}: {}. {news}",
            self.incident(one.id),
            incident::scope(about, quote)
        )];
        if let Some(symptom) = incident::symptom(about) {
            let path = if about.error.is_some() {
                error_path(repo, symptom)
            } else {
                Some(test_path(repo, symptom))
            };
            let history = path.map(|path| format!(" ({})", self.link("history", &path)));
            lines.push(format!(
                "    {}{}",
                quote(symptom),
                history.unwrap_or_default()
            ));
        }
        if !one.owners.is_empty() {
            let owners = one.owners.iter().map(|owner| quote(owner));
            lines.push(format!(
                "    Owners: {}",
                words::some_of(owners, incident::OWNERS_NAMED)
            ));
        }
        if let Some(commit) = &one.cause {
            lines.push(format!("    Cause: {}", incident::cause(commit, self)));
            return lines;
        }
        if one
            .bisection
            .as_ref()
            .is_some_and(|search| search.state == BisectionState::Outside)
        {
            lines.extend(probes::summary(one, self).map(|summary| format!("    {summary}")));
        }
        let likeliest = one
            .suspects
            .first()
            .filter(|first| one.suspects.len() == 1 || !first.clues.is_empty());
        if let (Some(suspect), None) = (likeliest, ending) {
            let title = suspect
                .title
                .as_deref()
                .map(|title| format!(" {}", quote(title)))
                .unwrap_or_default();
            let author = suspect
                .author
                .as_deref()
                .map(|author| format!(" by {}", quote(author)))
                .unwrap_or_default();
            let which = if one.suspects.len() == 1 {
                "Suspect".to_owned()
            } else {
                format!("Likeliest of {} suspects", one.suspects.len())
            };
            lines.push(format!(
                "    {which}: {}{title}{author}",
                quote(&words::short_sha(&suspect.sha))
            ));
        }
        lines
    }
}

impl Markup for Chat<'_> {
    fn name(&self, text: &str) -> String {
        (self.quote)(text)
    }

    fn commit(&self, witness: &Witness) -> String {
        self.name(
            &witness
                .sha
                .as_deref()
                .map_or(format!("run {}", witness.run), words::short_sha),
        )
    }

    fn pull(&self, number: PullNumber) -> String {
        number.to_string()
    }

    fn incident(&self, id: IncidentId) -> String {
        self.link(
            &format!("Incident {id}"),
            &incident_path(self.links.repo, id),
        )
    }

    fn known_issue(&self, url: &str) -> String {
        self.name(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_chat_shows_brackets_as_they_were_and_finds_no_markup_in_them() {
        let quoted = |address, text| Dialect::of_address(address).quote()(text);
        let (slack, mattermost) = (
            "https://hooks.slack.com/services/T/B/x",
            "https://chat.example.com/hooks/x",
        );
        assert_eq!(quoted(slack, "vector<int>&"), "`vector&lt;int&gt;&amp;`");
        assert_eq!(
            quoted(mattermost, "vector<std::string>&"),
            "`vector<std::string>&`"
        );
        assert_eq!(
            quoted(mattermost, "<a|b> <!channel> <https://x>"),
            "`<a∣b> <\u{200b}!channel> <\u{200b}https://x>`"
        );
    }
}
