//! Weighted set cover: picks the offers that meet the most needs for their cost.

use std::collections::BinaryHeap;

pub struct Offer {
    /// Always above zero.
    pub cost: f64,
    pub gains: Vec<Gain>,
}

/// The value of meeting a need, as long as no other taken offer meets it.
#[derive(Clone, Copy)]
pub struct Gain {
    pub need: usize,
    pub worth: f64,
}

/// The offers taken so far.
#[derive(Clone)]
pub struct Cover<'a> {
    offers: &'a [Offer],
    times_met: Vec<usize>,
    is_taken: Vec<bool>,
    spent: f64,
}

impl<'a> Cover<'a> {
    pub fn empty(offers: &'a [Offer]) -> Self {
        let gains = offers.iter().flat_map(|offer| &offer.gains);
        Self {
            offers,
            times_met: vec![0; gains.map(|gain| gain.need + 1).max().unwrap_or_default()],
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

    pub fn take(&mut self, offer: usize) {
        if !std::mem::replace(&mut self.is_taken[offer], true) {
            self.spent += self.offers[offer].cost;
            for gain in &self.offers[offer].gains {
                self.times_met[gain.need] += 1;
            }
        }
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
    pub fn fill(&mut self, offers: impl IntoIterator<Item = usize>, share: f64) {
        // Rounding must not decide whether two of ten equal jobs are a fifth.
        let limit = share * self.whole_cost() * (1.0 + 1e-9);
        let mut ratings: BinaryHeap<Rating> = offers.into_iter().map(|at| self.rate(at)).collect();
        while let Some(last) = ratings.pop() {
            let now = self.rate(last.offer);
            if now.worth == 0 || self.spent + self.offers[now.offer].cost > limit {
                continue;
            }
            // An offer can only lose value, so the first rating that is still current is the best.
            if now == last {
                self.take(now.offer);
            } else {
                ratings.push(now);
            }
        }
    }

    /// Returns the offers that later ones made redundant, the costliest first.
    pub fn prune(&mut self) {
        let mut taken = self.taken();
        taken.sort_by(|&a, &b| self.offers[b].cost.total_cmp(&self.offers[a].cost));
        for at in taken {
            let Offer { cost, gains } = &self.offers[at];
            if gains.iter().all(|gain| self.times_met[gain.need] > 1) {
                gains.iter().for_each(|gain| self.times_met[gain.need] -= 1);
                self.is_taken[at] = false;
                self.spent -= cost;
            }
        }
    }

    fn rate(&self, offer: usize) -> Rating {
        let Offer { cost, gains } = &self.offers[offer];
        let open = gains.iter().filter(|gain| self.times_met[gain.need] == 0);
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

    fn offer(cost: f64, needs: &[usize]) -> Offer {
        let gain = |&need: &usize| Gain { need, worth: 1.0 };
        Offer {
            cost,
            gains: needs.iter().map(gain).collect(),
        }
    }

    #[test]
    fn a_cheap_pick_goes_once_a_later_one_covers_it() {
        let offers = [offer(1.0, &[0]), offer(10.0, &[0, 1])];
        let mut cover = Cover::empty(&offers);
        cover.fill(0..2, 1.0);
        assert_eq!(cover.taken(), [0, 1]);
        cover.prune();
        assert_eq!(cover.taken(), [1]);
    }

    #[test]
    fn a_need_counts_once_and_what_does_not_fit_is_passed_over() {
        let offers = [
            offer(1.0, &[0, 1]),
            offer(1.5, &[0, 1]),
            offer(6.0, &[2, 3, 4, 5, 6]),
            offer(1.5, &[7]),
        ];
        let mut cover = Cover::empty(&offers);
        cover.fill(0..4, 0.3);
        assert_eq!(cover.taken(), [0, 3]);
    }
}
