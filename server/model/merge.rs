//! How the parts of a run come together, in any order and any number of times.

use super::{InputError, Job, Origin, Run, Status, limits, text};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Takes a given value if it may overwrite, or if there was none.
fn take<T>(stored: &mut Option<T>, given: Option<T>, overwrite: bool) {
    if given.is_some() && (overwrite || stored.is_none()) {
        *stored = given;
    }
}

fn take_list<T>(stored: &mut Vec<T>, given: Vec<T>, overwrite: bool) {
    if !given.is_empty() && (overwrite || stored.is_empty()) {
        *stored = given;
    }
}

impl Run {
    pub fn merge(&mut self, part: Run) {
        if part.origin == Origin::Untrusted {
            return;
        }
        let outranked = self.origin == Origin::GitHub && part.origin != Origin::GitHub;
        if part.origin == Origin::GitHub && self.origin != Origin::GitHub {
            // What an upload claimed must not survive where GitHub says "none".
            (self.attempt, self.finished, self.conclusion, self.pr, self.fork) = (None, false, None, None, None);
        }
        if !outranked {
            self.origin = part.origin;
            if part.attempt() > self.attempt() {
                (self.attempt, self.finished, self.conclusion) = (part.attempt, false, None);
            }
            if part.attempt() == self.attempt() {
                self.finished |= part.finished;
                take(&mut self.conclusion, part.conclusion, true);
            }
            take(&mut self.pr, part.pr, true);
            take(&mut self.fork, part.fork, true);
            take(&mut self.event, part.event, true);
        }
        take(&mut self.sha, part.sha, !outranked);
        take(&mut self.branch, part.branch, !outranked);
        take(&mut self.base_branch, part.base_branch, !outranked);
        take(&mut self.created_at, part.created_at, !outranked);
        take(&mut self.workflow, part.workflow, !outranked);
        take(&mut self.title, part.title, !outranked);
        take(&mut self.url, part.url, !outranked);
        take(&mut self.changed_files, part.changed_files, true);
    }
}

impl Job {
    pub(super) fn merge(&mut self, mut part: Job) {
        if part.origin == Origin::GitHub && self.origin != Origin::GitHub {
            // GitHub's record becomes the base, exactly as if it had come first.
            std::mem::swap(self, &mut part);
        }
        let behind = self.status.zip(part.status).is_some_and(|(stored, given)| given.stage() < stored.stage());
        let speaks_for_the_job = part.origin == self.origin || self.origin == Origin::Untrusted;
        let overwrite = !(behind && speaks_for_the_job);

        if part.origin == Origin::GitHub {
            self.tags.underlay(&part.tags);
        } else {
            self.tags.overlay(&part.tags);
        }
        take(&mut self.id, part.id, false);
        take(&mut self.allow_failure, part.allow_failure, true);
        take(&mut self.cache, part.cache, overwrite);
        take(&mut self.tests, part.tests, overwrite);
        // The job's own reading of its log is better than ours of GitHub's copy.
        take(&mut self.error, part.error, overwrite && part.origin != Origin::GitHub);
        take_list(&mut self.targets, part.targets, overwrite);
        take_list(&mut self.steps, part.steps, overwrite && speaks_for_the_job);
        if !speaks_for_the_job {
            return;
        }

        // GitHub lists a timed-out job as cancelled; only its annotations told us better.
        let knows_better = self.origin == Origin::GitHub
            && (self.status, part.status) == (Some(Status::TimedOut), Some(Status::Cancelled));
        if behind && self.origin == Origin::GitHub {
            return;
        }
        (self.origin, self.name) = (part.origin, part.name);
        take(&mut self.key, part.key, true);
        take(&mut self.url, part.url, true);
        take(&mut self.runner_name, part.runner_name, true);
        take(&mut self.status, part.status, overwrite && !knows_better);
        take(&mut self.queued_at, part.queued_at, overwrite);
        take(&mut self.started_at, part.started_at, overwrite);
        take(&mut self.completed_at, part.completed_at, overwrite);
        take(&mut self.duration_s, part.duration_s, overwrite);
    }

    /// What is left of a part that may only add to a job that GitHub lists.
    fn only_additions(self) -> Job {
        let Job { name, key, id, attempt, tags, runner_name, cache, targets, tests, error, origin, .. } = self;
        Job { name, key, id, attempt, tags, runner_name, cache, targets, tests, error, origin, ..Job::default() }
    }
}

/// A job's number within its run, in order of arrival.
pub type JobNumber = i32;

/// The jobs of a run that new parts might join.
#[derive(Clone, Default)]
pub struct JobSet {
    jobs: HashMap<JobNumber, Job>,
    by_id: HashMap<String, BTreeMap<i32, JobNumber>>,
    by_key: HashMap<(String, i32), Namesakes>,
    /// Stored jobs that a part has touched, as they were.
    before: BTreeMap<JobNumber, Job>,
    first_new: JobNumber,
    next: JobNumber,
}

