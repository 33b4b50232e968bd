//! Holdings as fractions of the cluster.

use super::fractions::{Fractions, larger};
use crate::allocator::{ClusterState, Fairness, Policy};
use crate::resources::{Amount, Name, Quantities, SLOTS, WELL_KNOWN};

/// The names that shares are taken over, with the cluster's total of each.
#[derive(Default, PartialEq)]
pub struct Shares {
    /// By slot. A name that does not count has an infinite one.
    well_known: [f64; WELL_KNOWN],
    /// In name order.
    custom: Vec<(Name, f64)>,
    /// Whether to round exactly as Mesos does, which decides its ties.
    is_as_in_mesos: bool,
}

impl Shares {
    pub fn new(state: &ClusterState, policy: &Policy) -> Self {
        let (mut well_known, mut custom) = ([f64::INFINITY; WELL_KNOWN], Vec::new());
        let scalars = state.totals().scalars.iter();
        for (name, total) in scalars.filter(|(name, _)| !policy.excluded.contains(name)) {
            match name.slot() {
                Some(slot) => well_known[slot] = total.to_mesos_f64(),
                None => custom.push((name.clone(), total.to_mesos_f64())),
            }
        }
        Self { well_known, custom, is_as_in_mesos: policy.fairness == Fairness::Drf }
    }

    /// 1 for each name that counts and `passes`, and 0 for the others.
    pub fn mask(&self, passes: impl Fn(&Name) -> bool) -> Fractions {
        let counts = |slot: usize| self.well_known[slot].is_finite() && passes(&SLOTS[slot]);
        Fractions {
            well_known: std::array::from_fn(|slot| f64::from(counts(slot))),
            custom: self.custom.iter().map(|(name, _)| f64::from(passes(name))).collect(),
        }
    }

    /// Returns the largest of them, which is the dominant share.
    #[inline(always)]
    pub fn fill(&self, fractions: &mut Fractions, held: &Quantities) -> f64 {
        let (thousandths, totals) = (held.well_known(), &self.well_known);
        fractions.well_known = match self.is_as_in_mesos {
            true => std::array::from_fn(|slot| {
                Amount::thousandths(thousandths[slot]).to_mesos_f64() / totals[slot]
            }),
            false => std::array::from_fn(|slot| {
                thousandths[slot] as i64 as f64 / (totals[slot] * 1000.0)
            }),
        };
        fractions.custom.clear();
        let others = if held.is_well_known() { 0.0 } else { self.fill_others(fractions, held) };
        fractions.well_known.into_iter().fold(others, larger)
    }

    pub fn dominant(&self, held: &Quantities) -> f64 {
        self.fill(&mut Fractions::default(), held)
    }

    /// For custom names, and amounts too large for their slot.
    #[inline(never)]
    fn fill_others(&self, fractions: &mut Fractions, held: &Quantities) -> f64 {
        let mut dominant = 0.0;
        for (name, amount) in held.others() {
            let (fraction, total) = match name.slot() {
                Some(slot) => (&mut fractions.well_known[slot], self.well_known[slot]),
                None => {
                    let Some(at) = self.place_of(name, fractions.custom.len()) else { continue };
                    while fractions.custom.len() <= at {
                        fractions.custom.push(0.0);
                    }
                    (&mut fractions.custom[at], self.custom[at].1)
                }
            };
            *fraction = amount.to_mesos_f64() / total;
            dominant = larger(dominant, *fraction);
        }
        dominant
    }

    #[inline]
    fn place_of(&self, name: &Name, likely: usize) -> Option<usize> {
        match self.custom.get(likely) {
            Some((there, _)) if there == name => Some(likely),
            _ => self.custom.binary_search_by(|(it, _)| it.cmp(name)).ok(),
        }
    }
}
