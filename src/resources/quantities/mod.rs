//! Plain amounts by name: the only thing that adds up across agents.

mod arithmetic;
mod custom_slots;
mod name_list;
mod rest;
mod slots;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use triomphe::Arc;

pub use self::name_list::NameList;
use self::rest::Rest;
use self::slots::{FULL, are_equal, slot_for};
use super::name::{SLOTS, WELL_KNOWN};
use super::{Amount, Name};
use crate::prefetch::{prefetch, prefetch_count};

type Slots = [u64; WELL_KNOWN];

/// An amount per resource name. An absent name is zero, and subtraction stops at zero.
///
/// A cycle does little but add, compare and copy these, so the usual case is six words.
#[derive(Clone, Default, Eq)]
pub struct Quantities {
    /// Thousandths of the well-known names.
    slots: Slots,
    /// Custom names, and amounts too large for their slot. Never empty.
    rest: Option<Arc<Rest>>,
}

impl Quantities {
    pub const NONE: Self = Self { slots: [0; WELL_KNOWN], rest: None };

    #[inline]
    pub fn get(&self, name: &Name) -> Amount {
        match name.slot().map(|slot| self.slots[slot]) {
            Some(FULL) | None => self.get_from_rest(name),
            Some(thousandths) => Amount::thousandths(thousandths),
        }
    }

    #[inline]
    pub fn has(&self, name: &Name) -> bool {
        name.slot().map_or_else(|| !self.get_from_rest(name).is_zero(), |slot| self.slots[slot] > 0)
    }

    #[inline]
    pub fn set(&mut self, name: &Name, amount: Amount) {
        let Some(slot) = name.slot() else { return self.set_in_rest(name, amount) };
        let small = slot_for(amount);
        let before = std::mem::replace(&mut self.slots[slot], small);
        if before == FULL || small == FULL {
            self.set_in_rest(name, amount);
        }
    }

    #[inline]
    pub fn add_amount(&mut self, name: &Name, amount: Amount) {
        if let Some(slot) = name.slot()
            && let Ok(sum @ ..FULL) =
                u64::try_from((Amount::thousandths(self.slots[slot]) + amount).as_thousandths())
        {
            self.slots[slot] = sum;
            return;
        }
        self.add_to_rest(name, amount);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.slots.iter().all(|slot| *slot == 0) && self.rest.is_none()
    }

    /// The amounts that are not zero, well-known names first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&Name, Amount)> {
        let slots = SLOTS.iter().zip(&self.slots).filter(|(_, slot)| (1..FULL).contains(*slot));
        slots.map(|(name, slot)| (name, Amount::thousandths(*slot))).chain(self.others())
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.iter().map(|(name, _)| name)
    }

    /// Thousandths of the well-known names, by [`Name::slot`]. Vast amounts are cut off.
    #[inline]
    pub fn well_known(&self) -> &[u64; WELL_KNOWN] {
        &self.slots
    }

    /// A bit for each well-known name that it has, by [`Name::slot`].
    #[inline]
    pub fn slot_bits(&self) -> u8 {
        self.slots.iter().rev().fold(0, |bits, slot| bits << 1 | u8::from(*slot > 0))
    }

    /// [`Self::slot_bits`], and below them one bit that stands for all the other names.
    #[inline]
    pub fn name_bits(&self) -> u8 {
        self.slot_bits() << 1 | u8::from(!self.is_well_known())
    }

    /// Whether it has only well-known names, all exactly in [`Self::well_known`].
    #[inline]
    pub fn is_well_known(&self) -> bool {
        self.rest.is_none()
    }

    /// The amounts that [`Self::well_known`] does not tell.
    #[inline]
    pub fn others(&self) -> impl Iterator<Item = (&Name, Amount)> {
        self.rest.iter().flat_map(|rest| rest.iter())
    }

    /// The names that are not well known.
    #[inline]
    pub fn custom_names(&self) -> Option<&NameList> {
        self.rest.as_ref().map(|rest| rest.custom.names())
    }

    /// The quick way to [`Self::others`], if those are of just `names` and none is vast: their
    /// thousandths, in order. Zeros may follow.
    #[inline(always)]
    pub fn custom(&self, names: &NameList) -> Option<&[u64]> {
        let rest = self.rest.as_ref()?;
        (rest.vast.is_none() && rest.custom.names() == names).then(|| rest.custom.slots())
    }

    #[inline(always)]
    pub fn prefetch_custom(&self) {
        if let Some(rest) = self.rest.as_deref() {
            prefetch_count(rest);
            prefetch(rest);
        }
    }

    /// Shares its custom amounts with one of `others` that has the same, or else its [`NameList`].
    pub(super) fn share_with<'a>(&mut self, others: impl Iterator<Item = &'a Self> + Clone) {
        let Some(own) = &mut self.rest else { return };
        let mut others = others.filter_map(|other| other.rest.as_ref());
        match others.clone().find(|other| *other == own) {
            Some(equal) => *own = equal.clone(),
            None => {
                if let Some(alike) = others.find(|other| other.custom.names() == own.custom.names())
                {
                    Arc::make_mut(own).custom.share_names(&alike.custom);
                }
            }
        }
    }

    pub fn only(&self, keep: impl Fn(&Name) -> bool) -> Self {
        self.iter().filter(|(name, _)| keep(name)).collect()
    }

    #[inline]
    fn has_vast(&self) -> bool {
        self.rest.as_ref().is_some_and(|rest| rest.vast.is_some())
    }

    #[inline(never)]
    fn add_to_rest(&mut self, name: &Name, amount: Amount) {
        self.set(name, self.get(name) + amount);
    }

    fn get_from_rest(&self, name: &Name) -> Amount {
        self.rest.as_ref().map_or(Amount::ZERO, |rest| rest.get(name))
    }

    #[inline(never)]
    fn set_in_rest(&mut self, name: &Name, amount: Amount) {
        if self.rest.is_some() || !amount.is_zero() {
            Arc::make_mut(self.rest.get_or_insert_default()).set(name, amount);
            self.rest.take_if(|rest| rest.is_empty());
        }
    }
}

impl PartialEq for Quantities {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        are_equal(&self.slots, &other.slots) && self.rest == other.rest
    }
}

impl Hash for Quantities {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.slots.iter().for_each(|slot| state.write_u64(*slot));
        self.rest.hash(state);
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
        super::write_joined(f, self.iter(), ";", |f, (name, amount)| write!(f, "{name}:{amount}"))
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

/// Reads a reply, not what users write.
impl<'de> Deserialize<'de> for Quantities {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut quantities = Self::NONE;
        for (name, amount) in BTreeMap::<String, Amount>::deserialize(deserializer)? {
            quantities.set(&Name::new(&name).map_err(serde::de::Error::custom)?, amount);
        }
        Ok(quantities)
    }
}
