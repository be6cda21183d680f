//! Chooses conditions greedily by likelihood, with a cost for each term. `docs/failures.md` explains the model.

use super::{
    Condition, Explanation,
    terms::{Bits, Candidate, candidates},
};
use crate::model::Tags;
use statrs::function::beta::ln_beta;
use std::{cell::RefCell, collections::HashMap};

const MOST_CONDITIONS: usize = 12;
const MOST_ALTERNATIVES: usize = 3;
/// How many conditions of one, two and three terms are tried with one term more.
const BEAMS: [usize; 3] = [40, 40, 10];
/// How many of a condition's jobs must be hit.
const LEAST_SHARE: f64 = 0.55;
const TIGHTER_SHARES: [f64; 2] = [0.78, 0.97];
/// In nats: what it costs to claim one more cause.
const CONDITION_COST: f64 = 2.0;

/// Finds the few, simplest conditions that account for the jobs marked `true`.
pub fn explain(jobs: &[(&Tags, bool)]) -> Vec<Explanation> {
    // With the marked jobs first, counting them touches only the first few words of a set.
    let mut order: Vec<usize> = (0..jobs.len()).collect();
    order.sort_by_key(|&index| !jobs[index].1);
    let tags: Vec<&Tags> = order.iter().map(|&index| jobs[index].0).collect();
    let hits = jobs.iter().filter(|job| job.1).count();
    if hits < 2 {
        return Vec::new();
    }
    let search = Search {
        terms: candidates(&tags, hits),
        all: Bits::of(tags.len(), 0..tags.len()),
        hits: Bits::of(hits, 0..hits),
        gains: RefCell::default(),
    };

    let mut chosen = search.choose();
    chosen.sort_by_key(|choice| std::cmp::Reverse(choice.jobs.common(&search.hits)));
    let explanation = |choice: &Choice| {
        let places = || (0..tags.len()).filter(|&place| choice.jobs.has(place));
        let selected: Vec<&Tags> = places().map(|place| tags[place]).collect();
        let condition =
            |terms: &Vec<usize>| Condition::new(terms.iter().map(|&t| search.terms[t].term(&selected)).collect());
        let when = condition(&choice.terms);
        let mut alternatives: Vec<Condition> = Vec::new();
        for other in search.equivalents(choice).iter().map(condition) {
            if other != when && !alternatives.contains(&other) && alternatives.len() < MOST_ALTERNATIVES {
                alternatives.push(other);
            }
        }
        Explanation { when, members: places().map(|place| order[place]).collect(), alternatives }
    };
    chosen.iter().map(explanation).collect()
}

#[derive(Clone)]
struct Choice {
    terms: Vec<usize>,
    jobs: Bits,
    cost: f64,
}

struct Search<'a> {
    terms: Vec<Candidate<'a>>,
    all: Bits,
    hits: Bits,
    /// By hits and jobs selected, for the jobs that are open in the current round.
    gains: RefCell<HashMap<(usize, usize), f64>>,
}

