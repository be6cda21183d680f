//! The search for an incident's cause in words, and the comment for the pull request that it finds.

use super::Links;
use super::incident;
use super::inert::{self, code};
use super::reasons::Markup;
use super::words::{self, count};
use crate::model::CommitSha;
use crate::report::Witness;
use crate::report::incidents::Incident;
use crate::report::probes::{BisectionReport, BisectionState, Probe, ProbeResult};
use indexmap::IndexMap;

pub const CAUSE_MARKER: &str = "<!-- matrixlens cause -->";
const INCIDENTS_TOLD: usize = 5;
const COMMITS_NAMED: usize = 5;

/// The results of one commit's probes, such as "passed twice, cancelled".
pub fn results(probes: &[&Probe]) -> String {
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for probe in probes {
        let word = match probe.result {
            None if probe.run.is_none() => "starting",
            None => "running",
            Some(ProbeResult::Passed) => "passed",
            Some(ProbeResult::FailedAlike) => "failed alike",
            Some(ProbeResult::FailedOtherwise) => "failed in another way",
            Some(ProbeResult::Outage) => "met an outage",
            Some(ProbeResult::Cancelled) => "was cancelled",
            Some(ProbeResult::NeverStarted) => "never started",
            Some(ProbeResult::NeverEnded) => "never ended",
        };
        *counts.entry(word).or_default() += 1;
    }
    let phrases = counts.into_iter().map(|(word, times)| match times {
        1 => word.to_owned(),
        2 => format!("{word} twice"),
        _ => format!("{word} {times} times"),
    });
    phrases.collect::<Vec<_>>().join(", ")
}

/// How far the search has come, in whole sentences. `None` if there has been none.
pub fn summary(incident: &Incident, markup: &dyn Markup) -> Option<String> {
    let search = incident.bisection.as_ref()?;
    let probes: Vec<&Probe> = incident.probes_of_its_search().collect();
    let teller = Teller {
        search,
        probes,
        markup,
    };
    let used = count(teller.probes.len(), "probe");
    let last = search.commits.len().saturating_sub(1);
    Some(match &search.state {
        BisectionState::Searching => match &search.job {
            Some(job) => format!(
                "Probes of {} are looking for the cause among {}.",
                markup.name(job),
                count(last, "commit")
            ),
            None => "The search for its cause is about to begin.".to_owned(),
        },
        BisectionState::BudgetSpent => format!(
            "The day's budget of probes is spent, and no commit is certain after {used}. The search goes on when the budget has room.{}",
            teller.likeliest()
        ),
        BisectionState::Blocked { why } => {
            format!("No probe can be started: {}.", markup.name(why))
        }
        BisectionState::Found { sha } => teller.evidence(sha),
        BisectionState::Outside => format!(
            "The cause is outside the repository, and no commit is to blame. {} at the last good commit, {}.",
            teller.job_at(0),
            teller.commit(0)
        ),
        BisectionState::Earlier => format!(
            "The cause is older than the suspects, or outside the repository. {} at {}, which comes before them.",
            teller.job_at(0),
            teller.commit(0)
        ),
        BisectionState::NotReproduced => format!(
            "Probes do not show the failure, so no commit is named. {} at the first bad commit, {}.",
            teller.job_at(last),
            teller.commit(last)
        ),
        BisectionState::Narrowed { shas } => {
            let named = shas.iter().map(|sha| markup.name(&words::short_sha(sha)));
            format!(
                "The cause is one of {}. Probes cannot tell which, since those before the last give no result.",
                words::some_of(named, COMMITS_NAMED)
            )
        }
        BisectionState::NoAnswers => format!(
            "The search has stopped after {used}, since too many of them neither passed nor failed alike."
        ),
        BisectionState::TooManyProbes => format!(
            "The search has spent its {used}, and no commit is certain.{}",
            teller.likeliest()
        ),
        BisectionState::Impossible { why } => {
            format!("Its cause cannot be looked for, since {why}.")
        }
        BisectionState::Stopped => format!("The search was no longer needed after {used}."),
        BisectionState::Rejected { sha } => format!(
            "Probes pointed at {}, and a maintainer has taken that back.",
            markup.name(&words::short_sha(sha))
        ),
    })
}

