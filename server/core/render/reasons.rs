//! Verdicts and their evidence in words.

use super::words;
use crate::forge::pull_in_queue;
use crate::model::{IncidentId, PullNumber};
use crate::report::{
    CommitSummary, Doubt, Evidence, FailedJob, OtherFlakes, Problem, Report, Verdict, Witness,
};

const PULLS_NAMED: usize = 5;

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::New => "new",
        Verdict::Unknown => "unknown",
        Verdict::Known => "known",
        Verdict::Flaky => "flaky",
        Verdict::Infrastructure => "infrastructure",
    }
}

/// The verdict in the words of a pull request's author, or of whoever looks after a base branch.
pub fn whose(verdict: Verdict, summary: &CommitSummary) -> &'static str {
    if summary.is_of_a_base_branch() {
        return match verdict {
            Verdict::New => "New in this run",
            Verdict::Unknown => "May be new",
            Verdict::Known => "Failed before",
            Verdict::Flaky => "Flaky",
            Verdict::Infrastructure => "Infrastructure",
        };
    }
    match verdict {
        Verdict::New => "From this change",
        Verdict::Unknown => "May be from this change",
        Verdict::Known => "Not from this change",
        Verdict::Flaky => "Flaky, not from this change",
        Verdict::Infrastructure => "Infrastructure, not from this change",
    }
}

/// How a reason shows the things that it names.
pub trait Markup {
    /// Users' text, such as a branch's name.
    fn name(&self, text: &str) -> String;
    fn commit(&self, witness: &Witness) -> String;
    fn pull(&self, number: PullNumber) -> String;
    fn incident(&self, id: IncidentId) -> String;
    fn known_issue(&self, url: &str) -> String;
}

/// Plain text for JSON, and for pages, whose templates escape it.
pub struct Plain;

impl Markup for Plain {
    fn name(&self, text: &str) -> String {
        text.to_owned()
    }

    fn commit(&self, witness: &Witness) -> String {
        match &witness.sha {
            Some(sha) => sha.chars().take(12).collect(),
            None => format!("run {}", witness.run),
        }
    }

    fn pull(&self, number: PullNumber) -> String {
        number.to_string()
    }

    fn incident(&self, id: IncidentId) -> String {
        format!("incident {id}")
    }

    fn known_issue(&self, _: &str) -> String {
        "a known issue".to_owned()
    }
}

/// The reason for one job's verdict, worded to follow "because".
pub fn reason(evidence: &Evidence, is_of_a_base_branch: bool) -> String {
    let reason = ReasonWriter {
        is_of_a_base_branch,
        subject: Subject::It,
        markup: &Plain,
    }
    .reason(evidence);
    match evidence {
        Evidence::DiffersOnBase { only_here, .. } if !only_here.is_empty() => {
            format!("{reason}: {}", only_here.join("; "))
        }
        _ => reason,
    }
}

/// The evidence and what to do, in whole sentences. `None` if there is no history.
pub fn of_problem(
    problem: &Problem,
    summary: &CommitSummary,
    markup: &dyn Markup,
) -> Option<String> {
    if problem.evidence == Evidence::NO_HISTORY {
        return None;
    }
    let subject = match (problem.with_evidence, problem.jobs.len()) {
        (_, 1) => Subject::It,
        (some, all) if some == all => Subject::They,
        (some, _) => Subject::SomeOfThem(some),
    };
    let reason = ReasonWriter {
        subject,
        markup,
        is_of_a_base_branch: summary.is_of_a_base_branch(),
    }
    .reason(&problem.evidence);
    let is_let_pass = |job: &&FailedJob| job.quarantine.as_ref().is_some_and(|one| one.let_pass);
    let what_to_do = match problem.evidence {
        _ if summary.jobs_of(problem).iter().all(is_let_pass) => "",
        Evidence::Intermittent { .. } | Evidence::ErrorKind | Evidence::Machine { .. } => {
            " A re-run may pass."
        }
        _ => "",
    };
    let incident = problem
        .evidence
        .incident()
        .map(|id| format!(" See {}.", markup.incident(id)));
    Some(format!(
        "{}.{what_to_do}{}",
        words::capitalised(&reason),
        incident.unwrap_or_default()
    ))
}

/// The jobs that a reason is about.
#[derive(Clone, Copy)]
enum Subject {
    It,
    They,
    SomeOfThem(usize),
}

struct ReasonWriter<'a> {
    subject: Subject,
    markup: &'a dyn Markup,
    /// The evidence is from earlier runs of the judged run's own branch.
    is_of_a_base_branch: bool,
}

