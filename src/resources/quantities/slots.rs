//! Amounts as plain words, several of which the processor works on at once.

use crate::resources::Amount;

/// A slot holds thousandths. This one says that the amount is vast, which is at least this much, and
/// is kept elsewhere. Two lesser ones add up without wrapping.
pub const FULL: u64 = 1 << 63;

/// Works out one slot from two. Against zero, it either keeps a slot or makes it zero.
pub trait Operation: Copy + Fn(u64, u64) -> u64 {
    /// Whether a result can be larger than both operands.
    #[inline(always)]
    fn may_grow(self) -> bool {
        self(1, 1) > 1
    }
}

impl<F: Copy + Fn(u64, u64) -> u64> Operation for F {}

#[inline]
pub fn slot_for(amount: Amount) -> u64 {
    amount.saturated_thousandths().min(FULL)
}

/// A loop, since the optimiser does not always inline `array::from_fn`.
#[inline(always)]
pub fn each_of<const N: usize>(
    mine: &[u64; N],
    theirs: &[u64; N],
    operation: impl Operation,
) -> [u64; N] {
    let mut slots = *mine;
    for at in 0..N {
        slots[at] = operation(mine[at], theirs[at]);
    }
    slots
}

/// No slot is larger than this.
#[inline(always)]
pub fn any_bits(slots: &[u64]) -> u64 {
    slots.iter().fold(0, |bits, slot| bits | slot)
}

/// `==` would call `memcmp`.
#[inline(always)]
pub fn are_equal<const N: usize>(mine: &[u64; N], theirs: &[u64; N]) -> bool {
    any_bits(&each_of(mine, theirs, |mine, theirs| mine ^ theirs)) == 0
}

/// By way of a signed number, which the processor converts in one step.
#[inline]
pub fn float(slot: u64) -> f64 {
    slot.min(FULL - 1) as i64 as f64
}
