//! How large offers have been since the process started.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::resources::{Amount, Name, NameList, Quantities, SLOTS, WELL_KNOWN};

const MAGNITUDES: usize = u64::BITS as usize;

#[derive(Clone)]
pub struct OfferSizes {
    /// Each name has a histogram of whole offers, then one of chopped offers.
    well_known: [[Histogram; 2]; WELL_KNOWN],
    custom_names: NameList,
    custom: Vec<[Histogram; 2]>,
}

#[derive(Clone, Debug)]
pub struct Histogram {
    /// Inclusive upper bounds: 0, and then each a thousandth below a round size. A minimum asks for
    /// at least such a size, so an offer that just meets it must not be counted with smaller ones.
    pub bounds: Vec<Amount>,
    /// One for each bound, not cumulative, and a last for anything larger.
    pub counts: Vec<u64>,
    pub sum: Amount,
    /// By the magnitude of some thousandths: how many bounds are of a lower one, and the next bound.
    /// Each bound is at least twice the one before, so no other is of the same magnitude.
    by_magnitude: Arc<[(usize, u64); MAGNITUDES]>,
}

impl OfferSizes {
    /// Each name, whether the offers were chopped, and their sizes.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, bool, &Histogram)> {
        (SLOTS.iter().zip(&self.well_known))
            .chain(self.custom_names.iter().zip(&self.custom))
            .flat_map(|(name, [whole, chopped])| [(name, false, whole), (name, true, chopped)])
    }

    /// An offer without cpus or mem counts as 0 of them, since that is what an operator looks for.
    #[inline]
    pub(in crate::allocator) fn observe(&mut self, offer: &Quantities, chopped: bool) {
        let custom = match offer.custom(&self.custom_names) {
            None if !offer.is_well_known() => return self.observe_by_name(offer, chopped),
            custom => custom.unwrap_or_default(),
        };
        for (slot, &thousandths) in offer.well_known().iter().enumerate() {
            if thousandths > 0 || SLOTS[slot] == Name::CPUS || SLOTS[slot] == Name::MEM {
                self.well_known[slot][usize::from(chopped)].count(Amount::thousandths(thousandths));
            }
        }
        for (histograms, &thousandths) in self.custom.iter_mut().zip(custom) {
            histograms[usize::from(chopped)].count(Amount::thousandths(thousandths));
        }
    }

    #[inline(never)]
    fn observe_by_name(&mut self, offer: &Quantities, chopped: bool) {
        let lacking = [&Name::CPUS, &Name::MEM].into_iter().filter(|name| !offer.has(name));
        for (name, amount) in offer.iter().chain(lacking.map(|name| (name, Amount::ZERO))) {
            let histograms = if let Some(slot) = name.slot() {
                &mut self.well_known[slot]
            } else if let Ok(at) = self.custom_names.binary_search(name) {
                &mut self.custom[at]
            } else {
                continue;
            };
            histograms[usize::from(chopped)].count(amount);
        }
    }

    /// Takes on the cluster's new custom names, and forgets those that no agent has any more.
    pub(in crate::allocator) fn follow(&mut self, cluster: &Quantities) {
        let names = cluster.custom_names().cloned().unwrap_or_default();
        if names != self.custom_names {
            let mut known: BTreeMap<_, _> =
                self.custom_names.iter().zip(self.custom.drain(..)).collect();
            self.custom =
                names.iter().map(|it| known.remove(it).unwrap_or_else(|| histograms(it))).collect();
        }
        self.custom_names = names;
    }
}

impl Histogram {
    #[inline]
    fn count(&mut self, amount: Amount) {
        let thousandths = amount.saturated_thousandths();
        let (below, next) = self.by_magnitude[magnitude(thousandths)];
        self.counts[below + usize::from(next < thousandths)] += 1;
        self.sum += amount;
    }
}

impl Default for OfferSizes {
    fn default() -> Self {
        Self {
            well_known: SLOTS.each_ref().map(histograms),
            custom_names: NameList::default(),
            custom: Vec::new(),
        }
    }
}

/// Rises by one each time the number doubles.
#[inline]
fn magnitude(thousandths: u64) -> usize {
    (thousandths | 1).ilog2() as usize
}

fn histograms(name: &Name) -> [Histogram; 2] {
    let powers = |first: u128, factor: u128, count: u32| {
        (0..count).map(move |n| Amount::whole(first * factor.pow(n)))
    };
    let sizes: Vec<_> = match name.as_str() {
        "cpus" => [10, 100, 250, 500]
            .map(Amount::thousandths)
            .into_iter()
            .chain(powers(1, 2, 9))
            .collect(),
        "mem" => powers(32, 2, 16).collect(),
        "disk" => powers(32, 4, 11).collect(),
        "gpus" => powers(1, 2, 5).collect(),
        "ports" => powers(1, 4, 9).collect(),
        _ => powers(1, 4, 11).collect(),
    };
    let just_below = sizes.iter().map(|size| size.less(Amount::thousandths(1)));
    let bounds: Vec<_> = [Amount::ZERO].into_iter().chain(just_below).collect();
    let by_magnitude = Arc::new(std::array::from_fn(|own| {
        let below = bounds.partition_point(|it| magnitude(it.saturated_thousandths()) < own);
        (below, bounds.get(below).map_or(u64::MAX, |next| next.saturated_thousandths()))
    }));
    let empty =
        Histogram { counts: vec![0; bounds.len() + 1], bounds, sum: Amount::ZERO, by_magnitude };
    [empty.clone(), empty]
}