impl Search<'_> {
    /// A greedy search is drawn to one broad condition that lumps two causes together with passing jobs.
    /// So where its answer is loose, searches that start from tighter conditions compete with it.
    fn choose(&self) -> Vec<Choice> {
        let mut best = self.greedily(LEAST_SHARE);
        for share in TIGHTER_SHARES {
            if best.iter().any(|choice| (choice.jobs.common(&self.hits) as f64) < share * choice.jobs.count() as f64) {
                let tighter = self.greedily(share);
                if self.likelihood(&tighter) > self.likelihood(&best) {
                    best = tighter;
                }
            }
        }
        best
    }

    /// Starts with conditions of which at least `share` of the jobs are hit.
    fn greedily(&self, share: f64) -> Vec<Choice> {
        let mut chosen: Vec<Choice> = Vec::new();
        for share in [share, LEAST_SHARE] {
            while let Some(next) = self.best_beside(&chosen, share).filter(|_| chosen.len() < MOST_CONDITIONS) {
                chosen.push(next);
            }
        }
        // The first choices were made while the other causes still looked like noise, so each is made again.
        for _ in 0..if chosen.len() > 1 { chosen.len() } else { 0 } {
            chosen.remove(0);
            chosen.extend(self.best_beside(&chosen, LEAST_SHARE));
        }
        chosen
    }

    fn likelihood(&self, chosen: &[Choice]) -> f64 {
        let (mut open, mut total) = (self.all.clone(), 0.0);
        for choice in chosen {
            let own = choice.jobs.and(&open);
            total += cause(own.common(&self.hits), own.count()) - choice.cost;
            open = open.without(&own);
        }
        total + noise(open.common(&self.hits), open.count())
    }

    /// The condition that adds most to the likelihood of the jobs that `others` leave open.
    fn best_beside(&self, others: &[Choice], share: f64) -> Option<Choice> {
        let open = others.iter().fold(self.all.clone(), |open, other| open.without(&other.jobs));
        let (open_hits, open_jobs) = (open.common(&self.hits), open.count());
        let as_noise = noise(open_hits, open_jobs);
        self.gains.borrow_mut().clear();
        let gain = |hits: usize, jobs: usize| match hits >= 2 && hits as f64 >= share * jobs as f64 {
            true => *(self.gains.borrow_mut().entry((hits, jobs)))
                .or_insert_with(|| cause(hits, jobs) + noise(open_hits - hits, open_jobs - jobs) - as_noise),
            false => f64::NEG_INFINITY,
        };

        let everything = Choice { terms: Vec::new(), jobs: self.all.clone(), cost: CONDITION_COST };
        // "Everything" claims more than a narrow condition does, so it needs more than a majority.
        let score = if 4 * open_hits >= 3 * open_jobs { gain(open_hits, open_jobs) - everything.cost } else { 0.0 };
        let mut best =
            (score.max(0.0), (score > 0.0 || (open_hits == open_jobs && open_hits >= 2)).then(|| everything.clone()));
        let mut beam = vec![everything];
        for width in BEAMS.into_iter().chain([0]) {
            let mut promising = Vec::new();
            for parent in &beam {
                let jobs = parent.jobs.and(&open);
                let (hits, parent_size) = (jobs.and(&self.hits), jobs.count());
                for (index, term) in self.terms.iter().enumerate() {
                    let (held, cost) = (hits.common(&term.jobs), parent.cost + term.cost);
                    // Not even if every job that it selects had been hit.
                    if held < 2 || gain(held, held) - cost <= best.0 || self.repeats_a_tag(parent, term) {
                        continue;
                    }
                    let size = jobs.common(&term.jobs);
                    if gain(held, size) - cost > best.0 + 1e-9 {
                        best = (gain(held, size) - cost, Some(self.narrowed(parent, index)));
                    }
                    if held < size && size < parent_size {
                        let enrichment = (held * open_jobs) as f64 / (size * open_hits) as f64;
                        promising.push((held as f64 * enrichment.ln() - cost / 2.0, parent, index));
                    }
                }
            }
            promising.sort_by(|a, b| b.0.total_cmp(&a.0));
            let mut next: Vec<Choice> = Vec::new();
            for (_, parent, index) in promising.into_iter().take(8 * width) {
                let choice = self.narrowed(parent, index);
                if next.len() < width && next.iter().all(|other| other.jobs != choice.jobs) {
                    next.push(choice);
                }
            }
            beam = next;
        }
        best.1
    }

    fn repeats_a_tag(&self, choice: &Choice, term: &Candidate) -> bool {
        choice.terms.iter().any(|&other| self.terms[other].tag == term.tag)
    }

    fn narrowed(&self, parent: &Choice, index: usize) -> Choice {
        let term = &self.terms[index];
        let terms = parent.terms.iter().copied().chain([index]).collect();
        Choice { terms, jobs: parent.jobs.and(&term.jobs), cost: parent.cost + term.cost }
    }

    /// Conditions that swap one term for another and select the same jobs.
    fn equivalents(&self, choice: &Choice) -> Vec<Vec<usize>> {
        let mut found = Vec::new();
        for &swapped in &choice.terms {
            let kept = choice.terms.iter().copied().filter(|&term| term != swapped);
            let everything = Choice { terms: Vec::new(), jobs: self.all.clone(), cost: 0.0 };
            let rest = kept.fold(everything, |rest, term| self.narrowed(&rest, term));
            for (index, term) in self.terms.iter().enumerate() {
                let as_simple = !term.is_range() || self.terms[swapped].is_range();
                let is_other = term.tag != self.terms[swapped].tag && !self.repeats_a_tag(&rest, term);
                if as_simple && is_other && rest.jobs.and(&term.jobs) == choice.jobs {
                    found.push(self.narrowed(&rest, index).terms);
                }
            }
        }
        found
    }
}

/// The log-likelihood that a cause hit these of its jobs: mostly it hits all, sometimes it spares a few.
fn cause(hits: usize, jobs: usize) -> f64 {
    let all = if hits == jobs { 0.55 } else { 0.0 };
    mix([f64::ln(all), f64::ln(0.45) + at_unknown_rate(hits, jobs, 20.0, 3.0)])
}

/// The log-likelihood of these hits with no cause: often there are none, or about 1%, and on a bad day any number.
fn noise(hits: usize, jobs: usize) -> f64 {
    let none = if hits == 0 { 0.35 } else { 0.0 };
    let few = f64::ln(0.6) + at_unknown_rate(hits, jobs, 2.0, 200.0);
    mix([f64::ln(none), few, f64::ln(0.05) + at_unknown_rate(hits, jobs, 1.0, 2.0)])
}

fn at_unknown_rate(hits: usize, jobs: usize, alpha: f64, beta: f64) -> f64 {
    ln_beta(hits as f64 + alpha, (jobs - hits) as f64 + beta) - ln_beta(alpha, beta)
}

fn mix<const N: usize>(logs: [f64; N]) -> f64 {
    let largest = logs.into_iter().fold(f64::NEG_INFINITY, f64::max);
    largest + logs.into_iter().map(|log| (log - largest).exp()).sum::<f64>().ln()
}
