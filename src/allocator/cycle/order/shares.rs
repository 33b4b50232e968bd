//! Holdings as fractions of the cluster.

use super::fractions::{Fractions, INLINE, larger};
use crate::allocator::{ClusterState, Fairness, Policy};
use crate::resources::{Amount, Name, NameList, Quantities, SLOTS};

/// The names that shares are taken over, with the cluster's total of each.
///
/// In [`Fractions`], a well-known name has the place of its slot, and custom names fill the others.
#[derive(Default, PartialEq)]
pub struct Shares {
    /// By place. It is infinite where there is no well-known name that counts.
    well_known: [f64; INLINE],
    /// All that the cluster has: holdings are likely to share that list.
    custom_names: NameList,
    /// For each of those, if it counts.
    custom: Vec<Option<Counted>>,
    /// Whether to round exactly as Mesos does, which decides its ties.
    is_as_in_mesos: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Counted {
    total: f64,
    place: usize,
}

impl Shares {
    pub fn new(state: &ClusterState, policy: &Policy) -> Self {
        let is_as_in_mesos = policy.fairness == Fairness::Drf;
        let (mut well_known, mut others) = ([f64::INFINITY; INLINE], Vec::new());
        let custom_names = state.totals().total.custom_names().cloned().unwrap_or_default();
        let scalars = state.totals().scalars.iter();
        for (name, total) in scalars.filter(|(name, _)| !policy.excluded.contains(name)) {
            let total = float(total, is_as_in_mesos);
            match name.slot() {
                Some(slot) => well_known[slot] = total,
                None => others.extend(custom_names.binary_search(name).map(|at| (at, total))),
            }
        }
        let vacant =
            (0..).filter(|place| well_known.get(*place).is_none_or(|it: &f64| it.is_infinite()));
        let mut custom = vec![None; custom_names.len()];
        for ((at, total), place) in others.into_iter().zip(vacant) {
            custom[at] = Some(Counted { total, place });
        }
        Self { well_known, custom_names, custom, is_as_in_mesos }
    }

    /// 1 for each name that counts and `passes`, and 0 for the others.
    pub fn mask(&self, passes: impl Fn(&Name) -> bool) -> Fractions {
        let mut mask = Fractions::default();
        for name in SLOTS.iter().chain(self.custom_names.iter()) {
            if let Some(Counted { place, .. }) = self.counted(name) {
                mask.set(place, f64::from(passes(name)));
            }
        }
        mask
    }

    /// Returns the largest of them, which is the dominant share.
    #[inline(never)]
    pub fn fill(&self, fractions: &mut Fractions, held: &Quantities) -> f64 {
        // An amount that is too large for its slot is put right by name.
        let (slots, totals) = (held.well_known(), &self.well_known);
        let slot = |place: usize| slots.get(place).copied().unwrap_or_default();
        fractions.inline = match self.is_as_in_mesos {
            true => std::array::from_fn(|at| float_of_slot(slot(at), true) / totals[at]),
            false => std::array::from_fn(|at| float_of_slot(slot(at), false) / totals[at]),
        };
        fractions.overflow.clear();
        let mut dominant = fractions.inline.into_iter().fold(0.0, larger);
        if held.is_well_known() {
            return dominant;
        }
        let Some(slots) = held.custom(&self.custom_names) else {
            return larger(dominant, self.fill_by_name(fractions, held));
        };
        for (counted, slot) in self.custom.iter().zip(slots) {
            if let Some(Counted { total, place }) = counted {
                let fraction = float_of_slot(*slot, self.is_as_in_mesos) / total;
                fractions.set(*place, fraction);
                dominant = larger(dominant, fraction);
            }
        }
        dominant
    }

    pub fn dominant(&self, held: &Quantities) -> f64 {
        self.fill(&mut Fractions::default(), held)
    }

    /// For [`Quantities::others`]. Returns the largest fraction among those.
    #[inline(never)]
    fn fill_by_name(&self, fractions: &mut Fractions, held: &Quantities) -> f64 {
        held.others().fold(0.0, |largest, (name, amount)| {
            let Some(Counted { total, place }) = self.counted(name) else { return largest };
            let fraction = float(amount, self.is_as_in_mesos) / total;
            fractions.set(place, fraction);
            larger(largest, fraction)
        })
    }

    fn counted(&self, name: &Name) -> Option<Counted> {
        match name.slot() {
            Some(place) => {
                let total = self.well_known[place];
                total.is_finite().then_some(Counted { total, place })
            }
            None => self.custom[self.custom_names.binary_search(name).ok()?],
        }
    }
}

/// In either unit, as long as holdings and totals have the same.
#[inline(always)]
fn float(amount: Amount, is_as_in_mesos: bool) -> f64 {
    if is_as_in_mesos { amount.to_mesos_f64() } else { amount.thousandths_to_f64() }
}

/// The same, in fewer steps, for an amount that fits its slot.
#[inline(always)]
fn float_of_slot(thousandths: u64, is_as_in_mesos: bool) -> f64 {
    match is_as_in_mesos {
        true => Amount::thousandths(thousandths).to_mesos_f64(),
        false => thousandths as i64 as f64,
    }
}
