//! Asking the processor for memory before it is needed.
//!
//! A large cycle reads far more than the caches hold. Left alone, it would spend half its time waiting
//! for one row after another; asked for together, they arrive together. It changes nothing but speed.

const CACHE_LINE: usize = 64;
/// A loop over a list asks for the item that is so many steps away.
pub const AHEAD: usize = 8;

#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_start(value, size_of::<T>());
}

/// Only its first `bytes`.
#[inline(always)]
pub fn prefetch_start<T>(value: &T, bytes: usize) {
    prefetch_bytes(std::ptr::from_ref(value).cast(), bytes);
}

/// All that it takes to clone an `Arc` of `value`: the count, which is kept just before it.
#[inline(always)]
pub fn prefetch_count<T>(value: &T) {
    prefetch_line(std::ptr::from_ref(value).cast::<u8>().wrapping_sub(size_of::<usize>()));
}

/// For a value that has just been allocated: the memory after it, where the next of its size is
/// likely to go. An allocator rounds a size up by as much as an eighth.
#[inline(always)]
pub fn prefetch_next_allocation<T>(value: &T) {
    let size = size_of::<T>();
    prefetch_bytes(std::ptr::from_ref(value).cast::<u8>().wrapping_add(size + size / 8), size);
}

#[inline(always)]
fn prefetch_bytes(start: *const u8, bytes: usize) {
    for line in 0..bytes.div_ceil(CACHE_LINE) {
        prefetch_line(start.wrapping_add(line * CACHE_LINE));
    }
    prefetch_line(start.wrapping_add(bytes - 1));
}

#[inline(always)]
fn prefetch_line(address: *const u8) {
    branches::prefetch_read_data::<u8, 0>(address);
}
