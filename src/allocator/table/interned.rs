//! A map whose entries also have small numbers, which are quicker to keep and follow than keys.

use std::hash::Hash;
use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use crate::prefetch::prefetch;

/// An entry keeps its number until it is removed. The number is then used again.
pub struct Interned<K, V> {
    ids: FxHashMap<K, usize>,
    rows: Vec<Option<(K, V)>>,
    vacant: Vec<usize>,
}

impl<K: Clone + Eq + Hash, V> Interned<K, V> {
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub fn id(&self, key: &K) -> Option<usize> {
        self.ids.get(key).copied()
    }

    pub fn contains(&self, id: usize) -> bool {
        self.rows.get(id).is_some_and(Option::is_some)
    }

    #[inline]
    pub fn key(&self, id: usize) -> &K {
        &self.rows[id].as_ref().expect(GONE).0
    }

    #[inline(always)]
    pub fn prefetch(&self, id: usize) {
        self.rows.get(id).into_iter().for_each(prefetch);
    }

    /// Adds the entry if it is not there.
    pub fn intern(&mut self, key: &K, value: impl FnOnce() -> V) -> usize {
        self.id(key).unwrap_or_else(|| {
            let id = self.vacant.pop().unwrap_or(self.rows.len());
            *super::grown_to(&mut self.rows, id) = Some((key.clone(), value()));
            self.ids.insert(key.clone(), id);
            id
        })
    }

    pub fn remove(&mut self, id: usize) -> (K, V) {
        let row = self.rows[id].take().expect(GONE);
        self.ids.remove(&row.0);
        self.vacant.push(id);
        if self.ids.is_empty() {
            self.rows.clear();
            self.vacant.clear();
        }
        row
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (usize, &K, &V)> {
        let rows = self.rows.iter().enumerate();
        rows.filter_map(|(id, row)| row.as_ref().map(|(key, value)| (id, key, value)))
    }
}

const GONE: &str = "nothing keeps the number of a removed entry";

impl<K, V> Index<usize> for Interned<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, id: usize) -> &V {
        &self.rows[id].as_ref().expect(GONE).1
    }
}

impl<K, V> IndexMut<usize> for Interned<K, V> {
    #[inline]
    fn index_mut(&mut self, id: usize) -> &mut V {
        &mut self.rows[id].as_mut().expect(GONE).1
    }
}

impl<K, V> Default for Interned<K, V> {
    fn default() -> Self {
        Self { ids: FxHashMap::default(), rows: Vec::new(), vacant: Vec::new() }
    }
}
