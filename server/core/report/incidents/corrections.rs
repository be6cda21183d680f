//! What people say of an incident. It is kept apart from what the runs say, and wins over that.

use super::{IncidentState, Suspect};
use crate::model::{CommitSha, IncidentId, InputError, PullNumber, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const NOTE_BYTES: usize = 4000;
const MAX_CORRECTIONS: usize = 200;

/// One thing that a person did. This is stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Correction {
    pub by: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = IncidentChange)]
pub enum Change {
    /// `open` takes back a closing or a merge.
    State(IncidentState),
    MergeInto(IncidentId),
    /// Null takes back the cause that was named.
    Cause(Option<CausingCommit>),
    Note(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct CausingCommit {
    pub sha: CommitSha,
    pub title: Option<String>,
    pub author: Option<String>,
    pub pr: Option<PullNumber>,
}

impl From<&Suspect> for CausingCommit {
    fn from(suspect: &Suspect) -> Self {
        Self {
            sha: suspect.sha.clone(),
            title: suspect.title.clone(),
            author: suspect.author.clone(),
            pr: suspect.pr,
        }
    }
}

impl CausingCommit {
    /// `given` is a commit's id, or the start of a suspect's.
    pub fn named(given: &str, suspects: &[Suspect]) -> Result<Self, InputError> {
        let given = given.trim();
        let digits = given.to_lowercase();
        let is_an_id =
            (7..=64).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_it = |one: &&Suspect| {
            one.sha.as_str() == given || (is_an_id && one.sha.starts_with(&digits))
        };
        match suspects.iter().filter(is_it).collect::<Vec<_>>()[..] {
            [suspect] => Ok(suspect.into()),
            [] if is_an_id => Ok(Self {
                sha: digits.into(),
                ..Self::default()
            }),
            [] => Err(InputError::new(
                "cause",
                "takes a commit's id, with at least 7 digits",
            )),
            _ => Err(InputError::new(
                "cause",
                "is the start of several suspects' ids",
            )),
        }
    }
}

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Corrections(pub Vec<Correction>);

impl Corrections {
    pub fn add(&mut self, correction: Correction) -> Result<(), InputError> {
        if let Change::Note(note) = &correction.change
            && (note.len() > NOTE_BYTES || note.contains('\0'))
        {
            return Err(InputError::new(
                "note",
                format!("takes text of up to {NOTE_BYTES} bytes"),
            ));
        }
        // A request that is sent twice counts once.
        let kind = |change: &Change| match change {
            Change::State(_) | Change::MergeInto(_) => 0,
            Change::Cause(_) => 1,
            Change::Note(_) => 2,
        };
        let latest = self
            .0
            .iter()
            .rfind(|one| kind(&one.change) == kind(&correction.change));
        if latest.is_some_and(|latest| latest.change == correction.change) {
            return Ok(());
        }
        if self.0.len() >= MAX_CORRECTIONS {
            return Err(InputError::new(
                "note",
                format!("an incident takes at most {MAX_CORRECTIONS} corrections"),
            ));
        }
        self.0.push(correction);
        Ok(())
    }

    /// The correction that has ended the incident, unless it was taken back.
    pub fn ending(&self) -> Option<&Correction> {
        let latest = self
            .0
            .iter()
            .rfind(|one| matches!(one.change, Change::State(_) | Change::MergeInto(_)))?;
        (latest.change != Change::State(IncidentState::Open)).then_some(latest)
    }

    pub fn merged_into(&self) -> Option<IncidentId> {
        match self.ending()?.change {
            Change::MergeInto(other) => Some(other),
            _ => None,
        }
    }

    pub fn cause(&self) -> Option<&CausingCommit> {
        let mut causes = self.0.iter().filter_map(|one| match &one.change {
            Change::Cause(cause) => Some(cause.as_ref()),
            _ => None,
        });
        causes.next_back()?
    }

    pub fn note(&self) -> Option<&str> {
        let mut notes = self.0.iter().filter_map(|one| match &one.change {
            Change::Note(note) => Some(note.as_str()),
            _ => None,
        });
        notes.next_back().filter(|note| !note.is_empty())
    }

    /// `found` is what the runs say of the incident, and of each that was merged into it.
    pub fn state(&self, found: impl Iterator<Item = IncidentState>) -> IncidentState {
        match self.ending().map(|one| &one.change) {
            Some(Change::State(state)) => *state,
            Some(_) => IncidentState::Withdrawn,
            None => found.min().unwrap_or(IncidentState::Withdrawn),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use IncidentState::{Closed, Open, Withdrawn};

    fn after(changes: impl IntoIterator<Item = Change>) -> Corrections {
        let mut corrections = Corrections::default();
        for change in changes {
            corrections
                .add(Correction {
                    by: "ann".to_owned(),
                    at: Time::default(),
                    change,
                })
                .unwrap();
        }
        corrections
    }

    #[test]
    fn a_person_s_word_on_the_state_holds_until_it_is_taken_back() {
        let closed = after([
            Change::State(Closed),
            Change::Note("done".to_owned()),
            Change::State(Closed),
        ]);
        assert_eq!(
            (closed.state([Open].into_iter()), closed.0.len()),
            (Closed, 2)
        );
        let merged = after([Change::MergeInto(IncidentId(2))]);
        assert_eq!(merged.state([Open].into_iter()), Withdrawn);
        let reopened = after([Change::MergeInto(IncidentId(2)), Change::State(Open)]);
        assert_eq!(
            (reopened.state([Closed].into_iter()), reopened.merged_into()),
            (Closed, None)
        );
    }

    #[test]
    fn an_incident_lasts_as_long_as_any_that_was_merged_into_it() {
        assert_eq!(after([]).state([Closed, Open].into_iter()), Open);
        assert_eq!(after([]).state([Withdrawn, Closed].into_iter()), Closed);
    }
}
