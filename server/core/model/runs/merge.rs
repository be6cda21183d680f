//! How the parts of a run come together, in any order and any number of times.

use crate::model::{Job, Origin, Run, Status};

/// Which value stays where both the stored and the given part have one.
#[derive(Clone, Copy, PartialEq)]
enum Prefer {
    Given,
    Stored,
}

impl Prefer {
    fn given_if(condition: bool) -> Self {
        if condition { Self::Given } else { Self::Stored }
    }
}

fn take<T>(stored: &mut Option<T>, given: Option<T>, prefer: Prefer) {
    if given.is_some() && (prefer == Prefer::Given || stored.is_none()) {
        *stored = given;
    }
}

fn take_list<T>(stored: &mut Vec<T>, given: Vec<T>, prefer: Prefer) {
    if !given.is_empty() && (prefer == Prefer::Given || stored.is_empty()) {
        *stored = given;
    }
}

impl Run {
    pub fn merge(&mut self, part: Run) {
        if part.origin == Origin::Untrusted {
            return;
        }
        let outranked = self.origin == Origin::Forge && part.origin != Origin::Forge;
        // Only the forge's events about the run itself say whether it is from a fork.
        let is_job_event = part.origin == Origin::Forge && part.fork.is_none();
        if part.origin == Origin::Forge && self.origin != Origin::Forge {
            // Clear what an upload claimed, since the forge's "none" must override it.
            self.start_attempt(None);
            self.pr = None;
            self.other_prs.clear();
            self.fork = None;
            self.retries_single_jobs = false;
            self.resumed = false;
            self.tests_head = false;
        }
        // The forge describes a run by its pull requests as they are today, but the run keeps the
        // base that it began with.
        let is_described_again = part.origin == Origin::Forge && self.fork.is_some();
        let is_of_an_earlier_attempt = part.attempt.is_some() && part.attempt() < self.attempt();
        let of_the_base =
            Prefer::given_if(!outranked && !is_described_again && !is_of_an_earlier_attempt);
        if self.origin == Origin::Upload && part.origin == Origin::Upload {
            self.note_rebasing(&part);
        }
        if !outranked {
            self.origin = part.origin;
            self.child |= part.child;
            self.tests_head |= part.tests_head;
            self.retries_single_jobs |= part.retries_single_jobs;
            self.merge_progress(&part, is_job_event);
            take(&mut self.pr, part.pr, Prefer::given_if(!is_described_again));
            self.other_prs
                .extend(part.pr.into_iter().chain(part.other_prs));
            self.other_prs.retain(|other| Some(*other) != self.pr);
            self.other_prs.sort_unstable();
            self.other_prs.dedup();
            take(&mut self.fork, part.fork, Prefer::Given);
            take(&mut self.event, part.event, Prefer::Given);
        }
        let by_rank = Prefer::given_if(!outranked);
        take(&mut self.sha, part.sha, by_rank);
        take(&mut self.base_sha, part.base_sha, of_the_base);
        take(&mut self.branch, part.branch, by_rank);
        take(&mut self.base_branch, part.base_branch, of_the_base);
        take(&mut self.author, part.author, by_rank);
        take(&mut self.commit_author, part.commit_author, by_rank);
        take(&mut self.created_at, part.created_at, by_rank);
        // With `run-name:`, a job's event gives the run's title as the workflow's name.
        let names_the_workflow = part.workflow.is_some() && !outranked && !is_job_event;
        if names_the_workflow && part.origin == Origin::Forge {
            self.workflow_id = None;
        }
        if !outranked {
            take(&mut self.workflow_id, part.workflow_id, Prefer::Given);
        }
        take(
            &mut self.workflow,
            part.workflow,
            Prefer::given_if(names_the_workflow),
        );
        take(&mut self.title, part.title, by_rank);
        take(&mut self.url, part.url, by_rank);
        take(&mut self.changed_files, part.changed_files, Prefer::Given);
        if self.is_probe() {
            // These say where the probe's workflow came from, and not what it tested.
            (self.branch, self.sha) = (None, None);
        }
    }

