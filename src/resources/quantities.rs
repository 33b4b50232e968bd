//! Plain amounts by name: the only thing that adds up across agents.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::hint::cold_path;
use std::ops::{Add, AddAssign, SubAssign};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use triomphe::Arc;

use super::listed::Listed;
use super::name::{SLOTS, WELL_KNOWN};
use super::{Amount, Name};

/// In a slot: the amount is at least this, and is kept in `rest`. Two lesser ones add up without
/// wrapping.
const FULL: u64 = 1 << 63;

trait Operation: Fn(Amount, Amount) -> Amount {}
impl<F: Fn(Amount, Amount) -> Amount> Operation for F {}

trait Narrow: Copy + Fn(u64, u64) -> u64 {}
impl<F: Copy + Fn(u64, u64) -> u64> Narrow for F {}

type Slots = [u64; WELL_KNOWN];

/// An amount per resource name. An absent name is zero, and subtraction stops at zero.
///
/// A cycle does little but add, compare and copy these, so the usual case is six words.
#[derive(Clone, Default, Eq)]
pub struct Quantities {
    /// Thousandths of the well-known names.
    slots: Slots,
    /// Custom names, and amounts too large for their slot. Never empty.
    rest: Option<Arc<Listed>>,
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
        let small = u64::try_from(amount.as_thousandths()).map_or(FULL, |small| small.min(FULL));
        let before = std::mem::replace(&mut self.slots[slot], small);
        if before == FULL || small == FULL {
            self.set_in_rest(name, if small == FULL { amount } else { Amount::ZERO });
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
        any_bits(&self.slots) == 0 && self.rest.is_none()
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
        self.rest().iter().map(|(name, amount)| (name, *amount))
    }

    /// The names that are not well known.
    #[inline]
    pub fn custom_names(&self) -> impl Iterator<Item = &Name> {
        self.rest().iter().map(|(name, _)| name).filter(|name| name.slot().is_none())
    }

    /// Whether this has at least each amount of `other`.
    #[inline(always)]
    pub fn covers(&self, other: &Self) -> bool {
        self.slots.iter().zip(&other.slots).all(|(mine, theirs)| mine >= theirs)
            && (other.rest.is_none() || self.covers_rest_of(other))
    }

    /// Whether this has at most as much as `most`, of each name that `names` has.
    #[inline(always)]
    pub fn is_within(&self, most: &Self, names: &Self) -> bool {
        (0..WELL_KNOWN).all(|slot| self.slots[slot] <= most.slots[slot] || names.slots[slot] == 0)
            && (self.rest.is_none() || self.is_rest_within(most, names))
    }

