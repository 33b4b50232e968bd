//! How large offers have been since the process started.

use crate::resources::{Amount, Name, Quantities};

#[derive(Clone, Debug)]
pub struct OfferSizes {
    /// The well-known names, in their slots, then any others. Each has whole, then chopped offers.
    by_name: Vec<(Name, [Histogram; 2])>,
}

#[derive(Clone, Debug)]
pub struct Histogram {
    /// Inclusive upper bounds, from 0.
    pub bounds: Vec<Amount>,
    /// One for each bound, not cumulative, and a last for anything larger.
    pub counts: Vec<u64>,
    pub sum: Amount,
}

impl OfferSizes {
    /// Each name, whether the offers were chopped, and their sizes.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, bool, &Histogram)> {
        self.by_name
            .iter()
            .flat_map(|(name, [whole, chopped])| [(name, false, whole), (name, true, chopped)])
    }

    /// An offer without cpus or mem counts as 0 of them, since that is what an operator looks for.
    #[inline]
    pub(super) fn observe(&mut self, offer: &Quantities, chopped: bool) {
        for name in [&Name::CPUS, &Name::MEM].into_iter().filter(|name| !offer.has(name)) {
            self.count(name, Amount::ZERO, chopped);
        }
        offer.iter().for_each(|(name, amount)| self.count(name, amount, chopped));
    }

    #[inline]
    fn count(&mut self, name: &Name, amount: Amount, chopped: bool) {
        let at = name.slot().or_else(|| self.by_name.iter().position(|(known, _)| known == name));
        let at = at.unwrap_or_else(|| {
            self.by_name.push(histograms(name.clone()));
            self.by_name.len() - 1
        });
        let histogram = &mut self.by_name[at].1[usize::from(chopped)];
        histogram.counts[histogram.bounds.partition_point(|bound| *bound < amount)] += 1;
        histogram.sum += amount;
    }

    /// Forgets custom names that no agent has any more.
    pub(super) fn retain(&mut self, cluster: &Quantities) {
        self.by_name.retain(|(name, _)| name.slot().is_some() || cluster.has(name));
    }
}

impl Default for OfferSizes {
    fn default() -> Self {
        Self {
            by_name: [Name::CPUS, Name::MEM, Name::DISK, Name::GPUS, Name::PORTS]
                .map(histograms)
                .into(),
        }
    }
}

fn histograms(name: Name) -> (Name, [Histogram; 2]) {
    let powers = |first: u128, factor: u128, count: u32| {
        (0..count).map(move |n| Amount::whole(first * factor.pow(n)))
    };
    let mut bounds = vec![Amount::ZERO];
    match name.as_str() {
        "cpus" => bounds.extend(
            [10, 100, 250, 500].map(Amount::thousandths).into_iter().chain(powers(1, 2, 9)),
        ),
        "mem" => bounds.extend(powers(32, 2, 16)),
        "disk" => bounds.extend(powers(32, 4, 11)),
        "gpus" => bounds.extend(powers(1, 2, 5)),
        "ports" => bounds.extend(powers(1, 4, 9)),
        _ => bounds.extend(powers(1, 4, 11)),
    }
    let empty = Histogram { counts: vec![0; bounds.len() + 1], bounds, sum: Amount::ZERO };
    (name, [empty.clone(), empty])
}
