//! Holdings as fractions of the cluster.

use super::fractions::{Fractions, INLINE, larger};
use crate::allocator::{ClusterState, Fairness, Policy};
use crate::resources::{Amount, Name, Quantities, SLOTS};

/// The names that shares are taken over, with the cluster's total of each.
///
/// In [`Fractions`], a well-known name has the place of its slot, and custom names fill the others.
#[derive(Default, PartialEq)]
pub struct Shares {
    /// By place. It is infinite where there is no well-known name that counts.
    well_known: [f64; INLINE],
    /// In name order.
    custom: Vec<Custom>,
    /// Whether to round exactly as Mesos does, which decides its ties.
    is_as_in_mesos: bool,
}

#[derive(PartialEq)]
struct Custom {
    name: Name,
    total: f64,
    place: usize,
}

impl Shares {
    pub fn new(state: &ClusterState, policy: &Policy) -> Self {
        let is_as_in_mesos = policy.fairness == Fairness::Drf;
        let (mut well_known, mut others) = ([f64::INFINITY; INLINE], Vec::new());
        let scalars = state.totals().scalars.iter();
        for (name, total) in scalars.filter(|(name, _)| !policy.excluded.contains(name)) {
            match name.slot() {
                Some(slot) => well_known[slot] = float(total, is_as_in_mesos),
                None => others.push((name.clone(), float(total, is_as_in_mesos))),
            }
        }
        let vacant =
            (0..).filter(|place| well_known.get(*place).is_none_or(|it: &f64| it.is_infinite()));
        let custom = others.into_iter().zip(vacant);
        let custom = custom.map(|((name, total), place)| Custom { name, total, place }).collect();
        Self { well_known, custom, is_as_in_mesos }
    }

    /// 1 for each name that counts and `passes`, and 0 for the others.
    pub fn mask(&self, passes: impl Fn(&Name) -> bool) -> Fractions {
        let well_known =
            SLOTS.iter().zip(0..).filter(|(_, slot)| self.well_known[*slot].is_finite());
        let mut mask = Fractions::default();
        for (name, place) in well_known.chain(self.custom.iter().map(|it| (&it.name, it.place))) {
            mask.set(place, f64::from(passes(name)));
        }
        mask
    }

    /// Returns the largest of them, which is the dominant share.
    #[inline(never)]
    pub fn fill(&self, fractions: &mut Fractions, held: &Quantities) -> f64 {
        // An amount that is too large for its slot is put right with the others.
        let (slots, totals) = (held.well_known(), &self.well_known);
        let thousandths = |place: usize| slots.get(place).copied().unwrap_or_default();
        fractions.inline = match self.is_as_in_mesos {
            true => std::array::from_fn(|at| {
                Amount::thousandths(thousandths(at)).to_mesos_f64() / totals[at]
            }),
            false => std::array::from_fn(|at| thousandths(at) as i64 as f64 / totals[at]),
        };
        fractions.overflow.clear();
        let dominant = fractions.inline.into_iter().fold(0.0, larger);
        if held.is_well_known() { dominant } else { self.fill_others(fractions, held, dominant) }
    }

    pub fn dominant(&self, held: &Quantities) -> f64 {
        self.fill(&mut Fractions::default(), held)
    }

    /// For custom names, and amounts too large for their slot.
    #[inline(never)]
    fn fill_others(&self, fractions: &mut Fractions, held: &Quantities, mut dominant: f64) -> f64 {
        let mut custom = &self.custom[..];
        for (name, amount) in held.others() {
            let (place, total) = match name.slot() {
                Some(slot) => (slot, self.well_known[slot]),
                None => {
                    // Both lists are sorted, and usually have the same names.
                    if custom.first().is_none_or(|next| next.name != *name) {
                        custom = &custom[custom.partition_point(|it| it.name < *name)..];
                        if custom.first().is_none_or(|next| next.name != *name) {
                            continue;
                        }
                    }
                    let Some(own) = custom.split_off_first() else { break };
                    (own.place, own.total)
                }
            };
            let fraction = float(amount, self.is_as_in_mesos) / total;
            fractions.set(place, fraction);
            dominant = larger(dominant, fraction);
        }
        dominant
    }
}

/// In either unit, as long as holdings and totals have the same.
#[inline(always)]
fn float(amount: Amount, is_as_in_mesos: bool) -> f64 {
    if is_as_in_mesos { amount.to_mesos_f64() } else { amount.thousandths_to_f64() }
}
