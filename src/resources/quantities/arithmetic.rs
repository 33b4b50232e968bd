//! Comparing and combining [`Quantities`].
//!
//! Each operation is inline for well-known names alone. Custom names take a call, and vast amounts
//! are worked out name by name.

use std::borrow::Cow;
use std::hint::cold_path;
use std::ops::{Add, AddAssign, SubAssign};

use triomphe::Arc;

use super::rest::Rest;
use super::slots::{FULL, Operation, any_bits, each_of, float};
use super::{Quantities, Slots};
use crate::resources::{Amount, Name, SLOTS, WELL_KNOWN};

/// The same as an [`Operation`], for amounts of any size.
type Wide = fn(Amount, Amount) -> Amount;

impl Quantities {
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
            || self.others().any(|(name, _)| other.has(name))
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
        if self.has_vast() {
            let of_amount =
                |amount: Amount| Amount::thousandths(scaled(amount.thousandths_to_f64()));
            return self.iter().map(|(name, amount)| (name, of_amount(amount))).collect();
        }
        let mut rest = self.rest.clone();
        rest.take_if(|rest| {
            let custom = &mut Arc::make_mut(rest).custom;
            custom.update(|slot| scaled(float(slot)));
            custom.is_empty()
        });
        Self { slots: self.slots.map(|slot| scaled(float(slot))), rest }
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

    /// `narrow` and `wide` are one operation, on slots and on amounts of any size.
    #[inline(always)]
    fn combined(&self, other: &Self, narrow: impl Operation, wide: Wide) -> Self {
        match self.in_slots(other, narrow) {
            Some(slots) => Self { slots, rest: None },
            None => self.combined_in_full(other, narrow, wide),
        }
    }

    /// Adds or subtracts in place. Nearly always the result is in range, and `wrapping` takes fewer
    /// instructions. If that will not do, `in_full` must.
    #[inline(always)]
    fn adjust(
        &mut self,
        other: &Self,
        wrapping: impl Operation,
        in_full: impl Fn(&mut Self, &Self),
    ) {
        match self.in_slots(other, wrapping).filter(|slots| any_bits(slots) < FULL) {
            Some(slots) => self.slots = slots,
            None => self.adjust_with_custom(other, wrapping, in_full),
        }
    }

    /// The result, if slots alone hold it and both operands.
    #[inline(always)]
    fn in_slots(&self, other: &Self, narrow: impl Operation) -> Option<Slots> {
        if self.rest.is_some() || other.rest.is_some() {
            cold_path();
            return None;
        }
        let slots = each_of(&self.slots, &other.slots, narrow);
        (!narrow.may_grow() || any_bits(&slots) < FULL).then_some(slots)
    }

    /// Only the usual case of custom names, so that it has no registers to save.
    #[inline(never)]
    fn adjust_with_custom(
        &mut self,
        other: &Self,
        wrapping: impl Operation,
        in_full: impl Fn(&mut Self, &Self),
    ) {
        if let Some(Rest { custom: mine, vast: None }) = self.rest.as_mut().and_then(Arc::get_mut)
            && let Some(Rest { custom: theirs, vast: None }) = other.rest.as_deref()
            && let slots = each_of(&self.slots, &other.slots, wrapping)
            && any_bits(&slots) < FULL
            && mine.try_adjust(theirs, wrapping)
        {
            self.slots = slots;
        } else {
            in_full(self, other);
        }
    }

    /// For an operation that keeps what it has no operand for.
    #[inline(never)]
    fn adjust_in_full(&mut self, other: &Self, narrow: impl Operation, wide: Wide) {
        let Some(slots) = self.unless_vast(other, narrow) else {
            return *self = self.combined_vast(other, wide);
        };
        self.slots = slots;
        match (&mut self.rest, &other.rest) {
            (_, None) => {}
            (Some(mine), Some(theirs)) if mine.is_unique() => {
                if !Arc::make_mut(mine).custom.combine(&theirs.custom, narrow) {
                    self.rest = None;
                }
            }
            _ => self.rest = self.combined_rest(other, narrow),
        }
    }

