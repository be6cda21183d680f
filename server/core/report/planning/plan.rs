//! The part of a matrix to run for one push.

use super::choice::{self, Candidate};
use super::cover::{Cover, Offer};
use super::needs::TOO_MANY_NEEDS;
use super::{Statistics, matching};
use crate::forge::Trigger;
use crate::model::{
    Config, ConfigurationId, Job, LeftOut, MatrixEntry, Outcome, PROJECT, Plan, PlanRequest,
    StoredPlan, Tags, count_once,
};
use crate::report::changes::Reach;
use std::collections::HashSet;

const MIN_RUNS: usize = 10;
pub const MIN_FAILING_RUNS: usize = 5;
/// The weight of a project that the change does not affect, and of one that it may affect.
const RELEVANCE_OF_THE_UNREACHED: f64 = 0.02;
const RELEVANCE_IN_DOUBT: f64 = 0.25;

pub struct Planning<'a> {
    pub request: &'a PlanRequest,
    pub statistics: &'a Statistics,
    /// The jobs that failed on an earlier push, and hold the merge until they have run again.
    pub failed_before: &'a [&'a Outcome],
    pub config: &'a Config,
}

pub struct Decision {
    pub plan: Plan,
    pub kept: StoredPlan,
}

impl Decision {
    pub fn whole(request: &PlanRequest, why: &str) -> Self {
        Self {
            plan: Plan::whole(request.jobs.len(), why),
            kept: StoredPlan::default(),
        }
    }
}

/// Returns why the whole matrix must run, if it must. The runs that catch what plans miss cannot
/// leave jobs out themselves.
pub fn needs_everything(request: &PlanRequest, default_branch: &str) -> Option<&'static str> {
    let is_on_default = request.pr.is_none() && request.branch.as_deref() == Some(default_branch);
    match request.event.as_deref().map(Trigger::of) {
        Some(Trigger::MergeQueue) => Some("this is the merge queue"),
        Some(Trigger::Schedule) => Some("this is a scheduled run"),
        _ if is_on_default => Some("this is the default branch"),
        _ if request.budget.unwrap_or_default().0 == 1.0 => Some("the budget allows it"),
        _ => None,
    }
}

impl<'a> Planning<'a> {
    pub fn decide(&self) -> Decision {
        let Self {
            request,
            statistics,
            ..
        } = self;
        if statistics.runs < MIN_RUNS || statistics.failures.len() < MIN_FAILING_RUNS {
            let why = format!(
                "there is too little history. It takes {MIN_RUNS} runs, {MIN_FAILING_RUNS} of \
                 them with a real failure, and there are {} and {}",
                statistics.runs,
                statistics.failures.len()
            );
            return Decision::whole(request, &why);
        }
        let mut candidates = self.candidates();
        let all = 0..candidates.len();
        let is_new = |&at: &usize| candidates[at].tries() == 0.0;
        let never_seen: Vec<usize> = all.clone().filter(is_new).collect();
        if 2 * never_seen.len() > candidates.len() {
            let why = format!(
                "history has no result for {} of its {} jobs",
                never_seen.len(),
                candidates.len()
            );
            return Decision::whole(request, &why);
        }
        let reached = self.weigh_by_change(&mut candidates);
        let Some(offers) = choice::offers(&candidates, statistics) else {
            return Decision::whole(request, TOO_MANY_NEEDS);
        };
        let mut cover = Cover::empty(&offers);

        let always: Vec<usize> = all
            .clone()
            .filter(|&at| self.is_always_kept(&request.jobs[at], &candidates[at]))
            .collect();
        let failed_before = self.among_failed_before(&candidates);
        for &position in always.iter().chain(&never_seen).chain(&failed_before) {
            cover.take(position);
        }
        let tests = choice::tests_by_project(&candidates);
        for project in &reached {
            cover.take_one_of(&tests[project.as_str()]);
        }
        cover.fill(self.budget());
        // However small the budget, run one job that has caught a failure before.
        let has_caught = |&at: &usize| {
            candidates[at]
                .known
                .iter()
                .any(|job| !job.caught.is_empty())
        };
        let catchers: Vec<usize> = all.clone().filter(has_caught).collect();
        if reached.is_empty() {
            cover.take_one_of(&catchers);
        }
        cover.take_one_of(&all.clone().collect::<Vec<_>>());

        let needed = all.filter(|&at| cover.is_needed(at)).count();
        let grounds = [
            (failed_before.len(), "failed on an earlier push"),
            (never_seen.len(), "never ran before"),
            (always.len(), "must always run"),
            (needed, "must run before others"),
        ];
        let (run, skip) = (0..candidates.len()).partition(|&position| cover.has(position));
        let plan = Plan {
            run,
            skip,
            cost_share: cover.share_spent(),
            over_budget: cover.exceeds(self.budget()),
            reason: self.reason(&cover, &grounds, &reached),
        };
        decision(plan, &candidates, &offers)
    }

