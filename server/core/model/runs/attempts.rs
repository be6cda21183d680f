//! From every stored attempt to the jobs that a report counts.

use crate::model::config::tagging;
use crate::model::text::natural_order;
use crate::model::{Config, Job, Origin, Tags, TimeSpan};
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

/// A job's latest attempt, with the config's rules applied.
#[derive(Clone, Debug)]
pub struct Counted {
    pub job: Job,
    /// Attempts that really ran before it, oldest first.
    pub earlier: Vec<Job>,
    /// The tags that identify the job in history. They don't depend on the run's other jobs.
    pub identity: Tags,
    /// The tags that the job was sent with.
    pub sent: Tags,
}

/// Each job once, in natural order of names. The order of `jobs` makes no difference.
pub fn count_once(jobs: Vec<Job>, config: &Config) -> Vec<Counted> {
    let mut jobs = adopt_by_runner_name(jobs);
    jobs.retain(|job| job.origin != Origin::Untrusted && !config.ignores_job(&job.name));
    jobs.iter_mut().for_each(Job::count_quarantined_failures);
    jobs.sort_unstable_by(|a, b| (a.attempt(), a.key(), &a.id).cmp(&(b.attempt(), b.key(), &b.id)));

    let mut counted: Vec<Counted> = Vec::with_capacity(jobs.len());
    let mut by_key: HashMap<String, Vec<usize>> = HashMap::new();
    let mut jobs = jobs.into_iter().peekable();
    while let Some(first) = jobs.next() {
        let (key, attempt) = (first.key().to_owned(), first.attempt());
        let mut namesakes = vec![first];
        namesakes.extend(std::iter::from_fn(|| {
            jobs.next_if(|job| job.attempt() == attempt && job.key() == key)
        }));
        let known = by_key.entry(key).or_default();
        for job in continue_earlier_attempts(&mut counted, known.clone(), namesakes) {
            known.push(counted.len());
            counted.push(Counted {
                job,
                earlier: Vec::new(),
                identity: Tags::default(),
                sent: Tags::default(),
            });
        }
    }
    drop((jobs, by_key));
    for counted in &mut counted {
        counted.sent = counted.job.tags.clone();
    }
    let mut latest: Vec<&mut Job> = counted.iter_mut().map(|counted| &mut counted.job).collect();
    let identities = tagging::tag(&mut latest, config);
    for (counted, identity) in counted.iter_mut().zip(identities) {
        counted.identity = identity;
        config.apply(&mut counted.job);
        counted
            .earlier
            .iter_mut()
            .for_each(|job| config.apply_error_rules(job));
    }
    sort_by_name(&mut counted);
    counted
}

/// Jobs are large, so their positions are sorted, and each job is moved only once.
fn sort_by_name(jobs: &mut [Counted]) {
    let mut order: Vec<usize> = (0..jobs.len()).collect();
    order.sort_by(|&a, &b| natural_order(&jobs[a].job.name, &jobs[b].job.name));
    let mut ranks = vec![0; jobs.len()];
    for (rank, index) in order.into_iter().enumerate() {
        ranks[index] = rank;
    }
    for index in 0..jobs.len() {
        while ranks[index] != index {
            let place = ranks[index];
            jobs.swap(index, place);
            ranks.swap(index, place);
        }
    }
}

/// Lets the jobs of one key and attempt replace their earlier attempts. Returns the jobs that had
/// none.
fn continue_earlier_attempts(
    counted: &mut [Counted],
    open: Vec<usize>,
    jobs: Vec<Job>,
) -> Vec<Job> {
    let mut pairing = Pairing {
        counted,
        open,
        jobs,
    };
    pairing.pair_by(|job| job.id.clone());
    pairing.pair_by(execution);
    pairing.pair_by(|job| {
        job.tags
            .describe_the_job()
            .then(|| job.tags.only(|name| name != crate::model::RUNNER))
    });
    pairing.pair_by(|_| Some(()));
    pairing.jobs
}

struct Pairing<'a> {
    counted: &'a mut [Counted],
    open: Vec<usize>,
    jobs: Vec<Job>,
}

impl Pairing<'_> {
    fn pair_by<K: Hash + Eq>(&mut self, likeness: impl Fn(&Job) -> Option<K>) {
        if self.open.is_empty() || self.jobs.is_empty() {
            return;
        }
        // Sort failed jobs last, where they are taken first, since those are the jobs that get
        // retried.
        self.open
            .sort_by_key(|&index| (!self.counted[index].job.passed(), std::cmp::Reverse(index)));
        let mut alike: HashMap<Option<K>, Vec<usize>> = HashMap::new();
        for index in self.open.drain(..) {
            alike
                .entry(likeness(&self.counted[index].job))
                .or_default()
                .push(index);
        }
        for job in std::mem::take(&mut self.jobs) {
            match likeness(&job).and_then(|key| alike.get_mut(&Some(key))?.pop()) {
                Some(index) => self.counted[index].continue_with(job),
                None => self.jobs.push(job),
            }
        }
        self.open = alike.into_values().flatten().collect();
    }
}

/// When the job ran, whatever its result.
fn execution(job: &Job) -> Option<TimeSpan> {
    Some(TimeSpan {
        start: job.started_at?,
        end: job.completed_at?,
    })
}

impl Counted {
    /// Oldest first.
    pub fn attempts(&self) -> impl Iterator<Item = &Job> + Clone {
        self.earlier.iter().chain([&self.job])
    }
    fn continue_with(&mut self, mut job: Job) {
        // "Re-run failed jobs" lists the other jobs again, with their old times.
        let carried_over = execution(&job).is_some() && execution(&job) == execution(&self.job);
        let has_same_result = job.is_red_in_ci() == self.job.is_red_in_ci();
        if carried_over && has_same_result && job.origin == Origin::Forge {
            return;
        }
        if !job.tags.describe_the_job() {
            job.tags.underlay(&self.job.tags);
        }
        job.allow_failure = job.allow_failure.or(self.job.allow_failure);
        job.gate = job.gate.or(self.job.gate);
        self.earlier.push(std::mem::replace(&mut self.job, job));
    }
}

/// Merges an upload that matched no id and no name into the forge's job on the same machine.
fn adopt_by_runner_name(mut jobs: Vec<Job>) -> Vec<Job> {
    let machine = |job: &Job| Some((job.runner_name.clone()?, job.attempt()));
    let mut listed: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, job) in jobs
        .iter()
        .enumerate()
        .filter(|(_, job)| job.origin == Origin::Forge)
    {
        listed.entry(machine(job)).or_default().push(index);
    }
    let mut adopted = vec![false; jobs.len()];
    for index in 0..jobs.len() {
        let stray = &jobs[index];
        let is_unmatched = stray.origin != Origin::Forge && stray.id.is_none();
        let (Some(key), true) = (machine(stray), is_unmatched) else {
            continue;
        };
        // A long-lived machine runs many jobs, and then the name must decide.
        let mut candidates = listed.get(&Some(key)).cloned().unwrap_or_default();
        if candidates.len() > 1 {
            candidates.retain(|&other| jobs[other].name == stray.name);
        }
        if let [owner] = candidates[..] {
            let part = stray.clone();
            jobs[owner].merge(part);
            adopted[index] = true;
        }
    }
    let mut adopted = adopted.into_iter();
    jobs.retain(|_| adopted.next() == Some(false));
    jobs
}
