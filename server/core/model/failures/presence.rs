//! Looks for one failure in another result of its job.

use super::fingerprint::{FailureKind, Fingerprint};
use crate::model::{FailedAttempt, Outcome, Symptom, TestLists};

/// A job that took less than this share of another's time may not have got as far.
const SHARE_OF_TIME: f32 = 0.5;

/// What a result shows about a failure, from the surest sign of it to the surest lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Presence {
    Found,
    /// The test failed with the same wording, but with other numbers. This is their hash.
    OtherNumbers(i32),
    /// The test failed, with another message.
    OtherMessage,
    /// The job failed, and too little is known to tell whether it failed in this way.
    Unclear,
    /// The job failed in another way, and may have stopped before it got to this failure.
    Hidden,
    /// The job failed in another way, and seems to have got past this failure.
    Absent,
    /// The job passed, or its test report says that the test did.
    Passed,
}

impl Presence {
    pub fn is_alike(self) -> bool {
        self < Self::OtherMessage
    }

    /// Whether the result has the failure, with any message.
    pub fn is_present(self) -> bool {
        self <= Self::OtherMessage
    }

    pub fn is_gone(self) -> bool {
        self >= Self::Absent
    }
}

/// A failure that is looked for.
#[derive(Clone, Copy)]
pub struct Sought<'a> {
    pub failure: &'a Fingerprint,
    /// An attempt that has the failure.
    pub seen_in: &'a FailedAttempt,
    pub lists: &'a TestLists,
}

impl Sought<'_> {
    /// Looks in the latest attempt of a job, or of each of its shards.
    pub fn in_latest(&self, outcomes: &[&Outcome]) -> Presence {
        let in_one = |outcome: &&Outcome| match outcome.failure.as_deref() {
            Some(attempt) => self.in_attempt(attempt),
            None if outcome.passed() => Presence::Passed,
            None => Presence::Hidden,
        };
        outcomes
            .iter()
            .map(in_one)
            .min()
            .unwrap_or(Presence::Hidden)
    }

    /// Looks in the attempts that were run again, and among the tests that their runner retried.
    pub fn in_retried(&self, outcomes: &[&Outcome]) -> Option<Presence> {
        let attempts = outcomes.iter().flat_map(|outcome| &outcome.retried);
        let flakes = outcomes.iter().flat_map(|outcome| &outcome.flakes);
        let flakes = flakes.filter(|flake| flake.signature == self.failure.signature);
        let presences = attempts.map(|attempt| self.in_attempt(attempt));
        let presences = presences.chain(flakes.map(|flake| self.compare(flake)));
        presences.min().filter(|presence| presence.is_present())
    }

    pub fn in_attempt(&self, other: &FailedAttempt) -> Presence {
        let (ours, theirs) = (&self.seen_in.symptom, &other.symptom);
        if !ours.is_comparable_with(theirs) {
            return Presence::Unclear;
        }
        if !ours.is_known() || !theirs.is_known() {
            return self.without_errors(theirs);
        }
        if let Some(counterpart) = theirs.counterpart(self.failure) {
            return self.compare(counterpart);
        }
        match self.lists.have(&other.test_lists, self.failure.signature) {
            Some(true) if !theirs.is_partial => Presence::Passed,
            Some(false) if !theirs.is_partial => Presence::Hidden,
            _ if self.may_be_unreported_by(theirs) => Presence::Unclear,
            _ if self.would_show_in(other) => Presence::Absent,
            _ => Presence::Hidden,
        }
    }

    /// At least one of the two jobs does not say how it failed.
    fn without_errors(&self, theirs: &Symptom) -> Presence {
        let ours = &self.seen_in.symptom;
        let steps = ours.step.zip(theirs.step);
        if steps.is_some_and(|(ours, theirs)| ours != theirs) || ours.timed_out != theirs.timed_out
        {
            return Presence::Hidden;
        }
        let blank = theirs.get(Fingerprint::UNIDENTIFIED);
        let guesses = self.failure.message.zip(blank.and_then(|one| one.message));
        let guesses_differ = guesses.is_some_and(|(ours, theirs)| ours != theirs);
        if ours.is_known() || theirs.is_known() || guesses_differ {
            Presence::Unclear
        } else {
            Presence::Found
        }
    }

    fn compare(&self, theirs: &Fingerprint) -> Presence {
        let ours = self.failure;
        if !ours.is_identified() && ours.message != theirs.message {
            return Presence::Unclear;
        }
        // A crash is another failure than a failed assertion in the same test.
        if ours.kind == FailureKind::CrashedTest && theirs.kind == FailureKind::Test {
            return Presence::Hidden;
        }
        if !ours.is_test() || !theirs.is_test() {
            return Presence::Found;
        }
        match ours.comparable_messages(theirs) {
            Some((ours, theirs)) if ours.words != theirs.words => Presence::OtherMessage,
            Some((ours, theirs)) if ours != theirs => Presence::OtherNumbers(theirs.numbers),
            _ => Presence::Found,
        }
    }

    /// Only the other job's log, or only its test report, may have been read.
    fn may_be_unreported_by(&self, theirs: &Symptom) -> bool {
        let lacks_such_failures = match self.failure.kind {
            FailureKind::Unidentified => true,
            FailureKind::AbnormalEnd => false,
            FailureKind::Test | FailureKind::CrashedTest => !theirs.has_tests(),
            FailureKind::Error => {
                let is_only_in_a_report = |one: &Fingerprint| one.is_test() && one.line.is_none();
                theirs.failures.iter().all(is_only_in_a_report)
            }
        };
        let shares_a_failure = || theirs.failures.iter().any(|one| self.was_seen_beside(one));
        theirs.is_partial || (lacks_such_failures && shares_a_failure())
    }

    /// A build that stops at one error says nothing of a later one, unless the two have been seen
    /// together. A test runner usually goes on after a failed test.
    fn would_show_in(&self, other: &FailedAttempt) -> bool {
        let theirs = &other.symptom;
        let ran_as_long = other.duration_s >= SHARE_OF_TIME * self.seen_in.duration_s;
        (theirs.has_run_its_tests() && ran_as_long)
            || theirs.failures.iter().all(|one| self.was_seen_beside(one))
    }

    fn was_seen_beside(&self, other: &Fingerprint) -> bool {
        self.seen_in.symptom.get(other.signature).is_some()
    }
}