    #[inline(never)]
    fn combined_in_full(&self, other: &Self, narrow: impl Operation, wide: Wide) -> Self {
        match self.unless_vast(other, narrow) {
            Some(slots) => Self { slots, rest: self.combined_rest(other, narrow) },
            None => self.combined_vast(other, wide),
        }
    }

    /// The well-known slots of the result, unless it or an operand might have a vast amount.
    #[inline(always)]
    fn unless_vast(&self, other: &Self, narrow: impl Operation) -> Option<Slots> {
        let slots = each_of(&self.slots, &other.slots, narrow);
        let is_vast = match (self.rest.as_deref(), other.rest.as_deref()) {
            (Some(Rest { vast: Some(_), .. }), _) | (_, Some(Rest { vast: Some(_), .. })) => true,
            _ if !narrow.may_grow() => false,
            (Some(mine), Some(theirs)) => {
                any_bits(&slots) | narrow(mine.custom.any_bits(), theirs.custom.any_bits()) >= FULL
            }
            _ => any_bits(&slots) >= FULL,
        };
        (!is_vast).then_some(slots)
    }

    /// It is often that of an operand, or nothing, and is then not copied.
    #[inline(always)]
    fn combined_rest(&self, other: &Self, narrow: impl Operation) -> Option<Arc<Rest>> {
        let (Some(mine), Some(theirs)) = (&self.rest, &other.rest) else {
            let mine = self.rest.as_ref().filter(|_| narrow(1, 0) > 0);
            return mine.or(other.rest.as_ref().filter(|_| narrow(0, 1) > 0)).cloned();
        };
        match mine.custom.combined(&theirs.custom, narrow)? {
            Cow::Borrowed(_) => Some(mine.clone()),
            Cow::Owned(custom) => Some(Arc::new(Rest { custom, vast: None })),
        }
    }

    #[cold]
    fn combined_vast(&self, other: &Self, wide: Wide) -> Self {
        let mut combined = Self::NONE;
        for name in self.names().chain(other.names().filter(|name| !self.has(name))) {
            combined.set(name, wide(self.get(name), other.get(name)));
        }
        combined
    }

    #[inline(never)]
    fn covers_rest_of(&self, other: &Self) -> bool {
        match (self.rest.as_deref(), other.rest.as_deref()) {
            (Some(mine), Some(theirs)) if std::ptr::eq(mine, theirs) => true,
            (Some(mine), Some(Rest { custom, vast: None })) => mine.custom.covers(custom),
            (Some(_), _) => self.covers_vast(other),
            (None, theirs) => theirs.is_none(),
        }
    }

    #[cold]
    fn covers_vast(&self, other: &Self) -> bool {
        other.others().all(|(name, amount)| self.get(name) >= amount)
    }

    #[inline(never)]
    fn is_rest_within(&self, most: &Self, names: &Self) -> bool {
        names.rest.is_none() && !self.has_vast()
            || self.others().all(|(name, amount)| !names.has(name) || amount <= most.get(name))
    }

    #[inline(always)]
    fn lower_slots_to(&mut self, most: &Self, names: &Self) {
        // Past every amount, unless the name is among them.
        let bound =
            |slot: usize| most.slots[slot] | u64::from(names.slots[slot] == 0).wrapping_neg();
        self.slots = std::array::from_fn(|slot| self.slots[slot].min(bound(slot)));
    }

    #[inline(never)]
    fn lower_in_full_to(&mut self, most: &Self, names: &Self) {
        fn unless_zero<T: Default + Eq>(amount: T, flag: T) -> T {
            if flag == T::default() { flag } else { amount }
        }
        if names.rest.is_none() && !self.has_vast() {
            return self.lower_slots_to(most, names);
        }
        *self -= &self.less(most).combined(names, unless_zero, unless_zero);
    }
}

impl AddAssign<&Self> for Quantities {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.adjust(other, u64::wrapping_add, |sum, other| {
            sum.adjust_in_full(other, u64::wrapping_add, Amount::add)
        });
    }
}

impl SubAssign<&Self> for Quantities {
    #[inline]
    fn sub_assign(&mut self, other: &Self) {
        self.adjust(other, u64::wrapping_sub, |sum, other| {
            sum.adjust_in_full(other, u64::saturating_sub, Amount::less)
        });
    }
}
