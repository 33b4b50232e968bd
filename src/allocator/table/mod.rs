//! Copy-on-write tables: a clone shares everything, and a write copies only the path to its row.

mod interned;
mod key_set;
mod serials;
mod slot_set;
mod sparse;

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::mem::offset_of;
use std::num::{NonZeroU32, NonZeroU64};
use std::ops::{Bound, Index, IndexMut};

use imbl::{OrdMap, Vector};
// It has no weak count, so checking that a row is unshared is a plain load, not a locked one.
use triomphe::{Arc, UniqueArc};

pub use self::interned::Interned;
pub use self::key_set::KeySet;
pub use self::serials::Serials;
pub use self::slot_set::{SlotSet, grown_to};
pub use self::sparse::{Empty, Sparse};
use crate::prefetch::{AHEAD, prefetch_count, prefetch_next_allocation, prefetch_start};

/// A write copies its row's whole chunk. In return, neighbours stay side by side in memory however
/// often they change, and a cycle, which changes most of them, allocates little.
pub const CHUNK_ROWS: usize = 8;
const PAGE_CHUNKS: usize = 32;

/// A handle on one row. The generation keeps it from naming a later row in the same slot.
pub struct Key<T> {
    /// The slot, then the generation, which is never zero. So even an optional key is one word.
    bits: NonZeroU64,
    row: PhantomData<fn() -> T>,
}

/// What a table can hold.
pub trait Row: Clone {
    /// Prefetches what a copy of it touches, beside itself.
    fn prefetch_parts(&self) {}
}

#[derive(Clone)]
#[repr(C)]
struct Cell<T> {
    key: Key<T>,
    value: T,
}

type Chunk<T> = [Option<Cell<T>>; CHUNK_ROWS];

/// Chunks that have never had a row are all the same empty one.
struct Page<T>([Arc<Chunk<T>>; PAGE_CHUNKS]);

/// Rows by key. Indexing with the key of a removed row is a bug; use `get` where that can happen.
pub struct Slab<T> {
    /// Shared too, so that a snapshot of an unchanged table takes no step for each page.
    pages: Arc<[Arc<Page<T>>]>,
    vacant: Vector<Key<T>>,
    slots: u32,
}

impl<T> Key<T> {
    #[inline]
    fn new(slot: u32, generation: u32) -> Self {
        let bits = NonZeroU64::from(NonZeroU32::new(generation).unwrap_or(NonZeroU32::MIN));
        Self { bits: bits | u64::from(slot) << 32, row: PhantomData }
    }

    /// Small and dense, so that it can index a scratch array.
    pub fn slot(self) -> usize {
        (self.bits.get() >> 32) as usize
    }

    fn generation(self) -> u32 {
        self.bits.get() as u32
    }
}

/// The page, the chunk in that, and the cell in that.
#[inline]
fn place(slot: usize) -> (usize, usize, usize) {
    let chunk = slot / CHUNK_ROWS;
    (chunk / PAGE_CHUNKS, chunk % PAGE_CHUNKS, slot % CHUNK_ROWS)
}

impl<T: Row> Slab<T> {
    pub fn len(&self) -> usize {
        self.slots() - self.vacant.len()
    }

    /// One more than the highest slot of any key.
    pub fn slots(&self) -> usize {
        self.slots as usize
    }

    #[inline]
    pub fn get(&self, key: Key<T>) -> Option<&T> {
        self.at(key.slot()).filter(|(there, _)| *there == key).map(|(_, row)| row)
    }

    #[inline(always)]
    pub fn prefetch(&self, key: Key<T>) {
        self.prefetch_start(key, size_of::<T>());
    }

    /// Only the first `bytes` of the row, and the count that a write to it checks.
    #[inline(always)]
    pub fn prefetch_start(&self, key: Key<T>, bytes: usize) {
        let (page, chunk, cell) = place(key.slot());
        if let Some(chunk) = self.pages.get(page).map(|page| &page.0[chunk]) {
            prefetch_count(&**chunk);
            prefetch_start(&chunk[cell], offset_of!(Cell<T>, value) + bytes);
        }
    }

    /// For a loop that has come to `keys[at]`: later rows, and the `parts` of nearer ones.
    #[inline(always)]
    pub fn prefetch_ahead(&self, keys: &[Key<T>], at: usize, parts: impl Fn(&T)) {
        if let Some(key) = keys.get(at + 2 * AHEAD) {
            self.prefetch(*key);
        }
        if let Some(row) = keys.get(at + AHEAD).and_then(|key| self.get(*key)) {
            parts(row);
        }
    }

    /// The row that is in `slot` now.
    #[inline]
    pub fn at(&self, slot: usize) -> Option<(Key<T>, &T)> {
        let (page, chunk, cell) = place(slot);
        let row = self.pages.get(page)?.0[chunk][cell].as_ref()?;
        Some((row.key, &row.value))
    }

    pub fn insert(&mut self, value: T) -> Key<T> {
        let key = match self.vacant.pop_back() {
            Some(old) => Key::new(old.slot() as u32, old.generation().wrapping_add(1)),
            None => {
                self.slots += 1;
                Key::new(self.slots - 1, 1)
            }
        };
        if place(key.slot()).0 == self.pages.len() {
            let empty = Arc::new(std::array::from_fn(|_| None));
            let page = Arc::new(Page(std::array::from_fn(|_| empty.clone())));
            self.pages = self.pages.iter().cloned().chain([page]).collect();
        }
        *self.cell(key) = Some(Cell { key, value });
        key
    }