struct Teller<'a> {
    search: &'a BisectionReport,
    probes: Vec<&'a Probe>,
    markup: &'a dyn Markup,
}

impl Teller<'_> {
    /// The probes of a commit that told something.
    fn telling(&self, commit: usize) -> Vec<&Probe> {
        let sha = self.search.commits.get(commit).map(|one| &one.commit.sha);
        let tells = |probe: &&Probe| {
            Some(&probe.sha) == sha && probe.result.is_some_and(ProbeResult::tells)
        };
        self.probes.iter().copied().filter(tells).collect()
    }

    /// A shortened commit, linked to its latest probe.
    fn commit(&self, commit: usize) -> String {
        let witness = |probe: &&Probe| {
            Some(Witness {
                run: probe.run.clone()?,
                sha: Some(words::short_sha(&probe.sha).into()),
            })
        };
        let witness = self.telling(commit).last().and_then(witness);
        witness
            .map(|one| self.markup.commit(&one))
            .unwrap_or_default()
    }

    /// "In probes, `build` passed twice"
    fn job_at(&self, commit: usize) -> String {
        let job = self
            .markup
            .name(self.search.job.as_deref().unwrap_or_default());
        format!("In probes, {job} {}", results(&self.telling(commit)))
    }

    fn evidence(&self, cause: &CommitSha) -> String {
        let commits = &self.search.commits;
        let bad = commits
            .iter()
            .position(|one| one.commit.sha == *cause)
            .unwrap_or_default();
        let good = bad.saturating_sub(1);
        format!(
            "{} at {}, and {} at the commit before it, {}. The search took {} for {}.",
            self.job_at(bad),
            self.commit(bad),
            results(&self.telling(good)),
            self.commit(good),
            count(self.probes.len(), "probe"),
            count(commits.len().saturating_sub(1), "suspect"),
        )
    }

    /// Says nothing unless one suspect is likelier than all else together.
    fn likeliest(&self) -> String {
        let mut suspects = self.search.commits.iter().skip(1);
        let likeliest = suspects.find(|one| one.probability > 0.5 && !self.probes.is_empty());
        likeliest.map_or(String::new(), |one| {
            let sha = self.markup.name(&words::short_sha(&one.commit.sha));
            format!(
                " The likeliest is {sha}, at {}%.",
                (100.0 * one.probability).floor()
            )
        })
    }
}

/// For the pull request that caused these incidents. Without any, it takes an earlier comment back.
pub fn cause_comment(incidents: &[Incident], links: Links) -> String {
    let mut parts = vec![CAUSE_MARKER.to_owned()];
    let Some(first) = incidents.first() else {
        parts.push("This pull request is no longer thought to have broken anything. The finding has been taken back.".to_owned());
        return parts.join("\n\n");
    };
    parts.push(format!(
        "### This pull request broke {}",
        code(&first.description.branch)
    ));
    for one in incidents.iter().take(INCIDENTS_TOLD) {
        let about = &one.description;
        let sha = one.cause.as_ref().map(|cause| words::short_sha(&cause.sha));
        let issue = one
            .issue
            .as_deref()
            .map(|url| format!(" and {}", inert::link("its issue", Some(url))));
        parts.push(format!(
            "Its commit {} broke **{}**. See {}{}.",
            code(&sha.unwrap_or_default()),
            incident::scope(about, code),
            links.incident(one.id),
            issue.unwrap_or_default()
        ));
        parts.extend(incident::failure(about, links));
        parts.extend(summary(one, &links));
        parts.extend(incident::ending(one, &links));
    }
    if incidents.len() > INCIDENTS_TOLD {
        parts.push(format!(
            "And {}.",
            count(incidents.len() - INCIDENTS_TOLD, "more incident")
        ));
    }
    parts.push("<sub>`[alerts] issues` in the config asks for this comment.</sub>".to_owned());
    parts.join("\n\n")
}