    fn budget(&self) -> f64 {
        self.request.budget.unwrap_or_default().0
    }

    fn candidates(&self) -> Vec<Candidate<'a>> {
        let entries = &self.request.jobs;
        let matches = matching::find(entries, &self.statistics.jobs, self.config);
        let candidate = |(entry, matches): (&'a MatrixEntry, Vec<usize>)| {
            let known: Vec<_> = matches
                .iter()
                .map(|&at| &self.statistics.jobs[at])
                .collect();
            let mut tags = match known.first() {
                Some(first) => first.job.tags.clone(),
                None => self.tags_of_a_new_job(entry),
            };
            tags.underlay(&entry.tags());
            Candidate {
                entry: Some(entry),
                tags,
                known,
                relevance: 1.0,
            }
        };
        entries.iter().zip(matches).map(candidate).collect()
    }

    fn tags_of_a_new_job(&self, entry: &MatrixEntry) -> Tags {
        let job = Job {
            name: entry.name.clone().unwrap_or_default(),
            tags: entry.tags(),
            ..Job::default()
        };
        let counted = count_once(vec![job], self.config).pop();
        counted.map(|counted| counted.job.tags).unwrap_or_default()
    }

    /// Lowers the relevance of the projects that the changed files don't affect, and returns those
    /// that they do.
    fn weigh_by_change(&self, candidates: &mut [Candidate]) -> Vec<String> {
        let projects = candidates.iter().filter_map(|one| one.tags.get(PROJECT));
        let files = self.request.changed_files.as_deref().unwrap_or_default();
        let reach = Reach::of(files, projects, &self.config.projects);
        if reach.reached.is_empty() {
            return Vec::new();
        }
        for candidate in candidates {
            let project = candidate.tags.get(PROJECT);
            if project.is_some_and(|project| reach.unreached.contains(project)) {
                candidate.relevance = if reach.is_certain {
                    RELEVANCE_OF_THE_UNREACHED
                } else {
                    RELEVANCE_IN_DOUBT
                };
            }
        }
        reach.reached.into_iter().collect()
    }

    fn is_always_kept(&self, entry: &MatrixEntry, candidate: &Candidate) -> bool {
        let name = entry.name.as_deref().unwrap_or_default();
        let is_selected = |name: &str, tags: &Tags| {
            let mut selectors = self.config.plan.always.iter();
            selectors.any(|selector| selector.selects(name, tags))
        };
        // Branch protection may require a gate.
        let mut known = candidate.known.iter().map(|known| &known.job);
        candidate.is_gate()
            || is_selected(name, &entry.tags())
            || is_selected(name, &candidate.tags)
            || known.any(|job| is_selected(&job.name, &job.tags))
    }

    fn among_failed_before(&self, candidates: &[Candidate]) -> Vec<usize> {
        let failed = self.failed_before.iter().flat_map(|job| job.identities());
        let failed: HashSet<ConfigurationId> = failed.collect();
        let has_failed = |&at: &usize| {
            let mut ids = candidates[at]
                .known
                .iter()
                .flat_map(|one| &one.job.identities);
            ids.any(|id| failed.contains(id))
        };
        (0..candidates.len()).filter(has_failed).collect()
    }

    fn reason(&self, cover: &Cover, grounds: &[(usize, &str)], reached: &[String]) -> String {
        let mut reason = format!(
            "{} of {} jobs were chosen, for {:.0}% of the runner time, by what they caught in the \
             last {} runs.",
            cover.taken().len(),
            self.request.jobs.len(),
            100.0 * cover.share_spent(),
            self.statistics.runs
        );
        if cover.exceeds(self.budget()) {
            let percent = 100.0 * self.budget();
            reason += &format!(" The jobs that must run exceed the budget of {percent:.0}%.");
        }
        for (count, ground) in grounds.iter().filter(|(count, _)| *count > 0) {
            reason += &format!(" {count} of them {ground}.");
        }
        if !reached.is_empty() {
            let named = reached[..reached.len().min(10)].join(", ");
            reason += &format!(" The change reaches {named}.");
        }
        reason
    }
}

fn decision(plan: Plan, candidates: &[Candidate], offers: &[Offer]) -> Decision {
    let left_out = |&position: &usize| {
        let known = candidates[position].known.iter();
        let is_timed = known.clone().any(|known| known.seconds.is_some());
        LeftOut {
            identities: known
                .flat_map(|known| known.job.identities_across_workflows.clone())
                .collect(),
            seconds: if is_timed {
                offers[position].cost as f32
            } else {
                0.0
            },
        }
    };
    Decision {
        kept: StoredPlan {
            chosen: plan.run.len(),
            left_out: plan.skip.iter().map(left_out).collect(),
        },
        plan,
    }
}