impl FailedAttempt {
    /// What `other` shows about each of this attempt's failures, by the two jobs' failures alone.
    pub fn presences_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Presence> + 'a {
        self.symptom.failures.iter().map(|failure| {
            let sought = Sought {
                failure,
                seen_in: self,
                lists: &TestLists::default(),
            };
            sought.in_attempt(other)
        })
    }

    /// Whether `other` has every failure of this attempt. Two jobs that don't say how they failed
    /// are alike unless something sets them apart.
    pub fn fails_like(&self, other: &Self) -> bool {
        self.presences_in(other).all(Presence::is_alike)
    }

    pub fn has_the_error_of(&self, other: &Self) -> bool {
        self.symptom.is_known() && self.fails_like(other)
    }
}

#[cfg(test)]
mod tests {
    use super::Presence::{self, *};
    use crate::model::{FailedAttempt, Job, Status, Symptom};
    use crate::report::examples::{failed_tests, failing_with, matrix};

    fn attempt(job: Job) -> FailedAttempt {
        *matrix([job]).digest.outcomes.remove(0).failure.unwrap()
    }

    /// The least sure first.
    fn presences(ours: &Job, theirs: &Job) -> Vec<Presence> {
        let (ours, theirs) = (attempt(ours.clone()), attempt(theirs.clone()));
        let mut found: Vec<Presence> = ours.presences_in(&theirs).collect();
        found.sort_by(|a, b| b.cmp(a));
        found
    }

    #[test]
    fn an_error_is_hidden_by_another_unless_the_two_were_seen_together() {
        let [scan, sort, both] = [&["no scan"][..], &["no sort"], &["no sort", "no scan"]]
            .map(|lines| failing_with("a", lines));
        assert_eq!(presences(&scan, &both), [Found]);
        assert_eq!(presences(&scan, &sort), [Hidden]);
        assert_eq!(presences(&both, &sort), [Absent, Found]);
    }

    #[test]
    fn a_test_is_found_only_with_a_like_message() {
        let with = |test| failed_tests("a", &[test]);
        let ours = with("Sort: expected 3, got 4");
        assert_eq!(presences(&ours, &ours), [Found]);
        assert_eq!(presences(&ours, &with("Sort")), [Found]);
        assert_eq!(presences(&ours, &with("Sort: no reply")), [OtherMessage]);
        assert_eq!(presences(&ours, &with("Scan: no reply")), [Absent]);
        let other_numbers = presences(&ours, &with("Sort: expected 3, got 5"));
        assert!(matches!(other_numbers[..], [OtherNumbers(_)]));
    }

    #[test]
    fn a_crash_or_a_hang_beside_the_same_test_is_another_failure() {
        let plain = failed_tests("a", &["Sort.Large: 3 != 4"]);
        let beside = |line| Job {
            tests: plain.tests.clone(),
            ..failing_with("a", &[line])
        };
        let timed_out = Job {
            status: Some(Status::TimedOut),
            ..plain.clone()
        };
        let crashed = failed_tests("a", &["Sort.Large: SEGFAULT"]);
        let crashes = [beside("Segmentation fault"), beside("exit code 139")];
        for worse in crashes.into_iter().chain([crashed, timed_out]) {
            assert!(presences(&worse, &plain)[0] >= Hidden, "{worse:?}");
            assert_eq!(presences(&worse, &worse)[0], Found);
        }
    }

    #[test]
    fn a_crash_is_the_same_whichever_process_had_it() {
        let of = |id| {
            let line = format!("run.sh: line 4: {id} Segmentation fault ./unit");
            failing_with("a", &[&line])
        };
        assert_eq!(presences(&of(811), &of(90210)), [Found]);
    }

    #[test]
    fn a_test_in_a_report_is_found_in_a_log_that_spells_its_name_differently() {
        let in_log = failing_with(
            "a",
            &["FAILED tests/test_cart.py::test_sums - assert 3 == 4"],
        );
        let in_both = Job {
            tests: failed_tests("a", &["tests.test_cart.test_sums: assert 3 == 4"]).tests,
            ..in_log.clone()
        };
        assert_eq!(presences(&in_both, &in_log), [Found]);
        assert_eq!(presences(&in_log, &in_both), [Found]);
    }

    #[test]
    fn signatures_of_two_versions_are_never_compared() {
        let now = attempt(failing_with("a", &["no scan"]));
        let mut other = now.clone();
        other.symptom.version += 1;
        assert_eq!(now.presences_in(&other).next(), Some(Unclear));
        other.symptom = Symptom::lost();
        assert_eq!(now.presences_in(&other).next(), Some(Unclear));
    }
}
