//! An incident as it is stored, and how it is shown.

use matrixlens_core::model::{IncidentId, IssueNumber};
use matrixlens_core::report::incidents::{
    CausingCommit, Corrections, Description, Incident, IncidentState, StreakGroup, Suspect,
};
use matrixlens_core::report::probes::{Bisection, BisectionState, Probe};
use serde::Deserialize;

/// Why an incident without a range of commits cannot be bisected.
pub const NO_RANGE: &str = "no commit lies between a good run and its first bad one";

#[derive(Clone, Copy, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum IssueState {
    Open,
    Closed,
    /// A person has closed or deleted the issue.
    LeftAlone,
}

#[derive(sqlx::FromRow)]
pub struct StoredIncident {
    pub id: IncidentId,
    /// What the runs and the corrections say together.
    pub state: IncidentState,
    /// What the runs say.
    pub found_state: IncidentState,
    #[sqlx(json)]
    pub corrections: Corrections,
    /// The incidents that people have merged into this one.
    #[sqlx(json)]
    pub parts: Vec<Part>,
    pub owners: Vec<String>,
    #[sqlx(json)]
    pub body: Description,
    #[sqlx(json)]
    pub suspects: Vec<Suspect>,
    pub is_news: bool,
    pub wants_suspects: bool,
    pub issue_number: Option<IssueNumber>,
    pub issue_url: Option<String>,
    pub issue_state: Option<IssueState>,
    pub issue_hash: Option<i64>,
    #[sqlx(json(nullable))]
    pub bisection: Option<Bisection>,
    /// Oldest first.
    #[sqlx(json)]
    pub probes: Vec<Probe>,
    pub cause_comment_hash: Option<i64>,
}

#[derive(Deserialize)]
pub struct Part {
    pub id: IncidentId,
    found_state: IncidentState,
    body: Description,
}

impl StoredIncident {
    fn parts_found(&self) -> impl Iterator<Item = &Part> {
        self.parts
            .iter()
            .filter(|part| part.found_state != IncidentState::Withdrawn)
    }

    /// What `state` has to be.
    pub fn corrected_state(&self) -> IncidentState {
        let found = self.parts_found().map(|part| part.found_state);
        self.corrections.state(found.chain([self.found_state]))
    }

    /// A person's word comes before the probes'.
    pub fn cause(&self) -> Option<CausingCommit> {
        let found = || self.bisection.as_ref()?.cause();
        self.corrections.cause().cloned().or_else(found)
    }

    pub fn wants_its_cause(&self) -> bool {
        self.state == IncidentState::Open && self.cause().is_none()
    }

    pub fn is_being_searched(&self) -> bool {
        self.bisection
            .as_ref()
            .is_some_and(|search| search.state.goes_on())
    }

    pub fn awaits_a_probe(&self) -> bool {
        self.probes.iter().any(|probe| probe.result.is_none())
    }

    /// A search begins once the forge has listed the suspects, and takes one probe at a time.
    pub fn is_ready_for_a_probe(&self) -> bool {
        let has_suspects = self.bisection.is_some() || self.body.range().is_some();
        self.wants_its_cause() && has_suspects && !self.wants_suspects && !self.awaits_a_probe()
    }

    pub fn shown(&self) -> Incident {
        let mut description = self.body.clone();
        self.parts_found()
            .for_each(|part| description.absorb(&part.body));
        if let Some(ending) = self.corrections.ending() {
            description.closed_at.get_or_insert(ending.at);
        }
        let mut bisection = self.bisection.as_ref().map(|one| one.report(&self.probes));
        let mut suspects = self.suspects.clone();
        match bisection.as_mut().map(|report| &mut report.state) {
            Some(BisectionState::Outside) => suspects.clear(),
            Some(state) if state.goes_on() && !self.wants_its_cause() => {
                *state = BisectionState::Stopped
            }
            _ => {}
        }
        Incident {
            id: self.id,
            state: self.state,
            description,
            suspects,
            probes: self.probes.clone(),
            bisection,
            issue: self.issue_url.clone(),
            owners: self.owners.clone(),
            cause: self.cause(),
            note: self.corrections.note().map(str::to_owned),
            merged_into: self.corrections.merged_into(),
            corrections: self.corrections.clone(),
        }
    }
}

/// An incident with the failures that it is made of.
#[derive(sqlx::FromRow)]
pub struct TrackedIncident {
    #[sqlx(flatten)]
    pub incident: StoredIncident,
    #[sqlx(json)]
    pub streaks: StreakGroup,
}
