//! Sets of slots, for noting which rows of a table have changed.

use std::collections::VecDeque;

/// In the order in which they were added. A slot may have another row by the time that it is
/// taken, or none, so whoever takes it looks at what is there now.
#[derive(Default)]
pub struct SlotSet {
    slots: VecDeque<u32>,
    bits: Vec<u64>,
}

impl SlotSet {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn has_all_below(&self, end: usize) -> bool {
        self.len() >= end && self.iter().filter(|slot| *slot < end).count() >= end
    }

    #[inline]
    pub fn contains(&self, slot: usize) -> bool {
        self.bits.get(slot / 64).is_some_and(|word| word >> (slot % 64) & 1 == 1)
    }

    #[inline]
    pub fn insert(&mut self, slot: usize) {
        if !self.contains(slot) {
            *grown_to(&mut self.bits, slot / 64) |= 1 << (slot % 64);
            self.slots.push_back(slot as u32);
        }
    }

    /// Takes them all, lowest first. Rows are quicker to read in that order.
    #[inline]
    pub fn drain_sorted(&mut self, mut take: impl FnMut(usize)) {
        if self.slots.len() < self.bits.len() {
            self.slots.make_contiguous().sort_unstable();
            return std::iter::from_fn(|| self.pop()).for_each(take);
        }
        self.slots.clear();
        for (word, first) in self.bits.iter_mut().zip((0..).step_by(64)) {
            let mut word = std::mem::take(word);
            while word != 0 {
                take(first + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }

    /// Keeps [`Self::pop`] from giving the slot.
    #[inline]
    pub fn skip(&mut self, slot: usize) {
        if let Some(word) = self.bits.get_mut(slot / 64) {
            *word &= !(1 << (slot % 64));
        }
        // Or one that is skipped and added by turns would make the list grow for ever.
        if self.slots.len() > 2 * 64 * self.bits.len() {
            self.drop_skipped();
        }
    }

    #[cold]
    fn drop_skipped(&mut self) {
        let kept: Vec<_> = std::iter::from_fn(|| self.pop()).collect();
        self.extend(kept);
    }

    /// Takes the oldest.
    #[inline]
    pub fn pop(&mut self) -> Option<usize> {
        loop {
            let slot = self.slots.pop_front()? as usize;
            let (word, bit) = (&mut self.bits[slot / 64], 1 << (slot % 64));
            if *word & bit != 0 {
                *word &= !bit;
                return Some(slot);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().map(|slot| *slot as usize)
    }
}

impl Extend<usize> for SlotSet {
    fn extend<I: IntoIterator<Item = usize>>(&mut self, slots: I) {
        slots.into_iter().for_each(|slot| self.insert(slot));
    }
}

/// The item at `index` of a list that grows with defaults as it has to.
#[inline]
pub fn grown_to<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    #[cold]
    fn grow<T: Default>(list: &mut Vec<T>, length: usize) {
        list.resize_with(length, T::default);
    }
    if index >= list.len() {
        grow(list, index + 1);
    }
    &mut list[index]
}
