//! Sets of keys, at a bit for each where the keys are neighbours.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::Key;

/// A generation in the upper half, and a slot divided by 64 in the lower.
type Block = u64;

pub struct KeySet<T> {
    /// Sorted by block. No word is zero.
    words: SmallVec<[(Block, u64); 4]>,
    len: usize,
    row: PhantomData<fn() -> T>,
}

impl<T> KeySet<T> {
    #[inline]
    pub fn contains(&self, key: Key<T>) -> bool {
        let (block, bit) = place(key);
        self.word(block) & bit != 0
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = Key<T>> {
        self.words.iter().flat_map(|&(block, word)| {
            let (generation, first) = ((block >> 32) as u32, block as u32 * u64::BITS);
            let bits = (0..u64::BITS).filter(move |bit| word >> bit & 1 == 1);
            bits.map(move |bit| Key::new(first + bit, generation))
        })
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.words.iter().all(|(block, word)| word & !other.word(*block) == 0)
    }

    pub fn insert(&mut self, key: Key<T>) {
        let (block, bit) = place(key);
        let at = find(&self.words, block).unwrap_or_else(|at| {
            self.words.insert(at, (block, 0));
            at
        });
        self.len += usize::from(self.words[at].1 & bit == 0);
        self.words[at].1 |= bit;
    }

    pub fn remove(&mut self, key: Key<T>) {
        let (block, bit) = place(key);
        let Ok(at) = find(&self.words, block) else { return };
        self.len -= usize::from(self.words[at].1 & bit != 0);
        self.words[at].1 &= !bit;
        if self.words[at].1 == 0 {
            self.words.remove(at);
        }
    }

    #[inline]
    fn word(&self, block: Block) -> u64 {
        let words = self.words.as_slice();
        find(words, block).map_or(0, |at| words[at].1)
    }
}

#[inline]
fn find(words: &[(Block, u64)], block: Block) -> Result<usize, usize> {
    // Most sets have a word for each block from their first on.
    let likely = block.wrapping_sub(words.first().map_or(0, |(first, _)| *first)) as usize;
    match words.get(likely) {
        Some((there, _)) if *there == block => Ok(likely),
        _ => words.binary_search_by_key(&block, |(block, _)| *block),
    }
}

#[inline]
fn place<T>(key: Key<T>) -> (Block, u64) {
    let slot = key.slot() as u64;
    (u64::from(key.generation()) << 32 | (slot / 64), 1 << (slot % 64))
}

// By hand because deriving would ask the same traits of `T`.

impl<T> Default for KeySet<T> {
    fn default() -> Self {
        Self { words: SmallVec::new(), len: 0, row: PhantomData }
    }
}

impl<T> Clone for KeySet<T> {
    fn clone(&self) -> Self {
        Self { words: self.words.clone(), ..*self }
    }
}
