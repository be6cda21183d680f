//! An alert, in the text that Slack's and Mattermost's incoming webhooks take.

use super::Links;
use super::incident::{self, without_mentions};
use super::reasons::Markup;
use super::words::{self, count};
use crate::model::{IncidentId, PullNumber};
use crate::report::Witness;
use crate::report::incidents::{Incident, IncidentState};
use crate::wire::{error_path, incident_path, test_path};

const INCIDENTS_TOLD: usize = 5;

/// One message for incidents that have all opened, or all ended. `None` if there are none.
pub fn text(incidents: &[Incident], links: Links) -> Option<String> {
    let first = incidents.first()?;
    let (chat, repo) = (Chat(links), links.repo);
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

/// Users' text as code that notifies nobody and links nowhere.
fn quote(text: &str) -> String {
    let text = without_mentions(text).replace('`', "'");
    format!(
        "`{}`",
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
    )
}

struct Chat<'a>(Links<'a>);

impl Chat<'_> {
    /// `label` is not escaped, so it must be our own text.
    fn link(&self, label: &str, path: &str) -> String {
        self.0
            .to(path)
            .map_or(label.to_owned(), |url| format!("<{url}|{label}>"))
    }

    fn lines(&self, one: &Incident) -> Vec<String> {
        let (about, repo) = (&one.description, self.0.repo);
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
        quote(text)
    }

    fn commit(&self, witness: &Witness) -> String {
        quote(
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
        self.link(&format!("Incident {id}"), &incident_path(self.0.repo, id))
    }

    fn known_issue(&self, url: &str) -> String {
        quote(url)
    }
}
