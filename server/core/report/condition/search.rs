//! Chooses conditions greedily by likelihood, with a cost for each term.

use super::likelihood::{cause, noise};
use super::terms::{Candidate, candidates, job_set};
use crate::model::Tags;
use crate::report::{Condition, Ranges};
use fixedbitset::FixedBitSet;
use std::cmp::Reverse;
use std::collections::HashMap;

const MAX_CONDITIONS: usize = 12;
const MAX_ALTERNATIVES: usize = 3;
/// How many conditions of one, two and three terms are tried with one term more.
const BEAMS: [usize; 3] = [40, 40, 10];
/// Many promising conditions select the same jobs, so this many are tried for each place in the
/// beam.
const TRIED_FOR_EACH_PLACE: usize = 8;
/// How many of a condition's jobs must be hit.
const MIN_SHARE: f64 = 0.55;
const TIGHTER_SHARES: [f64; 2] = [0.78, 0.97];
/// "Every job" claims more than a narrow condition does, so it needs more than a majority.
const MIN_SHARE_OF_EVERYTHING: f64 = 0.75;
/// The cost of claiming one more cause, in nats.
const CONDITION_COST: f64 = 2.0;

/// A job, and whether it shows what is to be explained.
pub struct Subject<'a> {
    pub tags: &'a Tags,
    pub is_hit: bool,
}

/// A condition that accounts for some of the hits.
pub struct Explanation {
    pub when: Condition,
    /// Other conditions for exactly the same jobs.
    pub alternatives: Vec<Condition>,
    pub ranges: Ranges,
    /// Every job that it selects, as indexes into the subjects.
    pub members: Vec<usize>,
}

/// Finds the fewest and simplest conditions that account for the hits. The condition with the most
/// hits comes first.
pub fn explain(subjects: &[Subject]) -> Vec<Explanation> {
    let hits = subjects.iter().filter(|subject| subject.is_hit).count();
    if hits < 2 {
        return Vec::new();
    }
    // With the hits first, counting them touches only the first few words of a set.
    let mut order: Vec<usize> = (0..subjects.len()).collect();
    order.sort_by_key(|&index| !subjects[index].is_hit);
    let tags: Vec<&Tags> = order.iter().map(|&index| subjects[index].tags).collect();
    let search = Search {
        terms: candidates(&tags, hits),
        all: job_set(tags.len(), 0..tags.len()),
        hits: job_set(hits, 0..hits),
    };

    let mut chosen = search.choose();
    chosen.sort_by_key(|choice| Reverse(search.count(&choice.jobs).hits));
    let explanation = |choice: &Choice| {
        let selected: Vec<&Tags> = choice.jobs.ones().map(|position| tags[position]).collect();
        let members = choice.jobs.ones().map(|position| order[position]).collect();
        search.explanation(choice, &selected, members)
    };
    chosen.iter().map(explanation).collect()
}

/// A condition that the search is still building.
#[derive(Clone)]
struct Choice {
    /// Indexes into the search's terms.
    terms: Vec<usize>,
    jobs: FixedBitSet,
    cost: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Count {
    hits: usize,
    jobs: usize,
}

impl Count {
    fn reaches(self, share: f64) -> bool {
        self.hits as f64 >= share * self.jobs as f64
    }
}

struct Search<'a> {
    terms: Vec<Candidate<'a>>,
    all: FixedBitSet,
    hits: FixedBitSet,
}

/// The search for one more condition, among the jobs that no other condition accounts for.
struct Round {
    open: FixedBitSet,
    open_count: Count,
    as_noise: f64,
    least_share: f64,
    gains: HashMap<Count, f64>,
    best: Option<Choice>,
    best_score: f64,
}

impl Round {
    /// How much likelier the open jobs are if a cause hit the selected ones.
    fn gain(&mut self, selected: Count) -> f64 {
        if selected.hits < 2 || !selected.reaches(self.least_share) {
            return f64::NEG_INFINITY;
        }
        *self.gains.entry(selected).or_insert_with(|| {
            let rest = noise(
                self.open_count.hits - selected.hits,
                self.open_count.jobs - selected.jobs,
            );
            cause(selected.hits, selected.jobs) + rest - self.as_noise
        })
    }
}

/// A condition that one more term might make the best.
struct Promising<'a> {
    promise: f64,
    parent: &'a Choice,
    term: usize,
}