    /// Whether some name is in both.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.slots.iter().zip(&other.slots).any(|(mine, theirs)| *mine > 0 && *theirs > 0)
            || self.rest().iter().any(|(name, _)| other.has(name))
    }

    #[inline]
    pub fn plus(&self, other: &Self) -> Self {
        self.combined(other, u64::wrapping_add, Amount::add)
    }

    #[inline]
    pub fn less(&self, other: &Self) -> Self {
        self.combined(other, u64::saturating_sub, Amount::less)
    }

    /// The smaller amount of each name.
    #[inline]
    pub fn lesser(&self, other: &Self) -> Self {
        self.combined(other, u64::min, Amount::min)
    }

    /// The larger amount of each name.
    #[inline]
    pub fn greater(&self, other: &Self) -> Self {
        self.combined(other, u64::max, Amount::max)
    }

    /// Lowers the amount of each name that `names` has, to that in `most`.
    #[inline(always)]
    pub fn lower_to(&mut self, most: &Self, names: &Self) {
        if self.rest.is_some() {
            cold_path();
            return self.lower_in_full_to(most, names);
        }
        self.lower_slots_to(most, names);
    }

    #[inline(always)]
    fn lower_slots_to(&mut self, most: &Self, names: &Self) {
        // Past every amount, unless the name is among them.
        let bound =
            |slot: usize| most.slots[slot] | u64::from(names.slots[slot] == 0).wrapping_neg();
        self.slots = std::array::from_fn(|slot| self.slots[slot].min(bound(slot)));
    }

    /// What the largest multiple of `part` that fits would leave, as an estimate. A name that this
    /// lacks is no obstacle unless it `is_needed`. `None` if no name of `part` sets a bound.
    #[inline]
    pub fn left_by_multiple_of(
        &self,
        part: &Self,
        is_needed: impl Fn(&Name) -> bool,
    ) -> Option<Self> {
        let mut least = f64::INFINITY;
        let mut bound_by = |name: &Name, ratio: f64| {
            if ratio < least && (ratio > 0.0 || is_needed(name)) {
                least = ratio;
            }
        };
        for slot in (0..WELL_KNOWN).filter(|slot| part.slots[*slot] > 0) {
            bound_by(&SLOTS[slot], float(self.slots[slot]) / float(part.slots[slot]));
        }
        for (name, amount) in part.others() {
            bound_by(name, self.get(name).to_f64() / amount.to_f64());
        }
        least.is_finite().then(|| self.less(&part.times(least)))
    }

    /// For estimates, since it goes through floats.
    #[inline(always)]
    pub fn times(&self, factor: f64) -> Self {
        let scaled = |thousandths: f64| ((thousandths * factor + 0.5) as i64).max(0) as u64;
        let mut product = Self { slots: self.slots.map(|slot| scaled(float(slot))), rest: None };
        for (name, amount) in self.others() {
            product.set(name, Amount::thousandths(scaled(amount.to_f64() * 1000.0)));
        }
        product
    }

    /// The sum of so many copies.
    pub fn repeated(&self, count: u32) -> Self {
        let (count, one) = (Amount::whole(count.into()), Amount::whole(1));
        match count == one {
            true => self.clone(),
            false => self.iter().map(|(name, amount)| (name, amount.scaled(count, one))).collect(),
        }
    }

    /// How many copies of `part` it covers.
    pub fn times_covering(&self, part: &Self) -> u32 {
        let each =
            part.iter().map(|(name, one)| self.get(name).as_thousandths() / one.as_thousandths());
        each.min().map_or(0, |times| times.try_into().unwrap_or(u32::MAX))
    }

    pub fn only(&self, keep: impl Fn(&Name) -> bool) -> Self {
        self.iter().filter(|(name, _)| keep(name)).collect()
    }

    /// `narrow` and `wide` are one operation, on slots and on amounts of any size.
    #[inline(always)]
    fn combined(&self, other: &Self, narrow: impl Narrow, wide: impl Operation) -> Self {
        match self.in_slots(other, narrow) {
            Some(slots) => Self { slots, rest: None },
            None => self.combined_in_full(other, narrow, wide),
        }
    }

    #[inline(always)]
    fn combine(&mut self, other: &Self, narrow: impl Narrow, wide: impl Operation) {
        match self.in_slots(other, narrow) {
            Some(slots) => self.slots = slots,
            None => self.combine_in_full(other, narrow, wide),
        }
    }

    /// The result, if slots alone hold it and both operands.
    #[inline(always)]
    fn in_slots(&self, other: &Self, narrow: impl Narrow) -> Option<Slots> {
        if self.rest.is_some() || other.rest.is_some() {
            cold_path();
            return None;
        }
        let slots = std::array::from_fn(|slot| narrow(self.slots[slot], other.slots[slot]));
        let may_grow = narrow(1, 1) > 1;
        (!may_grow || any_bits(&slots) < FULL).then_some(slots)
    }

    #[inline(never)]
    fn add_to_rest(&mut self, name: &Name, amount: Amount) {
        self.set(name, self.get(name) + amount);
    }

    #[inline(never)]
    fn covers_rest_of(&self, other: &Self) -> bool {
        // Both are sorted. A vast amount that is not listed is less than one that is.
        let mut mine = self.rest().iter();
        other.rest().iter().all(|(name, amount)| {
            mine.find(|(own, _)| own == name).is_some_and(|(_, own)| own >= amount)
        })
    }

    #[inline(never)]
    fn is_rest_within(&self, most: &Self, names: &Self) -> bool {
        self.others().all(|(name, amount)| !names.has(name) || amount <= most.get(name))
    }

    #[inline(never)]
    fn combined_in_full(
        &self,
        other: &Self,
        narrow: impl Narrow,
        operation: impl Operation,
    ) -> Self {
        let mut combined = self.clone();
        combined.combine_in_full(other, narrow, operation);
        combined
    }

    #[inline(never)]
    fn combine_in_full(&mut self, other: &Self, narrow: impl Narrow, operation: impl Operation) {
        let slots = std::array::from_fn(|slot| narrow(self.slots[slot], other.slots[slot]));
        if any_bits(&self.slots) | any_bits(&other.slots) | any_bits(&slots) >= FULL {
            return self.combine_vast(other, &operation);
        }
        self.slots = slots;
        // Against zero, each operation either keeps an amount or makes it zero.
        let (zero, some) = (Amount::ZERO, Amount::whole(1));
        match (&mut self.rest, &other.rest) {
            (Some(mine), Some(theirs))
                if Arc::ptr_eq(mine, theirs) && operation(some, some) == some => {}
            // Copying a shared list only to empty it would be a waste.
            (Some(mine), Some(theirs))
                if operation(some, some) == zero && !mine.is_unique() && mine == theirs =>
            {
                self.rest = None;
            }
            (Some(mine), Some(theirs)) => {
                if !Arc::make_mut(mine).combine(theirs.entries(), operation) {
                    self.rest = None;
                }
            }
            (Some(_), None) if operation(some, zero) == some => {}
            (None, theirs) if operation(zero, some) == some => self.rest.clone_from(theirs),
            _ => self.rest = None,
        }
    }

    #[inline(never)]
    fn lower_in_full_to(&mut self, most: &Self, names: &Self) {
        fn unless_zero<T: Default + Eq>(amount: T, flag: T) -> T {
            if flag == T::default() { flag } else { amount }
        }
        if names.rest.is_none() && any_bits(&self.slots) < FULL {
            return self.lower_slots_to(most, names);
        }
        *self -= &self.less(most).combined(names, unless_zero, unless_zero);
    }

    #[cold]
    fn combine_vast(&mut self, other: &Self, operation: &dyn Operation) {
        let mine = std::mem::take(self);
        for name in mine.names().chain(other.names()) {
            self.set(name, operation(mine.get(name), other.get(name)));
        }
    }

    #[inline]
    fn rest(&self) -> &[(Name, Amount)] {
        self.rest.as_ref().map_or(&[], |rest| rest.entries())
    }

    fn get_from_rest(&self, name: &Name) -> Amount {
        self.rest.as_ref().map_or(Amount::ZERO, |rest| rest.get(name))
    }

    #[inline(never)]
    fn set_in_rest(&mut self, name: &Name, amount: Amount) {
        if self.rest.is_none() && amount.is_zero() {
            return;
        }
        let rest = Arc::make_mut(self.rest.get_or_insert_default());
        rest.set(name, amount);
        if rest.entries().is_empty() {
            self.rest = None;
        }
    }
}

/// By way of a signed number, which the processor converts in one step.
#[inline]
fn float(slot: u64) -> f64 {
    slot.min(FULL - 1) as i64 as f64
}

#[inline]
fn any_bits(slots: &Slots) -> u64 {
    slots.iter().fold(0, |bits, slot| bits | slot)
}

/// By hand, since deriving it calls `memcmp` for the slots.
impl PartialEq for Quantities {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let differences = std::array::from_fn(|slot| self.slots[slot] ^ other.slots[slot]);
        any_bits(&differences) == 0 && self.rest == other.rest
    }
}

impl Hash for Quantities {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.slots.iter().for_each(|slot| state.write_u64(*slot));
        self.rest.hash(state);
    }
}

impl AddAssign<&Self> for Quantities {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.combine(other, u64::wrapping_add, Amount::add);
    }
}

impl SubAssign<&Self> for Quantities {
    #[inline]
    fn sub_assign(&mut self, other: &Self) {
        // Nearly always there is enough, and subtracting without a floor takes fewer instructions.
        match self.in_slots(other, u64::wrapping_sub).filter(|slots| any_bits(slots) < FULL) {
            Some(slots) => self.slots = slots,
            None => self.combine_in_full(other, u64::saturating_sub, Amount::less),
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