    /// Merges the attempt, and how far the run has come in it.
    fn merge_progress(&mut self, part: &Run, is_job_event: bool) {
        self.resumed |= part.resumed;
        let replaces_the_state = self.restarts_in_place() && !is_job_event;
        if replaces_the_state {
            self.start_attempt(self.attempt.max(part.attempt));
        } else if part.attempt() > self.attempt() {
            let is_never_finished_again = self.retries_single_jobs && self.origin != Origin::Forge;
            let stays_finished = is_never_finished_again && self.finished && !self.abandoned;
            self.start_attempt(part.attempt);
            self.finished = stays_finished;
            self.resumed = stays_finished;
        }
        if replaces_the_state || part.attempt() == self.attempt() {
            self.note_abandonment(part);
            self.finished |= part.finished;
            self.resumed &= part.resumed || !part.finished;
            if !is_job_event {
                self.awaits_approval = part.awaits_approval;
            }
            self.awaits_approval &= !self.finished;
            take(&mut self.conclusion, part.conclusion, Prefer::Given);
        }
    }

    /// Some CI systems merge afresh for each attempt.
    fn note_rebasing(&mut self, part: &Run) {
        fn differ<T: PartialEq>(ours: &Option<T>, theirs: &Option<T>) -> bool {
            ours.is_some() && theirs.is_some() && ours != theirs
        }
        let has_another_base =
            differ(&self.base_sha, &part.base_sha) || differ(&self.base_branch, &part.base_branch);
        let is_rebased = has_another_base && part.attempt() != self.attempt();
        let later = is_rebased.then(|| part.attempt().max(self.attempt()));
        self.rebased_in_attempt = self
            .rebased_in_attempt
            .max(part.rebased_in_attempt)
            .max(later);
    }

    /// A real end of the run overrides our closing it as abandoned, whichever arrives first.
    fn note_abandonment(&mut self, part: &Run) {
        if part.abandoned && !self.finished {
            self.abandoned = true;
            self.conclusion = Some(Status::Cancelled);
        } else if self.abandoned && part.finished && !part.abandoned {
            self.abandoned = false;
            self.conclusion = None;
        }
    }

    fn start_attempt(&mut self, attempt: Option<i32>) {
        self.attempt = attempt;
        self.finished = false;
        self.conclusion = None;
        self.awaits_approval = false;
        self.abandoned = false;
    }
}

impl Job {
    pub(crate) fn merge(&mut self, mut part: Job) {
        if part.origin == Origin::Forge && self.origin != Origin::Forge {
            // Start from the forge's record, exactly as if it had arrived first.
            std::mem::swap(self, &mut part);
        }
        if self.has_other_commands_than(&part) {
            let status = self.add_commands(&mut part);
            if self.origin == Origin::Upload {
                // Unlike a late part, another command does take the job back to "running".
                (self.status, part.status) = (status, None);
            }
        }
        let is_behind = self.is_further_than(&part);
        let is_authoritative = part.origin == self.origin || self.origin == Origin::Untrusted;
        let is_late = is_behind && is_authoritative;
        let unless_late = Prefer::given_if(!is_late);

        if part.origin == Origin::Forge {
            self.tags.underlay(&part.tags);
        } else {
            self.tags.overlay(&part.tags);
        }
        take(&mut self.id, part.id, Prefer::Stored);
        take(&mut self.allow_failure, part.allow_failure, Prefer::Given);
        take(&mut self.gate, part.gate, Prefer::Given);
        take(&mut self.needs, part.needs, Prefer::Given);
        take(&mut self.cache, part.cache, unless_late);

        // The job's own reading of its log is better than our reading of the forge's copy.
        let unless_from_forge = Prefer::given_if(!is_late && part.origin != Origin::Forge);
        take(&mut self.tests, part.tests, unless_from_forge);
        take(&mut self.error, part.error, unless_from_forge);
        take_list(&mut self.errors, part.errors, unless_from_forge);
        take_list(&mut self.targets, part.targets, unless_late);
        take_list(&mut self.commands, part.commands, unless_late);
        self.partial |= part.partial;
        self.quarantined |= part.quarantined;
        let if_authoritative = Prefer::given_if(!is_late && is_authoritative);
        take_list(&mut self.steps, part.steps, if_authoritative);
        take(&mut self.failed_step, part.failed_step, if_authoritative);
        if !is_authoritative {
            return;
        }

        // The forge lists a timed-out job as cancelled, so keep what its notes told us.
        let knows_better = self.origin == Origin::Forge
            && (self.status, part.status) == (Some(Status::TimedOut), Some(Status::Cancelled));
        if is_behind && self.origin == Origin::Forge {
            return;
        }
        self.origin = part.origin;
        self.name = part.name;
        take(&mut self.key, part.key, Prefer::Given);
        take(&mut self.url, part.url, Prefer::Given);
        take(&mut self.runner_name, part.runner_name, Prefer::Given);
        take(
            &mut self.status,
            part.status,
            Prefer::given_if(!is_late && !knows_better),
        );
        take(&mut self.queued_at, part.queued_at, unless_late);
        take(&mut self.started_at, part.started_at, unless_late);
        take(&mut self.completed_at, part.completed_at, unless_late);
        take(&mut self.duration_s, part.duration_s, unless_late);
    }

