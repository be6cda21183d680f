//! A cheap set of options that meets every need.

use std::collections::{BTreeSet, BinaryHeap};

/// Picks by cost for each need met until all are met, then drops the picks that later ones made
/// needless. A need lists the options that meet it, as indexes into `costs`.
pub fn cheap_cover(needs: &[BTreeSet<usize>], costs: &[f64]) -> Vec<usize> {
    let mut meets: Vec<Vec<usize>> = vec![Vec::new(); costs.len()];
    for (need, options) in needs.iter().enumerate() {
        for &option in options {
            meets[option].push(need);
        }
    }
    let mut open_needs: Vec<usize> = meets.iter().map(Vec::len).collect();
    let mut times_met = vec![0; needs.len()];
    let mut picked = Vec::new();
    let mut offers: BinaryHeap<Offer> = (0..costs.len())
        .map(|option| Offer::of(option, &open_needs, costs))
        .collect();
    while let Some(best) = take_best(&mut offers, &open_needs, costs) {
        picked.push(best);
        for &need in &meets[best] {
            times_met[need] += 1;
            if times_met[need] == 1 {
                needs[need]
                    .iter()
                    .for_each(|&option| open_needs[option] -= 1);
            }
        }
    }

    picked.sort_by(|&a, &b| costs[b].total_cmp(&costs[a]));
    picked.retain(|&option| {
        let is_needless = meets[option].iter().all(|&need| times_met[need] > 1);
        if is_needless {
            meets[option].iter().for_each(|&need| times_met[need] -= 1);
        }
        !is_needless
    });
    picked.sort_unstable();
    picked
}

/// What an option was worth when it was last looked at.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    /// Open needs for each unit of cost, as the bits of a number that is not negative: they sort as
    /// it does.
    worth: u64,
    option: usize,
}

impl Offer {
    fn of(option: usize, open_needs: &[usize], costs: &[f64]) -> Self {
        let worth = (open_needs[option] as f64 / costs[option]).to_bits();
        Self { worth, option }
    }
}

/// An option only ever loses worth, so the first offer that still stands is the best.
fn take_best(offers: &mut BinaryHeap<Offer>, open_needs: &[usize], costs: &[f64]) -> Option<usize> {
    loop {
        let offer = offers.pop()?;
        if open_needs[offer.option] == 0 {
            continue;
        }
        let now = Offer::of(offer.option, open_needs, costs);
        if now == offer {
            return Some(offer.option);
        }
        offers.push(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cheap_pick_goes_once_a_later_one_covers_it() {
        let needs = [BTreeSet::from([0, 1]), BTreeSet::from([1])];
        assert_eq!(cheap_cover(&needs, &[1.0, 10.0]), [1]);
    }
}
