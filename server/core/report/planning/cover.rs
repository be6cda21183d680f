//! Weighted set cover: picks the offers that meet the most goals for their cost.

use std::collections::BinaryHeap;

pub struct Offer {
    /// Always above zero.
    pub cost: f64,
    pub gains: Vec<Gain>,
    /// All other offers that must be taken with this one.
    pub needs: Vec<usize>,
}

/// The value of meeting a goal, as long as no other taken offer meets it.
#[derive(Clone, Copy)]
pub struct Gain {
    pub goal: usize,
    pub worth: f64,
}

/// The offers taken so far.
#[derive(Clone)]
pub struct Cover<'a> {
    offers: &'a [Offer],
    times_met: Vec<i32>,
    is_taken: Vec<bool>,
    needed_by: Vec<Vec<usize>>,
    /// For each offer, the cost of those that it needs and that are not taken yet.
    cost_of_needs: Vec<f64>,
    spent: f64,
}

impl<'a> Cover<'a> {
    pub fn empty(offers: &'a [Offer]) -> Self {
        let gains = offers.iter().flat_map(|offer| &offer.gains);
        let mut needed_by = vec![Vec::new(); offers.len()];
        let mut cost_of_needs = vec![0.0; offers.len()];
        for (position, offer) in offers.iter().enumerate() {
            for &need in &offer.needs {
                needed_by[need].push(position);
                cost_of_needs[position] += offers[need].cost;
            }
        }
        Self {
            offers,
            needed_by,
            cost_of_needs,
            times_met: vec![0; gains.map(|gain| gain.goal + 1).max().unwrap_or_default()],
            is_taken: vec![false; offers.len()],
            spent: 0.0,
        }
    }

    pub fn has(&self, offer: usize) -> bool {
        self.is_taken[offer]
    }

    pub fn taken(&self) -> Vec<usize> {
        (0..self.offers.len()).filter(|&at| self.has(at)).collect()
    }

    /// The cost so far, as a share of the cost of all offers.
    pub fn share_spent(&self) -> f64 {
        self.spent / self.whole_cost()
    }

    fn whole_cost(&self) -> f64 {
        self.offers.iter().map(|offer| offer.cost).sum()
    }

    /// Whether more than this share of the whole cost is spent.
    pub fn exceeds(&self, share: f64) -> bool {
        self.spent > self.limit(share)
    }

    /// Rounding must not decide whether two of ten equal jobs are a fifth.
    fn limit(&self, share: f64) -> f64 {
        share * self.whole_cost() * (1.0 + 1e-9)
    }

    /// Whether a taken offer needs this one.
    pub fn is_needed(&self, offer: usize) -> bool {
        self.needed_by[offer].iter().any(|&other| self.has(other))
    }

    /// Takes the offer with those that it needs. Returns the offers that were not taken before.
    pub fn take(&mut self, offer: usize) -> Vec<usize> {
        let with_needs = self.offers[offer].needs.iter().copied().chain([offer]);
        let added: Vec<usize> = with_needs.filter(|&one| !self.has(one)).collect();
        for &one in &added {
            self.set_taken(one, true);
        }
        added
    }

    fn set_taken(&mut self, offer: usize, is_taken: bool) {
        let Offer { cost, gains, .. } = &self.offers[offer];
        let (count, cost) = if is_taken { (1, *cost) } else { (-1, -cost) };
        self.is_taken[offer] = is_taken;
        self.spent += cost;
        gains
            .iter()
            .for_each(|gain| self.times_met[gain.goal] += count);
        for &other in &self.needed_by[offer] {
            self.cost_of_needs[other] -= cost;
        }
    }

    fn cost_to_take(&self, offer: usize) -> f64 {
        self.offers[offer].cost + self.cost_of_needs[offer].max(0.0)
    }

    /// Takes the best of these offers whatever it costs, unless one of them is already taken.
    pub fn take_one_of(&mut self, offers: &[usize]) {
        if offers.iter().any(|&offer| self.has(offer)) {
            return;
        }
        if let Some(best) = offers.iter().map(|&offer| self.rate(offer)).max() {
            self.take(best.offer);
        }
    }

