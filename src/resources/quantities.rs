//! Plain amounts by name: the only thing that adds up across agents.

use std::fmt;
use std::ops::{AddAssign, SubAssign};

use serde::{Serialize, Serializer};

use super::name::{SLOTS, WELL_KNOWN};
use super::{Amount, Name};

/// An amount per resource name. An absent name is zero, and subtraction stops at zero.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Quantities {
    slots: [Amount; WELL_KNOWN],
    /// Sorted by name, without zeros.
    custom: Vec<(Name, Amount)>,
}

impl Quantities {
    pub const NONE: Self = Self { slots: [Amount::ZERO; WELL_KNOWN], custom: Vec::new() };

    #[inline]
    pub fn get(&self, name: &Name) -> Amount {
        match name.slot() {
            Some(slot) => self.slots[slot],
            None => self.find(name).map_or(Amount::ZERO, |at| self.custom[at].1),
        }
    }

    pub fn has(&self, name: &Name) -> bool {
        !self.get(name).is_zero()
    }

    #[inline]
    pub fn set(&mut self, name: &Name, amount: Amount) {
        match name.slot() {
            Some(slot) => self.slots[slot] = amount,
            None => self.set_custom(name, amount),
        }
    }

    #[inline]
    pub fn add_amount(&mut self, name: &Name, amount: Amount) {
        self.set(name, self.get(name) + amount);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.slots.iter().all(|amount| amount.is_zero()) && self.custom.is_empty()
    }

    /// The amounts that are not zero, well-known names first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&Name, Amount)> {
        let slots = SLOTS.iter().zip(self.slots.iter().copied());
        let custom = self.custom.iter().map(|(name, amount)| (name, *amount));
        slots.filter(|(_, amount)| !amount.is_zero()).chain(custom)
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.iter().map(|(name, _)| name)
    }

    /// Whether this has at least each amount of `other`.
    #[inline]
    pub fn covers(&self, other: &Self) -> bool {
        self.slots.iter().zip(&other.slots).all(|(mine, theirs)| mine >= theirs)
            && other.custom.iter().all(|(name, amount)| self.get(name) >= *amount)
    }

    /// Whether some name is in both.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.slots.iter().zip(&other.slots).any(|(a, b)| !a.is_zero() && !b.is_zero())
            || self.custom.iter().any(|(name, _)| other.has(name))
    }

    #[inline]
    pub fn plus(&self, other: &Self) -> Self {
        self.combined(other, |a, b| a + b)
    }

    #[inline]
    pub fn less(&self, other: &Self) -> Self {
        self.combined(other, Amount::less)
    }

    /// The smaller amount of each name.
    #[inline]
    pub fn lesser(&self, other: &Self) -> Self {
        self.combined(other, Amount::min)
    }

    /// The larger amount of each name.
    #[inline]
    pub fn greater(&self, other: &Self) -> Self {
        self.combined(other, Amount::max)
    }

    pub fn only(&self, keep: impl Fn(&Name) -> bool) -> Self {
        self.iter().filter(|(name, _)| keep(name)).collect()
    }

    #[inline]
    fn combined(&self, other: &Self, operation: impl Fn(Amount, Amount) -> Amount) -> Self {
        let slots = std::array::from_fn(|slot| operation(self.slots[slot], other.slots[slot]));
        if self.custom.is_empty() && other.custom.is_empty() {
            return Self { slots, custom: Vec::new() };
        }
        Self { slots, custom: self.combined_custom(other, &operation) }
    }

    fn combined_custom(
        &self,
        other: &Self,
        operation: &dyn Fn(Amount, Amount) -> Amount,
    ) -> Vec<(Name, Amount)> {
        let only_theirs = other.custom.iter().filter(|(name, _)| !self.has(name));
        let mut custom: Vec<_> = (self.custom.iter().chain(only_theirs))
            .map(|(name, _)| (name, operation(self.get(name), other.get(name))))
            .filter(|(_, amount)| !amount.is_zero())
            .map(|(name, amount)| (name.clone(), amount))
            .collect();
        custom.sort();
        custom
    }

    fn find(&self, name: &Name) -> Result<usize, usize> {
        self.custom.binary_search_by(|(held, _)| held.cmp(name))
    }

    fn set_custom(&mut self, name: &Name, amount: Amount) {
        match (self.find(name), amount.is_zero()) {
            (Ok(at), true) => drop(self.custom.remove(at)),
            (Ok(at), false) => self.custom[at].1 = amount,
            (Err(at), false) => self.custom.insert(at, (name.clone(), amount)),
            (Err(_), true) => {}
        }
    }
}

// By hand, because cloning an empty `Vec` is not free and this is on every hot path.
impl Clone for Quantities {
    #[inline]
    fn clone(&self) -> Self {
        let custom = if self.custom.is_empty() { Vec::new() } else { self.custom.clone() };
        Self { slots: self.slots, custom }
    }
}

impl AddAssign<&Self> for Quantities {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        for (mine, theirs) in self.slots.iter_mut().zip(other.slots) {
            *mine += theirs;
        }
        for (name, amount) in &other.custom {
            self.set_custom(name, self.get(name) + *amount);
        }
    }
}

impl SubAssign<&Self> for Quantities {
    #[inline]
    fn sub_assign(&mut self, other: &Self) {
        for (mine, theirs) in self.slots.iter_mut().zip(other.slots) {
            *mine = mine.less(theirs);
        }
        for (name, amount) in &other.custom {
            self.set_custom(name, self.get(name).less(*amount));
        }
    }
}

impl<'a> FromIterator<(&'a Name, Amount)> for Quantities {
    #[inline]
    fn from_iter<I: IntoIterator<Item = (&'a Name, Amount)>>(amounts: I) -> Self {
        let mut sum = Self::NONE;
        amounts.into_iter().for_each(|(name, amount)| sum.add_amount(name, amount));
        sum
    }
}

impl fmt::Display for Quantities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("nothing");
        }
        super::text::write_joined(f, self.iter(), ";", |f, (name, amount)| {
            write!(f, "{name}:{amount}")
        })
    }
}

impl fmt::Debug for Quantities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Quantities {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
