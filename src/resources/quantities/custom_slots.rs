//! The slots of custom names.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};

use super::NameList;
use super::slots::{FULL, Operation, any_bits, are_equal, each_of};
use crate::resources::Name;

/// So many slots are kept in an array, so that working on them takes no loop.
const FEW: usize = 4;

/// A slot for each name. None is zero.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct CustomSlots {
    names: NameList,
    slots: Slots,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Slots {
    /// Those past the last name are zero.
    Few([u64; FEW]),
    Many(Vec<u64>),
}

impl CustomSlots {
    #[inline]
    pub fn names(&self) -> &NameList {
        &self.names
    }

    /// In the order of their names. Zeros may follow.
    #[inline]
    pub fn slots(&self) -> &[u64] {
        &self.slots
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&Name, u64)> {
        self.names.iter().zip(self.slots.iter().copied())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// No slot is larger than this.
    #[inline]
    pub fn any_bits(&self) -> u64 {
        match &self.slots {
            Slots::Few(few) => any_bits(few),
            Slots::Many(many) => any_bits(many),
        }
    }

    #[inline]
    pub fn get(&self, name: &Name) -> u64 {
        let at = match self.slots {
            Slots::Few(_) => self.names.iter().position(|own| own == name),
            Slots::Many(_) => self.names.binary_search(name).ok(),
        };
        at.map_or(0, |at| self.slots[at])
    }

    pub fn set(&mut self, name: &Name, slot: u64) {
        match self.names.binary_search(name) {
            Ok(at) => self.slots[at] = slot,
            Err(_) if slot == 0 => return,
            Err(at) => self.insert(at, name, slot),
        }
        if slot == 0 {
            self.drop_zeros();
        }
    }

    /// Works each slot out anew. Zero must stay zero.
    pub fn update(&mut self, new: impl Fn(u64) -> u64) {
        self.slots.iter_mut().for_each(|slot| *slot = new(*slot));
        self.drop_zeros();
    }

    /// Takes the other's list of names for its own, if they are equal. Returns whether they are.
    #[inline]
    pub fn share_names(&mut self, other: &Self) -> bool {
        if !self.names.is_shared_with(&other.names) && self.names == other.names {
            self.names = other.names.clone();
        }
        self.names.is_shared_with(&other.names)
    }

    /// Whether it has at least each slot of `other`.
    #[inline(always)]
    pub fn covers(&self, other: &Self) -> bool {
        match (&self.slots, &other.slots) {
            (Slots::Few(mine), Slots::Few(theirs)) if self.names.is_shared_with(&other.names) => {
                mine.iter().zip(theirs).all(|(mine, theirs)| mine >= theirs)
            }
            _ => self.covers_by_name(other),
        }
    }

    /// Adds or subtracts, but only in the usual case: they share a few names, none of which runs out
    /// or fills its slot. Returns whether it has.
    #[inline(always)]
    pub fn try_adjust(&mut self, other: &Self, wrapping: impl Operation) -> bool {
        let is_shared = self.names.is_shared_with(&other.names);
        let (true, Slots::Few(mine), Slots::Few(theirs)) =
            (is_shared, &mut self.slots, &other.slots)
        else {
            return false;
        };
        let slots = each_of(mine, theirs, wrapping);
        // The highest bit is set just where a slot was not zero, and now is.
        let run_out = each_of(mine, &slots, |old, new| old.wrapping_neg() & new.wrapping_sub(1));
        let is_in_range =
            any_bits(&slots) < FULL && (wrapping.may_grow() || any_bits(&run_out) < FULL);
        if is_in_range {
            *mine = slots;
        }
        is_in_range
    }

    /// Applies `operation` name by name. `None` if nothing is left.
    #[inline(always)]
    pub fn combined(&self, other: &Self, operation: impl Operation) -> Option<Cow<'_, Self>> {
        if let (Slots::Few(mine), Slots::Few(theirs)) = (&self.slots, &other.slots)
            && self.names == other.names
        {
            let slots = each_of(mine, theirs, operation);
            if any_bits(&slots) == 0 {
                return None;
            } else if are_equal(&slots, mine) {
                return Some(Cow::Borrowed(self));
            }
            let mut combined = Self { names: other.names.clone(), slots: Slots::Few(slots) };
            if !operation.may_grow() {
                combined.drop_zeros();
            }
            return Some(Cow::Owned(combined));
        }
        let mut combined = self.clone();
        combined.combine(other, operation).then_some(Cow::Owned(combined))
    }

    /// The same, in place. Returns whether anything is left; if not, it is of no more use.
    #[inline(never)]
    pub fn combine(&mut self, other: &Self, operation: impl Operation) -> bool {
        if self.share_names(other) {
            let pairs = self.slots.iter_mut().zip(other.slots());
            pairs.for_each(|(mine, theirs)| *mine = operation(*mine, *theirs));
        } else {
            self.merge(other, operation);
        }
        let has_any = self.any_bits() > 0;
        if has_any {
            self.drop_zeros();
        }
        has_any
    }

    /// In one pass over both lists. It leaves zeros.
    fn merge(&mut self, other: &Self, operation: impl Operation) {
        let alone = |slot: &mut u64| *slot = operation(*slot, 0);
        let mut at = 0;
        for (name, theirs) in other.iter() {
            let lesser = self.names[at..].iter().take_while(|own| *own < name).count();
            self.slots[at..at + lesser].iter_mut().for_each(alone);
            at += lesser;
            if self.names.get(at) == Some(name) {
                self.slots[at] = operation(self.slots[at], theirs);
            } else if operation(0, theirs) > 0 {
                self.insert(at, name, theirs);
            } else {
                continue;
            }
            at += 1;
        }
        self.slots[at..].iter_mut().for_each(alone);
    }

    #[inline(never)]
    fn covers_by_name(&self, other: &Self) -> bool {
        let mut mine = self.iter();
        other.iter().all(|(name, theirs)| {
            mine.find(|(own, _)| *own == name).is_some_and(|(_, mine)| mine >= theirs)
        })
    }

    fn insert(&mut self, at: usize, name: &Name, slot: u64) {
        self.names.edit().insert(at, name.clone());
        match &mut self.slots {
            Slots::Few(few) if self.names.len() <= FEW => {
                few.copy_within(at..FEW - 1, at + 1);
                few[at] = slot;
            }
            Slots::Few(few) => self.slots = Slots::Many([&few[..at], &[slot], &few[at..]].concat()),
            Slots::Many(many) => many.insert(at, slot),
        }
    }

    fn drop_zeros(&mut self) {
        if self.slots[..self.names.len()].contains(&0) {
            let mut slots = self.slots.iter();
            self.names.edit().retain(|_| slots.next() != Some(&0));
            let mut left = self.slots.iter().copied().filter(|slot| *slot > 0);
            self.slots = match self.names.len() {
                ..=FEW => Slots::Few(std::array::from_fn(|_| left.next().unwrap_or(0))),
                _ => Slots::Many(left.collect()),
            };
        }
    }
}

impl Default for Slots {
    fn default() -> Self {
        Self::Few([0; FEW])
    }
}

impl Deref for Slots {
    type Target = [u64];

    #[inline]
    fn deref(&self) -> &[u64] {
        match self {
            Self::Few(few) => few,
            Self::Many(many) => many,
        }
    }
}

impl DerefMut for Slots {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u64] {
        match self {
            Self::Few(few) => few,
            Self::Many(many) => many,
        }
    }
}
