//! Amounts in which naming a resource matters even at zero.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Amount, Name, Quantities, WELL_KNOWN};

/// Limits or guarantees. Unlike in [`Quantities`], an absent name is not the same as zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bounds {
    quantities: Quantities,
    /// A token amount of each name that is bounded.
    named: Quantities,
}

impl Bounds {
    pub fn get(&self, name: &Name) -> Option<Amount> {
        self.named.has(name).then(|| self.quantities.get(name))
    }

    pub fn set(&mut self, name: &Name, amount: Option<Amount>) {
        self.quantities.set(name, amount.unwrap_or_default());
        self.named.set(name, Amount::thousandths(amount.is_some().into()));
    }

    pub fn is_empty(&self) -> bool {
        self.named.is_empty()
    }

    /// In name order.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, Amount)> {
        self.named.names().map(|name| (name, self.quantities.get(name)))
    }

    pub fn quantities(&self) -> &Quantities {
        &self.quantities
    }

    /// Has the names that are bounded, at zero too. Its amounts mean nothing.
    pub fn named(&self) -> &Quantities {
        &self.named
    }

    /// Whether `quantities` has at most each of these amounts.
    #[inline]
    pub fn allow(&self, quantities: &Quantities) -> bool {
        quantities.is_within(&self.quantities, &self.named)
    }

    /// The same, of their sum. With custom names, adding them up would allocate.
    #[inline]
    pub fn allow_both(&self, one: &Quantities, other: &Quantities) -> bool {
        if !self.named.is_well_known() || !self.quantities.is_well_known() {
            return self.iter().all(|(name, most)| one.get(name) + other.get(name) <= most);
        }
        let [one, other, most, named] =
            [one, other, &self.quantities, &self.named].map(Quantities::well_known);
        (0..WELL_KNOWN)
            .all(|slot| one[slot].saturating_add(other[slot]) <= most[slot] || named[slot] == 0)
    }

    /// Lowers `quantities` to these amounts, name by name.
    pub fn lower(&self, quantities: &mut Quantities) {
        quantities.lower_to(&self.quantities, &self.named);
    }

    /// Whether `quantities` has at least each of these amounts.
    #[inline]
    pub fn is_met_by(&self, quantities: &Quantities) -> bool {
        quantities.covers(&self.quantities)
    }
}

/// Repeated names add up.
impl<'a> FromIterator<(&'a Name, Amount)> for Bounds {
    fn from_iter<I: IntoIterator<Item = (&'a Name, Amount)>>(amounts: I) -> Self {
        let mut bounds = Self::default();
        for (name, amount) in amounts {
            bounds.set(name, Some(bounds.get(name).unwrap_or_default() + amount));
        }
        bounds
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::write_joined(f, self.iter(), ";", |f, (name, amount)| write!(f, "{name}:{amount}"))
    }
}

impl Serialize for Bounds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