impl Search<'_> {
    /// A greedy search tends to pick one broad condition that lumps two causes together with
    /// passing jobs. If its answer is loose, searches that start from tighter conditions compete
    /// with it.
    fn choose(&self) -> Vec<Choice> {
        let mut best = self.greedily(MIN_SHARE);
        for share in TIGHTER_SHARES {
            if best
                .iter()
                .any(|choice| !self.count(&choice.jobs).reaches(share))
            {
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
        for share in [share, MIN_SHARE] {
            while chosen.len() < MAX_CONDITIONS
                && let Some(next) = self.best_beside(&chosen, share)
            {
                chosen.push(next);
            }
        }
        // The first choices were made while the other causes still looked like noise, so each
        // choice is made again.
        if chosen.len() > 1 {
            for _ in 0..chosen.len() {
                chosen.remove(0);
                chosen.extend(self.best_beside(&chosen, MIN_SHARE));
            }
        }
        chosen
    }

    fn count(&self, jobs: &FixedBitSet) -> Count {
        Count {
            hits: jobs.intersection_count(&self.hits),
            jobs: jobs.count_ones(..),
        }
    }

    fn likelihood(&self, chosen: &[Choice]) -> f64 {
        let mut open = self.all.clone();
        let mut total = 0.0;
        for choice in chosen {
            let accounted = self.count(&(&choice.jobs & &open));
            total += cause(accounted.hits, accounted.jobs) - choice.cost;
            open.difference_with(&choice.jobs);
        }
        let rest = self.count(&open);
        total + noise(rest.hits, rest.jobs)
    }

    /// The condition that adds most to the likelihood of the jobs that `others` leave open.
    fn best_beside(&self, others: &[Choice], least_share: f64) -> Option<Choice> {
        let mut open = self.all.clone();
        for other in others {
            open.difference_with(&other.jobs);
        }
        let open_count = self.count(&open);
        let mut round = Round {
            open,
            open_count,
            as_noise: noise(open_count.hits, open_count.jobs),
            least_share,
            gains: HashMap::new(),
            best: None,
            best_score: 0.0,
        };
        if open_count.reaches(MIN_SHARE_OF_EVERYTHING) {
            round.best_score = (round.gain(open_count) - CONDITION_COST).max(0.0);
            let all_are_hit = open_count.hits == open_count.jobs && open_count.hits >= 2;
            round.best = (round.best_score > 0.0 || all_are_hit).then(|| self.everything());
        }

        let mut beam = vec![self.everything()];
        for width in BEAMS.into_iter().chain([0]) {
            let promising = beam
                .iter()
                .flat_map(|parent| self.try_each_term(parent, &mut round))
                .collect();
            beam = self.most_promising(promising, width);
        }
        round.best
    }

    /// Records the best narrowing of `parent` in `round`, and returns the narrowings that are worth
    /// another term.
    fn try_each_term<'c>(&self, parent: &'c Choice, round: &mut Round) -> Vec<Promising<'c>> {
        let jobs = &parent.jobs & &round.open;
        let hits = &jobs & &self.hits;
        let parent_size = jobs.count_ones(..);
        let mut promising = Vec::new();
        for (index, term) in self.terms.iter().enumerate() {
            let cost = parent.cost + term.cost;
            let hit = hits.intersection_count(&term.jobs);
            let if_all_were_hit = round.gain(Count {
                hits: hit,
                jobs: hit,
            }) - cost;
            if if_all_were_hit <= round.best_score || self.repeats_a_tag(parent, term) {
                continue;
            }
            let size = jobs.intersection_count(&term.jobs);
            let score = round.gain(Count {
                hits: hit,
                jobs: size,
            }) - cost;
            if score > round.best_score + 1e-9 {
                round.best_score = score;
                round.best = Some(self.narrowed(parent, index));
            }
            if hit < size && size < parent_size {
                let enrichment =
                    (hit * round.open_count.jobs) as f64 / (size * round.open_count.hits) as f64;
                promising.push(Promising {
                    promise: hit as f64 * enrichment.ln() - cost / 2.0,
                    parent,
                    term: index,
                });
            }
        }
        promising
    }

    fn most_promising(&self, mut promising: Vec<Promising>, width: usize) -> Vec<Choice> {
        promising.sort_by(|a, b| b.promise.total_cmp(&a.promise));
        let mut beam: Vec<Choice> = Vec::new();
        for Promising { parent, term, .. } in
            promising.into_iter().take(TRIED_FOR_EACH_PLACE * width)
        {
            let choice = self.narrowed(parent, term);
            if beam.len() < width && beam.iter().all(|other| other.jobs != choice.jobs) {
                beam.push(choice);
            }
        }
        beam
    }

    fn repeats_a_tag(&self, choice: &Choice, term: &Candidate) -> bool {
        choice
            .terms
            .iter()
            .any(|&other| self.terms[other].tag == term.tag)
    }

    fn everything(&self) -> Choice {
        Choice {
            terms: Vec::new(),
            jobs: self.all.clone(),
            cost: CONDITION_COST,
        }
    }

    fn narrowed(&self, parent: &Choice, index: usize) -> Choice {
        let term = &self.terms[index];
        let terms = parent.terms.iter().copied().chain([index]).collect();
        Choice {
            terms,
            jobs: &parent.jobs & &term.jobs,
            cost: parent.cost + term.cost,
        }
    }

    /// Conditions that swap one term for another and select the same jobs.
    fn equivalents(&self, choice: &Choice) -> Vec<Choice> {
        let mut found = Vec::new();
        for &swapped in &choice.terms {
            let kept = choice.terms.iter().copied().filter(|&term| term != swapped);
            let rest = kept.fold(self.everything(), |rest, term| self.narrowed(&rest, term));
            for (index, term) in self.terms.iter().enumerate() {
                let as_simple = !term.is_range() || self.terms[swapped].is_range();
                let is_other =
                    term.tag != self.terms[swapped].tag && !self.repeats_a_tag(&rest, term);
                if as_simple && is_other && &rest.jobs & &term.jobs == choice.jobs {
                    found.push(self.narrowed(&rest, index));
                }
            }
        }
        found
    }

    /// `selected` are the tags of the choice's jobs.
    fn explanation(&self, choice: &Choice, selected: &[&Tags], members: Vec<usize>) -> Explanation {
        let mut ranges = Ranges::default();
        let mut condition = |choice: &Choice| {
            let mut terms = Vec::new();
            for candidate in choice.terms.iter().map(|&index| &self.terms[index]) {
                let term = candidate.term(selected);
                if let Some(range) = &candidate.range
                    && term.values.len() > 1
                {
                    ranges.0.entry(term.tag.clone()).or_insert(range.clone());
                }
                terms.push(term);
            }
            Condition::new(terms)
        };
        let when = condition(choice);
        let mut alternatives: Vec<Condition> = Vec::new();
        for other in self.equivalents(choice) {
            if alternatives.len() == MAX_ALTERNATIVES {
                break;
            }
            let other = condition(&other);
            if other != when && !alternatives.contains(&other) {
                alternatives.push(other);
            }
        }
        Explanation {
            when,
            alternatives,
            ranges,
            members,
        }
    }
}