    /// Whether the job has come further than `part` says.
    fn is_further_than(&self, part: &Job) -> bool {
        let Some((stored, given)) = self.status.zip(part.status) else {
            return false;
        };
        // A forge may count only the attempts that start. Then a job that it skipped or cancelled
        // can still run under the same number.
        let are_the_forges = self.origin == Origin::Forge && part.origin == Origin::Forge;
        let was_passed_over = |job: &Job| {
            matches!(job.status(), Status::Skipped | Status::Cancelled) && job.started_at.is_none()
        };
        if are_the_forges && stored.is_result() && was_passed_over(part) {
            return true;
        }
        given.stage() < stored.stage()
    }

    /// Strips an untrusted part down to what it may add to a job that the forge lists.
    pub(crate) fn only_additions(self) -> Job {
        Job {
            status: None,
            allow_failure: None,
            gate: None,
            url: None,
            queued_at: None,
            started_at: None,
            completed_at: None,
            duration_s: None,
            steps: Vec::new(),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(origin: Origin, json: &str) -> Job {
        Job {
            origin,
            ..serde_json::from_str(json).unwrap()
        }
    }

    /// The result of both orders, which must be the same.
    fn merged(one: &Job, other: &Job) -> Job {
        let mut forwards = one.clone();
        forwards.merge(other.clone());
        let mut backwards = other.clone();
        backwards.merge(one.clone());
        assert_eq!(forwards, backwards);
        forwards
    }

    #[test]
    fn a_late_part_adds_but_takes_nothing_back() {
        let ended = part(
            Origin::Upload,
            r#"{"name": "a", "status": "failed", "duration_s": 9}"#,
        );
        let late = part(
            Origin::Upload,
            r#"{"name": "a", "status": "running", "duration_s": 1, "tags": {"os": "x"}}"#,
        );
        let job = merged(&ended, &late);
        assert_eq!(job.status, Some(Status::Failed));
        assert_eq!(job.duration_s, Some(9.0));
        assert_eq!(job.tags.get("os"), Some("x"));
    }

    #[test]
    fn github_wins_on_the_result_and_the_step_and_the_job_on_its_errors() {
        let listed = part(
            Origin::Forge,
            r#"{"name": "a", "status": "failed", "failed_step": "Test", "errors": [{"line": "ours"}]}"#,
        );
        let sent = part(
            Origin::Upload,
            r#"{"name": "a", "status": "passed", "failed_step": "Lint", "errors": [{"line": "its own"}]}"#,
        );
        let job = merged(&listed, &sent);
        assert_eq!(job.status, Some(Status::Failed));
        assert_eq!(job.failed_step.as_deref(), Some("Test"));
        assert_eq!(job.errors, sent.errors);
    }

    #[test]
    fn a_higher_attempt_reopens_a_run_and_a_lower_one_cannot_end_it() {
        let ended = Run {
            finished: true,
            base_sha: Some("abc".into()),
            ..Run::default()
        };
        let mut run = ended.clone();
        run.merge(Run {
            attempt: Some(2),
            ..Run::default()
        });
        run.merge(ended);
        assert!(!run.finished);
        assert_eq!(run.base_sha.as_deref(), Some("abc"));
    }
}