    /// Takes the best offers that fit in a share of the whole cost, for as long as they add value.
    pub fn fill(&mut self, share: f64) {
        let limit = self.limit(share);
        let mut ratings: BinaryHeap<Rating> =
            (0..self.offers.len()).map(|at| self.rate(at)).collect();
        while let Some(last) = ratings.pop() {
            let now = self.rate(last.offer);
            if now.worth == 0 || self.spent + self.cost_to_take(now.offer) > limit {
                continue;
            }
            // An offer is rated again whenever it gains value, so the first rating that is still
            // current is the best.
            if now < last {
                ratings.push(now);
                continue;
            }
            let added = self.take(now.offer);
            let cheaper = added.iter().flat_map(|&one| &self.needed_by[one]);
            ratings.extend(cheaper.map(|&other| self.rate(other)));
        }
    }

    /// Gives back the offers that later ones made redundant, the costliest first.
    pub fn prune(&mut self) {
        let mut taken = self.taken();
        // An offer has more needs than any that it needs, and so goes before them.
        taken.sort_by(|&a, &b| {
            let [a, b] = [a, b].map(|at| &self.offers[at]);
            b.needs
                .len()
                .cmp(&a.needs.len())
                .then(b.cost.total_cmp(&a.cost))
        });
        for at in taken {
            let mut gains = self.offers[at].gains.iter();
            if gains.all(|gain| self.times_met[gain.goal] > 1) && !self.is_needed(at) {
                self.set_taken(at, false);
            }
        }
    }

    fn rate(&self, offer: usize) -> Rating {
        let cost = self.cost_to_take(offer);
        let open = self.offers[offer]
            .gains
            .iter()
            .filter(|gain| self.times_met[gain.goal] == 0);
        let worth = open.fold(0.0, |sum, gain| sum + gain.worth);
        Rating {
            worth: (worth / cost).to_bits(),
            offer,
        }
    }
}

/// An offer's value when it was last rated.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rating {
    /// The value per unit of cost, as the bits of a non-negative float. The bits sort as the float
    /// does.
    worth: u64,
    offer: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offer(cost: f64, goals: &[usize]) -> Offer {
        let gain = |&goal: &usize| Gain { goal, worth: 1.0 };
        Offer {
            cost,
            gains: goals.iter().map(gain).collect(),
            needs: Vec::new(),
        }
    }

    #[test]
    fn a_cheap_pick_goes_once_a_later_one_covers_it() {
        let offers = [offer(1.0, &[0]), offer(10.0, &[0, 1])];
        let mut cover = Cover::empty(&offers);
        cover.fill(1.0);
        assert_eq!(cover.taken(), [0, 1]);
        cover.prune();
        assert_eq!(cover.taken(), [1]);
    }

    #[test]
    fn an_offer_costs_what_it_needs_until_another_has_paid_for_that() {
        let test = |goals| Offer {
            needs: vec![0],
            ..offer(1.0, goals)
        };
        let offers = [
            offer(4.0, &[]),
            test(&[0, 1, 2]),
            test(&[3]),
            offer(4.0, &[4]),
        ];
        let taken_within = |share| {
            let mut cover = Cover::empty(&offers);
            cover.fill(share);
            cover.prune();
            cover.taken()
        };
        assert_eq!(taken_within(0.4), [3]);
        assert_eq!(taken_within(0.9), [0, 1, 2]);
    }

    #[test]
    fn a_goal_counts_once_and_what_does_not_fit_is_passed_over() {
        let offers = [
            offer(1.0, &[0, 1]),
            offer(1.5, &[0, 1]),
            offer(6.0, &[2, 3, 4, 5, 6]),
            offer(1.5, &[7]),
        ];
        let mut cover = Cover::empty(&offers);
        cover.fill(0.3);
        assert_eq!(cover.taken(), [0, 3]);
    }
}