/// The jobs with one key in one attempt.
#[derive(Clone, Default)]
struct Namesakes {
    without_id: Option<JobNumber>,
    with_id: BTreeSet<JobNumber>,
}

impl JobSet {
    /// `stored` must hold every job that shares an id or a key with a coming part; `next` is the run's next number.
    pub fn new(stored: Vec<(JobNumber, Job)>, next: JobNumber) -> Self {
        let mut set = Self { first_new: next, next, ..Self::default() };
        stored.into_iter().for_each(|(number, job)| set.put(number, job));
        set
    }

    pub fn next_number(&self) -> JobNumber {
        self.next
    }

    /// After an error the set is half merged, and must be dropped.
    pub fn merge_all(&mut self, parts: Vec<Job>) -> Result<(), InputError> {
        self.jobs.reserve(parts.len());
        self.by_key.reserve(parts.len());
        for (index, part) in parts.into_iter().enumerate() {
            self.merge(part).map_err(|problem| InputError::new(format!("jobs[{index}]"), problem))?;
        }
        Ok(())
    }

    /// The stored jobs that are outdated, as they were, and the jobs to write.
    #[expect(clippy::type_complexity, reason = "a pair of equal lists")]
    pub fn into_changes(mut self) -> (Vec<(JobNumber, Job)>, Vec<(JobNumber, Job)>) {
        self.before.retain(|number, old| self.jobs.get(number) != Some(old));
        let changed = self.before.keys().copied().chain(self.first_new..self.next);
        let current = changed.filter_map(|number| Some((number, self.jobs.remove(&number)?))).collect();
        (self.before.into_iter().collect(), current)
    }

    fn merge(&mut self, mut part: Job) -> Result<(), String> {
        if part.origin == Origin::Untrusted {
            part = part.only_additions();
        }
        let joined = self.find(&mut part)?.and_then(|number| Some((number, self.remove(number)?)));
        let (number, mut job) = match joined {
            Some((number, mut job)) => {
                job.merge(part);
                (number, job)
            }
            None if self.next as usize >= limits::JOBS_PER_RUN => {
                return Err(format!("a run takes at most {} jobs, all attempts counted", limits::JOBS_PER_RUN));
            }
            None => {
                self.next += 1;
                (self.next - 1, Job { attempt: Some(part.attempt()), ..part })
            }
        };
        // The part may have given an id and a key that so far belonged to two halves of one job.
        let other_half = self.namesakes(&job).and_then(|namesakes| namesakes.without_id);
        if let Some(mut half) = other_half.and_then(|number| self.remove(number)) {
            half.merge(job);
            job = half;
        }
        if job.tags.count() > limits::TAGS_PER_JOB + usize::from(job.origin == Origin::GitHub) {
            return Err(format!("a job takes at most {} tags, all its parts counted", limits::TAGS_PER_JOB));
        }
        self.put(number, job);
        Ok(())
    }

    fn find(&self, part: &mut Job) -> Result<Option<JobNumber>, String> {
        if let Some(attempts) = part.id.as_ref().and_then(|id| self.by_id.get(id)) {
            let unstated = attempts.values().next().filter(|_| part.attempt.is_none());
            if let Some(number) = attempts.get(&part.attempt()).or(unstated) {
                return Ok(Some(*number));
            }
        }
        let Some(namesakes) = self.namesakes(part) else { return Ok(None) };
        if part.id.is_some() || namesakes.without_id.is_some() {
            return Ok(namesakes.without_id);
        }
        match (namesakes.with_id.len(), &part.runner_name) {
            (0 | 1, _) => Ok(namesakes.with_id.first().copied()),
            (_, Some(runner)) => {
                // Kept apart; `count_once` gives it to the job that ran on this machine.
                part.key = Some(format!("{} @ {runner}", part.key()));
                Ok(self.namesakes(part).and_then(|namesakes| namesakes.without_id))
            }
            (count, None) => Err(format!("{count} jobs are {:?}; give this one's id", text::clip(part.key(), 200))),
        }
    }

    fn namesakes(&self, job: &Job) -> Option<&Namesakes> {
        self.by_key.get(&(job.key().to_owned(), job.attempt()))
    }

    fn put(&mut self, number: JobNumber, job: Job) {
        let namesakes = self.by_key.entry((job.key().to_owned(), job.attempt())).or_default();
        match &job.id {
            Some(id) => {
                namesakes.with_id.insert(number);
                self.by_id.entry(id.clone()).or_default().insert(job.attempt(), number);
            }
            None => namesakes.without_id = Some(number),
        }
        self.jobs.insert(number, job);
    }

    /// Leaves `by_id` alone: a job never loses its id, and `put` writes the entry again.
    fn remove(&mut self, number: JobNumber) -> Option<Job> {
        let job = self.jobs.remove(&number)?;
        let namesakes = self.by_key.get_mut(&(job.key().to_owned(), job.attempt()))?;
        namesakes.with_id.remove(&number);
        namesakes.without_id.take_if(|other| *other == number);
        if number < self.first_new {
            self.before.entry(number).or_insert_with(|| job.clone());
        }
        Some(job)
    }
}
