//! Asking the processor for memory before it is needed.
//!
//! A large cycle reads far more than the caches hold. Left alone, it would spend half its time waiting
//! for one row after another; asked for together, they arrive together. It changes nothing but speed.

const CACHE_LINE: usize = 64;
/// An `Arc` keeps its counts just before its value.
const COUNTS: usize = 16;
/// A loop over a list asks for the item that is so many steps away.
pub const AHEAD: usize = 8;

#[inline(always)]
pub fn prefetch<T>(value: &T) {
    let start = std::ptr::from_ref(value).wrapping_byte_sub(COUNTS);
    let last = COUNTS + size_of::<T>() - 1;
    for line in 0..last / CACHE_LINE + 1 {
        branches::prefetch_read_data::<T, 0>(start.wrapping_byte_add(line * CACHE_LINE));
    }
    branches::prefetch_read_data::<T, 0>(start.wrapping_byte_add(last));
}