    pub fn remove(&mut self, key: Key<T>) {
        if self.get(key).is_some() {
            *self.cell(key) = None;
            self.vacant.push_back(key);
        }
    }

    /// In slot order.
    pub fn iter(&self) -> impl Iterator<Item = (Key<T>, &T)> {
        let in_use = self.slots().div_ceil(CHUNK_ROWS);
        let chunks = self.pages.iter().flat_map(|page| &page.0).take(in_use);
        chunks.flat_map(|chunk| chunk.iter().flatten()).map(|row| (row.key, &row.value))
    }

    #[inline(always)]
    fn cell(&mut self, key: Key<T>) -> &mut Option<Cell<T>> {
        let (page, chunk, cell) = place(key.slot());
        if !self.pages.is_unique() {
            self.unshare_pages();
        }
        let pages = Arc::get_mut(&mut self.pages).expect("it is unique");
        let chunk = &mut Arc::make_mut(&mut pages[page]).0[chunk];
        if !chunk.is_unique() {
            unshare(chunk);
        }
        &mut Arc::get_mut(chunk).expect("it is unique")[cell]
    }

    #[cold]
    fn unshare_pages(&mut self) {
        self.pages = self.pages.iter().cloned().collect();
    }
}

/// Row by row, since a whole chunk would be put together on the stack and copied again.
#[inline(never)]
fn unshare<T: Row>(chunk: &mut Arc<Chunk<T>>) {
    chunk.iter().flatten().for_each(|row| row.value.prefetch_parts());
    let mut copy = UniqueArc::<Chunk<T>>::new(std::array::from_fn(|_| None));
    for (cell, row) in copy.iter_mut().zip(chunk.iter()) {
        if let Some(row) = row {
            // An assignment would first try to drop what is there.
            cell.get_or_insert_with(|| row.clone());
        }
    }
    prefetch_next_allocation(&*copy);
    *chunk = copy.shareable();
}

impl<T: Row> Index<Key<T>> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, key: Key<T>) -> &T {
        self.get(key).expect("the state holds no key of a removed row")
    }
}

impl<T: Row> IndexMut<Key<T>> for Slab<T> {
    #[inline(always)]
    fn index_mut(&mut self, key: Key<T>) -> &mut T {
        let row = self.cell(key).as_mut().filter(|row| row.key == key);
        &mut row.expect("the state holds no key of a removed row").value
    }
}

/// A [`Slab`] whose rows also have unique names.
#[derive(Clone)]
pub struct Table<N, T> {
    pub rows: Slab<T>,
    names: OrdMap<N, Key<T>>,
}

impl<N: Ord + Clone, T: Row> Table<N, T> {
    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn key(&self, name: &N) -> Option<Key<T>> {
        self.names.get(name).copied()
    }

    pub fn named(&self, name: &N) -> Option<&T> {
        self.key(name).map(|key| &self.rows[key])
    }

    pub fn insert(&mut self, name: N, value: T) -> Key<T> {
        let key = self.rows.insert(value);
        self.names.insert(name, key);
        key
    }

    pub fn remove(&mut self, name: &N) {
        if let Some(key) = self.names.remove(name) {
            self.rows.remove(key);
        }
    }

    /// In name order.
    pub fn from(&self, start: Bound<N>) -> impl Iterator<Item = &T> {
        self.names.range((start, Bound::Unbounded)).map(|(_, key)| &self.rows[*key])
    }
}

impl<N, T: Row> Index<Key<T>> for Table<N, T> {
    type Output = T;

    #[inline]
    fn index(&self, key: Key<T>) -> &T {
        &self.rows[key]
    }
}

impl<N, T: Row> IndexMut<Key<T>> for Table<N, T> {
    #[inline(always)]
    fn index_mut(&mut self, key: Key<T>) -> &mut T {
        &mut self.rows[key]
    }
}

// The rest is by hand because deriving would ask the same traits of `T`.

impl<N, T> Default for Table<N, T> {
    fn default() -> Self {
        Self { rows: Slab::default(), names: OrdMap::new() }
    }
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { pages: Arc::from_iter([]), vacant: Vector::new(), slots: 0 }
    }
}

impl<T> Clone for Slab<T> {
    fn clone(&self) -> Self {
        Self { pages: self.pages.clone(), vacant: self.vacant.clone(), slots: self.slots }
    }
}

impl<T> Clone for Page<T> {
    /// Out of line, or it would swell every write.
    #[inline(never)]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Key<T> {}

impl<T> PartialEq for Key<T> {
    fn eq(&self, other: &Self) -> bool {
        self.bits == other.bits
    }
}

impl<T> Eq for Key<T> {}

impl<T> PartialOrd for Key<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Key<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.bits.cmp(&other.bits)
    }
}

impl<T> Hash for Key<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.slot().hash(state);
    }
}

impl<T> fmt::Debug for Key<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}.{}", self.slot(), self.generation())
    }
}
