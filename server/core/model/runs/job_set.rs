//! Finds the stored job that each new part belongs to.

use crate::model::{InputError, Job, JobId, Origin, limits, text};
use foldhash::HashMap;
use std::collections::{BTreeMap, BTreeSet};

/// A job's number within its run, in order of arrival.
pub type JobNumber = i32;

#[derive(Clone, Debug)]
pub struct NumberedJob {
    pub number: JobNumber,
    pub job: Job,
}

/// What the store must do to hold a merged set.
pub struct JobChanges {
    /// Stored jobs, as they were.
    pub outdated: Vec<NumberedJob>,
    pub to_write: Vec<NumberedJob>,
}

/// The jobs of a run that new parts might join.
#[derive(Clone, Default)]
pub struct JobSet {
    jobs: HashMap<JobNumber, Job>,
    by_id: HashMap<JobId, BTreeMap<i32, JobNumber>>,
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
    /// `stored` must hold every job that shares an id or a key with a coming part; `next` is the
    /// run's next number.
    pub fn new(stored: Vec<NumberedJob>, next: JobNumber) -> Self {
        let mut set = Self {
            first_new: next,
            next,
            ..Self::default()
        };
        for NumberedJob { number, job } in stored {
            set.put(number, job);
        }
        set
    }

    pub fn next_number(&self) -> JobNumber {
        self.next
    }

    /// Numbers a retry that has an id but no attempt, as the attempt after the last job with its
    /// key. The set must hold every stored job with that key.
    pub fn number_retry(&self, part: &mut Job) {
        let (Some(id), None) = (&part.id, part.attempt) else {
            return;
        };
        let known = self
            .by_id
            .get(id)
            .and_then(|attempts| attempts.keys().next());
        let is_free = |attempt: &i32| {
            let namesakes = self.by_key.get(&(part.key().to_owned(), *attempt));
            namesakes.is_none_or(|namesakes| namesakes.with_id.is_empty())
        };
        part.attempt = known
            .copied()
            .or_else(|| (1..=limits::ATTEMPT as i32).find(is_free));
    }

    /// After an error the set is half merged, and must be dropped.
    pub fn merge_all(&mut self, parts: Vec<Job>) -> Result<(), InputError> {
        self.jobs.reserve(parts.len());
        self.by_key.reserve(parts.len());
        for (index, part) in parts.into_iter().enumerate() {
            self.merge(part)
                .map_err(|reason| InputError::new(format!("jobs[{index}]"), reason))?;
        }
        Ok(())
    }

    pub fn into_changes(mut self) -> JobChanges {
        self.before
            .retain(|number, old| self.jobs.get(number) != Some(old));
        let changed = self.before.keys().copied().chain(self.first_new..self.next);
        let mut to_write = Vec::with_capacity(self.jobs.len());
        to_write.extend(changed.filter_map(|number| {
            Some(NumberedJob {
                number,
                job: self.jobs.remove(&number)?,
            })
        }));
        let outdated = self
            .before
            .into_iter()
            .map(|(number, job)| NumberedJob { number, job })
            .collect();
        JobChanges { outdated, to_write }
    }

    /// The jobs of a set that began empty, in order of arrival.
    pub fn into_jobs(self) -> Vec<Job> {
        self.into_changes()
            .to_write
            .into_iter()
            .map(|numbered| numbered.job)
            .collect()
    }

    fn merge(&mut self, mut part: Job) -> Result<(), String> {
        if part.origin == Origin::Untrusted {
            part = part.only_additions();
        }
        let joined = self
            .find(&mut part)?
            .and_then(|number| Some((number, self.remove(number)?)));
        let (number, mut job) = match joined {
            Some((number, mut job)) => {
                job.merge(part);
                (number, job)
            }
            None if self.next as usize >= limits::JOBS_PER_RUN => {
                return Err(format!(
                    "a run takes at most {} jobs, all attempts counted",
                    limits::JOBS_PER_RUN
                ));
            }
            None => {
                self.next += 1;
                (
                    self.next - 1,
                    Job {
                        attempt: Some(part.attempt()),
                        ..part
                    },
                )
            }
        };
        // The part may have given an id and a key that so far belonged to two halves of one job.
        let other_half = self
            .namesakes(&job)
            .and_then(|namesakes| namesakes.without_id);
        if let Some(mut half) = other_half.and_then(|number| self.remove(number)) {
            half.merge(job);
            job = half;
        }
        if job.tags.count() > limits::TAGS_PER_JOB + usize::from(job.origin == Origin::Forge) {
            return Err(format!(
                "a job takes at most {} tags, all its parts counted",
                limits::TAGS_PER_JOB
            ));
        }
        self.put(number, job);
        Ok(())
    }

    fn find(&self, part: &mut Job) -> Result<Option<JobNumber>, String> {
        if let Some(attempts) = part.id.as_ref().and_then(|id| self.by_id.get(id)) {
            let first = attempts.values().next();
            let unstated = if part.attempt.is_none() { first } else { None };
            if let Some(number) = attempts.get(&part.attempt()).or(unstated) {
                return Ok(Some(*number));
            }
        }
        let Some(namesakes) = self.namesakes(part) else {
            return Ok(None);
        };
        if part.id.is_some() || namesakes.without_id.is_some() {
            return Ok(namesakes.without_id);
        }
        match (namesakes.with_id.len(), &part.runner_name) {
            (0 | 1, _) => Ok(namesakes.with_id.first().copied()),
            (_, Some(runner)) => {
                // Keep the part apart. `count_once` merges it into the job that ran on this
                // machine.
                part.key = Some(format!("{} @ {runner}", part.key()));
                Ok(self
                    .namesakes(part)
                    .and_then(|namesakes| namesakes.without_id))
            }
            (count, None) => Err(format!(
                "{count} jobs are {:?}; give this one's id",
                text::clip(part.key(), 200)
            )),
        }
    }

    fn namesakes(&self, job: &Job) -> Option<&Namesakes> {
        self.by_key.get(&(job.key().to_owned(), job.attempt()))
    }

    fn put(&mut self, number: JobNumber, job: Job) {
        let namesakes = self
            .by_key
            .entry((job.key().to_owned(), job.attempt()))
            .or_default();
        match &job.id {
            Some(id) => {
                namesakes.with_id.insert(number);
                self.by_id
                    .entry(id.clone())
                    .or_default()
                    .insert(job.attempt(), number);
            }
            None => namesakes.without_id = Some(number),
        }
        self.jobs.insert(number, job);
    }

    /// Leaves `by_id` alone: a job never loses its id, and `put` writes the entry again.
    fn remove(&mut self, number: JobNumber) -> Option<Job> {
        let job = self.jobs.remove(&number)?;
        let namesakes = self
            .by_key
            .get_mut(&(job.key().to_owned(), job.attempt()))?;
        namesakes.with_id.remove(&number);
        namesakes.without_id.take_if(|other| *other == number);
        if number < self.first_new {
            self.before.entry(number).or_insert_with(|| job.clone());
        }
        Some(job)
    }
}