impl ReasonWriter<'_> {
    /// The subject, followed by the form of the verb that agrees with it.
    fn does(&self, singular: &str, plural: &str) -> String {
        match self.subject {
            Subject::It => format!("it {singular}"),
            Subject::They => format!("they {plural}"),
            Subject::SomeOfThem(1) => format!("1 of them {singular}"),
            Subject::SomeOfThem(count) => format!("{count} of them {plural}"),
        }
    }

    fn branch(&self, branch: &str) -> String {
        match pull_in_queue(branch) {
            Some(pr) => format!("the merge queue's entry for {}", self.markup.pull(pr)),
            None => self.markup.name(branch),
        }
    }

    fn at(&self, branch: &str, witness: &Witness) -> String {
        format!("{} at {}", self.branch(branch), self.markup.commit(witness))
    }

    /// Like `does`, for what the base does now, or for what the run's own branch did before.
    fn does_on_base(&self, singular: &str, plural: &str, past: &str) -> String {
        if self.is_of_a_base_branch {
            self.does(past, past)
        } else {
            self.does(singular, plural)
        }
    }

    /// The reason never begins with a user's text, so the caller may capitalise it.
    fn reason(&self, evidence: &Evidence) -> String {
        match evidence {
            Evidence::PassesOnBase {
                branch,
                at,
                other_flakes,
            } => {
                let passes = self.does_on_base("passes", "pass", "passed");
                format!("{passes} on {}", self.at(branch, at)) + &self.caveat(*other_flakes)
            }
            Evidence::DiffersOnBase {
                branch,
                at,
                other_flakes,
                only_here,
            } => {
                let (fails, at) = (
                    self.does_on_base("fails", "fail", "failed"),
                    self.at(branch, at),
                );
                if only_here.is_empty() {
                    format!("{fails} differently on {at}") + &self.caveat(*other_flakes)
                } else {
                    format!("{fails} on {at} too, but without this")
                }
            }
            Evidence::FailsOnBase {
                branch,
                since,
                or_earlier,
                same_error,
                ..
            } => self.fails_on(branch, since, *or_earlier, *same_error) + all_we_know(*same_error),
            Evidence::PassesInOtherPulls { pulls } => {
                format!("{} in {}", self.does("passes", "pass"), self.pulls(pulls))
            }
            Evidence::FixedOnBase {
                branch,
                at,
                fixed_at,
                same_error,
                ..
            } => self.fixed(branch, at, fixed_at) + all_we_know(*same_error),
            Evidence::OtherPulls { pulls, same_error } => {
                let (fails, pulls) = (self.does("fails", "fail"), self.pulls(pulls));
                let how = if *same_error { "alike" } else { "too" };
                format!("{fails} {how} in {pulls}, with no pass between") + all_we_know(*same_error)
            }
            Evidence::KnownIssue { issue, .. } => format!(
                "a maintainer has marked this as {}",
                self.markup.known_issue(issue)
            ),
            Evidence::Quarantined { .. } => "the test is flaky, and in quarantine".to_owned(),
            Evidence::SameCommit => {
                self.does("passed", "passed") + " in another try of this commit"
            }
            Evidence::Intermittent {
                times,
                branch,
                pulls,
                ..
            } => self.came_and_went(*times, branch.as_deref(), pulls),
            Evidence::ErrorKind => {
                "the error is the machine's or the network's, not the code's".to_owned()
            }
            Evidence::Machine {
                machine,
                failed,
                passed,
            } => self.machine(machine, *failed, *passed),
            Evidence::None { branch, doubt } => self.no_evidence(branch.as_deref(), doubt.as_ref()),
        }
    }

    fn fails_on(
        &self,
        branch: &str,
        since: &Witness,
        or_earlier: bool,
        same_error: bool,
    ) -> String {
        let same = if same_error {
            " with the same error"
        } else {
            ""
        };
        let at_least = if or_earlier { "at least " } else { "" };
        let (branch, since) = (self.branch(branch), self.markup.commit(since));
        if self.is_of_a_base_branch {
            let failed = self.does("has failed", "have failed");
            return format!("{failed} on {branch}{same} {at_least}since {since}");
        }
        format!(
            "{} on {branch} too{same}, {at_least}since {since}",
            self.does("fails", "fail")
        )
    }

    fn fixed(&self, branch: &str, at: &Witness, fixed_at: &Witness) -> String {
        let failed = format!(
            "{} on {}",
            self.does("failed", "failed"),
            self.at(branch, at)
        );
        let fixed_at = self.markup.commit(fixed_at);
        format!(
            "{failed}, which this was built on, and that is fixed at {fixed_at}: rebase to get the fix"
        )
    }

    fn came_and_went(&self, times: usize, branch: Option<&str>, pulls: &[PullNumber]) -> String {
        let in_pulls = format!("in {}", self.pulls(pulls));
        let place = match (branch.map(|branch| self.markup.name(branch)), pulls) {
            (None, []) => "on an unchanged commit".to_owned(),
            (None, _) => in_pulls,
            (Some(branch), []) => format!("on {branch}"),
            (Some(branch), _) => format!("on {branch} and {in_pulls}"),
        };
        let times = if times == 1 {
            "once".to_owned()
        } else {
            format!("{times} times")
        };
        format!("this error came and went {place} {times} lately")
    }

    fn machine(&self, machine: &str, failed: usize, passed: usize) -> String {
        let (machine, jobs) = (self.markup.name(machine), failed + passed);
        format!(
            "the machine {machine} has failed {failed} of its last {jobs} jobs, which pass on others"
        )
    }

    fn no_evidence(&self, branch: Option<&str>, doubt: Option<&Doubt>) -> String {
        match (doubt, branch.map(|branch| self.markup.name(branch))) {
            (Some(why), _) => self.doubt(why, branch),
            (None, Some(branch)) => format!(
                "{} no result on {branch} to compare with",
                self.does("has", "have")
            ),
            (None, None) => "there is no history to compare with".to_owned(),
        }
    }

    fn doubt(&self, why: &Doubt, branch: Option<&str>) -> String {
        let base = branch.map_or("the base branch".to_owned(), |branch| {
            self.markup.name(branch)
        });
        let fails = self.does("fails", "fail");
        let commit = |witness| self.markup.commit(witness);
        let unread = match self.subject {
            Subject::It => "its log has not been read",
            Subject::They | Subject::SomeOfThem(_) => "their logs have not been read",
        };
        match why {
            Doubt::BaseFailsToo { at } => {
                format!(
                    "{fails} on {base} too at {}, but the two errors cannot be compared",
                    commit(at)
                )
            }
            Doubt::OftenFails { failed, runs } => format!(
                "{} in {failed} of the last {runs} runs on {base}, and no error is known to compare",
                self.does("failed", "failed")
            ),
            Doubt::MayBeStale { at } => format!(
                "this error was on {base} at {} and is fixed, and this branch may be older than the fix",
                commit(at)
            ),
            Doubt::BaseFailsSince { at } => {
                format!(
                    "the commit that this was built on passed, but {base} fails alike at {}",
                    commit(at)
                )
            }
            Doubt::OthersFailToo { pulls } => format!(
                "{fails} in {} too, but failed here first",
                self.pulls(pulls)
            ),
            Doubt::DefaultBranchUnknown => format!(
                "there are no runs of {base}; if the default branch has another name, set it with \
                 matrixlens repo set --default-branch"
            ),
            Doubt::LogUnread if branch.is_some() => format!("{fails} on {base} too, but {unread}"),
            Doubt::LogUnread => unread.to_owned(),
            Doubt::FailuresUnnamed => {
                "not all the failures have a name, so one of them may be new".to_owned()
            }
            Doubt::MayBeTheChange => {
                let cause = if self.is_of_a_base_branch {
                    "the code"
                } else {
                    "the change"
                };
                format!("the error looks like the machine's, but {cause} may be what causes it")
            }
            Doubt::SeenBefore { at, same_message } => {
                let but = if *same_message {
                    "too seldom to be called flaky"
                } else {
                    "with another message"
                };
                format!(
                    "this has failed elsewhere lately, as at {}, but {but}",
                    commit(at)
                )
            }
            Doubt::NotInOtherTry => {
                "another try of this commit failed without this test, but may not have run it"
                    .to_owned()
            }
            Doubt::FailsEveryTry { tries } => {
                format!("such an error can come by chance, but here it came in all {tries} tries")
            }
        }
    }

    fn pulls(&self, pulls: &[PullNumber]) -> String {
        let named: Vec<String> = pulls
            .iter()
            .take(PULLS_NAMED)
            .map(|pr| self.markup.pull(*pr))
            .collect();
        let more = if pulls.len() > PULLS_NAMED {
            ", …"
        } else {
            ""
        };
        let count = words::count(pulls.len(), "other pull request");
        format!("{count} ({}{more})", named.join(", "))
    }

    fn caveat(&self, other_flakes: Option<OtherFlakes>) -> String {
        let but = match other_flakes {
            None => return String::new(),
            Some(OtherFlakes::HadOtherErrors) => "never with this error",
            Some(OtherFlakes::FailedLessOften) => "too seldom to fail this many times",
            Some(OtherFlakes::ThisErrorIsUnknown) => "this failure's error is not known",
        };
        let who = if matches!(self.subject, Subject::It) {
            "it"
        } else {
            "one"
        };
        format!("; {who} has been flaky, but {but}")
    }
}

fn all_we_know(same_error: bool) -> &'static str {
    if same_error {
        ""
    } else {
        "; no error is known on either side, so that is all we know"
    }
}

/// Fills in each failed job's `reason`, for the JSON report.
pub fn with_reasons(mut report: Report) -> Report {
    for failed in &mut report.failures {
        failed.reason = reason(&failed.evidence, report.is_of_a_base_branch);
    }
    report
}

/// Counts verdicts, as "3 new, 2 known", or just "new" if all agree. Returns `None` if all are
/// unknown.
pub fn verdicts<'a>(failures: impl IntoIterator<Item = &'a FailedJob>) -> Option<String> {
    let mut counts = std::collections::BTreeMap::<Verdict, usize>::new();
    failures
        .into_iter()
        .for_each(|failure| *counts.entry(failure.verdict).or_default() += 1);
    match counts.keys().collect::<Vec<_>>()[..] {
        [] | [Verdict::Unknown] => None,
        [only] => Some(verdict(*only).to_owned()),
        _ => Some(
            counts
                .iter()
                .map(|(kind, jobs)| format!("{jobs} {}", verdict(*kind)))
                .collect::<Vec<_>>()
                .join(", "),
        ),
    }
}
